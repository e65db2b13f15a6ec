//! Pairs, and a mark-and-sweep collector that takes any number naming a pair for a reference.

use core::cell::Cell;

use opscope_core::ENABLED;
use opscope_core::heap::{Birth, Event};

use crate::{Error, Frame, Host, Leaf, Machine};

/// The value that names the first pair.
const FIRST: i32 = 1 << 30;
const SIZE: u64 = size_of::<Pair>() as u64;

/// The kinds of object in the GC trace.
pub const KINDS: &[Event] = &[Event::Kind { kind: 0, size: SIZE, name: b"pair" }];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Mark {
    #[default]
    Free,
    Unreached,
    Reached,
    Scanned,
}

/// The storage of one pair.
#[derive(Clone, Debug, Default)]
pub struct Pair {
    values: Cell<[i32; 2]>,
    mark: Cell<Mark>,
}

impl Pair {
    fn address(&self) -> u64 {
        core::ptr::from_ref(self).addr() as u64
    }

    fn appears(&self, birth: Birth) -> Event<'static> {
        Event::Allocate { address: self.address(), kind: 0, size: SIZE, birth }
    }
}

#[derive(Debug)]
pub(crate) struct Heap<'a> {
    pairs: &'a [Pair],
    /// No pair before this one is free.
    next: Cell<usize>,
}

impl<'a> Heap<'a> {
    pub(crate) fn new(pairs: &'a [Pair]) -> Self {
        Self { pairs, next: Cell::new(0) }
    }

    pub(crate) fn read(&self, value: i32) -> Result<[i32; 2], Error> {
        self.pair(value).map(|pair| pair.values.get()).ok_or(Error::NotAPair)
    }

    fn pair(&self, value: i32) -> Option<&Pair> {
        let pair = self.pairs.get(value.wrapping_sub(FIRST) as u32 as usize)?;
        (pair.mark.get() != Mark::Free).then_some(pair)
    }

    fn marked(&self, mark: Mark) -> impl Iterator<Item = &Pair> {
        self.pairs.iter().filter(move |pair| pair.mark.get() == mark)
    }

    fn free(&self) -> Option<(usize, &Pair)> {
        let mut rest = self.pairs.iter().enumerate().skip(self.next.get());
        rest.find(|(_, pair)| pair.mark.get() == Mark::Free)
    }

    fn reach(&self, value: i32) {
        if let Some(pair) = self.pair(value).filter(|pair| pair.mark.get() == Mark::Unreached) {
            pair.mark.set(Mark::Reached);
        }
    }
}

impl<H: Host> Machine<'_, H> {
    /// Where a GC trace starts, tells it of the pairs that exist.
    #[inline]
    pub(crate) fn census(&self) {
        if ENABLED && self.host.start_trace() {
            KINDS.iter().for_each(|&kind| self.host.trace(kind));
            for pair in self.heap.marked(Mark::Unreached) {
                self.host.trace(pair.appears(Birth::FoundTenured));
            }
        }
    }

    /// Ends the GC trace.
    pub fn end_trace(&self) {
        self.host.tell_timed(|time| Event::End { time });
    }

    pub(crate) fn allocate(&self, frame: &Frame, values: [i32; 2]) -> Result<i32, Error> {
        let free = self.heap.free().or_else(|| {
            self.collect(frame);
            self.heap.free()
        });
        let (index, pair) = free.ok_or(Error::OutOfMemory)?;
        self.heap.next.set(index + 1);
        pair.values.set(values);
        pair.mark.set(Mark::Unreached);
        self.host.tell(pair.appears(Birth::Tenured)); // opscope
        Ok(FIRST + index as i32)
    }

    #[inline(never)]
    fn collect(&self, frame: &Frame) {
        let _stack = self.host.enter(frame, Leaf::Collector); // opscope
        let _helper = self.host.vm().helper_call(); // opscope
        self.census(); // opscope
        self.host.tell_timed(|time| Event::CollectionStart { major: true, time }); // opscope
        let heap = &self.heap;
        frame.stack().flat_map(|frame| &frame.registers).for_each(|root| heap.reach(root.get()));
        // A pair mostly refers to earlier ones, so going backwards takes few passes.
        while heap.marked(Mark::Reached).next().is_some() {
            for pair in heap.pairs.iter().rev().filter(|pair| pair.mark.get() == Mark::Reached) {
                pair.mark.set(Mark::Scanned);
                pair.values.get().into_iter().for_each(|value| heap.reach(value));
            }
        }
        for pair in heap.marked(Mark::Unreached) {
            pair.mark.set(Mark::Free);
            self.host.tell(Event::Free { address: pair.address() }); // opscope
        }
        heap.marked(Mark::Scanned).for_each(|pair| pair.mark.set(Mark::Unreached));
        heap.next.set(0);
        self.host.tell_timed(|time| Event::CollectionEnd { major: true, time }); // opscope
    }
}
