//! Lists that are written in few bytes.

use std::hash::Hash;

use rustc_hash::FxHashMap;
use serde::{Serialize, Serializer};

use crate::model::time::Weight;

/// Samples by a number.
#[derive(Default)]
pub(super) struct List(pub(super) Vec<(usize, Weight)>);

impl List {
    /// Leaves one cell for each number, in rising order, and returns how many that is.
    pub(super) fn settle(&mut self) -> usize {
        self.0.sort_by_key(|&(number, _)| number);
        self.0.dedup_by(|next, first| {
            first.1 += if next.0 == first.0 { next.1 } else { Weight::ZERO };
            next.0 == first.0
        });
        self.0.len()
    }
}

/// Each number less the one before, the samples of each, a unit of time, and the time of each in that
/// unit. The last is left out if each sample is one unit.
impl Serialize for List {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let weights = || self.0.iter().map(|&(_, weight)| weight);
        let steps = self.0.iter().scan(0, |last, it| Some(it.0 - std::mem::replace(last, it.0)));
        let (steps, samples): (Vec<_>, Vec<_>) = steps.zip(weights().map(|it| it.samples)).unzip();
        let first = weights().find_map(|it| it.nanos.checked_div(it.samples)).unwrap_or(0);
        let unit = weights().map(|it| it.nanos).fold(first, greatest_common_divisor);
        let times = Vec::from_iter(weights().map(|it| it.nanos.checked_div(unit).unwrap_or(0)));
        (steps, &samples, unit, (times != samples).then_some(times)).serialize(out)
    }
}

fn greatest_common_divisor(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}

/// Different values, numbered as they first come. It is written as a list in that order.
pub(super) struct Numbered<T>(FxHashMap<T, usize>);

impl<T> Default for Numbered<T> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<T: Eq + Hash> Numbered<T> {
    pub(super) fn number(&mut self, value: T) -> usize {
        let next = self.0.len();
        *self.0.entry(value).or_insert(next)
    }
}

impl<T: Serialize> Serialize for Numbered<T> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut values = Vec::from_iter(&self.0);
        values.sort_by_key(|&(_, number)| number);
        out.collect_seq(values.into_iter().map(|(value, _)| value))
    }
}
