//! The sampling thread's loop: when ticks are due, and waiting for them.

use std::sync::Mutex;
use std::thread;
use std::time::Duration;

use crate::lock::hold;
use crate::options::has_spare_cpu;
use crate::sampler::{Round, Sampler};
use crate::session::Session;

/// Above this rate a sleeping thread wakes too late for too many ticks.
const MAX_SLEEPING_HZ: u32 = 12_500;

/// After so many nanoseconds with nothing to sample, the thread parks. Parking at once would make
/// each `resume` in a busy loop a system call, and its first tick late.
const LINGER: u64 = 100_000_000;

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

/// Makes rounds until the recording stops, and returns the CPU time that this took.
pub(crate) fn run(session: &Session, sampler: &Mutex<Sampler>) -> Option<u64> {
    crate::thread::make_punctual();
    let spin = session.hz > MAX_SLEEPING_HZ && has_spare_cpu();
    let mut last_sampled = session.now();
    let mut schedule = Schedule::new(session.hz, last_sampled, fastrand::Rng::new());
    loop {
        let mut now = session.now();
        while now < schedule.deadline {
            if spin {
                std::hint::spin_loop();
            } else if session.switch.pass(|| {}) {
                thread::park_timeout(Duration::from_nanos(schedule.deadline - now));
                if session.now() < schedule.deadline {
                    // VMs come and go between ticks, and at a low rate their rings would pile up.
                    hold(sampler).update_subjects();
                }
            } else {
                break;
            }
            now = session.now();
        }
        let missed = schedule.advance(now);
        let round = hold(sampler).round(now / schedule.period, missed);
        match round {
            Round::Stopped => return crate::thread::cpu_time(),
            Round::Sampled => last_sampled = now,
            Round::NothingToSample if now - last_sampled < LINGER => {}
            Round::NothingToSample => {
                thread::park();
                last_sampled = session.now();
                schedule = Schedule::new(session.hz, last_sampled, schedule.random);
            }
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
