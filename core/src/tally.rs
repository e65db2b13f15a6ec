//! Turns ticks into counts per state, flag bucket, opcode, and opcode in a helper.

use crate::{Flags, Sample, State, Tick};
use opscope_format::Spot;
use opscope_format::record::Bucket;

const IDLE: usize = 0;
const UNATTRIBUTED: usize = 1;
const STATES: usize = 2;
const FLAGS: usize = STATES + 4;
/// Two cells for each opcode follow from here: its own, and its helpers'.
const OPCODES: usize = FLAGS + 33;

/// An unsigned integer that a [`Tally`] counts in.
pub trait TallyCell: Copy + PartialEq + Into<u64> + From<u16> {
    /// No ticks.
    const ZERO: Self;

    /// The sum, or `None` if it does not fit.
    fn checked_add(self, ticks: Self) -> Option<Self>;
}

macro_rules! cells {
    ($($type:ty),*) => {$(
        impl TallyCell for $type {
            const ZERO: Self = 0;

            #[inline]
            fn checked_add(self, ticks: Self) -> Option<Self> {
                <$type>::checked_add(self, ticks)
            }
        }
    )*};
}
cells!(u16, u32, u64);

/// Counts of ticks, in cells of type `C`, for as many opcodes as the storage `S` has pairs of cells.
///
/// No count wraps. A tick whose cell is full counts as [missed](Bucket::Missed) and nowhere else,
/// and one in an opcode beyond the storage as [unattributed](Bucket::Unattributed). A host counts
/// in `u64`; firmware counts in `u16` and [takes](Tally::take) the counts out before they fill.
///
/// ```
/// use opscope_format::record::Bucket;
/// use opscope_core::{Flags, Sample, State, Tally};
///
/// let mut tally = Tally::new(vec![[0u64; 2]; 300]);
/// let spot = Sample::new(State::Helper, 40).unwrap().into();
/// tally.count(spot, Flags::INITIAL, 5, |_location| Some(299));
/// assert_eq!(tally.get(Bucket::Helper(299)), 5);
/// assert_eq!(tally.get(Bucket::Flag(16)), 5);
/// ```
#[derive(Clone, Debug)]
pub struct Tally<C, S> {
    missed: u64,
    fixed: [C; OPCODES],
    opcodes: S,
}

impl<C: TallyCell, const N: usize> Tally<C, [[C; 2]; N]> {
    /// A tally of `N` opcodes that needs no heap.
    #[inline(always)]
    pub const fn inline() -> Self {
        const { Self::new([[C::ZERO; 2]; N]) }
    }
}

impl<C: TallyCell, S: AsRef<[[C; 2]]> + AsMut<[[C; 2]]>> Tally<C, S> {
    /// An empty tally over `opcodes`, whose cells are zero.
    pub const fn new(opcodes: S) -> Self {
        Self { missed: 0, fixed: [C::ZERO; OPCODES], opcodes }
    }

    /// Counts `tick` and those missed before it, and returns whether it fitted. `resolve` gives the
    /// opcode that was at a location in the tick's epoch.
    #[inline]
    pub fn tick(&mut self, tick: Tick, resolve: impl FnOnce(usize) -> Option<u32>) -> bool {
        self.miss(tick.missed as u64);
        self.count(tick.sample.into(), tick.flags, C::from(1), |at| resolve(at as usize))
    }

    /// Counts `ticks` that saw `spot` and `flags`, and returns whether they fitted. `resolve` gives
    /// the opcode at a location. Host ticks stay out of the opcodes' counts.
    #[inline]
    pub fn count(
        &mut self,
        spot: Spot,
        flags: Flags,
        ticks: C,
        resolve: impl FnOnce(u64) -> Option<u32>,
    ) -> bool {
        let (state, location) = (spot.state(), spot.location());
        let whole = if spot == Spot::IDLE { IDLE } else { STATES + state as usize };
        let opcode = if location >= Sample::MIN_LOCATION as u64 { resolve(location) } else { None };
        let part = match (opcode, state) {
            (None, _) if location == 0 => None,
            (None, _) => Some(UNATTRIBUTED),
            (Some(_), State::Host) => None,
            (Some(opcode), _) => {
                Some(self.opcode_index(opcode, state == State::Helper).unwrap_or(UNATTRIBUTED))
            }
        };
        let indices = [whole, FLAGS + usize::from(flags.bucket()), part.unwrap_or(0)];
        self.add_to(indices.get(..2 + usize::from(part.is_some())).unwrap_or_default(), ticks)
    }

    /// Adds to one bucket, as a [`Tally`](opscope_format::record::Tally) record asks, and returns
    /// whether this tally has that bucket and room in it.
    pub fn add(&mut self, bucket: Bucket, ticks: C) -> bool {
        if bucket == Bucket::Missed {
            self.miss(ticks.into());
            return true;
        }
        self.index(bucket).is_some_and(|index| self.add_to(&[index], ticks))
    }

    /// Counts `ticks` that were due and not taken.
    pub fn miss(&mut self, ticks: u64) {
        self.missed = self.missed.saturating_add(ticks);
    }

    /// The count in `bucket`, or 0 if the tally has no such bucket.
    pub fn get(&self, bucket: Bucket) -> u64 {
        if bucket == Bucket::Missed {
            return self.missed;
        }
        let opcodes = self.opcodes.as_ref().as_flattened();
        let cell = |index| self.fixed.iter().chain(opcodes).nth(index);
        self.index(bucket).and_then(cell).map_or(0, |&cell| cell.into())
    }

    /// The opcodes' storage, for a host to add zeroed cells to as it meets more opcodes.
    pub fn storage_mut(&mut self) -> &mut S {
        &mut self.opcodes
    }

    /// How many positions [`Tally::take`] has.
    pub fn positions(&self) -> usize {
        OPCODES + 2 * self.opcodes.as_ref().len() + 1
    }

    /// Takes the count at `position` out, or as much of it as a record holds, unless it is zero.
    /// Counting may go on between calls.
    pub fn take(&mut self, position: usize) -> Option<(Bucket, u32)>
    where
        C: Into<u32>,
    {
        let (bucket, ticks) = match self.cell(position) {
            Some(cell) => (bucket(position), core::mem::replace(cell, C::ZERO).into()),
            None => {
                let ticks = u32::try_from(self.missed).unwrap_or(u32::MAX);
                self.missed -= u64::from(ticks);
                (Bucket::Missed, ticks)
            }
        };
        (ticks != 0).then_some((bucket, ticks))
    }

    /// Adds to all of the cells or to none, so that the buckets agree with one another.
    #[inline]
    fn add_to(&mut self, indices: &[usize], ticks: C) -> bool {
        for write in [false, true] {
            for &index in indices {
                let Some(cell) = self.cell(index) else { continue };
                match cell.checked_add(ticks) {
                    Some(sum) if write => *cell = sum,
                    Some(_) => {}
                    None => {
                        self.miss(ticks.into());
                        return false;
                    }
                }
            }
        }
        true
    }

    #[inline]
    fn cell(&mut self, index: usize) -> Option<&mut C> {
        match index.checked_sub(OPCODES) {
            None => self.fixed.get_mut(index),
            Some(index) => self.opcodes.as_mut().as_flattened_mut().get_mut(index),
        }
    }

    #[inline]
    fn opcode_index(&self, opcode: u32, helper: bool) -> Option<usize> {
        let opcode = opcode as usize;
        (opcode < self.opcodes.as_ref().len()).then(|| OPCODES + 2 * opcode + usize::from(helper))
    }

    fn index(&self, bucket: Bucket) -> Option<usize> {
        match bucket {
            Bucket::Idle => Some(IDLE),
            Bucket::Unattributed => Some(UNATTRIBUTED),
            Bucket::State(state) => Some(STATES + state as usize),
            Bucket::Flag(flag) => (flag <= 32).then_some(FLAGS + usize::from(flag)),
            Bucket::Opcode(opcode) => self.opcode_index(opcode, false),
            Bucket::Helper(opcode) => self.opcode_index(opcode, true),
            Bucket::Instruction { .. } | Bucket::Missed => None,
        }
    }
}

fn bucket(index: usize) -> Bucket {
    match index {
        IDLE => Bucket::Idle,
        UNATTRIBUTED => Bucket::Unattributed,
        STATES..FLAGS => Bucket::State(State::from_bits((index - STATES) as u64)),
        FLAGS..OPCODES => Bucket::Flag((index - FLAGS) as u8),
        _ if (index - OPCODES).is_multiple_of(2) => Bucket::Opcode(((index - OPCODES) / 2) as u32),
        _ => Bucket::Helper(((index - OPCODES) / 2) as u32),
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    fn at(state: State, location: usize) -> Spot {
        Sample::new(state, location).unwrap().into()
    }

    #[test]
    fn each_tick_lands_in_its_state_flag_and_opcode() {
        let mut tally = Tally::<u64, [_; 4]>::inline();
        let opcode = |location: u64| (location < 20).then(|| location as u32 - 10);
        for (spot, ticks) in [
            (Spot::IDLE, 1),
            (at(State::Interpreter, 13), 2),
            (at(State::Jit, 13), 4),
            (at(State::Helper, 13), 8),
            (at(State::Host, 13), 16),
            (at(State::Host, 0), 32),
            (at(State::Interpreter, Sample::UNKNOWN_LOCATION), 64),
            (at(State::Interpreter, 14), 128),
            (at(State::Host, 20), 256),
        ] {
            assert!(tally.count(spot, Flags(u32::from(ticks > 4) << 31), ticks, opcode));
        }
        for (bucket, ticks) in [
            (Bucket::Idle, 1),
            (Bucket::Unattributed, 64 + 128 + 256),
            (Bucket::State(State::Interpreter), 2 + 64 + 128),
            (Bucket::State(State::Host), 16 + 32 + 256),
            (Bucket::Flag(0), 7),
            (Bucket::Flag(32), 504),
            (Bucket::Opcode(3), 6),
            (Bucket::Helper(3), 8),
            (Bucket::Opcode(4), 0),
        ] {
            assert_eq!(tally.get(bucket), ticks, "{bucket:?}");
        }
    }

    #[test]
    fn small_cells_drained_into_large_ones_pass_two_to_the_32() {
        let (mut small, mut total) =
            (Tally::<u16, [_; 1]>::inline(), Tally::<u64, [_; 1]>::inline());
        for _ in 0..70_000 {
            assert!(small.count(at(State::Jit, 2), Flags::INITIAL, u16::MAX, |_| Some(0)));
            assert!(!small.count(at(State::Interpreter, 2), Flags(0), 1, |_| Some(0)));
            for position in 0..small.positions() {
                if let Some((bucket, ticks)) = small.take(position) {
                    assert!(total.add(bucket, ticks.into()));
                }
            }
        }
        for bucket in [Bucket::State(State::Jit), Bucket::Flag(16), Bucket::Opcode(0)] {
            assert_eq!(total.get(bucket), 70_000 * 65_535);
        }
        assert_eq!(total.get(Bucket::Missed), 70_000);
        assert_eq!(total.get(Bucket::State(State::Interpreter)) + total.get(Bucket::Flag(0)), 0);
    }
}
