//! The table of blocks, in which those of processes that have ended share their room.

use std::ops::{Index, IndexMut};

use super::Block;

/// The blocks of code, by the [index](super::BlockId::index) of their handles.
///
/// Once a process has ended, a handle may give an equal block of an earlier process, whose space and
/// number are that one's.
#[derive(Debug, Default)]
pub struct Blocks {
    /// For each handle, its index in `stored`.
    places: Vec<u32>,
    stored: Vec<Block>,
    /// The indexes in `stored` that no handle has.
    free: Vec<u32>,
}

impl Blocks {
    /// How many handles there are: one for each time that code was registered.
    pub fn len(&self) -> usize {
        self.places.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.places.is_empty()
    }

    /// The block of each handle.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Block> {
        self.places.iter().map(|&place| &self.stored[place as usize])
    }

    /// Each block once, however many handles have it.
    pub(super) fn stored_mut(&mut self) -> &mut [Block] {
        &mut self.stored
    }

    pub(super) fn push(&mut self, block: Block) {
        let place = self.free.pop().unwrap_or(self.stored.len() as u32);
        match self.stored.get_mut(place as usize) {
            Some(old) => *old = block,
            None => self.stored.push(block),
        }
        self.places.push(place);
    }

    /// Frees the block at `index`, which must be its own, and gives that at `equal` in its place.
    pub(super) fn share(&mut self, index: usize, equal: usize) {
        let place = self.places[equal];
        self.free.push(std::mem::replace(&mut self.places[index], place));
    }
}

impl Index<usize> for Blocks {
    type Output = Block;

    #[inline]
    fn index(&self, index: usize) -> &Block {
        &self.stored[self.places[index] as usize]
    }
}

impl IndexMut<usize> for Blocks {
    #[inline]
    fn index_mut(&mut self, index: usize) -> &mut Block {
        &mut self.stored[self.places[index] as usize]
    }
}
