//! The sampling thread's loop: when ticks are due, and waiting for them.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use super::sampler::Sampler;
use crate::options::{Plan, has_spare_cpu};
use crate::system::{self, hold};

/// Above this rate a sleeping thread wakes too late for too many ticks.
const MAX_SLEEPING_HZ: u32 = 12_500;

/// After so many nanoseconds with nothing to sample, the thread rests. Resting at once would make
/// each `resume` in a busy loop a system call, and its first tick late.
const LINGER: u64 = 100_000_000;
/// A resting thread looks this often, in case the writer that should wake it is held up.
const REST: Duration = Duration::from_millis(50);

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
    fn new(hz: u32, now: u64, mut random: fastrand::Rng) -> Self {
        let period = 1_000_000_000 / u64::from(hz);
        Self { period, deadline: now + random.u64(..period), random }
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
    let spin = plan.hz > MAX_SLEEPING_HZ && has_spare_cpu();
    let (mut last_sampled, mut resting) = (plan.now(), false);
    let mut schedule = Schedule::new(plan.hz, last_sampled, fastrand::Rng::new());
    let mut not_before = 0;
    loop {
        let mut now = plan.now();
        while let Some(left @ 1..) = schedule.deadline.max(not_before).checked_sub(now)
            && !stopping.load(Ordering::Relaxed)
        {
            if spin {
                std::hint::spin_loop();
            } else {
                thread::park_timeout(Duration::from_nanos(left));
            }
            now = plan.now();
        }
        if stopping.load(Ordering::Relaxed) {
            return system::cpu_time();
        }
        let mut locked = hold(sampler);
        if locked.round(now, schedule.advance(now)) {
            last_sampled = now;
        }
        let was_resting = std::mem::replace(&mut resting, now - last_sampled >= LINGER);
        if resting != was_resting {
            locked.set_resting(resting);
        }
        drop(locked);
        // However many VMs a round has, the writer gets its turn at the lock.
        let after = plan.now();
        not_before = after + (after - now).min(schedule.period / 4);
        // The round after the programs were told has found any VM that came too early to ring.
        if resting && was_resting {
            thread::park_timeout(REST);
            schedule = Schedule::new(plan.hz, plan.now(), schedule.random);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn schedule() -> Schedule {
        Schedule::new(10_000, 0, fastrand::Rng::with_seed(7))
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
