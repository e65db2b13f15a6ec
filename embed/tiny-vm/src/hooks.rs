//! What the interpreter needs of opscope, the same with an operating system and without.

use opscope_core::heap::Event;
use opscope_core::{Code, Counter, ENABLED, Frames, Vm};

use crate::Frame;

/// The profiler, as a host has set it up. A flat profile needs only the first two methods.
pub trait Hooks {
    /// The VM's handle.
    fn vm(&self) -> &Vm<'_>;

    /// What registering the function with this number gave.
    fn code(&self, function: usize) -> &Code;

    /// Answers the requests for a stack with what `frames` gives.
    fn walk(&self, _frames: impl FnOnce(&mut Frames<'_>)) {}

    /// The number that the code space names `leaf` by.
    fn native(&self, _leaf: Leaf) -> u32 {
        0
    }

    /// The function's counters, while the VM counts. It is asked at the start of each block.
    fn counts(&self, _function: usize) -> Counts<'_> {
        Counts::OFF
    }

    /// Starts a GC trace if one is wanted now, and tells so.
    fn start_trace(&self) -> bool {
        false
    }

    /// Writes a GC event, while the heap is traced.
    fn trace(&self, _event: Event<'_>) {}

    /// The recording's clock while the heap is traced, so that only a trace pays for reading it.
    fn trace_time(&self) -> Option<u64> {
        None
    }

    /// Writes a GC event, unless the hooks are compiled out.
    #[inline]
    fn tell(&self, event: Event<'_>) {
        if ENABLED {
            self.trace(event);
        }
    }

    /// Writes the GC event that `event` makes of the time.
    #[inline]
    fn tell_timed(&self, event: impl FnOnce(u64) -> Event<'static>) {
        if ENABLED && let Some(time) = self.trace_time() {
            self.trace(event(time));
        }
    }

    /// Walks the stack if a tick has asked. The interpreter calls it before each change of stack.
    #[inline]
    fn answer(&self, frame: Option<&Frame<'_>>, leaf: Option<Leaf>) {
        if self.vm().walk_requested() {
            self.walk(|frames| {
                match leaf {
                    Some(leaf @ Leaf::Host(_)) => frames.native(self.native(leaf)),
                    Some(leaf @ Leaf::Collector) => frames.helper(self.native(leaf)),
                    None => true,
                };
                let mut stack = frame.into_iter().flat_map(Frame::stack);
                stack.all(|frame| frames.code(self.code(frame.function).sample(frame.pc.get())));
            });
        }
    }

    /// Puts `leaf` on the stack, above `frame`, until the result drops.
    #[inline]
    fn enter<'a>(&'a self, frame: &'a Frame<'a>, leaf: Leaf) -> impl Drop + 'a {
        struct Entered<'a, H: Hooks + ?Sized>(&'a H, &'a Frame<'a>, Leaf);
        impl<H: Hooks + ?Sized> Drop for Entered<'_, H> {
            #[inline]
            fn drop(&mut self) {
                self.0.answer(Some(self.1), Some(self.2));
            }
        }
        self.answer(Some(frame), None);
        Entered(self, frame, leaf)
    }
}

/// Native code at the top of a stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Leaf {
    /// The host function with this number.
    Host(u8),
    /// The collector.
    Collector,
}

/// What the VM counts. Both ways give the same figures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counting {
    /// Every instruction.
    Instructions,
    /// The first instruction of each block. The report works out the rest from the throws.
    Blocks,
}

/// A function's counters: two for each instruction.
#[derive(Clone, Copy, Debug)]
pub struct Counts<'a> {
    /// What is counted.
    pub counting: Counting,
    /// The counters, or none while the VM does not count.
    pub counters: &'a [Counter],
}

impl Counts<'_> {
    /// Counts nothing.
    pub const OFF: Self = Self { counting: Counting::Blocks, counters: &[] };

    /// How many counters `instructions` take.
    pub const fn needed(instructions: usize) -> usize {
        2 * instructions
    }

    /// The counter of an instruction's executions.
    pub(crate) const fn executions(pc: usize) -> usize {
        2 * pc
    }

    /// The counter of its throws, or of the times that a branch, which never throws, is taken.
    pub(crate) const fn departures(pc: usize) -> usize {
        2 * pc + 1
    }

    #[inline]
    pub(crate) fn block(self, pc: usize) {
        if self.counting == Counting::Blocks {
            self.add(Self::executions(pc));
        }
    }

    #[inline]
    pub(crate) fn instruction(self, pc: usize) {
        if self.counting == Counting::Instructions {
            self.add(Self::executions(pc));
        }
    }

    #[inline]
    pub(crate) fn taken(self, pc: usize) {
        self.add(Self::departures(pc));
    }

    #[inline]
    pub(crate) fn throw(self, pc: usize) {
        self.add(Self::departures(pc));
    }

    #[inline]
    fn add(self, counter: usize) {
        if let Some(counter) = self.counters.get(counter) {
            counter.increment();
        }
    }
}
