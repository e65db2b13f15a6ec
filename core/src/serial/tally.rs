//! Turns ticks into counts per state, flag bucket, opcode, and opcode in a helper.

use opscope_format::record::Bucket;

use crate::{Sample, State, Tick};

const IDLE: usize = 0;
const UNATTRIBUTED: usize = 1;
const STATES: usize = 2;
const FLAGS: usize = STATES + 4;
/// Two cells for each opcode follow from here: its own, and its helpers'.
const OPCODES: usize = FLAGS + 33;

/// Counts of ticks, for `N` opcodes. The sender [takes](Tally::take) them out before they fill.
///
/// No count wraps. A tick whose cell is full counts as [missed](Bucket::Missed) and nowhere else,
/// and one in an opcode from `N` up as [unattributed](Bucket::Unattributed).
#[derive(Debug)]
pub(super) struct Tally<const N: usize> {
    missed: u64,
    fixed: [u16; OPCODES],
    opcodes: [[u16; 2]; N],
}

impl<const N: usize> Tally<N> {
    pub(super) const EMPTY: Self = Self { missed: 0, fixed: [0; OPCODES], opcodes: [[0; 2]; N] };
    /// How many positions [`Tally::take`] has. The last is for the missed ticks.
    pub(super) const POSITIONS: usize = OPCODES + 2 * N + 1;

    /// Counts `tick` and those missed before it. `resolve` gives the opcode that the tick saw. Host
    /// ticks stay out of the opcodes' counts.
    #[inline]
    pub(super) fn count(&mut self, tick: &Tick, resolve: impl FnOnce() -> Option<u32>) {
        self.miss(tick.missed as u64);
        let (state, location) = (tick.sample.state(), tick.sample.location());
        let whole = if tick.sample == Sample::IDLE { IDLE } else { STATES + state as usize };
        let opcode = if location >= Sample::MIN_LOCATION { resolve() } else { None };
        let part = match (opcode, state) {
            (None, _) if location == 0 => None,
            (Some(_), State::Host) => None,
            (Some(opcode), _) if (opcode as usize) < N => {
                Some(OPCODES + 2 * opcode as usize + usize::from(state == State::Helper))
            }
            _ => Some(UNATTRIBUTED),
        };
        let indices = [whole, FLAGS + usize::from(tick.flags.bucket()), part.unwrap_or(0)];
        self.add_to(indices.get(..2 + usize::from(part.is_some())).unwrap_or_default());
    }

    /// Counts `ticks` that were due and not taken.
    pub(super) fn miss(&mut self, ticks: u64) {
        self.missed = self.missed.saturating_add(ticks);
    }

    /// Takes the count at `position` out, or as much of it as a record holds, unless it is zero.
    /// Counting may go on between calls.
    pub(super) fn take(&mut self, position: usize) -> Option<(Bucket, u32)> {
        let (bucket, ticks) = match self.cell(position) {
            Some(cell) => (bucket(position), core::mem::take(cell).into()),
            None => {
                let ticks = u32::try_from(self.missed).unwrap_or(u32::MAX);
                self.missed -= u64::from(ticks);
                (Bucket::Missed, ticks)
            }
        };
        (ticks != 0).then_some((bucket, ticks))
    }

    /// Adds one to all of the cells or to none, so that the buckets agree with one another.
    #[inline]
    fn add_to(&mut self, indices: &[usize]) {
        for write in [false, true] {
            for &index in indices {
                let Some(cell) = self.cell(index) else { continue };
                match cell.checked_add(1) {
                    Some(sum) if write => *cell = sum,
                    Some(_) => {}
                    None => return self.miss(1),
                }
            }
        }
    }

    #[inline]
    fn cell(&mut self, index: usize) -> Option<&mut u16> {
        match index.checked_sub(OPCODES) {
            None => self.fixed.get_mut(index),
            Some(index) => self.opcodes.as_flattened_mut().get_mut(index),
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
    use crate::{Flags, Probe, Space};

    /// Counts `ticks` at `location`, where the opcodes 0 to 9 lie from 10.
    fn count(tally: &mut Tally<4>, state: State, location: usize, flags: Flags, ticks: u32) {
        let sample = Sample::new(state, location).unwrap();
        let tick = Tick { sample, flags, ..Probe::new().tick(&Space::new()) };
        for _ in 0..ticks {
            tally.count(&tick, || (location < 20).then(|| location as u32 - 10));
        }
    }

    fn assert_holds(tally: &mut Tally<4>, expected: &[(Bucket, u32)]) {
        let taken = (0..Tally::<4>::POSITIONS).filter_map(|position| tally.take(position));
        assert_eq!(heapless::Vec::<_, 16>::from_iter(taken), expected);
    }

    #[test]
    fn each_tick_lands_in_its_state_flag_and_opcode() {
        let mut tally = Tally::EMPTY;
        for (state, location, ticks) in [
            (State::Interpreter, 0, 1),
            (State::Interpreter, 13, 2),
            (State::Jit, 13, 4),
            (State::Helper, 13, 8),
            (State::Host, 13, 16),
            (State::Host, 0, 32),
            (State::Interpreter, Sample::UNKNOWN_LOCATION, 64),
            (State::Interpreter, 14, 128),
            (State::Host, 20, 256),
        ] {
            count(&mut tally, state, location, Flags(u32::from(ticks > 4) << 31), ticks);
        }
        let expected = [
            (Bucket::Idle, 1),
            (Bucket::Unattributed, 64 + 128 + 256),
            (Bucket::State(State::Interpreter), 2 + 64 + 128),
            (Bucket::State(State::Host), 16 + 32 + 256),
            (Bucket::State(State::Jit), 4),
            (Bucket::State(State::Helper), 8),
            (Bucket::Flag(0), 7),
            (Bucket::Flag(32), 504),
            (Bucket::Opcode(3), 6),
            (Bucket::Helper(3), 8),
        ];
        assert_holds(&mut tally, &expected);
        assert_holds(&mut tally, &[]);
    }

    #[test]
    fn a_tick_whose_cell_is_full_is_missed_and_counts_nowhere_else() {
        let (mut tally, most) = (Tally::EMPTY, u32::from(u16::MAX));
        count(&mut tally, State::Jit, 10, Flags::INITIAL, most);
        count(&mut tally, State::Interpreter, 10, Flags(0), 3);
        let full = [Bucket::State(State::Jit), Bucket::Flag(16), Bucket::Opcode(0)];
        let [state, flag, opcode] = full.map(|bucket| (bucket, most));
        assert_holds(&mut tally, &[state, flag, opcode, (Bucket::Missed, 3)]);
    }
}
