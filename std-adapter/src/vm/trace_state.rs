//! What a VM's handle keeps of its GC trace.

use std::cell::{Cell, UnsafeCell};

use opscope_core::heap::Tracer;

use super::shard::Held;

#[derive(Default)]
pub(super) struct Trace {
    pub(super) on: Cell<bool>,
    /// Whether the recording wants a trace that the VM has not started yet.
    pub(super) wanted: Cell<bool>,
    pub(super) log: UnsafeCell<Option<Log>>,
}

pub(super) struct Log {
    /// It refers into `ring`, and so is dropped first.
    pub(super) tracer: Tracer<'static>,
    pub(super) ring: Held,
}

impl Trace {
    /// Ends any trace, since the recording that it was for is over.
    pub(super) fn restart(&self, wanted: bool) {
        self.on.set(false);
        self.wanted.set(wanted);
        drop(self.with_log(Option::take));
    }

    /// `work` must not reach this `Trace` again.
    #[inline(always)]
    pub(super) fn with_log<T>(&self, work: impl FnOnce(&mut Option<Log>) -> T) -> T {
        // SAFETY: a `Vm` is not `Sync`, and no caller nests, so the borrow is unique.
        work(unsafe { &mut *self.log.get() })
    }

    #[inline(always)]
    pub(super) fn with_tracer<T>(&self, work: impl FnOnce(&mut Tracer<'static>) -> T) -> Option<T> {
        self.with_log(|log| log.as_mut().map(|log| work(&mut log.tracer)))
    }
}
