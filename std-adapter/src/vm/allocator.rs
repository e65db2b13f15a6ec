//! Hands out the blocks of one arena, by size class.
//!
//! It works on offsets, keeps its free lists in the free blocks, and never calls `malloc`.

use crate::region::layout::Entry;
use crate::region::{ARENA_END, Arena, FIRST_EXTENT, Offset};

/// Up to this size, classes are [`Entry::ALIGNMENT`] apart. Above it, four share each power of two.
const FINE: u32 = 512;
const CLASSES: usize = (FINE / Entry::ALIGNMENT + 4 * (ARENA_END / FINE).ilog2()) as usize;
/// The largest alignment of any entry: a cache line and the one that is fetched with it.
const MOST_ALIGNED: u32 = 128;
/// A free block of this size gives its pages back to the system.
const DISCARDED: u32 = 128 << 10;

pub(super) struct Allocator {
    /// The first free block of each class.
    free: [Offset; CLASSES],
    /// Where the part of the arena starts that has never been used.
    unused: u32,
}

/// The class of `size`, and the size of that class's blocks.
#[inline]
fn class_of(size: u32) -> Option<(usize, u32)> {
    let last = size.checked_sub(1).filter(|&last| last < ARENA_END / 2)?;
    let (first_class, step) = match last.checked_ilog2().filter(|_| last >= FINE) {
        None => (0, Entry::ALIGNMENT),
        Some(power) => (FINE / Entry::ALIGNMENT + 4 * (power - FINE.ilog2()) - 4, 1 << (power - 2)),
    };
    Some(((first_class + last / step) as usize, (last / step + 1) * step))
}

impl Allocator {
    pub(super) const fn new() -> Self {
        Self { free: [Offset::NONE; CLASSES], unused: FIRST_EXTENT }
    }

    /// A block of `size` bytes with any contents. It is aligned as far as `size` is a multiple of a
    /// power of two.
    #[inline]
    pub(super) fn allocate(&mut self, arena: Arena<'_>, size: u32) -> Option<Offset> {
        let (class, size) = class_of(size)?;
        if let Some(block) = arena.get::<Entry>(self.free[class]) {
            let next = block.next.offset();
            // Blocks are freed in bulk, so the next has usually left the cache by its turn.
            arena.prefetch(next, size.min(FINE) as usize);
            return Some(std::mem::replace(&mut self.free[class], next));
        }
        let mut start = self.unused.next_multiple_of(MOST_ALIGNED.min(1 << size.trailing_zeros()));
        // Each extent ends at twice its own offset, and a block lies within one.
        while start + size > 2 << start.ilog2() {
            start = 2 << start.ilog2();
        }
        arena.grow_to(Offset(start))?;
        self.unused = start + size;
        Some(Offset(start))
    }

    /// Takes back a block that was allocated with `size`.
    #[inline]
    pub(super) fn free(&mut self, arena: Arena<'_>, at: Offset, size: u32) {
        let (Some((class, size)), Some(block)) = (class_of(size), arena.get::<Entry>(at)) else {
            return;
        };
        if size >= DISCARDED {
            arena.discard(at, size as usize);
        }
        block.kind.set(0);
        block.next.set(std::mem::replace(&mut self.free[class], at).0);
    }

    /// Forgets the free blocks, whose contents are gone.
    #[cfg(target_os = "linux")]
    pub(super) fn forget_free_blocks(&mut self) {
        self.free = [Offset::NONE; CLASSES];
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::region::Region;

    #[test]
    fn classes_rise_with_the_size_and_waste_under_a_quarter() {
        let sizes = (1..5000).chain((13..29).flat_map(|power| [1 << power, (1 << power) + 1]));
        let mut before = (0, Entry::ALIGNMENT);
        for size in sizes.chain([ARENA_END / 2]) {
            let (class, rounded) = class_of(size).unwrap();
            assert!(class < CLASSES && rounded >= size && rounded - size < 16.max(size / 4 + 1));
            assert_eq!(class.cmp(&before.0), rounded.cmp(&before.1), "{size}");
            before = (class, rounded);
        }
        assert_eq!((class_of(0), class_of(ARENA_END / 2 + 1)), (None, None));
    }

    #[test]
    fn live_blocks_never_overlap_and_freed_ones_come_back() {
        let (region, mut allocator) = (Region::private(), Allocator::new());
        let (arena, mut random) = (region.arena(3), fastrand::Rng::with_seed(1));
        let mut live = std::collections::BTreeMap::new();
        for _ in 0..20_000 {
            let size = random.u32(5..40) << random.u32(3..13);
            let at = allocator.allocate(arena, size).unwrap();
            assert!(arena.slice::<Entry>(at, size as usize / size_of::<Entry>()).is_some());
            assert_eq!(at.0 % MOST_ALIGNED.min(1 << size.trailing_zeros()), 0);
            assert!(
                live.range(..at.0 + size)
                    .next_back()
                    .is_none_or(|(at2, size2)| at2 + size2 <= at.0)
            );
            live.insert(at.0, size);
            if live.len() > 50 {
                let (&at, &size) = live.iter().nth(random.usize(..50)).unwrap();
                allocator.free(arena, Offset(at), size);
                live.remove(&at);
            }
        }
        assert!(allocator.unused < 32 << 20, "{}", allocator.unused);
    }
}
