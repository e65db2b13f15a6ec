//! Packs the states and locations of one batch, most of which it has many times.
//!
//! A spot is one integer `n`, less any that its batch keeps for other uses. If `n` is 0, the spot is
//! new, and the difference from the last new one follows, as `location << 2 | state`. Otherwise it
//! is the `n`th new one.

use heapless::index_map::FnvIndexMap;

use super::wire::{Bytes, Malformed, put, take};
use crate::{Sample, State};

/// How many new spots of a batch can be referred to again.
const CAPACITY: usize = 2048;

/// A sample or a stack frame in a recording, where locations have 62 bits on every target.
///
/// In a walk, [`State::Host`] marks a native function and [`State::Helper`] a helper; the location
/// is then the number of its name. [`Spot::IDLE`] marks a place where frames were left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Spot(u64);

impl Spot {
    /// A tick that found the VM idle.
    pub const IDLE: Self = Self(0);

    /// What the VM was doing.
    #[inline]
    pub const fn state(self) -> State {
        State::from_bits(self.0)
    }

    /// Where it was.
    #[inline]
    pub const fn location(self) -> u64 {
        self.0 >> 2
    }
}

impl From<Sample> for Spot {
    #[inline]
    fn from(sample: Sample) -> Self {
        Self((sample.location() as u64) << 2 | sample.state() as u64)
    }
}

/// Remembers `N` spots, a power of two up to [`CAPACITY`].
#[derive(Debug, Default)]
pub(super) struct Packer<const N: usize> {
    known: FnvIndexMap<Spot, u16, N>,
    last: u64,
}

impl<const N: usize> Packer<N> {
    #[inline]
    pub(super) fn pack(&mut self, out: &mut impl Bytes, reserved: u32, spot: Spot) {
        const { assert!(N <= CAPACITY) };
        if let Some(&number) = self.known.get(&spot) {
            return put(out, reserved + u32::from(number));
        }
        put(out, (reserved, spot.0.wrapping_sub(self.last) as i64));
        self.last = spot.0;
        // A spot that does not fit is written in full each time.
        let _ = self.known.insert(spot, self.known.len() as u16 + 1);
    }

    /// Makes the next new spot a difference from `spot`.
    #[inline]
    pub(super) fn expect_near(&mut self, spot: Spot) {
        self.last = spot.0;
    }

    pub(super) fn clear(&mut self) {
        self.known.clear();
        self.last = 0;
    }
}

#[derive(Debug, Default)]
pub(super) struct Reader {
    known: heapless::Vec<Spot, CAPACITY>,
    last: u64,
}

impl Reader {
    /// Makes the next new spot a difference from `spot`.
    #[inline]
    pub(super) fn expect_near(&mut self, spot: Spot) {
        self.last = spot.0;
    }

    #[inline]
    pub(super) fn read(&mut self, number: u32, packed: &mut &[u8]) -> Result<Spot, Malformed> {
        if let Some(index) = (number as usize).checked_sub(1) {
            return self.known.get(index).copied().ok_or(Malformed);
        }
        self.last = self.last.wrapping_add_signed(take(packed)?);
        let _ = self.known.push(Spot(self.last));
        Ok(Spot(self.last))
    }
}
