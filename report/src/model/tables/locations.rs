//! Finds the block that lived at a location in an epoch.
//!
//! A block's range is split into aligned cells whose sizes are powers of two, and each cell lists
//! the blocks that cover it whole, by birth. A location is in one cell of each size, so a look-up
//! is a binary search for each size in use, however often the location has been used again.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::{BlockId, Blocks, Site};

/// The epochs from `first` to `last`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Epochs {
    first: u64,
    last: u64,
}

impl Epochs {
    pub(crate) const ALL: Self = Self { first: 0, last: u64::MAX };

    #[inline]
    pub(crate) fn contains(self, epoch: u64) -> bool {
        self.first <= epoch && epoch <= self.last
    }

    /// The epochs that are in both.
    #[inline]
    pub(crate) fn and(self, other: Self) -> Self {
        Self { first: self.first.max(other.first), last: self.last.min(other.last) }
    }
}

#[derive(Clone, Copy, Debug)]
struct Answer {
    site: Option<Site>,
    holds: Epochs,
    edition: u64,
}

#[derive(Debug, Default)]
pub(super) struct Locations {
    /// By the logarithm of a cell's size and its index, the blocks that cover it, by birth.
    cells: FxHashMap<(u32, u64), BTreeMap<u64, BlockId>>,
    /// A bit for each size of cell in use.
    sizes: u64,
    answers: FxHashMap<u64, Answer>,
    /// Grows with each definition, which outdates all `answers` at once.
    edition: u64,
}

impl Locations {
    pub(super) fn add(&mut self, mut range: Range<u64>, birth: u64, block: BlockId) {
        while !range.is_empty() {
            let size = range.start.trailing_zeros().min((range.end - range.start).ilog2());
            self.cells.entry((size, range.start >> size)).or_default().insert(birth, block);
            self.sizes |= 1 << size;
            range.start += 1 << size;
        }
        self.forget();
    }

    /// Outdates the remembered answers.
    pub(super) fn forget(&mut self) {
        self.edition += 1;
    }

    #[inline(always)]
    pub(super) fn find(
        &mut self,
        blocks: &Blocks,
        location: u64,
        epoch: u64,
    ) -> (Option<Site>, Epochs) {
        match self.answers.get(&location) {
            Some(known) if known.edition == self.edition && known.holds.contains(epoch) => {
                (known.site, known.holds)
            }
            _ => {
                let (site, holds) = self.search(blocks, location, epoch);
                self.answers.insert(location, Answer { site, holds, edition: self.edition });
                (site, holds)
            }
        }
    }

    #[inline(never)]
    pub(super) fn search(
        &self,
        blocks: &Blocks,
        location: u64,
        epoch: u64,
    ) -> (Option<Site>, Epochs) {
        let mut holds = Epochs::ALL;
        let mut newest = None;
        let mut sizes = self.sizes;
        while sizes != 0 {
            let size = sizes.trailing_zeros();
            sizes &= sizes - 1;
            let Some(cell) = self.cells.get(&(size, location >> size)) else { continue };
            newest = newest.max(cell.range(..=epoch).next_back());
            if let Some((next, _)) = epoch.checked_add(1).and_then(|g| cell.range(g..).next()) {
                holds.last = holds.last.min(next - 1);
            }
        }
        let site = newest.and_then(|(&birth, &id)| {
            let block = &blocks[id.index()];
            if block.last < epoch {
                holds.first = birth.max(block.last + 1);
                return None;
            }
            holds = holds.and(Epochs { first: birth, last: block.last });
            Some(Site { block: id, offset: block.offset_of(location)? })
        });
        (site, holds)
    }
}
