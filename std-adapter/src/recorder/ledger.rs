//! Gives a VM's ticks the time that passed, and the share of it that the kernel counts as preempted.
//!
//! A sampler that is short of CPU misses more ticks in one phase of a program than in another. So the
//! ticks that follow a gap stand for its periods too, a few each, and no single line gets them all.
//!
//! The kernel tells a thread's time in the run queue exactly, but only as a total, and only once a wait
//! has ended. Ticks are marked as preempted until their periods add up to that total.

use opscope_format::{Spot, Status, Ticked};

const NANOS: u64 = 1_000_000_000;
/// A gap is spread over the ticks of about so small a part of a second.
const SPREAD_PER_SECOND: u32 = 100;

/// A tick that is yet to be written, or several equal ones of a VM that is idle or at rest.
#[derive(Clone, Copy)]
pub(super) struct Taken {
    /// Its time and its period are those of the first.
    pub(super) tick: Ticked,
    /// Nanoseconds since the recording began.
    pub(super) time: u64,
    /// The base periods that all its ticks stand for together, and the missed ones besides.
    pub(super) periods: u64,
    pub(super) covered: u32,
}

impl Taken {
    /// Adds the ticks to write. Equal ones share their periods, and the last covers the missed ones.
    pub(super) fn append_to(&self, ticks: &mut Vec<Ticked>) {
        let Self { tick, periods, covered, .. } = *self;
        let period = (periods / tick.count).min(u64::from(u32::MAX / 4)) as u32;
        let (longer, covering) = (periods % tick.count, u64::from(covered != 0));
        let (mut time, mut missed) = (tick.time.saturating_sub(tick.period.into()), tick.missed);
        for (count, period) in [(longer, period + 1), (tick.count - longer - covering, period)] {
            if count != 0 {
                let missed = std::mem::take(&mut missed);
                ticks.push(Ticked {
                    count,
                    period,
                    missed,
                    time: time + u64::from(period),
                    ..tick
                });
                time += count * u64::from(period);
            }
        }
        if covered != 0 {
            time += u64::from(if tick.count > 1 { period + covered } else { period });
            ticks.push(Ticked {
                count: 1,
                period: period + covered,
                missed: covered.into(),
                time,
                ..tick
            });
        }
    }

    /// Splits off the last of several ticks, with a single period.
    pub(super) fn split_off_last(&mut self) -> Option<Self> {
        (self.tick.count > 1).then(|| {
            (self.tick.count, self.periods) = (self.tick.count - 1, self.periods - 1);
            let start = self.tick.time.saturating_sub(self.tick.period.into());
            let time = start + self.periods + u64::from(self.covered) + 1;
            let tick = Ticked { count: 1, period: 1, missed: 0, time, ..self.tick };
            Self { tick, time: self.time, periods: 1, covered: 0 }
        })
    }
}

pub(super) struct Ledger {
    hz: u32,
    /// The missed periods that no tick covers yet.
    pub(super) uncovered: u64,
    /// The nanoseconds in the run queue that no tick is marked for. Rounding can make this negative.
    unmarked: i64,
}

impl Ledger {
    pub(super) fn new(hz: u32) -> Self {
        Self { hz: hz.max(1), uncovered: 0, unmarked: 0 }
    }

    /// Whether so many periods, missed in a row, mean a stopped process and not a late sampler.
    pub(super) fn is_stop(&self, missed: u64) -> bool {
        missed > u64::from(self.hz / 10)
    }

    /// How many missed periods a tick covers, which was taken after a gap of `missed`. Ticks are
    /// `stride` periods apart.
    pub(super) fn cover(&mut self, missed: u64, stride: u32) -> u32 {
        if self.is_stop(missed) {
            return 0;
        }
        self.uncovered += missed;
        let covered = self.uncovered.div_ceil((self.hz / SPREAD_PER_SECOND / stride).max(1).into());
        self.uncovered -= covered;
        covered as u32
    }

    /// Marks the latest of `ticks` for `waited` nanoseconds in the run queue, which ended after the
    /// time `then`.
    pub(super) fn mark_preempted(&mut self, ticks: &mut [Taken], waited: u64, then: u64) {
        let period = (NANOS / u64::from(self.hz)) as i64;
        self.unmarked = self.unmarked.saturating_add_unsigned(waited);
        let is_within =
            |it: &&mut Taken| it.time >= then.saturating_sub(waited) && it.tick.spot != Spot::IDLE;
        for Taken { tick, periods, covered, .. } in ticks.iter_mut().rev().take_while(is_within) {
            let nanos = period * (*periods as i64 + i64::from(*covered));
            if self.unmarked < nanos / 2 {
                break;
            }
            // A thread that has been woken shows as blocked until it gets a CPU.
            if tick.status == Status::Running || tick.status == Status::Waiting && waited != 0 {
                (tick.status, self.unmarked) = (Status::Preempted, self.unmarked - nanos);
            }
        }
        // What fell in a gap is left for the ticks that cover the gap. Any more has no ticks.
        let next = i64::from(ticks.last().map_or(1, |last| last.tick.period + last.covered));
        self.unmarked = self.unmarked.min(period * (self.uncovered as i64 + next));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PERIOD: u64 = 100_000;

    fn written(taken: &[Taken]) -> impl Iterator<Item = Ticked> + use<> {
        let mut ticks = Vec::new();
        taken.iter().for_each(|taken| taken.append_to(&mut ticks));
        ticks.into_iter()
    }

    /// The running and preempted periods that are read of 12,000 in which a thread has its CPU for
    /// `running` of every 120, if the sampler is away for up to `away` periods now and then.
    fn read(running: u64, away: u64) -> [u64; 2] {
        let (mut ledger, mut random) = (Ledger::new(10_000), fastrand::Rng::with_seed(5));
        let (mut ticks, mut period, mut last) = (Vec::new(), 0, 0);
        let queued = |period: u64| period / 120 * (120 - running) * PERIOD;
        while period < 12_000 {
            period += 1 + if random.u8(..20) == 0 { random.u64(..=away) } else { 0 };
            ledger.mark_preempted(&mut ticks, queued(period) - queued(last), last * PERIOD);
            let spot = Spot::new(opscope_format::State::Interpreter, 0x1000);
            let tick = Ticked { spot, status: Status::Running, ..Ticked::default() };
            ticks.push(Taken {
                tick,
                time: period * PERIOD,
                periods: 1,
                covered: ledger.cover(period - last - 1, 1),
            });
            last = period;
        }
        [Status::Running, Status::Preempted].map(|status| {
            let ticks = written(&ticks).filter(|it| it.status == status);
            ticks.map(|it| u64::from(it.period)).sum()
        })
    }

    #[test]
    fn running_and_preempted_time_are_the_kernels_however_many_ticks_are_missed() {
        for (running, away) in [(120, 0), (30, 0), (120, 40), (30, 10), (30, 40)] {
            let found = read(running, away);
            let is_near = |found: u64, each: u64| found.abs_diff(each * 100) <= each * 4;
            assert!(
                is_near(found[0], running) && is_near(found[1], 120 - running),
                "{found:?}, {away}"
            );
        }
    }

    #[test]
    fn a_gap_is_spread_over_many_ticks_and_a_stop_over_none() {
        let mut ledger = Ledger::new(10_000);
        assert_eq!((ledger.cover(1001, 1), ledger.cover(0, 1)), (0, 0));
        let covered =
            Vec::from_iter((0..1000).map(|at| ledger.cover(if at == 0 { 1000 } else { 0 }, 1)));
        assert_eq!((covered.iter().sum::<u32>(), covered.iter().max()), (1000, Some(&10)));
    }

    #[test]
    fn the_last_of_equal_ticks_covers_what_was_missed_among_them() {
        let tick = Ticked { time: 1, count: 5, ..Ticked::default() };
        let taken = Taken { tick, time: 0, periods: 5, covered: 3 };
        let ticks = written(&[taken]).map(|it| (it.time, it.count, it.period, it.covered()));
        assert_eq!(Vec::from_iter(ticks), [(1, 4, 1, 0), (8, 1, 4, 3)]);
    }

    #[test]
    fn equal_ticks_at_any_rates_keep_their_number_and_their_time_also_when_split() {
        let tick = Ticked { time: 110, period: 10, count: 4, ..Ticked::default() };
        let mut taken = Taken { tick, time: 0, periods: 1003, covered: 0 };
        let shape = |it: Ticked| (it.time, it.count, it.period);
        assert_eq!(Vec::from_iter(written(&[taken]).map(shape)), [(351, 3, 251), (1103, 1, 250)]);
        let last = taken.split_off_last().unwrap();
        assert_eq!(
            Vec::from_iter(written(&[taken, last]).map(shape)),
            [(434, 3, 334), (1103, 1, 1)]
        );
    }
}
