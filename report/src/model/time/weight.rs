//! Samples, and the time that they stand for.

use std::iter::Sum;
use std::ops::{Add, AddAssign, Sub};

use opscope_format::{State, Status};

/// Some samples. They may differ in their periods, so shares and order go by time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Weight {
    /// Their time: the sum of their periods.
    pub nanos: u64,
    /// How many they are.
    pub samples: u64,
    /// The sum of the squares of their periods, in square microseconds.
    squares: u64,
}

impl Weight {
    /// No samples.
    pub const ZERO: Self = Self { nanos: 0, samples: 0, squares: 0 };

    /// `samples` that each stand for `period` nanoseconds.
    pub fn new(samples: u64, period: u64) -> Self {
        Self::in_periods(samples, 1).timed(period)
    }

    /// `samples` of so many base periods each, while the run is being read and the length of its
    /// base period is not known. Its unit is the base period until [`Weight::timed`] is called.
    #[inline]
    pub(crate) fn in_periods(samples: u64, periods: u32) -> Self {
        let nanos = samples.saturating_mul(periods.into());
        Self { nanos, samples, squares: nanos.saturating_mul(periods.into()) }
    }

    /// A weight [in periods](Weight::in_periods), given the nanoseconds of the base period.
    pub(crate) fn timed(self, period: u64) -> Self {
        let micros = period.saturating_add(500) / 1000;
        let squares = self.squares.saturating_mul(micros.saturating_mul(micros));
        Self { nanos: self.nanos.saturating_mul(period), squares, ..self }
    }

    /// How many samples of one period would measure their time as precisely: Kish's effective sample
    /// size. It is their number if their periods are equal, and less where a few long ones dominate.
    pub fn effective_samples(self) -> f64 {
        let effective = (self.nanos as f64).powi(2) / self.variance();
        // This also covers samples without a time.
        effective.min(self.samples as f64)
    }

    /// The variance of their time that comes from sampling, in square nanoseconds.
    pub(crate) fn variance(self) -> f64 {
        self.squares as f64 * 1e6
    }

    /// How many of them there are in a second of their time.
    pub(crate) fn rate(self) -> Option<f64> {
        (self.nanos != 0).then(|| self.samples as f64 * 1e9 / self.nanos as f64)
    }

    /// Whether there are none.
    pub fn is_zero(self) -> bool {
        self.samples == 0
    }

    /// Their share of `whole`, from 0 to 1.
    pub fn share(self, whole: Self) -> f64 {
        match whole {
            Self { samples: 0, .. } => 0.0,
            Self { nanos: 0, samples, .. } => self.samples as f64 / samples as f64,
            Self { nanos, .. } => self.nanos as f64 / nanos as f64,
        }
    }
}

impl Add for Weight {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let nanos = self.nanos.saturating_add(other.nanos);
        let squares = self.squares.saturating_add(other.squares);
        Self { nanos, samples: self.samples.saturating_add(other.samples), squares }
    }
}

impl Sub for Weight {
    type Output = Self;

    /// These samples without `part` of them.
    fn sub(self, part: Self) -> Self {
        let nanos = self.nanos.saturating_sub(part.nanos);
        let squares = self.squares.saturating_sub(part.squares);
        Self { nanos, samples: self.samples.saturating_sub(part.samples), squares }
    }
}

impl AddAssign for Weight {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sum for Weight {
    fn sum<I: Iterator<Item = Self>>(weights: I) -> Self {
        weights.fold(Self::default(), Add::add)
    }
}

/// Whether a thread with this status is known to have had no CPU.
#[inline]
pub(crate) fn is_off_cpu(status: Status) -> bool {
    matches!(status, Status::Waiting | Status::Preempted)
}

/// Some samples, and the part of them that was neither waiting nor preempted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Total {
    /// All of them.
    pub all: Weight,
    /// The part on a CPU, as far as the recording tells.
    pub on_cpu: Weight,
}

impl Total {
    /// Samples whose thread had this `status`.
    pub(crate) fn new(status: Status, all: Weight) -> Self {
        Self { all, on_cpu: if is_off_cpu(status) { Weight::ZERO } else { all } }
    }

    /// See [`Weight::timed`].
    pub(super) fn timed(self, period: u64) -> Self {
        Self { all: self.all.timed(period), on_cpu: self.on_cpu.timed(period) }
    }
}

impl AddAssign for Total {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.all += other.all;
        self.on_cpu += other.on_cpu;
    }
}

/// The samples charged to an instruction, a line or a function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Charge {
    /// All of them, in any state.
    pub all: Weight,
    /// The part in helpers.
    pub helper: Weight,
    /// The part in host code.
    pub host: Weight,
    /// The part of that which was neither waiting nor preempted.
    pub host_on_cpu: Weight,
    /// The part in which the thread was blocked by its own call, in any state.
    pub waiting: Weight,
    /// The part in which the thread was ready to run and had no CPU, in any state.
    pub preempted: Weight,
}

/// What samples were doing, for a format in which each has one label. No sample is in two of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Activity {
    /// Running interpreted or compiled code.
    Code,
    /// Running a helper.
    Helper,
    /// Running host code.
    Host,
    /// Waiting, in any state.
    Waiting,
    /// Preempted, in any state.
    Preempted,
}

impl Activity {
    /// The activity of a sample that is not idle.
    pub fn of(state: State, status: Status) -> Self {
        match (status, state) {
            (Status::Waiting, _) => Self::Waiting,
            (Status::Preempted, _) => Self::Preempted,
            (_, State::Interpreter | State::Jit) => Self::Code,
            (_, State::Helper) => Self::Helper,
            (_, State::Host) => Self::Host,
        }
    }
}

impl Charge {
    /// The part that was neither waiting nor preempted.
    pub fn on_cpu(&self) -> Weight {
        self.all - self.waiting - self.preempted
    }

    #[inline]
    pub(super) fn add(&mut self, state: State, status: Status, weight: Weight) {
        self.all += weight;
        match status {
            Status::Waiting => self.waiting += weight,
            Status::Preempted => self.preempted += weight,
            Status::Unknown | Status::Running => {}
        }
        match state {
            State::Helper => self.helper += weight,
            State::Host => {
                self.host += weight;
                self.host_on_cpu += Total::new(status, weight).on_cpu;
            }
            State::Interpreter | State::Jit => {}
        }
    }
}

impl AddAssign for Charge {
    fn add_assign(&mut self, other: Self) {
        self.all += other.all;
        self.helper += other.helper;
        self.host += other.host;
        self.host_on_cpu += other.host_on_cpu;
        self.waiting += other.waiting;
        self.preempted += other.preempted;
    }
}
