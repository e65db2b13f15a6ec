//! Samples by their context and one more key.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use super::{ContextId, Weight};

/// A context belongs to one run. So only the cells of the run being read can still grow, and only
/// those need to be in a hash table, which then stays small however many runs there are.
#[derive(Debug)]
pub(crate) struct Cells<K> {
    /// In rising order.
    ended: Vec<(ContextId, K, Weight)>,
    open: FxHashMap<(ContextId, K), Weight>,
}

impl<K> Default for Cells<K> {
    fn default() -> Self {
        Self { ended: Vec::new(), open: FxHashMap::default() }
    }
}

impl<K: Copy + Ord + Hash> Cells<K> {
    #[inline]
    pub(super) fn add(&mut self, context: ContextId, key: K, weight: Weight) {
        *self.open.entry((context, key)).or_default() += weight;
    }

    /// Ends a run, whose samples each stand for `period` nanoseconds.
    pub(super) fn end_run(&mut self, period: u64) {
        let start = self.ended.len();
        let cells = self.open.drain().map(|((context, key), it)| (context, key, it.timed(period)));
        self.ended.extend(cells);
        self.ended[start..].sort_unstable_by_key(|&(context, key, _)| (context, key));
        self.open.shrink_to(self.ended.len() - start);
    }

    /// All cells. Once the recording is read, they are in rising order.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (ContextId, K, Weight)> {
        let open = self.open.iter().map(|(&(context, key), &weight)| (context, key, weight));
        self.ended.iter().copied().chain(open)
    }

    /// The key and the time of all cells, if a base period of the run being read is `period`.
    pub(super) fn timed(&self, period: u64) -> impl Iterator<Item = (K, Weight)> {
        let open = self.open.iter().map(move |(&(_, key), weight)| (key, weight.timed(period)));
        self.ended.iter().map(|&(_, key, weight)| (key, weight)).chain(open)
    }

    /// The cells of some contexts, which are in rising order, once the recording is read.
    pub(super) fn of(
        &self,
        contexts: impl Iterator<Item = ContextId>,
    ) -> impl Iterator<Item = (ContextId, K, Weight)> {
        let mut rest = &self.ended[..];
        contexts.flat_map(move |context| {
            if rest.first().is_some_and(|cell| cell.0 < context) {
                rest = &rest[rest.partition_point(|cell| cell.0 < context)..];
            }
            let cells;
            (cells, rest) = rest.split_at(rest.iter().take_while(|cell| cell.0 == context).count());
            cells.iter().copied()
        })
    }

    /// Gives each cell a new key, and joins those that become equal.
    pub(super) fn rekey(&mut self, new: impl Fn(K) -> K) {
        self.ended.iter_mut().for_each(|cell| cell.1 = new(cell.1));
        self.ended.sort_unstable_by_key(|&(context, key, _)| (context, key));
        self.ended.dedup_by(|next, kept| {
            let is_equal = (next.0, next.1) == (kept.0, kept.1);
            kept.2 += if is_equal { next.2 } else { Weight::ZERO };
            is_equal
        });
        for ((context, key), weight) in std::mem::take(&mut self.open) {
            self.add(context, new(key), weight);
        }
    }
}
