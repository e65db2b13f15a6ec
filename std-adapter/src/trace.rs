//! A VM's GC trace, which waits for the writer rather than lose an event.

use std::cell::{Cell, UnsafeCell};
use std::sync::Arc;

use opscope_core::ENABLED;
use opscope_core::heap::{Deaths, Event, Tracer};

use crate::Vm;
use crate::cache::prepare_to_write;
use crate::rings::{HEAP_WORDS, Owned, Rings};

type Log = Owned<Tracer<'static>, Rings>;

/// How far ahead of its writes the VM asks for the ring.
const PREFETCH_WORDS: usize = 128;

#[derive(Default)]
pub(crate) struct Trace {
    on: Cell<bool>,
    /// Whether the recording wants a trace that the VM has not started yet.
    wanted: Cell<bool>,
    log: UnsafeCell<Option<Log>>,
}

impl Trace {
    pub(crate) fn attach(&self, rings: Option<Arc<Rings>>) {
        let rings = rings.filter(|rings| rings.session.options.gc);
        self.on.set(false);
        self.wanted.set(rings.is_some());
        let tracer = |rings: &'static Rings| Tracer::new(rings.heap.producer().expect("it is new"));
        // SAFETY: the tracer stays in its place, and nothing inside `with_log` comes here.
        unsafe { *self.log.get() = rings.map(|rings| Owned::new(rings, tracer)) };
    }

    /// `work` must not reach this `Trace` again.
    #[inline(always)]
    fn with_log<T>(&self, work: impl FnOnce(&mut Log) -> T) -> Option<T> {
        // SAFETY: a `Vm` is not `Sync`, and no caller in this file nests.
        unsafe { &mut *self.log.get() }.as_mut().map(work)
    }
}

impl Vm {
    /// Starts a GC trace if a recording has asked for one since the last call, and tells so.
    ///
    /// Call it where the heap can be walked: when the VM is made, and after each [`Vm::walk`] or
    /// before each collection. On `true`, [trace](Vm::trace) the kinds, and then a census of the
    /// objects that exist.
    #[inline]
    pub fn start_trace(&self, deaths: Deaths) -> bool {
        self.poll();
        let wanted = ENABLED && self.trace.wanted.replace(false);
        if wanted {
            self.trace.on.set(true);
            self.trace(Event::Start { deaths, time: self.now() });
        }
        wanted
    }

    /// Whether a GC trace is on, for a hook whose event takes work to make.
    #[inline]
    pub fn is_tracing(&self) -> bool {
        ENABLED && self.trace.on.get()
    }

    /// The time for a GC event: nanoseconds since the recording began, or 0 without a trace.
    #[inline]
    pub fn now(&self) -> u64 {
        self.trace.with_log(|log| log.owner.session.now()).unwrap_or(0)
    }

    /// Adds `event` to the GC trace. Without a trace this is one predictable branch.
    ///
    /// If the writer is behind, it waits, and the trace leaves that time out of the pauses.
    #[inline(always)]
    pub fn trace(&self, event: Event<'_>) {
        if self.is_tracing() && !self.trace_quickly(&event) {
            self.trace_slowly(event);
        }
    }

    #[inline(always)]
    fn trace_quickly(&self, event: &Event<'_>) -> bool {
        // SAFETY: as in `with_log`, which this avoids so as to be sure of being inlined.
        match unsafe { &mut *self.trace.log.get() } {
            Some(log) => {
                prepare_to_write(log.ring().ahead(PREFETCH_WORDS));
                log.trace_quickly(self, self.shared_space(), event)
            }
            None => true,
        }
    }

    #[inline(never)]
    fn trace_slowly(&self, event: Event<'_>) {
        if self.trace.with_log(|log| log.try_trace(self, self.shared_space(), event)) == Some(false)
        {
            self.wait_and_trace(event);
        }
        if let Event::End { .. } = event {
            self.trace.on.set(false);
        }
    }

    #[cold]
    #[inline(never)]
    fn wait_and_trace(&self, event: Event<'_>) {
        let Some(session) = self.trace.with_log(|log| log.owner.session.clone()) else { return };
        if session.is_closed() || session.is_inherited() {
            self.trace.on.set(false);
            return self.reattach();
        }
        let start = session.now();
        let has_room =
            || self.trace.with_log(|log| log.ring().free() >= HEAP_WORDS / 2) == Some(true);
        if !session.is_stalled() {
            let _waiting = self.helper_call();
            session.wait_for_writer(|| has_room() || session.is_closed());
        }
        if session.is_closed() {
            // The trace ends before this event, which is no loss.
            return self.trace.on.set(false);
        }
        let stall = has_room().then(|| Event::Stall { nanoseconds: session.now() - start });
        // An event with a time of its own came before the wait, and the others do not mind.
        for event in [Some(event), stall].into_iter().flatten() {
            self.trace.with_log(|log| log.trace(self, self.shared_space(), event));
        }
    }
}
