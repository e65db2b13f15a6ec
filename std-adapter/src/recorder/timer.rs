//! The sampling thread's loop: when ticks are due, and waiting for them.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use super::sampler::{Rest, Sampler};
use crate::options::{Plan, has_spare_cpu};
use crate::system::{self, hold};

/// Above this rate a sleeping thread wakes too late for too many ticks.
const MAX_SLEEPING_HZ: u32 = 12_500;

/// After so many nanoseconds in which no VM was at work, the sampler rests. Resting at once would cost
/// a busy server a system call for each request.
const LINGER: u64 = 100_000_000;
/// The mean nanoseconds between rounds at rest: at first, and once it has lasted [`LONG_REST`].
const RESTING_PERIODS: [u64; 2] = [10_000_000, 50_000_000];
const LONG_REST: u64 = 1_000_000_000;
/// About the nanoseconds that a VM's call needs to wake the sampler.
const WAKING: u64 = 300_000;

/// Deadlines, in nanoseconds since the recording began.
///
/// Each lies from half a period to one and a half after the one before, never after the time of
/// waking. So the mean rate is exact, and no periodic work can keep in step.
struct Schedule {
    period: u64,
    deadline: u64,
    random: fastrand::Rng,
}

impl Schedule {
    fn new(period: u64, now: u64, mut random: fastrand::Rng) -> Self {
        // The first deadline is as far off as it would be if the schedule had always run. Any other
        // choice would give the work just after a start more or fewer ticks than its share.
        let mut draw = || (random.u64(..period / 2 * 3), period / 2 + random.u64(..=period));
        let wait =
            std::iter::repeat_with(&mut draw).find(|(wait, gap)| wait < gap).map_or(0, |it| it.0);
        Self { period, deadline: now + wait, random }
    }

    /// Moves on to the first deadline after `now`, and returns how many it passed over.
    fn advance(&mut self, now: u64) -> u64 {
        // A long absence is counted in one step.
        let mut missed = (now.saturating_sub(self.deadline) / self.period).saturating_sub(2);
        self.deadline += missed * self.period;
        loop {
            self.deadline += self.period / 2 + self.random.u64(..=self.period);
            if self.deadline > now {
                return missed;
            }
            missed += 1;
        }
    }
}

/// Makes rounds until `stopping`, and returns the CPU time that this took.
pub(super) fn run(plan: &Plan, sampler: &Mutex<Sampler>, stopping: &AtomicBool) -> Option<u64> {
    let mut timer = Timer { plan, sampler, stopping, random: fastrand::Rng::new() };
    hold(sampler).timer = Some(thread::current());
    let mut missed = Some(0);
    while let Some(late) = missed {
        missed = timer.work(late).and_then(|last_round| timer.rest(last_round));
    }
    system::cpu_time()
}

/// Each method gives `None` once the recording stops. Times are nanoseconds since it began.
struct Timer<'a> {
    plan: &'a Plan,
    sampler: &'a Mutex<Sampler>,
    stopping: &'a AtomicBool,
    random: fastrand::Rng,
}

impl Timer<'_> {
    /// Makes rounds at the full rate, after `missed` base periods without. Returns the time of the
    /// round that has begun a rest.
    fn work(&mut self, mut missed: u64) -> Option<u64> {
        let plan = self.plan;
        let spin = plan.hz > MAX_SLEEPING_HZ && has_spare_cpu();
        let (mut last_worked, mut not_before) = (plan.now(), 0);
        let mut stride = plan.stride_at(last_worked);
        let mut schedule =
            Schedule::new(plan.period() * u64::from(stride), last_worked, self.random.fork());
        loop {
            let now = self.wait_until(schedule.deadline.max(not_before), spin, || false)?;
            let mut sampler = hold(self.sampler);
            let may_rest = now - last_worked >= LINGER && schedule.period <= RESTING_PERIODS[0];
            if may_rest {
                sampler.begin_rest();
            }
            missed += schedule.advance(now) * u64::from(stride);
            if sampler.round(now, stride, std::mem::take(&mut missed)) {
                sampler.end_rest(now);
                last_worked = now;
            } else if may_rest {
                return Some(now);
            }
            drop(sampler);
            if std::mem::replace(&mut stride, plan.stride_at(now)) != stride {
                schedule = Schedule::new(plan.period() * u64::from(stride), now, schedule.random);
            }
            // However many VMs a round has, the writer gets its turn at the lock.
            let after = plan.now();
            not_before = after + (after - now).min(schedule.period / 4);
        }
    }

    /// Makes rounds at a low rate until a VM is at work. Returns the base periods for which it has been.
    ///
    /// A VM with safepoints wakes the sampler, so its rest gets its exact length. Each tick stands for the
    /// time since the last. That keeps the true share of work which is over before the sampler wakes,
    /// and of a VM that has no safepoints.
    fn rest(&mut self, began: u64) -> Option<u64> {
        let (plan, mut last) = (self.plan, began);
        loop {
            let mean = RESTING_PERIODS[usize::from(last - began >= LONG_REST)];
            let deadline = last + (mean / 2 + self.random.u64(..=mean)).max(plan.period());
            let is_over =
                |sampler: &Sampler| sampler.rest() != Rest::Lasts || sampler.woken_at().is_some();
            let now = self.wait_until(deadline, false, || is_over(&hold(self.sampler)))?;
            let mut sampler = hold(self.sampler);
            let woken = sampler.woken_at();
            if sampler.rest() == Rest::Lasts
                && now >= deadline
                && woken.is_none_or(|at| now < at + WAKING)
            {
                // A round that is this late tells of a stopped process, whose time no tick stands for.
                let start = if now - deadline > LINGER { now - mean } else { last };
                let [before, start, end] = [last, start, now].map(|time| plan.period_at(time));
                let works = sampler.round(now, (end - start).max(1) as u32, start - before);
                last = now;
                if !works && woken.is_none() {
                    continue;
                }
            }
            sampler.end_rest(now);
            let Rest::Ended(until) = sampler.rest() else { return Some(0) };
            return Some(plan.period_at(now).saturating_sub(plan.period_at(until.max(last))));
        }
    }

    /// Waits for `deadline`, or until the thread is woken and `is_over`, and returns the time.
    fn wait_until(&self, deadline: u64, spin: bool, is_over: impl Fn() -> bool) -> Option<u64> {
        loop {
            let now = self.plan.now();
            if self.stopping.load(Ordering::Relaxed) {
                return None;
            }
            match deadline.saturating_sub(now) {
                0 => return Some(now),
                _ if spin => std::hint::spin_loop(),
                _ if is_over() => return Some(now),
                left => thread::park_timeout(Duration::from_nanos(left)),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn schedule() -> Schedule {
        Schedule::new(100_000, 0, fastrand::Rng::with_seed(7))
    }

    #[test]
    fn work_in_step_with_the_period_gets_its_true_share_at_any_phase() {
        for cycle in [50_000, 100_000, 200_000, 1_000_000] {
            for phase in (0..cycle).step_by(cycle as usize / 8) {
                let mut schedule = schedule();
                let in_first_quarter = |_: &u32| {
                    assert_eq!(schedule.advance(schedule.deadline), 0);
                    (schedule.deadline + phase) % cycle < cycle / 4
                };
                let share = (0..40_000).filter(in_first_quarter).count() as f64 / 40_000.0;
                assert!((share - 0.25).abs() < 0.01, "{share} of {cycle} at {phase}");
            }
        }
    }

    #[test]
    fn the_first_period_after_a_start_has_one_tick_on_average() {
        let ticks_in_first = |seed| {
            let mut schedule = Schedule::new(1000, 0, fastrand::Rng::with_seed(seed));
            if schedule.deadline < 1000 { 1 + schedule.advance(999) } else { 0 }
        };
        assert!((0..100_000).map(ticks_in_first).sum::<u64>().abs_diff(100_000) < 1000);
    }

    #[test]
    fn late_wake_ups_do_not_lower_the_rate() {
        let mut schedule = schedule();
        for _ in 0..100_000 {
            assert_eq!(schedule.advance(schedule.deadline + 30_000), 0);
        }
        assert!(schedule.deadline.abs_diff(10_000_000_000) < 30_000_000);
    }

    #[test]
    fn an_absence_gives_missed_ticks_and_no_burst() {
        let mut schedule = schedule();
        let back = 3_600_000_000_000;
        assert!(schedule.advance(back).abs_diff(36_000_000) <= 3);
        assert!(schedule.deadline > back);
        assert_eq!(schedule.advance(schedule.deadline), 0);
    }
}
