//! Samples by what the VM was doing.

use super::Weight;

/// Samples by what the VM was doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct States {
    /// Interpreting.
    pub interpreter: Weight,
    /// In compiled code.
    pub jit: Weight,
    /// In the runtime, working for an instruction.
    pub helper: Weight,
    /// In native code.
    pub host: Weight,
    /// Not running.
    pub idle: Weight,
    /// The samples in any state but idle whose thread was blocked by its own call, or `None` if no
    /// run tells.
    pub waiting: Option<Weight>,
    /// The part of `waiting` in host code.
    pub host_waiting: Weight,
    /// The samples in any state but idle whose thread was ready to run and had no CPU, or `None` if
    /// no run tells.
    pub preempted: Option<Weight>,
    /// The running samples whose code is not known.
    pub unattributed: Weight,
    /// The running samples whose own stack came too late to show their function, and which have the
    /// callers that it had at a moment nearby.
    pub borrowed: Weight,
    /// How many base periods all the samples stand for. This is more than their number if the
    /// recorder lowered its rate.
    pub periods: u64,
    /// The base periods in which a tick was due and not taken, which are in none of the above.
    pub missed: u64,
}

impl States {
    /// The samples inside the VM: neither idle nor host.
    pub fn vm(&self) -> Weight {
        self.interpreter + self.jit + self.helper
    }

    /// The samples that are not idle, which are those in the call tree.
    pub fn running(&self) -> Weight {
        self.vm() + self.host
    }

    /// The running samples that are not known to be waiting or preempted.
    pub fn on_cpu(&self) -> Weight {
        self.running() - self.waiting.unwrap_or_default() - self.preempted.unwrap_or_default()
    }

    /// All samples.
    pub fn total(&self) -> Weight {
        self.running() + self.idle
    }
}

impl std::ops::AddAssign for States {
    fn add_assign(&mut self, other: Self) {
        self.interpreter += other.interpreter;
        self.jit += other.jit;
        self.helper += other.helper;
        self.host += other.host;
        self.idle += other.idle;
        self.waiting = self.waiting.into_iter().chain(other.waiting).reduce(|a, b| a + b);
        self.host_waiting += other.host_waiting;
        self.preempted = self.preempted.into_iter().chain(other.preempted).reduce(|a, b| a + b);
        self.periods = self.periods.saturating_add(other.periods);
        self.unattributed += other.unattributed;
        self.borrowed += other.borrowed;
        self.missed = self.missed.saturating_add(other.missed);
    }
}
