//! A batch of GC words, in two byte strings.
//!
//! A program allocates the same shapes over and over, at addresses that hardly repeat, so the two
//! compress far better apart. For each word, *shapes* has its tag, with the top bit set if an extra
//! byte follows. Its payload is the difference from the last payload in its tag's lane: in
//! *addresses* if it is an address, as `difference / 16 * 2` or else `difference * 2 + 1`, and in
//! *shapes* otherwise. Lanes start at 0 in each batch, and lane 0 stays there.

use super::event::Event;
use super::word::{Decoder, PAYLOAD, Word, tag};
use crate::wire::{Bytes, Field, Malformed};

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
            shapes.extend(&[tag]);
        } else {
            shapes.extend(&[tag | HAS_EXTRA, extra]);
        }
        let lane = lane(tag);
        if lane == 0 {
            return payload.put(shapes);
        }
        let step = payload.wrapping_sub(core::mem::replace(&mut self.lanes[lane], payload)) as i64;
        if lane < FIRST_ADDRESS_LANE {
            zigzag(step).put(shapes);
        } else {
            zigzag(if step & 15 == 0 { step >> 3 } else { step << 1 | 1 }).put(addresses);
        }
    }
}

#[inline(always)]
const fn zigzag(value: i64) -> u64 {
    (value << 1 ^ value >> 63) as u64
}

/// The words of a [`Heap`](crate::record::Heap) record. It ends after an error.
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

    /// Gives the events in the words to `visit`, until it returns `Some`, and returns that.
    ///
    /// This is the fast way to read them. Mark `visit` as `#[inline(always)]`: each frequent tag
    /// has a copy of it, in which its match on the event is then already decided.
    #[inline(always)]
    pub fn find_event<T>(
        &mut self,
        mut visit: impl FnMut(Event<'_>) -> Option<T>,
    ) -> Result<Option<T>, Malformed> {
        let mut decoder = Decoder::default();
        // Copies of the two strings can stay in registers.
        let mut bytes = [core::mem::take(&mut self.shapes), self.addresses];
        while let Some(&head) = bytes[0].split_off_first() {
            macro_rules! read {
                ($head:expr) => {
                    if let Some(event) = decoder.push(read($head, &mut bytes, &mut self.lanes)?)
                        && let Some(found) = visit(event)
                    {
                        [self.shapes, self.addresses] = bytes;
                        return Ok(Some(found));
                    }
                };
            }
            const NURSERY: u8 = tag::NURSERY | HAS_EXTRA;
            const TENURED: u8 = tag::TENURED | HAS_EXTRA;
            match head {
                NURSERY => read!(NURSERY),
                TENURED => read!(TENURED),
                tag::INTEGER => read!(tag::INTEGER),
                tag::SITE => read!(tag::SITE),
                tag::FREE => read!(tag::FREE),
                tag::RESIZE => read!(tag::RESIZE),
                tag::ADDRESS => read!(tag::ADDRESS),
                tag::OBJECT => read!(tag::OBJECT),
                _ => read!(head),
            }
        }
        Ok(None)
    }
}

/// Takes the rest of the word that starts with `head`.
#[inline(always)]
fn read(
    head: u8,
    [shapes, addresses]: &mut [&[u8]; 2],
    lanes: &mut [u64; LANES],
) -> Result<Word, Malformed> {
    let extra =
        if head & HAS_EXTRA == 0 { 0 } else { *shapes.split_off_first().ok_or(Malformed)? };
    let (tag, lane) = (head & !HAS_EXTRA, lane(head));
    if lane == 0 {
        return Ok(Word::new(tag, extra, take_unsigned(shapes)?));
    }
    let step = if lane < FIRST_ADDRESS_LANE {
        take_signed(shapes)?
    } else {
        let coded = take_signed(addresses)?;
        if coded & 1 == 0 { coded << 3 } else { coded >> 1 }
    };
    lanes[lane] = lanes[lane].wrapping_add_signed(step) & PAYLOAD;
    Ok(Word::new(tag, extra, lanes[lane]))
}

/// Takes an integer of up to eight bytes, in a fraction of the instructions that postcard needs.
#[inline(always)]
fn take_unsigned(bytes: &mut &[u8]) -> Result<u64, Malformed> {
    let mut value = 0;
    for shift in [0, 7, 14, 21, 28, 35, 42, 49] {
        let byte = *bytes.split_off_first().ok_or(Malformed)?;
        if byte < 0x80 {
            return Ok(value | u64::from(byte) << shift);
        }
        value |= u64::from(byte & 0x7f) << shift;
    }
    Err(Malformed)
}

#[inline(always)]
fn take_signed(bytes: &mut &[u8]) -> Result<i64, Malformed> {
    take_unsigned(bytes).map(|value| (value >> 1) as i64 ^ -((value & 1) as i64))
}

impl Iterator for HeapWords<'_> {
    type Item = Result<Word, Malformed>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let (&head, shapes) = core::mem::take(&mut self.shapes).split_first()?;
        let mut bytes = [shapes, self.addresses];
        let word = read(head, &mut bytes, &mut self.lanes);
        Some(word.inspect(|_| [self.shapes, self.addresses] = bytes))
    }
}
