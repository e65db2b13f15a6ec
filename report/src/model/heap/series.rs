//! Series over time that stay small however long the trace is.

use super::{Collection, Generations, Pause, Point, Slice};

/// The most items in a series.
const LIMIT: usize = 2048;

/// An item that can stand for a later one too.
pub(super) trait Merge: Copy {
    fn merge(&mut self, later: Self);
}

impl Merge for Pause {
    fn merge(&mut self, later: Self) {
        *self = std::cmp::max_by_key(later, *self, |pause| pause.duration);
    }
}

impl Merge for Collection {
    fn merge(&mut self, later: Self) {
        *self = std::cmp::max_by_key(later, *self, |it| it.end - it.start);
    }
}

/// The lowest and the highest point.
impl Merge for [Point; 2] {
    fn merge(&mut self, later: Self) {
        self[0] = std::cmp::min_by_key(self[0], later[0], |point| point.bytes);
        self[1] = std::cmp::max_by_key(later[1], self[1], |point| point.bytes);
    }
}

/// Keeps every item until there are too many, and from then on one for each stretch of time.
pub(super) struct Series<T> {
    items: Vec<(u64, T)>,
    /// The length of a stretch: a power of two, or 0 while every item is kept.
    stretch: u64,
}

impl<T> Default for Series<T> {
    fn default() -> Self {
        Self { items: Vec::new(), stretch: 0 }
    }
}

impl<T: Merge> Series<T> {
    pub(super) fn push(&mut self, time: u64, item: T) {
        match self.items.last_mut() {
            Some((last, kept)) if time.max(*last) ^ *last < self.stretch => kept.merge(item),
            Some(&mut (last, _)) => self.items.push((time.max(last), item)),
            None => self.items.push((time, item)),
        }
        while self.items.len() > LIMIT {
            self.stretch = (self.stretch * 2).max(1);
            self.items.dedup_by(|later, kept| {
                (later.0 ^ kept.0 < self.stretch).then(|| kept.1.merge(later.1)).is_some()
            });
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = T> {
        self.items.iter().map(|&(_, item)| item)
    }
}

/// The heap at equal numbers of allocations, which double whenever there are too many slices.
pub(super) struct Slices {
    /// Their bytes allocated count from the start of the trace.
    ends: Vec<Slice>,
    /// The heap before the first.
    start: Slice,
    width: u64,
    /// The allocations at which the slice under way ends.
    pub(super) next: u64,
}

impl Default for Slices {
    fn default() -> Self {
        Self::after(Slice::default())
    }
}

impl Slices {
    pub(super) fn after(start: Slice) -> Self {
        Self { ends: Vec::new(), start, width: 100, next: start.allocations + 100 }
    }

    #[cold]
    pub(super) fn push(&mut self, end: Slice) {
        self.ends.push(end);
        if self.ends.len() == LIMIT {
            self.width *= 2;
            self.ends.retain(|end| {
                (end.allocations - self.start.allocations).is_multiple_of(self.width)
            });
        }
        self.next += self.width;
    }

    pub(super) fn finish(&self, end: Slice) -> Vec<Slice> {
        let mut before = self.start.allocated;
        let slices = self.ends.iter().copied().chain([end]).map(|slice| {
            let before = std::mem::replace(&mut before, slice.allocated);
            let allocated = Generations {
                nursery: slice.allocated.nursery.wrapping_sub(before.nursery),
                tenured: slice.allocated.tenured.wrapping_sub(before.tenured),
            };
            Slice { allocated, ..slice }
        });
        slices.collect()
    }
}
