//! The longest stretches in which a VM never waited, and so served nothing else.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::{Ticks, Weight};
use crate::model::tables::{FunctionId, Tables, VmId};

/// A stretch in which a VM was never waiting or idle. Under a filter, it lasts from the first of its
/// samples that is selected to the last.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stall {
    /// The VM.
    pub vm: VmId,
    /// Its start, in nanoseconds since its run began.
    pub from: u64,
    /// Its end.
    pub to: u64,
    /// Its samples.
    pub weight: Weight,
    /// What it ran, by falling time. There is at least one.
    pub work: Vec<Work>,
}

impl Stall {
    /// How many a profile keeps.
    pub const KEPT: usize = 100;
}

/// The time of one function in a [`Stall`], with the native functions and helpers that it called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Work {
    /// The function.
    pub function: FunctionId,
    /// The native function or helper that has most of its time, if one does.
    pub within: Option<FunctionId>,
    /// The other function that called it most, by time, if any did.
    pub caller: Option<FunctionId>,
    /// Its samples.
    pub weight: Weight,
}

/// The stretches of the run being read, and the longest of the runs before.
#[derive(Default)]
pub(super) struct Stalls {
    /// By VM and number.
    stretches: FxHashMap<(VmId, u32), Stretch>,
    /// How many the last trimming left.
    trimmed: usize,
    pub(super) longest: Vec<Stall>,
}

/// A stall whose times are in base periods.
struct Stretch {
    from: u64,
    to: u64,
    work: FxHashMap<Doing, Weight>,
}

/// What a sample in a stretch found.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Doing {
    /// The script's innermost function, or without one the leaf.
    pub(super) function: FunctionId,
    /// The innermost frame's function.
    pub(super) leaf: FunctionId,
    pub(super) caller: Option<FunctionId>,
}

/// The key that has most of the weight of `parts`, and that weight.
fn heaviest<K: Ord + Copy>(parts: &[(Doing, Weight)], key: fn(Doing) -> K) -> (K, Weight) {
    let mut weights = BTreeMap::<K, Weight>::new();
    parts.iter().for_each(|&(doing, weight)| *weights.entry(key(doing)).or_default() += weight);
    weights.into_iter().max_by_key(|it| it.1).unwrap_or((key(parts[0].0), Weight::ZERO))
}

impl Stalls {
    /// Adds ticks to a VM's stretch.
    #[inline]
    pub(super) fn add(&mut self, stretch: (VmId, u32), ticks: &Ticks, doing: Doing) {
        let (from, to) = (ticks.start(), ticks.times.1);
        let new = || Stretch { from, to, work: FxHashMap::default() };
        let stretch = self.stretches.entry(stretch).or_insert_with(new);
        (stretch.from, stretch.to) = (stretch.from.min(from), stretch.to.max(to));
        *stretch.work.entry(doing).or_default() += ticks.weight();
    }

    #[inline]
    pub(super) fn are_many(&self) -> bool {
        self.stretches.len() > 2 * self.trimmed.max(4 * Stall::KEPT)
    }

    /// Forgets all but the longest stretches, and those that `may_grow`.
    pub(super) fn trim(&mut self, may_grow: impl Fn(VmId, u32) -> bool) {
        let mut ranked: Vec<_> = self
            .stretches
            .iter()
            .map(|(&key, it)| (Reverse(it.to - it.from), it.from, key))
            .collect();
        ranked.sort_unstable();
        for (.., (vm, number)) in ranked.into_iter().skip(Stall::KEPT) {
            if !may_grow(vm, number) {
                self.stretches.remove(&(vm, number));
            }
        }
        self.trimmed = self.stretches.len();
    }

    pub(super) fn end_run(&mut self, tables: &Tables) {
        self.trim(|_, _| false);
        for ((vm, _), Stretch { from, to, work }) in self.stretches.drain() {
            let run = &tables[tables[vm].run];
            let mut parts = Vec::from_iter(work);
            parts.sort_unstable();
            let work = parts.chunk_by(|a, b| a.0.function == b.0.function).map(|parts| {
                let (function, all) = (parts[0].0.function, parts.iter().map(|it| it.1).sum());
                let (leaf, in_leaf) = heaviest(parts, |it| it.leaf);
                let within = (leaf != function && in_leaf.share(all) > 0.5).then_some(leaf);
                let (caller, _) = heaviest(parts, |it| it.caller);
                Work { function, within, caller, weight: all.timed(run.period) }
            });
            let mut work = Vec::from_iter(work);
            work.sort_by_key(|it| Reverse(it.weight));
            let (from, to) = (run.time_of(from), run.time_of(to));
            let weight = work.iter().map(|it| it.weight).sum();
            self.longest.push(Stall { vm, from, to, weight, work });
        }
        // A run whose rate is not known has no times.
        self.longest.retain(|it| it.from < it.to);
        self.longest.sort_by_key(|it| (Reverse(it.to - it.from), it.vm, it.from));
        self.longest.truncate(Stall::KEPT);
    }
}
