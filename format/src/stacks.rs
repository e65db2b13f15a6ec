//! Stacks that walks share by number.
//!
//! A stack is its innermost frame on top of another stack, its caller. A walk that has not been
//! seen before adds a chain of them, each the caller of the next, with consecutive numbers:
//!
//! ```text
//! chain = | distance | length |
//! batch = | the chains' size in bytes | chain ... | spot ... |
//! ```
//!
//! The caller of the chain's first stack has a number that is `distance` lower, or is the empty
//! stack if `distance` is 0. The spots are in the dictionary's coding, outermost first. They
//! repeat and the distances do not, so the two compress better apart.

use std::vec::Vec;

use rustc_hash::FxHashMap;

use crate::dictionary::{self, Growing};
use crate::record::{Encode, Stacks, Text};
use crate::spot::Spot;
use crate::walks::MAX_DEPTH;
use crate::wire::{Malformed, put, take};

/// Interns the stacks of one segment, and packs the definitions of new ones.
#[derive(Clone, Debug, Default)]
pub(crate) struct Interner {
    numbers: FxHashMap<(u32, Spot), u32>,
    /// The last stack that was asked for: each frame, with the number of the stack up to it.
    path: Vec<(Spot, u32)>,
    /// The highest number given out, and the highest whose definition has been written.
    highest: u32,
    written: u32,
    spots: dictionary::Packer<Growing>,
    chains: Vec<u8>,
    packed: Vec<u8>,
}

impl Interner {
    pub(crate) fn intern(&mut self, frames: &[Spot]) -> u32 {
        if frames.len() > SharedStack::MAX_FRAMES {
            return self.intern(&[&[Spot::IDLE], &frames[frames.len() - MAX_DEPTH..]].concat());
        }
        let kept = self.path.iter().zip(frames).take_while(|((old, _), new)| old == *new).count();
        self.path.truncate(kept);
        let mut stack = self.path.last().map_or(0, |&(_, number)| number);
        let mut rest = &frames[kept..];
        while let [spot, inner @ ..] = rest
            && let Some(&known) = self.numbers.get(&(stack, *spot))
        {
            (stack, rest) = (known, inner);
            self.path.push((*spot, stack));
        }
        if !rest.is_empty() {
            let distance = if stack == 0 { 0 } else { self.highest + 1 - stack };
            put(&mut self.chains, (distance, rest.len()));
        }
        for &spot in rest {
            self.highest += 1;
            self.numbers.insert((stack, spot), self.highest);
            stack = self.highest;
            self.path.push((spot, stack));
            self.spots.pack(&mut self.packed, 0, spot);
        }
        stack
    }

    pub(crate) fn len(&self) -> usize {
        self.numbers.len()
    }

    /// The size of the definitions that have not been written.
    pub(crate) fn unwritten_bytes(&self) -> usize {
        self.chains.len() + self.packed.len()
    }

    /// Appends the record of the stacks that are new since the last call, if there are any.
    pub(crate) fn write(&mut self, out: &mut Vec<u8>) {
        if !self.packed.is_empty() {
            let mut batch = Vec::new();
            put(&mut batch, Text(&self.chains));
            batch.append(&mut self.packed);
            Stacks { first: self.written + 1, packed: Text(&batch) }.encode(out);
            self.written = self.highest;
            self.chains.clear();
            self.spots.clear();
        }
    }

    /// Forgets all stacks, which have been written. Numbers go on rising, so a reader that has lost
    /// the start of a segment cannot take its stacks for those of the segment before.
    pub(crate) fn forget(&mut self) {
        let highest = if self.highest > u32::MAX / 2 { 0 } else { self.highest };
        *self = Self { highest, written: highest, ..Self::default() };
    }
}

/// The definition of a stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SharedStack {
    /// Its number.
    pub number: u32,
    /// The number of the stack without its innermost frame, which is lower.
    pub caller: u32,
    /// Its innermost frame.
    pub spot: Spot,
}

impl SharedStack {
    /// The most frames that a stack has: those of a walk, and the mark that it is cut.
    pub const MAX_FRAMES: usize = MAX_DEPTH + 1;
}

/// The stacks of a [`Stacks`] record. It ends after an error.
#[derive(Debug)]
pub struct StackReader<'a> {
    /// The chains, once they have been split off the front of `packed`.
    chains: Option<&'a [u8]>,
    packed: &'a [u8],
    spots: dictionary::Reader,
    next: u32,
    /// How many stacks are left of the current chain.
    left: u32,
}

impl<'a> StackReader<'a> {
    /// Reads the batch in `record`.
    pub fn new(record: Stacks<'a>) -> Self {
        let spots = dictionary::Reader::default();
        Self { chains: None, packed: record.packed.0, spots, next: record.first, left: 0 }
    }

    fn read(&mut self) -> Result<SharedStack, Malformed> {
        let Self { chains, packed, spots, next, left } = self;
        let chains = match chains {
            Some(chains) => chains,
            None => chains.insert(take::<Text<'a>>(packed)?.0),
        };
        let (number, mut distance) = (*next, 1);
        if *left == 0 {
            (distance, *left) = take(chains)?;
        }
        if distance >= number {
            return Err(Malformed);
        }
        *left = left.checked_sub(1).ok_or(Malformed)?;
        *next = number.wrapping_add(1);
        let caller = if distance == 0 { 0 } else { number - distance };
        Ok(SharedStack { number, caller, spot: spots.read(take(packed)?, packed)? })
    }
}

impl Iterator for StackReader<'_> {
    type Item = Result<SharedStack, Malformed>;

    fn next(&mut self) -> Option<Self::Item> {
        (!self.packed.is_empty()).then(|| self.read().inspect_err(|_| self.packed = &[]))
    }
}
