//! A batch of GC words, in two byte strings.
//!
//! A program allocates the same shapes over and over, at addresses that hardly repeat, so the two
//! compress far better apart. For each word, *shapes* has its tag, with the top bit set if an extra
//! byte follows. Its payload is the difference from the last payload in its tag's lane: in
//! *addresses* if it is an address, as `difference / 16 * 2` or else `difference * 2 + 1`, and in
//! *shapes* otherwise. Lanes start at 0 in each batch, and lane 0 stays there.

use super::wire::{Bytes, Malformed, put, take};
use crate::heap::Word;
use crate::heap::word::{PAYLOAD, tag};

const HAS_EXTRA: u8 = 0x80;
const FIRST_ADDRESS_LANE: usize = 3;
const LANES: usize = 8;

/// Words whose payloads lie close together share a lane.
#[inline]
const fn lane(tag: u8) -> usize {
    const TABLE: [u8; 128] = {
        let mut table = [0; 128];
        let mut tag = 0;
        while tag < 128 {
            table[tag as usize] = match tag {
                tag::SITE => 1,
                tag::MINOR_START | tag::MINOR_END | tag::MAJOR_START | tag::MAJOR_END => 2,
                tag::PAUSE_START | tag::PAUSE_END | tag::TOTAL => 2,
                tag::NURSERY | tag::TENURED | tag::FOUND_IN_NURSERY | tag::FOUND_TENURED => 3,
                tag::RESIZE | tag::OBJECT | tag::FINALIZER => 3,
                tag::FREE | tag::PROMOTE | tag::MOVE | tag::FINALIZE => 4,
                tag::ADDRESS => 5,
                _ => 0,
            };
            tag += 1;
        }
        table
    };
    TABLE[tag as usize % 128] as usize % LANES
}

/// Packs GC words.
#[derive(Debug, Default)]
pub struct HeapPacker {
    lanes: [u64; LANES],
}

impl HeapPacker {
    /// The most bytes that one word takes, in both strings together.
    pub const MAX_BYTES: usize = 10;

    /// Appends `word` to a batch. A new batch takes a new packer.
    #[inline(always)]
    pub fn pack(&mut self, shapes: &mut impl Bytes, addresses: &mut impl Bytes, word: Word) {
        let (tag, extra, payload) = word.parts();
        if extra == 0 {
            put(shapes, tag);
        } else {
            put(shapes, tag | HAS_EXTRA);
            put(shapes, extra);
        }
        let lane = lane(tag);
        if lane == 0 {
            return put(shapes, payload);
        }
        let step = payload.wrapping_sub(core::mem::replace(&mut self.lanes[lane], payload)) as i64;
        if lane < FIRST_ADDRESS_LANE {
            put(shapes, step);
        } else {
            put(addresses, if step & 15 == 0 { step >> 3 } else { step << 1 | 1 });
        }
    }
}

/// The words of a [`Heap`](super::record::Heap) record. It ends after an error.
#[derive(Debug)]
pub struct HeapWords<'a> {
    shapes: &'a [u8],
    addresses: &'a [u8],
    lanes: [u64; LANES],
}

impl<'a> HeapWords<'a> {
    /// Reads the batch in `shapes` and `addresses`.
    pub fn new(shapes: &'a [u8], addresses: &'a [u8]) -> Self {
        Self { shapes, addresses, lanes: [0; LANES] }
    }

    #[inline(always)]
    fn read(&mut self) -> Result<Word, Malformed> {
        let head: u8 = take(&mut self.shapes)?;
        let extra = if head & HAS_EXTRA == 0 { 0 } else { take(&mut self.shapes)? };
        let (tag, lane) = (head & !HAS_EXTRA, lane(head));
        if lane == 0 {
            return Ok(Word::new(tag, extra, take(&mut self.shapes)?));
        }
        let step = if lane < FIRST_ADDRESS_LANE {
            take(&mut self.shapes)?
        } else {
            let coded: i64 = take(&mut self.addresses)?;
            if coded & 1 == 0 { coded << 3 } else { coded >> 1 }
        };
        self.lanes[lane] = self.lanes[lane].wrapping_add_signed(step) & PAYLOAD;
        Ok(Word::new(tag, extra, self.lanes[lane]))
    }
}

impl Iterator for HeapWords<'_> {
    type Item = Result<Word, Malformed>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        if self.shapes.is_empty() {
            return None;
        }
        Some(self.read().inspect_err(|_| self.shapes = &[]))
    }
}
