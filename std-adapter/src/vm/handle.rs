//! A VM's handle: the core's, and what the adapter adds to it.

use std::cell::{Cell, RefCell};
use std::ops::Deref;
use std::sync::Arc;

use opscope_core::{Call, Counter, ENABLED, Flag, Probe, Restore, Sample};

use super::labels::Numbering;
use super::registry::stamp;
use super::shard::{Attachment, Held, Tier};
use super::space::CodeSpace;
use super::trace_state::Trace;
use crate::region::Offset;
use crate::region::layout::{self, Counting, Header, Seat, Table, Wants};
use crate::system;

/// Stands in for the probe of any VM that found no room. Nothing samples it.
static SPARE_PROBE: Probe = Probe::new();

/// One VM's handle, which alone writes its slot, flags and rings: `Send`, but not `Sync`.
///
/// Publishing, guards and flags are those of [`opscope_core::Vm`], which it dereferences to.
pub struct Vm {
    // The fields are dropped in this order: what refers into an entry, before that entry.
    core: opscope_core::Vm<'static>,
    pub(super) header: &'static Header,
    /// The serial number of the settings when it last looked, and what they asked for.
    pub(super) serial: Cell<u32>,
    pub(super) wants: Cell<Wants>,
    pub(super) trace: Trace,
    pub(super) query: RefCell<Query>,
    pub(super) numbering: RefCell<Numbering>,
    /// For whom it counts; see [`Counting::FOR_RECORDING`].
    pub(super) counting: Cell<u32>,
    pub(super) counting_changed: Cell<bool>,
    seat: Option<&'static Seat>,
    _seat: Held,
    pub(super) entry: Held,
    pub(super) space: CodeSpace,
}

/// The state of the VM's own query of its counts.
#[derive(Default)]
pub(super) enum Query {
    #[default]
    Off,
    /// Each table, with the totals that it had at the start, if any.
    Counting(Vec<(Held, Vec<u64>)>),
    Stopped(Arc<[u8]>),
}

impl CodeSpace {
    /// A VM that runs this space's code. Reports tell VMs apart by number and `name`.
    pub fn vm(&self, name: impl AsRef<[u8]>) -> Vm {
        let (space, name) = (self.clone(), name.as_ref());
        let (shard, header) = (self.entry.shard, self.registry.header());
        let mut locked = self.registry.lock_with_room(shard);
        let made = |vm: &layout::Vm, _| vm.made.set(system::now());
        let entry = match self.entry.at {
            Offset::NONE => locked.lose(),
            at => locked.add(Tier::Vms, [at, Offset::NONE], 0, made),
        };
        locked.name(entry, Attachment::Name(0), 0, name.as_ref());
        let prepare = |seat: &Seat, _| {
            seat.probe.reset();
            seat.thread.set(system::thread_id());
            if !self.registry.wants().is_empty() {
                stamp(&seat.joined);
                // Its first check then finds the recording, as it does when one starts.
                seat.probe.request(1);
            }
        };
        let at = match entry {
            Offset::NONE => Offset::NONE,
            _ => locked.add(Tier::Vms, [entry, self.entry.at], 0, prepare),
        };
        locked.state.lost_handles += u32::from(at == Offset::NONE);
        drop(locked);
        let seat = shard.arena.entry::<Seat>(at);
        let vm = Vm {
            core: seat.map_or(&SPARE_PROBE, |seat| &seat.probe).vm_unchecked(),
            header,
            serial: Cell::new(0),
            wants: Cell::default(),
            trace: Default::default(),
            query: RefCell::default(),
            numbering: RefCell::default(),
            counting: Cell::new(0),
            counting_changed: Cell::new(false),
            seat,
            _seat: Held { shard, at },
            entry: Held { shard, at: entry },
            space,
        };
        vm.wake_sampler();
        vm
    }
}

impl Vm {
    /// The space of the code that it runs.
    #[inline]
    pub fn code_space(&self) -> &CodeSpace {
        &self.space
    }

    /// Starts running `code`. The guard publishes in it, and restores the slot when dropped.
    #[inline]
    pub fn call(&self, code: &opscope_core::Code) -> Call<'_> {
        if self.save() == Sample::IDLE {
            self.bind_thread();
        }
        self.core.call(code)
    }

    /// Marks the time until the guard drops as spent in native code that this instruction called.
    /// Time that this thread is blocked meanwhile shows as waiting.
    #[inline]
    pub fn host_call(&self) -> Restore<'_> {
        self.bind_thread();
        self.core.host_call()
    }

    /// Says that the calling thread runs the VM from now on, so that its CPU time and its waiting
    /// can be told. The outermost [`Vm::call`], [`Vm::host_call`] and [`Vm::walk`] do this; a VM that
    /// uses none of them calls it after a move.
    #[inline]
    pub fn bind_thread(&self) {
        // A store only on a change keeps the cache line shared with the sampler.
        if let Some(seat) =
            self.seat.filter(|seat| ENABLED && seat.thread.get() != system::thread_id())
        {
            seat.thread.set(system::thread_id());
        }
    }

    /// Leaves this VM out of the ticks until [`Vm::resume`]. Counts and GC events go on.
    pub fn pause(&self) {
        self.seat.inspect(|seat| seat.paused.set(1));
    }

    /// Ends a [`Vm::pause`].
    pub fn resume(&self) {
        self.seat.inspect(|seat| seat.paused.set(0));
        self.wake_sampler();
    }

    /// Gives the VM another name in reports.
    pub fn rename(&self, name: impl AsRef<[u8]>) {
        self.name(0, name.as_ref());
    }

    /// Gives `flag` a name in reports.
    pub fn name_flag(&self, flag: Flag, name: impl AsRef<[u8]>) {
        self.name(flag.number().into(), name.as_ref());
    }

    fn name(&self, number: u32, name: &[u8]) {
        self.entry.shard.lock().name(self.entry.at, Attachment::Name(number), number, name);
    }

    /// Brings a resting sampler back to its full rate.
    #[inline]
    pub(super) fn wake_sampler(&self) {
        if self.header.sampler_rests.get() != 0 && self.header.woke.get() == 0 {
            self.header.woke.set(system::now());
            self.header.bell.ring();
        }
    }

    /// Notices a recording that has started or stopped.
    #[inline]
    pub(super) fn poll(&self) {
        if ENABLED && self.header.settings.serial() != self.serial.get() {
            self.read_settings();
        }
    }

    #[cold]
    fn read_settings(&self) {
        let (serial, wants) = self.header.settings.read();
        // A VM without an entry cannot be recorded.
        let wants = Wants::from_bits_truncate(if self.seat.is_some() { wants } else { 0 });
        self.serial.set(serial);
        self.wants.set(wants);
        self.trace.restart(wants.contains(Wants::GC));
        self.count_for(Counting::FOR_RECORDING, wants.contains(Wants::COUNTS));
    }

    /// Starts or stops counting for one of the two `reason`s.
    pub(super) fn count_for(&self, reason: u32, on: bool) {
        let before = self.counting.get();
        let reasons = if on { before | reason } else { before & !reason };
        self.counting.set(reasons);
        self.counting_changed.set(self.counting_changed.get() || (before == 0) != (reasons == 0));
        let vm = self.entry.at;
        if reasons == before || vm == Offset::NONE {
            return;
        }
        let mut locked = self.space.registry.lock_with_room(self.entry.shard);
        let entry = locked.add(Tier::Vms, [Offset::NONE; 2], 0, |counting: &Counting, _| {
            counting.vm.set(vm.0);
            counting.reasons.set(reasons);
            counting.time.set(system::now());
        });
        locked.attach(vm, Attachment::Counting, entry);
    }

    /// The counters of one of its tables.
    pub(super) fn counters(&self, table: Offset) -> &'static [Counter] {
        self.entry.shard.arena.tail::<Table, Counter>(table).unwrap_or_default()
    }
}

impl Deref for Vm {
    type Target = opscope_core::Vm<'static>;

    #[inline]
    fn deref(&self) -> &Self::Target {
        &self.core
    }
}

impl Drop for Vm {
    fn drop(&mut self) {
        self.count_for(Counting::FOR_RECORDING | Counting::FOR_QUERY, false);
        if !self.space.registry.wants().is_empty() {
            self.seat.inspect(|seat| stamp(&seat.left));
        }
        // Code that outlives the VM would otherwise keep its counters.
        let (mut locked, vm) = (self.entry.shard.lock(), self.entry.at);
        if self.seat.is_none() {
            locked.forget_lost_handle();
        }
        let tables = locked.state.tables.get_mut(&vm).map(std::mem::take).unwrap_or_default();
        for table in tables {
            let block = locked.arena.entry::<Table>(table).map(|table| table.block.offset());
            locked.detach(block.unwrap_or_default(), Attachment::Table(vm));
        }
    }
}
