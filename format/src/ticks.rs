//! A batch of ticks, in a [`Ticks`] or a [`Samples`] record.
//!
//! A tick is one spot, in the dictionary's coding from 5 up in `Ticks`, and from 8 up in `Samples`.
//! Before it stand the changes from the tick before, or from a default one at time 0 for the first
//! of the batch:
//!
//! | Code | Then | Meaning |
//! |---|---|---|
//! | 0 | an integer | the epoch grows by this |
//! | 1 | an integer | the flag word is this |
//! | 2 | an integer | this many base periods were missed |
//! | 3 | an integer | the tick's time is this many base periods |
//! | 4 in `Ticks` | | waiting starts or ends |
//! | 4 in `Samples` | a byte | the [`Status`] is this |
//! | 5 in `Samples` | an integer | the period is this |
//! | 6 in `Samples` | an integer | the label set is this |
//! | 7 in `Samples` | an integer | the tick stands for this many equal ones |
//!
//! Codes 2, 3 and 7 hold for one tick, and the others until they come again. Without a 3, a tick
//! comes its period and the missed time after the tick before.
//!
//! [`Ticks`]: crate::record::Ticks
//! [`Samples`]: crate::record::Samples

use core::num::{NonZeroU32, NonZeroU64};

use serde::Deserialize;

use crate::dictionary::{self, Fixed, Memory};
use crate::flags::Flags;
use crate::spot::Spot;
use crate::wire::{Bytes, Malformed, put, take};

const EPOCH: u32 = 0;
const FLAGS: u32 = 1;
const MISSED: u32 = 2;
const TIME: u32 = 3;
const STATUS: u32 = 4;
const PERIOD: u32 = 5;
const LABELS: u32 = 6;
const COUNT: u32 = 7;

/// The first code that is a spot, in each of the two records.
const TICKS: u32 = 5;
const SAMPLES: u32 = 8;

/// How far, in its own periods, jitter may take a tick from the time that a reader gives it.
const DRIFT: u64 = 2;

/// What the scheduler was doing with a VM's thread.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
pub enum Status {
    /// The recorder could not tell, or the VM was idle.
    #[default]
    Unknown,
    /// It was on a CPU.
    Running,
    /// It was ready to run, and had no CPU.
    Preempted,
    /// It was blocked by its own call.
    Waiting,
}

/// A tick in a recording, or several equal ones in a row.
///
/// The *base period* is one over the run's sampling rate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticked {
    /// What the slot held.
    pub spot: Spot,
    /// The epoch of the code space.
    pub epoch: u64,
    /// The flag word.
    pub flags: Flags,
    /// The status of the VM's thread.
    pub status: Status,
    /// How many base periods shortly before it have no tick, although one was due. If they are
    /// fewer than `period`, they are [part of that](Ticked::covered).
    pub missed: u64,
    /// Its time in base periods since the run began, give or take two of its own periods, so it
    /// may step back a little. Of several ticks, this is the time of the first.
    pub time: u64,
    /// How many base periods each of the ticks stands for, from 1.
    pub period: u32,
    /// The number of its label set, or 0 for none.
    pub labels: u32,
    /// How many equal ticks it is, one period apart, from 1. Each has a tick number of its own.
    pub count: u64,
}

impl Default for Ticked {
    #[inline]
    fn default() -> Self {
        let (spot, flags, status) = (Spot::IDLE, Flags::INITIAL, Status::Unknown);
        Self { spot, epoch: 0, flags, status, missed: 0, time: 0, period: 1, labels: 0, count: 1 }
    }
}

impl Ticked {
    /// The time of the last of its ticks.
    #[inline]
    pub fn last_time(&self) -> u64 {
        self.time.wrapping_add(self.count.wrapping_sub(1).wrapping_mul(self.period.into()))
    }

    /// The missed periods that are part of its own period, so that it stands for them too. They lie
    /// in an earlier gap, and do not move its time.
    #[inline]
    pub fn covered(&self) -> u64 {
        if self.missed < self.period.into() { self.missed } else { 0 }
    }

    /// The time that it has without a code for it, after a tick at `last`.
    #[inline]
    fn due_after(&self, last: u64) -> u64 {
        let covered = self.covered();
        last.wrapping_add(self.missed - covered).wrapping_add(u64::from(self.period) - covered)
    }
}

/// Packs ticks for the record whose spots start at the code `SPOTS`.
#[derive(Clone, Debug, Default)]
struct Packer<M, const SPOTS: u32> {
    spots: dictionary::Packer<M>,
    /// The tick before, with the time that a reader gives the last of its ticks.
    last: Ticked,
}

impl<M: Memory, const SPOTS: u32> Packer<M, SPOTS> {
    #[inline]
    fn pack(&mut self, out: &mut impl Bytes, mut tick: Ticked) {
        let last = self.last;
        if tick.epoch != last.epoch {
            put(out, (EPOCH, tick.epoch.wrapping_sub(last.epoch)));
        }
        if tick.flags != last.flags {
            put(out, (FLAGS, tick.flags.0));
        }
        if tick.missed != 0 {
            put(out, (MISSED, tick.missed));
        }
        let due = tick.due_after(last.time);
        let drift = if SPOTS == SAMPLES { DRIFT * u64::from(tick.period) } else { DRIFT };
        if tick.time.abs_diff(due) > drift {
            put(out, (TIME, tick.time));
        } else {
            tick.time = due;
        }
        if SPOTS == SAMPLES {
            for (code, new, old) in [
                (STATUS, tick.status as u64, last.status as u64),
                (PERIOD, tick.period.into(), last.period.into()),
                (LABELS, tick.labels.into(), last.labels.into()),
                (COUNT, tick.count, 1),
            ] {
                if new != old {
                    put(out, (code, new));
                }
            }
        } else if (tick.status == Status::Waiting) != (last.status == Status::Waiting) {
            put(out, STATUS);
        }
        self.spots.pack(out, SPOTS, tick.spot);
        self.last = Ticked { time: tick.last_time(), ..tick };
    }

    fn clear(&mut self) {
        self.spots.clear();
        self.last = Ticked::default();
    }
}

/// Packs the ticks of a [`Ticks`](crate::record::Ticks) record, remembering up to `N` spots: a
/// power of two from 2 to 2048.
#[derive(Debug, Default)]
pub struct TickPacker<const N: usize>(Packer<Fixed<N>, TICKS>);

impl<const N: usize> TickPacker<N> {
    /// The most bytes that one tick takes.
    pub const MAX_BYTES: usize = 52;

    /// Appends `tick` to the batch in `out`. The record has no room for its period, labels or
    /// count, nor for any status but waiting.
    #[inline]
    pub fn pack(&mut self, out: &mut impl Bytes, tick: Ticked) {
        self.0.pack(out, Ticked { period: 1, count: 1, ..tick });
    }

    /// Starts a new batch.
    pub fn clear(&mut self) {
        self.0.clear();
    }
}

/// Packs the ticks of a [`Samples`](crate::record::Samples) record. Its memory grows with the
/// number of different spots in a batch.
#[cfg(feature = "std")]
#[derive(Clone, Debug, Default)]
pub struct SamplePacker(Packer<dictionary::Growing, SAMPLES>);

#[cfg(feature = "std")]
impl SamplePacker {
    /// Appends `tick` to the batch in `out`. A count of 0 appends nothing, and a period of 0 is 1.
    #[inline]
    pub fn pack(&mut self, out: &mut impl Bytes, tick: Ticked) {
        if tick.count != 0 {
            self.0.pack(out, Ticked { period: tick.period.max(1), ..tick });
        }
    }

    /// Starts a new batch.
    pub fn clear(&mut self) {
        self.0.clear();
    }
}

/// The ticks of a batch. It ends after an error.
#[derive(Debug)]
pub struct TickReader<'a> {
    packed: &'a [u8],
    first_spot: u32,
    spots: dictionary::Reader,
    last: Ticked,
}

impl<'a> TickReader<'a> {
    /// Reads the batch of a [`Ticks`](crate::record::Ticks) record.
    pub fn new(packed: &'a [u8]) -> Self {
        let (spots, last) = Default::default();
        Self { packed, first_spot: TICKS, spots, last }
    }

    /// Reads the batch of a [`Samples`](crate::record::Samples) record.
    pub fn samples(packed: &'a [u8]) -> Self {
        let (spots, last) = Default::default();
        Self { packed, first_spot: SAMPLES, spots, last }
    }

    #[inline]
    fn read(&mut self) -> Result<Ticked, Malformed> {
        let Self { packed, first_spot, spots, last: tick } = self;
        let (before, mut time) = (tick.last_time(), None);
        (tick.missed, tick.count) = (0, 1);
        loop {
            match take::<u32>(packed)? {
                code if code >= *first_spot => {
                    tick.spot = spots.read(code - *first_spot, packed)?;
                    tick.time = time.unwrap_or(tick.due_after(before));
                    return Ok(*tick);
                }
                EPOCH => tick.epoch = tick.epoch.wrapping_add(take(packed)?),
                FLAGS => tick.flags = Flags(take(packed)?),
                MISSED => tick.missed = take(packed)?,
                TIME => time = Some(take(packed)?),
                STATUS if *first_spot == SAMPLES => tick.status = take(packed)?,
                STATUS if tick.status == Status::Waiting => tick.status = Status::Unknown,
                STATUS => tick.status = Status::Waiting,
                PERIOD => tick.period = take::<NonZeroU32>(packed)?.get(),
                LABELS => tick.labels = take(packed)?,
                COUNT => tick.count = take::<NonZeroU64>(packed)?.get(),
                _ => return Err(Malformed),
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
