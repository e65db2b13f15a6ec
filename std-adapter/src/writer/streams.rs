//! Packs what one VM's rings hold into batches.

use std::sync::Arc;
use std::sync::atomic::{Ordering, fence};

use opscope_core::ring::Consumer;
use opscope_core::{Sample, State, Tick, Walk, heap};
use opscope_format::record::{self, Lost, Text};
use opscope_format::{HeapPacker, Spot, Status, TickPacker, Ticked, WalkPacker, Walked};

use super::output::{Output, PACKET_BYTES};
use super::references::References;
use crate::rings::{Owned, Rings};

/// The reader gives a GC ring's room back after this many words, so that a waiting VM goes on.
const HEAP_SLICE: usize = 1 << 13;

struct Consumers {
    ticks: Consumer<'static>,
    walks: Consumer<'static>,
    heap: Consumer<'static>,
}

pub(super) struct Streams {
    rings: Owned<Consumers, Rings>,
    /// Made at the first tick: it is large, and many VMs are gone before one.
    samples: Option<Box<Samples>>,
    /// The number of the request before the recording's first tick.
    requests: usize,
    heap: HeapBatch,
    /// Whether the rings had no other user left when they were last read.
    finished: bool,
}

#[derive(Default)]
struct Samples {
    tick_packer: TickPacker<2048>,
    walk_packer: WalkPacker<2048>,
    ticks: Vec<u8>,
    walks: Vec<u8>,
    frames: Vec<Spot>,
    /// The number of the batch's first tick, and of the next tick.
    first: u64,
    next: u64,
    /// The ring's numbers are words, which can wrap; these are their latest values in full.
    period: u64,
    answered: u64,
    epoch: u64,
}

#[derive(Default)]
struct HeapBatch {
    packer: HeapPacker,
    shapes: Vec<u8>,
    addresses: Vec<u8>,
}

/// The number nearest to `near`, and not below 0, whose low bits are `word`.
fn widen(word: usize, near: u64) -> u64 {
    near.saturating_add_signed(word.wrapping_sub(near as usize) as isize as i64)
}

impl Streams {
    pub(super) fn new(rings: Arc<Rings>, requests: usize) -> Self {
        let consumers = |rings: &'static Rings| {
            let [ticks, walks, heap] = [&rings.ticks, &rings.walks, &rings.heap]
                .map(|ring| ring.consumer().expect("new rings have no consumer"));
            Consumers { ticks, walks, heap }
        };
        // SAFETY: the consumers stay in their place.
        let rings = unsafe { Owned::new(rings, consumers) };
        Self { rings, samples: None, requests, heap: HeapBatch::default(), finished: false }
    }

    pub(super) fn space(&self) -> u32 {
        self.rings.owner.vm.space_id
    }

    /// Empties the rings, and returns how many GC words there were.
    pub(super) fn read(&mut self, references: &mut References) -> usize {
        self.finished = Arc::strong_count(&self.rings.owner) == 1;
        // Pairs with the release in each other user's drop, so that its last words are seen.
        fence(Ordering::Acquire);
        let Consumers { ticks, walks, heap } = &mut *self.rings;
        // Walks first: the ticks that these answer are then in their ring already.
        let (mut walks, mut ticks) = (walks.read(), ticks.read());
        if walks.len() + ticks.len() > 0 {
            let samples = self.samples.get_or_insert_default();
            while let Some(tick) = Tick::read(&mut ticks) {
                samples.add_tick(tick, references);
            }
            while let Some(walk) = Walk::read(&mut walks) {
                let frames = walks.by_ref().take(walk.depth).map(Sample::from_word);
                samples.add_walk(walk, self.requests, frames, references);
            }
        }
        drop((walks, ticks));
        self.heap.read(heap)
    }

    pub(super) fn is_finished(&self) -> bool {
        self.finished
    }

    pub(super) fn is_full(&self) -> bool {
        self.samples.as_ref().is_some_and(|s| s.ticks.len() + s.walks.len() >= PACKET_BYTES)
    }

    /// Writes the GC events read so far, if they are many or if `now`.
    pub(super) fn write_heap(&mut self, out: &mut Output, now: bool) {
        let HeapBatch { packer, shapes, addresses } = &mut self.heap;
        if shapes.len() >= if now { 1 } else { PACKET_BYTES / 4 } {
            let vm = self.rings.owner.vm.id;
            out.write_heap(record::Heap { vm, shapes: Text(shapes), addresses: Text(addresses) });
            *packer = HeapPacker::default();
            shapes.clear();
            addresses.clear();
        } else if now {
            // Otherwise each of many VMs would keep the buffers of its busiest moment.
            self.heap = HeapBatch::default();
        }
    }

    /// Writes the ticks, walks and losses read so far.
    pub(super) fn write_samples(&mut self, out: &mut Output) {
        let vm = self.rings.owner.vm.id;
        if let Some(samples) = &mut self.samples {
            samples.write(out, vm);
        }
        let Consumers { ticks, walks, heap } = &mut *self.rings;
        for (ring, lost) in [(ticks, Lost::Ticks), (walks, Lost::Walks), (heap, Lost::HeapEvents)] {
            if let count @ 1.. = ring.take_lost() as u64 {
                out.put(record::Gap { of: vm, lost, count });
            }
        }
    }
}

impl Samples {
    fn add_tick(&mut self, tick: Tick, references: &mut References) {
        let Tick { flags, waiting, .. } = tick;
        let (spot, epoch) = (tick.sample.into(), tick.epoch as u64);
        self.period = widen(tick.period, self.period);
        let (missed, time) = (tick.missed as u64, self.period);
        let status = if waiting { Status::Waiting } else { Status::Unknown };
        let ticked = Ticked { spot, epoch, flags, status, missed, time, ..Ticked::default() };
        self.tick_packer.pack(&mut self.ticks, ticked);
        self.next += 1;
        references.add(spot, epoch);
    }

    fn add_walk(
        &mut self,
        walk: Walk,
        requests: usize,
        frames: impl Iterator<Item = Sample>,
        references: &mut References,
    ) {
        self.frames.clear();
        self.frames.extend(frames.map(Spot::from));
        self.frames.reverse();
        let first = widen(walk.after.wrapping_sub(requests), self.answered);
        self.answered = widen(walk.upto.wrapping_sub(requests), self.answered);
        let ticks = self.answered.saturating_sub(first);
        if ticks == 0 {
            return;
        }
        let epoch = walk.epoch as u64;
        let walked = Walked { first, ticks, epoch, cut: walk.cut, frames: &self.frames };
        let kept = self.walk_packer.pack(&mut self.walks, walked);
        // In a new epoch, the same locations can be other code.
        let known = if std::mem::replace(&mut self.epoch, epoch) == epoch { kept } else { 0 };
        for &frame in self.frames[known..].iter().filter(|f| f.state() == State::Interpreter) {
            references.add(frame, epoch);
        }
    }

    fn write(&mut self, out: &mut Output, vm: u32) {
        if !self.ticks.is_empty() {
            out.put_samples(record::Ticks { vm, first: self.first, packed: Text(&self.ticks) });
            self.first = self.next;
            self.ticks.clear();
            self.tick_packer.clear();
        }
        if !self.walks.is_empty() {
            out.put_samples(record::Walks { vm, packed: Text(&self.walks) });
            self.walks.clear();
            self.walk_packer.clear();
        }
    }
}

impl HeapBatch {
    /// Packs the words that `ring` holds now, and returns how many they were.
    fn read(&mut self, ring: &mut Consumer<'_>) -> usize {
        let total = ring.read().len();
        let mut left = total;
        while left > 0 {
            let mut words = ring.read();
            let slice = left.min(HEAP_SLICE);
            let rest = words.len() - slice;
            while words.len() > rest
                && let Some(word) = heap::Word::read(&mut words)
            {
                self.packer.pack(&mut self.shapes, &mut self.addresses, word);
            }
            left -= slice;
        }
        total
    }
}
