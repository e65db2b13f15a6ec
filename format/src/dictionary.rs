//! Packs the states and locations of one batch, most of which it has many times.
//!
//! A spot is one integer `n`, less any that its batch keeps for other uses. If `n` is 0, the spot
//! is new, and the difference from the last new one follows, as `location << 2 | state`. Otherwise
//! it is the `n`th new one.

use heapless::index_map::FnvIndexMap;

use crate::spot::Spot;
use crate::wire::{Bytes, Malformed, put, take};

/// How many new spots of a batch can be referred to again.
const CAPACITY: usize = 2048;

/// Where a [`Packer`] keeps the numbers of the spots that it has written.
pub(crate) trait Memory: Default {
    fn number(&self, spot: Spot) -> Option<u16>;

    /// Gives `spot` the next number. A spot that does not fit is written in full each time.
    fn add(&mut self, spot: Spot);

    fn forget(&mut self);
}

/// Room for `N` spots, a power of two up to [`CAPACITY`].
pub(crate) type Fixed<const N: usize> = FnvIndexMap<Spot, u16, N>;

impl<const N: usize> Memory for Fixed<N> {
    #[inline]
    fn number(&self, spot: Spot) -> Option<u16> {
        self.get(&spot).copied()
    }

    #[inline]
    fn add(&mut self, spot: Spot) {
        const { assert!(N <= CAPACITY) };
        let _ = self.insert(spot, self.len() as u16 + 1);
    }

    fn forget(&mut self) {
        self.clear();
    }
}

/// Room that grows with use, so that a VM at rest costs its recorder next to nothing.
#[cfg(feature = "std")]
pub(crate) type Growing = rustc_hash::FxHashMap<Spot, u16>;

#[cfg(feature = "std")]
impl Memory for Growing {
    #[inline]
    fn number(&self, spot: Spot) -> Option<u16> {
        self.get(&spot).copied()
    }

    #[inline]
    fn add(&mut self, spot: Spot) {
        if self.len() < CAPACITY {
            self.insert(spot, self.len() as u16 + 1);
        }
    }

    fn forget(&mut self) {
        self.clear();
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Packer<M> {
    known: M,
    last: u64,
}

impl<M: Memory> Packer<M> {
    #[inline]
    pub(crate) fn pack(&mut self, out: &mut impl Bytes, reserved: u32, spot: Spot) {
        if let Some(number) = self.known.number(spot) {
            return put(out, reserved + u32::from(number));
        }
        put(out, (reserved, spot.0.wrapping_sub(self.last) as i64));
        self.last = spot.0;
        self.known.add(spot);
    }

    /// Makes the next new spot a difference from `spot`.
    #[inline]
    pub(crate) fn expect_near(&mut self, spot: Spot) {
        self.last = spot.0;
    }

    pub(crate) fn clear(&mut self) {
        self.known.forget();
        self.last = 0;
    }
}

#[derive(Debug, Default)]
pub(crate) struct Reader {
    known: heapless::Vec<Spot, CAPACITY>,
    last: u64,
}

impl Reader {
    /// Makes the next new spot a difference from `spot`.
    #[inline]
    pub(crate) fn expect_near(&mut self, spot: Spot) {
        self.last = spot.0;
    }

    #[inline]
    pub(crate) fn read(&mut self, number: u32, packed: &mut &[u8]) -> Result<Spot, Malformed> {
        if let Some(index) = (number as usize).checked_sub(1) {
            return self.known.get(index).copied().ok_or(Malformed);
        }
        self.last = self.last.wrapping_add_signed(take(packed)?);
        let _ = self.known.push(Spot(self.last));
        Ok(Spot(self.last))
    }
}
