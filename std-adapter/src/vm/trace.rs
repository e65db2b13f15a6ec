//! A VM's GC trace, which waits for the recorder rather than lose an event.
//!
//! Its ring starts small. When it is full, a larger one takes its place, up to the largest size.

use opscope_core::ENABLED;
use opscope_core::heap::{Deaths, Event, Tracer};
use opscope_core::ring::{Producer, Word};

use super::handle::Vm;
use super::shard::{Held, Tier};
use super::trace_state::Log;
use crate::region::Offset;
use crate::region::layout::HeapRing;
use crate::system;

/// The words in a trace's first ring. The longest event fits.
const FIRST_WORDS: usize = 1 << 12;
/// How far ahead of its writes the VM asks for the ring.
const PREFETCH_WORDS: usize = 128;

impl Vm {
    /// Starts a GC trace if a recording has asked for one since the last call, and tells so.
    ///
    /// Call it where the heap can be walked: when the VM is made, and after each [`Vm::walk`] or
    /// before each collection. On `true`, [trace](Vm::trace) the kinds, and then a census of the
    /// objects that exist.
    #[inline]
    pub fn start_trace(&self, deaths: Deaths) -> bool {
        self.poll();
        ENABLED && self.trace.wanted.replace(false) && self.open_trace(deaths)
    }

    #[cold]
    fn open_trace(&self, deaths: Deaths) -> bool {
        let Some((log, ring)) = self.add_ring(FIRST_WORDS) else {
            self.entry.shard.lock().lose();
            return false;
        };
        self.trace.with_log(|old| old.replace(Log { tracer: Tracer::new(log), ring }));
        self.trace.on.set(true);
        self.trace(Event::Start { deaths, time: self.now() });
        true
    }

    /// Whether a GC trace is on, for a hook whose event takes work to make.
    #[inline]
    pub fn is_tracing(&self) -> bool {
        ENABLED && self.trace.on.get()
    }

    /// The time for a GC event: nanoseconds since the recording began, or 0 without a trace.
    #[inline]
    pub fn now(&self) -> u64 {
        if self.is_tracing() { system::now().saturating_sub(self.header.began.get()) } else { 0 }
    }

    /// Adds `event` to the GC trace. Without a trace this is one predictable branch.
    ///
    /// If the recorder is behind, it waits, and the trace leaves that time out of the pauses.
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
            Some(Log { tracer, .. }) => {
                prepare_to_write(tracer.ring().ahead(PREFETCH_WORDS));
                tracer.trace_quickly(self, self.space.core, event)
            }
            None => true,
        }
    }

    #[inline(never)]
    fn trace_slowly(&self, event: Event<'_>) {
        if self.trace.with_tracer(|log| log.try_trace(self, self.space.core, event)) == Some(false)
        {
            self.make_room_and_trace(event);
        }
        if let Event::End { .. } = event {
            self.trace.on.set(false);
        }
    }

    #[cold]
    #[inline(never)]
    fn make_room_and_trace(&self, event: Event<'_>) {
        let is_over =
            || self.header.settings.serial() != self.serial.get() || self.header.recorder_is_gone();
        let mut stall = None;
        if !is_over() && !self.grow_ring() {
            let half_empty = |log: &mut Tracer<'_>| log.ring().free() >= log.ring().capacity() / 2;
            let (start, _waiting) = (system::now(), self.helper_call());
            let done = || is_over() || self.trace.with_tracer(half_empty) == Some(true);
            let has_room = self.space.registry.wait_for_recorder(done);
            stall = has_room.then(|| Event::Stall { nanoseconds: system::now() - start });
        }
        if is_over() {
            // The trace ends before this event, which is no loss.
            return self.trace.on.set(false);
        }
        // An event with a time of its own came before the wait, and the others do not mind.
        for event in [Some(event), stall].into_iter().flatten() {
            self.trace.with_tracer(|log| log.trace(self, self.space.core, event));
        }
    }

    /// Goes on in a larger ring, unless this is the largest or there is no memory for one.
    fn grow_ring(&self) -> bool {
        let words = self.trace.with_tracer(|log| 4 * log.ring().capacity());
        let words = words.filter(|&words| words <= HeapRing::MOST_WORDS);
        let Some((new, ring)) = words.and_then(|words| self.add_ring(words)) else { return false };
        let old = self.trace.with_log(|log| {
            let log = log.as_mut()?;
            *log.tracer.ring() = new;
            Some(std::mem::replace(&mut log.ring, ring))
        });
        drop(old);
        self.header.bell.ring();
        true
    }

    fn add_ring(&self, words: usize) -> Option<(Producer<'static>, Held)> {
        let shard = self.entry.shard;
        let (needs, bytes) = ([self.entry.at, Offset::NONE], words * size_of::<Word>());
        let fill = |ring: &HeapRing, _| ring.serial.set(self.serial.get());
        let at =
            self.space.registry.lock_with_room(shard).try_add(Tier::Vms, needs, bytes, fill)?;
        let ring = Held { shard, at };
        let ends = &shard.arena.entry::<HeapRing>(at)?.ends;
        Some((ends.producer(shard.arena.tail::<HeapRing, Word>(at)?)?, ring))
    }
}

/// Asks for a cache line that will soon be written.
///
/// Taking a line back from the recorder's CPU is slow, and a store that waits for one holds up all
/// later stores.
#[inline(always)]
fn prepare_to_write<T>(_address: *const T) {
    // SAFETY: a prefetch changes nothing, and faults at no address.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        let address = _address.addr();
        std::arch::asm!("prefetchw [{}]", in(reg) address, options(nostack, nomem, preserves_flags));
    }
}
