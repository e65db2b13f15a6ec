//! A batch of ticks.
//!
//! A tick is one spot, in the dictionary's coding from 5 up. Before it stand the changes from the
//! tick before, or from a blank one at period 0 for the first of the batch:
//!
//! | Code | Then | Meaning |
//! |---|---|---|
//! | 0 | an integer | the generation grows by this |
//! | 1 | an integer | the flag word is this |
//! | 2 | an integer | this many ticks were missed |
//! | 3 | an integer | the tick's time is this many periods |
//! | 4 | | waiting starts or ends |
//!
//! Without a 3, a tick comes one period after the last one that was due.

use super::dictionary::{self, Spot};
use super::wire::{Bytes, Malformed, put, take};
use crate::Flags;

const GENERATION: u32 = 0;
const FLAGS: u32 = 1;
const MISSED: u32 = 2;
const PERIOD: u32 = 3;
const WAITING: u32 = 4;
const SPOTS: u32 = 5;

/// How far, in periods, jitter may take a tick from the time that a reader gives it.
const DRIFT: u64 = 2;

/// A tick in a recording.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticked {
    /// What the slot held.
    pub spot: Spot,
    /// The generation of the code space.
    pub generation: u64,
    /// The flag word.
    pub flags: Flags,
    /// Whether the VM's thread was off the CPU, in host code.
    pub waiting: bool,
    /// How many ticks were missed just before it.
    pub missed: u64,
    /// Its time in periods since the run began, give or take two, so it may step back a little.
    pub period: u64,
}

impl Default for Ticked {
    fn default() -> Self {
        let (spot, flags) = (Spot::IDLE, Flags::INITIAL);
        Self { spot, generation: 0, flags, waiting: false, missed: 0, period: 0 }
    }
}

/// Packs ticks, remembering up to `N` spots: a power of two from 2 to 2048.
#[derive(Debug, Default)]
pub struct TickPacker<const N: usize> {
    spots: dictionary::Packer<N>,
    last: Ticked,
}

impl<const N: usize> TickPacker<N> {
    /// The most bytes that one tick takes.
    pub const MAX_BYTES: usize = 52;

    /// Appends `tick` to the batch in `out`.
    #[inline]
    pub fn pack(&mut self, out: &mut impl Bytes, mut tick: Ticked) {
        let last = self.last;
        if tick.generation != last.generation {
            put(out, (GENERATION, tick.generation.wrapping_sub(last.generation)));
        }
        if tick.flags != last.flags {
            put(out, (FLAGS, tick.flags.0));
        }
        if tick.missed != 0 {
            put(out, (MISSED, tick.missed));
        }
        let expected = last.period.wrapping_add(tick.missed).wrapping_add(1);
        if tick.period.abs_diff(expected) > DRIFT {
            put(out, (PERIOD, tick.period));
        } else {
            tick.period = expected;
        }
        if tick.waiting != last.waiting {
            put(out, WAITING);
        }
        self.spots.pack(out, SPOTS, tick.spot);
        self.last = tick;
    }

    /// Starts a new batch.
    pub fn clear(&mut self) {
        self.spots.clear();
        self.last = Ticked::default();
    }
}

/// The ticks of a [`Ticks`](super::record::Ticks) record. It ends after an error.
#[derive(Debug)]
pub struct TickReader<'a> {
    packed: &'a [u8],
    spots: dictionary::Reader,
    last: Ticked,
}

impl<'a> TickReader<'a> {
    /// Reads the batch in `packed`.
    pub fn new(packed: &'a [u8]) -> Self {
        Self { packed, spots: dictionary::Reader::default(), last: Ticked::default() }
    }

    #[inline]
    fn read(&mut self) -> Result<Ticked, Malformed> {
        let Self { packed, spots, last } = self;
        last.missed = 0;
        last.period = last.period.wrapping_add(1);
        loop {
            match take(packed)? {
                GENERATION => last.generation = last.generation.wrapping_add(take(packed)?),
                FLAGS => last.flags = Flags(take(packed)?),
                MISSED => {
                    last.missed = take(packed)?;
                    last.period = last.period.wrapping_add(last.missed);
                }
                PERIOD => last.period = take(packed)?,
                WAITING => last.waiting = !last.waiting,
                number => {
                    last.spot = spots.read(number - SPOTS, packed)?;
                    return Ok(*last);
                }
            }
        }
    }
}

impl Iterator for TickReader<'_> {
    type Item = Result<Ticked, Malformed>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        (!self.packed.is_empty()).then(|| self.read().inspect_err(|_| self.packed = &[]))
    }
}
