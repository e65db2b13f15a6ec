//! Ticks that wait for a walk, in memory that follows how many kinds there are, not how many ticks.

use std::collections::VecDeque;

use opscope_format::{State, Status};
use rustc_hash::FxHashMap;

use super::stacks::Stack;
use crate::tables::Site;

/// What a tick found in the slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Leaf {
    /// The instruction, or `None` for work that no instruction caused.
    pub(super) site: Option<Site>,
    /// Its line, if stacks have lines.
    pub(super) line: u32,
    pub(super) state: State,
    pub(super) status: Status,
    /// How many base periods it stands for.
    pub(super) period: u32,
    /// The callers of its block, where its own walk has shown them and lacks the rest.
    pub(super) callers: Option<Stack>,
}

/// Ticks with one leaf.
#[derive(Clone, Copy, Debug)]
pub(super) struct Ticks {
    pub(super) leaf: Leaf,
    /// The numbers of the first and the last. Ticks that have been folded have one number for all.
    pub(super) first: u64,
    pub(super) last: u64,
    pub(super) count: u64,
    /// The index of their moment in the timeline.
    pub(super) moment: u32,
}

/// Ticks by rising number. The latest `KEEP` are always apart.
#[derive(Debug, Default)]
pub(super) struct Backlog<const KEEP: usize> {
    pub(super) ticks: VecDeque<Ticks>,
    /// The length that the last compaction left.
    compacted: usize,
}

impl<const KEEP: usize> Backlog<KEEP> {
    /// Takes the oldest ticks, as far as their numbers are below `end`.
    #[inline]
    pub(super) fn take_before(&mut self, end: u64) -> Option<Ticks> {
        let front = self.ticks.front_mut().filter(|front| front.first < end)?;
        if front.last < end {
            return self.ticks.pop_front();
        }
        let taken = Ticks { last: end - 1, count: end - front.first, ..*front };
        (front.first, front.count) = (end, front.count - taken.count);
        Some(taken)
    }

    /// Once there are many, folds the older ticks into one entry for each leaf. A walk comes soon
    /// after the last tick that it answers, so ticks that have waited this long share one answer.
    #[inline]
    pub(super) fn compact(&mut self) {
        if self.ticks.len() > 2 * self.compacted.max(KEEP) {
            self.fold(self.ticks.len() - KEEP);
        }
    }

    fn fold(&mut self, older: usize) {
        let number = self.ticks[older - 1].last;
        let mut counts = FxHashMap::<Leaf, u64>::default();
        for ticks in self.ticks.drain(..older) {
            *counts.entry(ticks.leaf).or_default() += ticks.count;
        }
        for (leaf, count) in counts {
            self.ticks.push_front(Ticks { leaf, first: number, last: number, count, moment: 0 });
        }
        self.compacted = self.ticks.len();
    }
}
