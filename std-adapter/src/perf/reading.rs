//! What reading an event gives: a count, or the reason that there is none.

use std::io;

/// The total of an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PerfCount {
    /// How often it happened.
    pub value: u64,
    /// Whether `value` is an estimate, scaled up from the part of the time that the event had one
    /// of the processor's counters.
    pub scaled: bool,
}

/// Why an event has no count. Its text gives the reason and the remedy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Unmeasured {
    /// The event is not in the measurement's mask.
    #[error("it was not asked for; add it to the mask")]
    NotAsked,
    /// The system has no interface to the counters that opscope can use.
    #[error("this system has no perf events; use Linux on x86 or a 64-bit processor")]
    Unsupported,
    /// The processor has no such counter, or a hypervisor hides it.
    #[error("this machine has no such counter; in a virtual machine, turn on its virtual PMU")]
    Missing,
    /// The kernel does not allow it.
    #[error(
        "the kernel refused it; lower kernel.perf_event_paranoid or grant CAP_PERFMON, and in a \
         container allow perf_event_open"
    )]
    Refused,
    /// Other events held the processor's counters for the whole time.
    #[error("other events held every counter; measure fewer events, or for longer")]
    NeverScheduled,
    /// The measured thread ended during an interval, and took its figures with it.
    #[error("the measured thread has ended; stop the measurement before it does")]
    ThreadEnded,
    /// Another thread than the measured one asked, and `/proc` does not tell it.
    #[error("another thread cannot read it; mount /proc, or stay on the measured thread")]
    OtherThread,
    /// The measurement belongs to the process that forked this one.
    #[error("the measurement is the parent process's; build a new one after a fork")]
    Forked,
    /// The process has no file descriptor to spare.
    #[error("too many files are open; drop other measurements, or raise `ulimit -n`")]
    NoDescriptor,
    /// Another error of the system, by its number.
    #[error("{}; see whether `perf stat` can count it", io::Error::from_raw_os_error(*.0))]
    Failed(i32),
}

#[cfg(target_os = "linux")]
impl From<io::Error> for Unmeasured {
    fn from(error: io::Error) -> Self {
        match error.raw_os_error().unwrap_or(libc::EIO) {
            libc::ENOSYS => Self::Unsupported,
            libc::ENOENT | libc::ENODEV | libc::EOPNOTSUPP | libc::EINVAL => Self::Missing,
            libc::EACCES | libc::EPERM => Self::Refused,
            libc::ESRCH => Self::ThreadEnded,
            libc::EMFILE | libc::ENFILE => Self::NoDescriptor,
            other => Self::Failed(other),
        }
    }
}

/// A count as the kernel gives it. Both times are zero for an event that is never multiplexed.
#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    pub(super) count: u64,
    /// For how long the event was wanted.
    pub(super) enabled: u64,
    /// For how much of that it was counted.
    pub(super) running: u64,
}

impl Tally {
    pub(super) fn plus_interval(self, from: Self, to: Self) -> Self {
        let add = |total: u64, from, to: u64| total.saturating_add(to.saturating_sub(from));
        Self {
            count: add(self.count, from.count, to.count),
            enabled: add(self.enabled, from.enabled, to.enabled),
            running: add(self.running, from.running, to.running),
        }
    }

    pub(super) fn estimate(self) -> Result<PerfCount, Unmeasured> {
        if self.running >= self.enabled {
            return Ok(PerfCount { value: self.count, scaled: false });
        }
        let value = (u128::from(self.count) * u128::from(self.enabled))
            .checked_div(self.running.into())
            .ok_or(Unmeasured::NeverScheduled)?;
        Ok(PerfCount { value: value.try_into().unwrap_or(u64::MAX), scaled: true })
    }
}
