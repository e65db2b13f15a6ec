//! What a profiler knows of its code and VMs, so that a recording can start at any time.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::Sender;
use std::sync::{Arc, Weak};

use opscope_core::{Probe, Space};
use opscope_format::record::{self, Encode, Text};
use rustc_hash::FxHashMap;
use slab::Slab;

use crate::Describe;
use crate::cache::prepare_to_write;
use crate::counts::Table;
use crate::lock::{Guard, Locked};
use crate::rings::Rings;
use crate::sampler::Subject;
use crate::session::Session;
use crate::thread::Binding;

/// At this many waiting changes the writer is woken, and at eight times as many it is waited for.
const BACKLOG: usize = 2048;
/// A waiting VM counts as this many changes, because of its rings.
const VM_WEIGHT: usize = 256;

pub(crate) struct Registry(Locked<State>);

#[derive(Default)]
pub(crate) struct State {
    pub(crate) spaces: BTreeMap<u32, SpaceState>,
    pub(crate) blocks: Slab<BlockState>,
    pub(crate) vms: BTreeMap<u32, VmState>,
    pub(crate) program: Option<OsString>,
    pub(crate) next_space: u32,
    pub(crate) next_vm: u32,
    pub(crate) feed: Option<Feed>,
}

pub(crate) struct SpaceState {
    pub(crate) opcodes: Opcodes,
    pub(crate) natives: FxHashMap<Box<[u8]>, u32>,
}

/// A space's opcode names, as `Opcode` records.
pub(crate) type Opcodes = Arc<[u8]>;

/// A registered block, with the means to describe it after its code is gone.
#[derive(Clone)]
pub(crate) struct Block {
    pub(crate) space: u32,
    pub(crate) code: opscope_core::Code,
    pub(crate) stride: u32,
    pub(crate) describe: Arc<dyn Describe>,
    pub(crate) index: u32,
}

pub(crate) struct BlockState {
    pub(crate) block: Block,
    /// The latest patch of each offset.
    pub(crate) patches: BTreeMap<u32, record::Patch>,
    /// Each VM's counters for its instructions.
    pub(crate) counts: Vec<Arc<Table>>,
    pub(crate) compilations: u32,
    /// Whether the recording in progress lacks this block, because its writer had stalled.
    pub(crate) lost: bool,
}

/// The part of a VM that other threads see.
pub(crate) struct SharedVm {
    pub(crate) probe: Probe,
    pub(crate) id: u32,
    pub(crate) space_id: u32,
    pub(crate) space: Arc<Space>,
    pub(crate) thread: Binding,
    pub(crate) paused: AtomicBool,
    /// Grows when `VmState::rings` changes, so that the VM need not lock to find out.
    pub(crate) attachments: AtomicUsize,
}

pub(crate) struct VmState {
    pub(crate) shared: Arc<SharedVm>,
    pub(crate) name: Box<[u8]>,
    pub(crate) flag_names: BTreeMap<u8, Box<[u8]>>,
    pub(crate) tables: Vec<Weak<Table>>,
    pub(crate) counting: bool,
    /// Whether it counts for a query of its own, and so whatever a recording asks for.
    pub(crate) querying: bool,
    pub(crate) rings: Option<Arc<Rings>>,
}

/// The way from the registry to the recording in progress.
pub(crate) struct Feed {
    pub(crate) session: Arc<Session>,
    pub(crate) changes: Vec<Change>,
    /// How many VMs are among the changes.
    joining: usize,
    subjects: Sender<Subject>,
    /// Registrations, patches, tables and VMs dropped during a stall, by code space.
    lost: BTreeMap<u32, u64>,
}

/// Something that the writer has yet to learn, in the order in which it happened.
pub(crate) enum Change {
    Space(u32, Opcodes),
    SpaceGone(u32),
    Register(Block),
    Patch(opscope_core::Code, record::Patch),
    Retire {
        space: u32,
        code: opscope_core::Code,
        epoch: usize,
    },
    /// A VM joins. Its ticks answer the requests after this number.
    Vm(Arc<Rings>, usize),
    /// A VM has begun to count, so code that never runs matters too.
    Counting,
    /// A table of counters, with the totals that it had when the recording began, if any.
    Table(Arc<Table>, Option<Box<[u64]>>),
    /// Records to write as they are.
    Records(Vec<u8>),
    Stop {
        time: u64,
        sampler_cpu: Option<u64>,
    },
}

impl Change {
    pub(crate) fn record(record: impl Encode) -> Self {
        let mut bytes = Vec::new();
        record.encode(&mut bytes);
        Self::Records(bytes)
    }
}

impl Registry {
    pub(crate) fn new() -> Self {
        Self(Locked::new(State::default()))
    }

    pub(crate) fn lock(&self) -> Guard<'_, State> {
        let mut state = self.0.lock();
        if state.feed.as_ref().is_some_and(|feed| feed.session.is_inherited()) {
            // The recording is the parent's, and its threads may have left anything half done.
            std::mem::forget(state.detach());
        }
        state
    }

    /// Locks once the writer has room for more changes, or has stalled.
    pub(crate) fn lock_with_room(&self) -> Guard<'_, State> {
        let state = self.lock();
        let Some(feed) = state.feed.as_ref().filter(|feed| feed.backlog() >= BACKLOG) else {
            return state;
        };
        feed.session.wake_writer();
        if !feed.is_full() {
            return state;
        }
        let session = feed.session.clone();
        drop(state);
        session.wait_for_writer(|| !self.lock().feed.as_ref().is_some_and(Feed::is_full));
        self.lock()
    }
}

impl Feed {
    pub(crate) fn new(session: Arc<Session>, subjects: Sender<Subject>) -> Self {
        Self { session, changes: Vec::new(), joining: 0, subjects, lost: BTreeMap::new() }
    }

    /// Swaps the waiting changes for the empty `changes`.
    pub(crate) fn take_changes(&mut self, changes: &mut Vec<Change>) {
        std::mem::swap(&mut self.changes, changes);
        self.joining = 0;
        changes.extend(std::mem::take(&mut self.lost).into_iter().map(|(of, count)| {
            Change::record(record::Gap { of, lost: record::Lost::Code, count })
        }));
    }

    /// Whether a change in `space` has to be dropped. If so, it is counted as lost.
    pub(crate) fn loses(&mut self, space: u32) -> bool {
        let loses = self.is_full() && self.session.is_stalled();
        if loses {
            *self.lost.entry(space).or_default() += 1;
        }
        loses
    }

    fn backlog(&self) -> usize {
        self.changes.len() + self.joining * VM_WEIGHT
    }

    fn is_full(&self) -> bool {
        self.backlog() >= 8 * BACKLOG
    }
}

impl State {
    /// Passes a change on to the recording, if there is one.
    pub(crate) fn tell(&mut self, change: impl FnOnce() -> Change) {
        if let Some(feed) = &mut self.feed {
            let soon = feed.changes.as_ptr_range().end.wrapping_add(8).cast::<u8>();
            (0..size_of::<Change>())
                .step_by(64)
                .for_each(|at| prepare_to_write(soon.wrapping_add(at)));
            feed.changes.push(change());
        }
    }

    /// [`State::tell`] for changes that have no bound. Returns whether this one had to be dropped.
    pub(crate) fn tell_or_lose(&mut self, space: u32, change: impl FnOnce() -> Change) -> bool {
        let lost = self.feed.as_mut().is_some_and(|feed| feed.loses(space));
        if !lost {
            self.tell(change);
        }
        lost
    }

    /// Starts feeding a recording, with all that exists so far.
    pub(crate) fn attach(&mut self, mut feed: Feed) {
        for (&space, state) in &self.spaces {
            feed.changes.push(Change::Space(space, state.opcodes.clone()));
            feed.changes.extend(state.natives.iter().map(|(name, &id)| {
                Change::record(record::Native { space, id, name: Text::limited(name) })
            }));
        }
        for (_, BlockState { block, patches, lost, .. }) in &mut self.blocks {
            *lost = false;
            feed.changes.push(Change::Register(block.clone()));
            feed.changes.extend(patches.values().map(|&patch| Change::Patch(block.code, patch)));
        }
        for vm in self.vms.values_mut() {
            vm.attach(&mut feed);
        }
        self.feed = Some(feed);
    }

    /// Stops feeding the recording. The caller drops the feed after it has unlocked.
    pub(crate) fn detach(&mut self) -> Option<Feed> {
        for vm in self.vms.values_mut() {
            vm.set_rings(None);
        }
        self.feed.take()
    }
}

impl VmState {
    pub(crate) fn attach(&mut self, feed: &mut Feed) {
        let vm = self.shared.id;
        let rings = Arc::new(Rings::new(self.shared.clone(), feed.session.clone()));
        self.set_rings(Some(rings.clone()));
        let mut subject = Subject::new(&rings);
        feed.joining += 1;
        feed.changes.push(self.name_record());
        feed.changes.push(Change::Vm(rings, subject.get_attention()));
        feed.changes.extend(self.flag_names.keys().map(|&flag| self.flag_record(flag)));
        // It may not have noticed yet that the last recording, for which it counts, is over.
        if self.counting && (self.querying || feed.session.options.counts) {
            let time = feed.session.now();
            feed.changes.push(Change::Counting);
            feed.changes.push(Change::record(record::Counting { vm, on: true, time }));
        }
        for table in self.tables.iter().filter_map(Weak::upgrade) {
            let before = table.totals();
            feed.changes.push(Change::Table(table, Some(before)));
        }
        // The sampler outlives the feed, so it is there to receive.
        let _ = feed.subjects.send(subject);
        feed.session.wake_sampler();
    }

    fn set_rings(&mut self, rings: Option<Arc<Rings>>) {
        self.rings = rings;
        // The request that follows orders this for the VM, which then locks to see the rings.
        self.shared.attachments.fetch_add(1, Ordering::Relaxed);
    }

    pub(crate) fn name_record(&self) -> Change {
        let (vm, space) = (self.shared.id, self.shared.space_id);
        Change::record(record::Vm { vm, space, name: Text::limited(&self.name) })
    }

    pub(crate) fn flag_record(&self, flag: u8) -> Change {
        let name = Text::limited(&self.flag_names[&flag]);
        Change::record(record::FlagName { vm: self.shared.id, flag, name })
    }
}
