//! A VM's handle: the core's, and what the adapter adds to it.

use std::cell::{Cell, RefCell};
use std::ops::Deref;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Weak};

use opscope_core::ring::Producer;
use opscope_core::{ENABLED, Flag, Frames, Probe, Restore};
use opscope_format::record;

use crate::CodeSpace;
use crate::counts::Query;
use crate::registry::{Change, SharedVm, VmState};
use crate::rings::{Owned, Rings};
use crate::session::Session;
use crate::trace::Trace;

/// One VM's handle, which alone writes its slot, flags and rings: `Send`, but not `Sync`.
///
/// Publishing, guards and flags are those of [`opscope_core::Vm`], which it dereferences to.
pub struct Vm {
    core: Owned<opscope_core::Vm<'static>, SharedVm>,
    pub(crate) space: CodeSpace,
    /// The value of `SharedVm::attachments` that `walks` and `trace` go with.
    attachments: Cell<usize>,
    walks: RefCell<Option<Owned<Producer<'static>, Rings>>>,
    pub(crate) trace: Trace,
    pub(crate) query: RefCell<Query>,
    pub(crate) counting: Cell<bool>,
    pub(crate) counting_changed: Cell<bool>,
}

impl Vm {
    pub(crate) fn new(space: CodeSpace, name: &[u8]) -> Self {
        let mut state = space.0.registry.lock_with_room();
        state.next_vm = state.next_vm.wrapping_add(1);
        let shared = Arc::new(SharedVm {
            probe: Probe::new(),
            id: state.next_vm,
            space_id: space.0.id,
            space: space.0.space.clone(),
            thread: Default::default(),
            paused: AtomicBool::new(false),
            attachments: AtomicUsize::new(0),
        });
        shared.thread.bind();
        let mut registered = VmState {
            shared: shared.clone(),
            name: name.into(),
            flag_names: Default::default(),
            tables: Vec::new(),
            counting: false,
            querying: false,
            rings: None,
        };
        if let Some(feed) = &mut state.feed
            && !feed.loses(space.0.id)
        {
            registered.attach(feed);
        }
        state.vms.insert(shared.id, registered);
        drop(state);
        // SAFETY: the handle is only ever lent out, and lends out nothing for longer.
        let core = unsafe { Owned::new(shared, |vm| vm.probe.vm().expect("a new probe is free")) };
        Self {
            core,
            space,
            attachments: Cell::new(0),
            walks: RefCell::new(None),
            trace: Trace::default(),
            query: RefCell::default(),
            counting: Cell::new(false),
            counting_changed: Cell::new(false),
        }
    }

    /// The space of the code that it runs.
    pub fn code_space(&self) -> &CodeSpace {
        &self.space
    }

    /// Marks the time until the guard drops as spent in native code that this instruction called.
    /// Time that this thread is blocked meanwhile shows as waiting.
    #[inline]
    pub fn host_call(&self) -> Restore<'_> {
        self.bind_thread();
        self.core.host_call()
    }

    /// Says that the calling thread runs the VM from now on, so that its waiting can be told.
    /// [`Vm::host_call`] and [`Vm::walk`] do this; a VM that uses neither calls it after a move.
    #[inline]
    pub fn bind_thread(&self) {
        if ENABLED {
            self.core.owner.thread.bind();
        }
    }

    /// Answers the ticks since the last walk with the frames that `walk` gives, innermost first.
    ///
    /// Call it when [`walk_requested`](opscope_core::Vm::walk_requested), which is to be checked
    /// before each change to the stack. A recording's start and stop raise a request too.
    #[cold]
    pub fn walk(&self, walk: impl FnOnce(&mut Frames<'_>)) {
        if !ENABLED {
            return;
        }
        let requests = self.take_requests();
        self.poll();
        self.bind_thread();
        let Ok(mut log) = self.walks.try_borrow_mut() else { return };
        let Some(log) = log.as_mut().filter(|log| log.capacity() > 0) else { return };
        self.answer(requests, self.shared_space(), log, walk);
        if log.free() < log.capacity() / 2 {
            log.owner.session.wake_writer();
        }
    }

    /// Leaves this VM out of the ticks until [`Vm::resume`]. Counts and GC events go on.
    pub fn pause(&self) {
        self.core.owner.paused.store(true, Ordering::Relaxed);
    }

    /// Ends a [`Vm::pause`].
    pub fn resume(&self) {
        if self.core.owner.paused.swap(false, Ordering::Relaxed) {
            self.poll();
            self.session().inspect(|session| session.wake_sampler());
        }
    }

    /// Gives the VM another name in reports.
    pub fn rename(&self, name: impl AsRef<[u8]>) {
        let name = name.as_ref().into();
        self.change_state(|vm| {
            vm.name = name;
            vm.name_record()
        });
    }

    /// Gives `flag` a name in reports.
    pub fn name_flag(&self, flag: Flag, name: impl AsRef<[u8]>) {
        let name = name.as_ref().into();
        self.change_state(|vm| {
            vm.flag_names.insert(flag.number(), name);
            vm.flag_record(flag.number())
        });
    }

    #[inline]
    pub(crate) fn shared_space(&self) -> &opscope_core::Space {
        &self.core.owner.space
    }

    pub(crate) fn id(&self) -> u32 {
        self.core.owner.id
    }

    /// The recording that the VM was attached to when it last looked.
    pub(crate) fn session(&self) -> Option<Arc<Session>> {
        self.walks.try_borrow().ok()?.as_ref().map(|log| log.owner.session.clone())
    }

    pub(crate) fn with_state<T>(&self, read: impl FnOnce(&VmState) -> T) -> T {
        read(&self.space.0.registry.lock().vms[&self.id()])
    }

    fn change_state(&self, change: impl FnOnce(&mut VmState) -> Change) {
        let mut state = self.space.0.registry.lock_with_room();
        let change = change(state.vms.get_mut(&self.id()).expect("a VM is registered"));
        state.tell_or_lose(self.space.0.id, || change);
    }

    /// Notices a recording that has started or stopped.
    #[inline]
    pub(crate) fn poll(&self) {
        let attachments = &self.core.owner.attachments;
        if ENABLED && attachments.load(Ordering::Relaxed) != self.attachments.get() {
            self.reattach();
        }
    }

    #[cold]
    pub(crate) fn reattach(&self) {
        // In the middle of a walk the rings stay; the next look will do.
        let Ok(mut walks) = self.walks.try_borrow_mut() else { return };
        let (attachments, rings) =
            self.with_state(|vm| (vm.shared.attachments.load(Ordering::Relaxed), vm.rings.clone()));
        if self.attachments.replace(attachments) == attachments {
            return;
        }
        self.trace.attach(rings.clone());
        *walks = rings.map(|rings| {
            // SAFETY: the producer stays in its place.
            unsafe {
                Owned::new(rings, |rings| rings.walks.producer().expect("new rings are free"))
            }
        });
        drop(walks);
        self.update_counting();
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
        let mut state = self.space.0.registry.lock();
        let Some(VmState { tables, rings, .. }) = state.vms.remove(&self.id()) else { return };
        if let Some(rings) = &rings {
            rings.ended.get_or_init(|| rings.session.period());
        }
        let tables: Vec<_> = tables.iter().filter_map(Weak::upgrade).collect();
        for table in &tables {
            if let Some(live) = state.blocks.get_mut(table.key) {
                live.counts.retain(|table| table.vm != self.id());
            }
        }
        if let Some(feed) = &mut state.feed {
            if self.counting.get() && !feed.loses(self.space.0.id) {
                let (vm, time) = (self.core.owner.id, feed.session.now());
                feed.changes.push(Change::record(record::Counting { vm, on: false, time }));
            }
            feed.session.wake_sampler();
        }
        // The tables hold the embedder's descriptions, so they are dropped outside the lock.
        drop(state);
    }
}
