//! Samples, and the time that they stand for.

use std::iter::Sum;
use std::ops::{Add, AddAssign};

/// Some samples. Runs may differ in their rate, so shares and order go by time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Weight {
    /// Their time: the sum of their runs' [periods](crate::tables::Run::period).
    pub nanos: u64,
    /// How many they are.
    pub samples: u64,
}

impl Weight {
    /// `samples` that each stand for `period` nanoseconds.
    pub fn new(samples: u64, period: u64) -> Self {
        Self { nanos: samples.saturating_mul(period), samples }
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
    /// The part of `host` spent off the CPU.
    pub waiting: Weight,
}

impl AddAssign for Charge {
    fn add_assign(&mut self, other: Self) {
        self.all += other.all;
        self.helper += other.helper;
        self.host += other.host;
        self.waiting += other.waiting;
    }
}
