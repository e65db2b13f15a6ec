//! Ticks that wait for a walk, in memory that follows how many kinds there are, not how many ticks.

use std::cmp::Reverse;
use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::model::time::{Leaf, Stall, Ticks};

/// So many of the latest ticks are never folded.
const KEPT_APART: usize = 1 << 15;

/// Ticks by rising number.
#[derive(Debug, Default)]
pub(super) struct Backlog {
    pub(super) ticks: VecDeque<Ticks>,
    /// The length that the last compaction left.
    compacted: usize,
}

impl Backlog {
    /// Takes the oldest ticks, as far as their numbers are below `end`.
    #[inline]
    pub(super) fn take_before(&mut self, end: u64) -> Option<Ticks> {
        let front = self.ticks.front_mut().filter(|front| front.numbers.0 < end)?;
        if front.numbers.1 < end {
            return self.ticks.pop_front();
        }
        Some(front.split_off(end - front.numbers.0))
    }

    /// Once there are many, folds the older ticks into one entry for each leaf. A walk comes soon
    /// after the last tick that it answers, so ticks that have waited this long share one answer.
    #[inline]
    pub(super) fn compact(&mut self) {
        if self.ticks.len() > 2 * self.compacted.max(KEPT_APART) {
            self.fold(self.ticks.len() - KEPT_APART);
        }
    }

    fn fold(&mut self, older: usize) {
        let (number, stretches) = (self.ticks[older - 1].numbers.1, self.long_stretches(older));
        let mut folded = FxHashMap::<Leaf, Ticks>::default();
        for mut ticks in self.ticks.drain(..older) {
            ticks.leaf.stretch = ticks.leaf.stretch.filter(|it| stretches.contains(it));
            let none =
                Ticks { numbers: (number, number), count: 0, missed: 0, covered: 0, ..ticks };
            let all = folded.entry(ticks.leaf).or_insert(none);
            all.times = (all.times.0.min(ticks.times.0), all.times.1.max(ticks.times.1));
            all.count += ticks.count;
            all.covered += ticks.covered;
            all.missed = all.missed.saturating_add(ticks.missed);
        }
        folded.into_values().for_each(|ticks| self.ticks.push_front(ticks));
        self.compacted = self.ticks.len();
    }

    /// The stretches of the `older` ticks that could be among the stalls: the longest, and those that
    /// may reach beyond these ticks.
    fn long_stretches(&self, older: usize) -> FxHashSet<u32> {
        let mut spans = FxHashMap::default();
        for ticks in self.ticks.range(..older) {
            let Some(stretch) = ticks.leaf.stretch else { continue };
            let span = spans.entry(stretch).or_insert(ticks.times);
            *span = (span.0.min(ticks.times.0), span.1.max(ticks.times.1));
        }
        let ends = [spans.keys().min().copied(), spans.keys().max().copied()];
        let mut ranked = Vec::from_iter(spans);
        ranked.sort_unstable_by_key(|&(stretch, (first, last))| (Reverse(last - first), stretch));
        let longest = ranked.into_iter().take(Stall::KEPT).map(|(stretch, _)| stretch);
        longest.chain(ends.into_iter().flatten()).collect()
    }
}
