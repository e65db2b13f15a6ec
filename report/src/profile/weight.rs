//! Samples, and the time that they stand for.

use std::iter::Sum;
use std::ops::{Add, AddAssign, Sub};

use opscope_format::{State, Status};

/// Some samples. Runs may differ in their rate, so shares and order go by time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Weight {
    /// Their time: the sum of their periods.
    pub nanos: u64,
    /// How many they are.
    pub samples: u64,
}

impl Weight {
    /// `samples` that each stand for `period` nanoseconds.
    pub fn new(samples: u64, period: u64) -> Self {
        Self { nanos: samples.saturating_mul(period), samples }
    }

    /// `samples` of so many base periods each, while the run is being read and the length of its
    /// base period is not known. `nanos` counts base periods until [`Weight::timed`] is called.
    #[inline]
    pub(crate) fn in_periods(samples: u64, periods: u32) -> Self {
        Self::new(samples, periods.into())
    }

    /// A weight [in periods](Weight::in_periods), given the nanoseconds of the base period.
    pub(crate) fn timed(self, period: u64) -> Self {
        Self { nanos: self.nanos.saturating_mul(period), ..self }
    }

    /// Whether there are none.
    pub fn is_zero(self) -> bool {
        self.samples == 0
    }

    /// Their share of `whole`, from 0 to 1.
    pub fn share(self, whole: Self) -> f64 {
        match whole {
            Self { samples: 0, .. } => 0.0,
            Self { nanos: 0, samples } => self.samples as f64 / samples as f64,
            Self { nanos, .. } => self.nanos as f64 / nanos as f64,
        }
    }
}

impl Add for Weight {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let nanos = self.nanos.saturating_add(other.nanos);
        Self { nanos, samples: self.samples.saturating_add(other.samples) }
    }
}

impl Sub for Weight {
    type Output = Self;

    /// These samples without `part` of them.
    fn sub(self, part: Self) -> Self {
        let nanos = self.nanos.saturating_sub(part.nanos);
        Self { nanos, samples: self.samples.saturating_sub(part.samples) }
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

/// The samples charged to an instruction, a line or a stack.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Charge {
    /// All of them, in any state.
    pub all: Weight,
    /// The part in helpers.
    pub helper: Weight,
    /// The part in host code.
    pub host: Weight,
    /// The part in which the thread was blocked by its own call, in any state.
    pub waiting: Weight,
    /// The part in which the thread was ready to run and had no CPU, in any state.
    pub preempted: Weight,
    /// The parts of `helper` and of `host` that are also waiting or preempted.
    helper_off_cpu: Weight,
    host_off_cpu: Weight,
}

/// What samples were doing, for a format in which each has one label. No sample is in two of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    /// All the samples, split by activity, in the order of [`Activity`].
    pub fn by_activity(&self) -> [(Activity, Weight); 5] {
        let (helper, host) = (self.helper - self.helper_off_cpu, self.host - self.host_off_cpu);
        [
            (Activity::Code, self.all - helper - host - self.waiting - self.preempted),
            (Activity::Helper, helper),
            (Activity::Host, host),
            (Activity::Waiting, self.waiting),
            (Activity::Preempted, self.preempted),
        ]
    }

    #[inline]
    pub(super) fn add(&mut self, state: State, status: Status, weight: Weight) {
        self.all += weight;
        let off_cpu = matches!(status, Status::Waiting | Status::Preempted);
        let off_cpu = if off_cpu { weight } else { Weight::default() };
        match status {
            Status::Waiting => self.waiting += weight,
            Status::Preempted => self.preempted += weight,
            Status::Unknown | Status::Running => {}
        }
        let (whole, part) = match state {
            State::Helper => (&mut self.helper, &mut self.helper_off_cpu),
            State::Host => (&mut self.host, &mut self.host_off_cpu),
            State::Interpreter | State::Jit => return,
        };
        *whole += weight;
        *part += off_cpu;
    }

    /// See [`Weight::timed`].
    pub(super) fn timed(mut self, period: u64) -> Self {
        for part in self.parts() {
            *part = part.timed(period);
        }
        self
    }

    fn parts(&mut self) -> [&mut Weight; 7] {
        let Self { all, helper, host, waiting, preempted, helper_off_cpu, host_off_cpu } = self;
        [all, helper, host, waiting, preempted, helper_off_cpu, host_off_cpu]
    }
}

impl AddAssign for Charge {
    fn add_assign(&mut self, mut other: Self) {
        for (part, more) in self.parts().into_iter().zip(other.parts()) {
            *part += *more;
        }
    }
}
