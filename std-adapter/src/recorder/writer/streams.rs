//! One VM's names, ticks, walks and GC events, on their way into records.

use std::collections::BTreeMap;

use opscope_core::Walk;
use opscope_core::heap;
use opscope_core::ring::Word;
use opscope_format::record::{self, Lost, Text};
use opscope_format::{Answer, HeapPacker, PACKET_BYTES, Spot, Ticked};
use rustc_hash::FxHashMap;

use super::labels::LabelLog;
use super::run::Run;
use crate::recorder::journal::Damaged;
use crate::recorder::subject::Batch;
use crate::region::layout::{self, HeapRing};
use crate::region::{Arena, Offset};

/// The most ticks or walks in one record.
const BATCH: usize = 1 << 14;
/// A ring of GC events gets its room back after this many words, so that a waiting VM goes on.
const HEAP_SLICE: usize = 1 << 13;
/// The most rings that one VM has at once. Each is four times as large as the one before.
const MOST_RINGS: usize = 16;

pub(super) struct VmLog {
    pub(super) number: u32,
    /// The entry of its space, and that space's number.
    pub(super) space: Offset,
    space_number: u32,
    /// Its own name at 0, and those of its flags.
    names: BTreeMap<u8, Vec<u8>>,
    /// When it last started or stopped counting, and which.
    counting: Option<(u64, bool)>,
    /// Whether its record has been written, so that changes need records of their own.
    defined: bool,
    /// The number of the request before its first tick.
    requests: usize,
    ticks: Vec<Ticked>,
    /// The numbers of the first of `ticks`, of the next tick, and of the first that no walk answers.
    first: u64,
    next: u64,
    answered: u64,
    answers: Vec<Answer>,
    missed: u64,
    /// Its rings of GC events, oldest first.
    rings: Vec<RingLog>,
    lost_events: u64,
    pub(super) labels: LabelLog,
}

#[derive(Default)]
struct RingLog {
    at: Offset,
    /// Whether the VM has let go of it, and whether it has been read since.
    closed: bool,
    emptied: bool,
    packer: HeapPacker,
    shapes: Vec<u8>,
    addresses: Vec<u8>,
}

/// The number nearest to `near`, and not below 0, whose low bits are `word`.
fn widen(word: usize, near: u64) -> u64 {
    near.saturating_add_signed(word.wrapping_sub(near as usize) as isize as i64)
}

impl VmLog {
    pub(super) fn new(number: u32, space: Offset, space_number: u32) -> Self {
        let (names, counting, defined, requests, ticks, answers, rings) = Default::default();
        let [first, next, answered, missed, lost_events] = [0; 5];
        Self {
            number,
            space,
            space_number,
            names,
            counting,
            defined,
            requests,
            ticks,
            first,
            next,
            answered,
            answers,
            missed,
            rings,
            lost_events,
            labels: LabelLog::default(),
        }
    }

    /// Writes the VM with all that is known of it.
    pub(super) fn define(&mut self, run: &mut Run, process: u32) {
        self.put_name(run, 0);
        run.out.encoder.put(record::VmProcess { vm: self.number, process });
        self.names.keys().filter(|&&flag| flag != 0).for_each(|&flag| self.put_name(run, flag));
        if let Some((time, on)) = self.counting.filter(|&(_, on)| on || !self.defined) {
            // One that counted and stopped before its record was written has counted all the same.
            for on in [Some(true), (!on).then_some(false)].into_iter().flatten() {
                run.out.encoder.put(record::Counting { vm: self.number, on, time });
            }
        }
        self.defined = true;
    }

    pub(super) fn name(&mut self, run: &mut Run, number: u8, name: Vec<u8>) {
        self.names.insert(number, name);
        if self.defined {
            self.put_name(run, number);
        }
    }

    fn put_name(&self, run: &mut Run, number: u8) {
        let (vm, name) = (self.number, Text(self.names.get(&number).map_or(&[], Vec::as_slice)));
        match number {
            0 => run.out.encoder.put(record::Vm { vm, space: self.space_number, name }),
            flag => run.out.encoder.put(record::FlagName { vm, flag, name }),
        }
    }

    pub(super) fn set_counting(&mut self, run: &mut Run, on: bool, time: u64) {
        if self.counting.is_some_and(|(_, was_on)| was_on) != on {
            self.counting = Some((time, on));
            if self.defined {
                run.out.encoder.put(record::Counting { vm: self.number, on, time });
            }
        }
    }

    pub(super) fn add_ticks(&mut self, batch: Batch) {
        self.requests = batch.requests;
        self.missed = self.missed.saturating_add(batch.missed);
        self.next += batch.ticks.iter().map(|taken| taken.tick.count).sum::<u64>();
        batch.ticks.iter().for_each(|taken| taken.append_to(&mut self.ticks));
    }

    /// Takes a walk in, and returns whether it answers any tick.
    pub(super) fn add_walk(&mut self, run: &mut Run, walk: Walk, frames: &[Spot]) -> bool {
        let number = |request: usize| widen(request.wrapping_sub(self.requests), self.answered);
        let (first, end) = (number(walk.after).max(self.answered), number(walk.upto));
        if end <= first || end > self.next {
            return false;
        }
        let (ticks, epoch, stack) = (end - first, walk.epoch as u64, run.out.encoder.stack(frames));
        self.answers.push(Answer { first, ticks, epoch, stack });
        (self.answered, run.unflushed) = (end, run.unflushed + 1);
        true
    }

    /// Adds a ring, and returns whether it is the only one. It is `None` if there are too many.
    pub(super) fn add_ring(&mut self, at: Offset) -> Option<bool> {
        self.rings.push(RingLog { at, ..RingLog::default() });
        (self.rings.len() <= MOST_RINGS).then_some(self.rings.len() == 1)
    }

    pub(super) fn close_ring(&mut self, at: Offset) {
        self.rings.iter_mut().filter(|ring| ring.at == at).for_each(|ring| ring.closed = true);
    }

    /// Packs the GC events in its rings, and returns how many words they were.
    pub(super) fn read_heap(&mut self, arena: Arena<'_>) -> Result<usize, Damaged> {
        let mut total = 0;
        for log in &mut self.rings {
            let words = arena
                .tail::<HeapRing, Word>(log.at)
                .filter(|words| words.len() <= HeapRing::MOST_WORDS);
            let (ring, words) = arena.entry::<HeapRing>(log.at).zip(words).ok_or(Damaged)?;
            let mut consumer = ring.ends.consumer(words).ok_or(Damaged)?;
            self.lost_events = self.lost_events.saturating_add(consumer.take_lost() as u64);
            let mut left =
                Some(consumer.read().len()).filter(|&left| left <= words.len()).ok_or(Damaged)?;
            total += left;
            while left > 0 {
                let (mut read, slice) = (consumer.read(), left.min(HEAP_SLICE));
                let rest = read.len().checked_sub(slice).ok_or(Damaged)?;
                while read.len() > rest
                    && let Some(word) = heap::Word::read(&mut read)
                {
                    log.packer.pack(&mut log.shapes, &mut log.addresses, word);
                }
                left -= slice;
            }
            log.emptied = log.closed;
            // The next ring's events come after all of this one's, which may not be there yet.
            if !log.closed {
                break;
            }
        }
        Ok(total)
    }

    /// Writes the GC events read so far, if they are many or if `now`. Returns whether a ring is left.
    pub(super) fn write_heap(&mut self, run: &mut Run, now: bool) -> bool {
        self.rings.retain_mut(|log| {
            let RingLog { packer, shapes, addresses, .. } = log;
            if shapes.len() >= if now || log.emptied { 1 } else { PACKET_BYTES / 4 } {
                run.out.encoder.put_heap(record::Heap {
                    vm: self.number,
                    shapes: Text(shapes),
                    addresses: Text(addresses),
                });
                *packer = HeapPacker::default();
                shapes.clear();
                addresses.clear();
            } else if now {
                // Otherwise each of many VMs would keep the buffers of its busiest moment.
                (*shapes, *addresses) = Default::default();
            }
            !log.emptied
        });
        !self.rings.is_empty()
    }

    /// Writes the ticks, walks, GC events and losses so far. `at` is the VM's entry.
    pub(super) fn flush(&mut self, run: &mut Run, arena: Arena<'_>, at: Offset) {
        self.write_heap(run, true);
        let (vm, Run { plan, out, labels, packers, packed, .. }) = (self.number, run);
        let counts = self.labels.numbered_counts(arena, labels, &mut out.encoder);
        if !counts.is_empty() {
            out.encoder.put_label_counts(vm, plan.now(), counts.into_iter());
        }
        let mut numbers = FxHashMap::default();
        for Ticked { labels: set, .. } in self.ticks.iter_mut().filter(|tick| tick.labels != 0) {
            *set = *numbers
                .entry(*set)
                .or_insert_with(|| self.labels.number(*set, labels, &mut out.encoder));
        }
        for ticks in std::mem::take(&mut self.ticks).chunks(BATCH) {
            packers.0.clear();
            packed.clear();
            ticks.iter().for_each(|&tick| packers.0.pack(packed, tick));
            out.encoder.put_samples(record::Samples {
                vm,
                first: self.first,
                packed: Text(packed),
            });
            self.first += ticks.iter().map(|tick| tick.count).sum::<u64>();
        }
        for answers in std::mem::take(&mut self.answers).chunks(BATCH) {
            packers.1.clear();
            packed.clear();
            answers.iter().for_each(|&answer| packers.1.pack(packed, answer));
            out.encoder.put_samples(record::StackWalks { vm, packed: Text(packed) });
        }
        let lost_walks = arena.entry::<layout::Vm>(at).map_or(0, |entry| entry.lost_walks.take());
        let (missed, lost_events) =
            (std::mem::take(&mut self.missed), std::mem::take(&mut self.lost_events));
        for (lost, count) in [
            (Lost::Ticks, missed),
            (Lost::Walks, lost_walks.into()),
            (Lost::HeapEvents, lost_events),
        ] {
            if count != 0 {
                out.encoder.put(record::Gap { of: vm, lost, count });
            }
        }
    }
}
