//! Where the time went: the samples of a recording, added up in each way that a view needs.
//!
//! All of it comes from one call tree, so a function has the same self time in every view.

mod backlog;
mod buckets;
mod join;
mod ledger;
mod sampling;
mod shared;
mod stacks;
mod totals;
mod tree;
mod weight;

use opscope_format::{State, Status};

pub(crate) use sampling::Sampling;
pub use tree::{CallTree, Node, NodeId};
pub use weight::{Activity, Charge, Weight};

use crate::tables::{FunctionId, LabelSetId, Run, Tables, VmId};

/// What a recording says, about the VMs that [`Options`](crate::Options) selects.
///
/// Each list is complete, has only what has samples, and starts with the heaviest.
#[derive(Debug, Default)]
pub struct Profile {
    /// The runs, VMs, functions and source that the rest refers to.
    pub tables: Tables,
    /// The samples by state.
    pub states: States,
    /// The samples of each VM, in the recording's order, also where there are none.
    pub vms: Vec<VmSamples>,
    /// The samples by opcode name. Host samples are not among them.
    pub opcodes: Vec<OpcodeSamples>,
    /// The samples by function, by self time.
    pub functions: Vec<FunctionSamples>,
    /// The samples by source line, with host and helper samples at the calling line.
    pub lines: Vec<LineSamples>,
    /// The samples, idle ones too, by the highest flag that was set and its name.
    pub flags: Vec<FlagSamples>,
    /// The samples by stack.
    pub tree: CallTree,
    /// Each sample of each VM, if [`Options::timeline`](crate::Options::timeline) asks for that.
    /// Ticks that the sender counted itself have no time, and are not here.
    pub timelines: Vec<Timeline>,
    /// The exact counts, if a VM counted.
    pub counts: Option<crate::counts::Counts>,
    /// The GC traces, if there are any and [`Options::heap`](crate::Options::heap) asks for them.
    pub heap: Option<crate::heap::HeapProfile>,
}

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
    /// How many base periods all the samples stand for. This is more than their number if the
    /// sampler backed off from a VM at rest.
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
        self.missed = self.missed.saturating_add(other.missed);
    }
}

/// The samples of one VM.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VmSamples {
    /// The VM.
    pub vm: VmId,
    /// Its samples by state.
    pub states: States,
    /// Its samples by highest flag.
    pub flags: Vec<FlagSamples>,
    /// Whether it gave call stacks.
    pub stacks: bool,
}

/// The samples in one opcode.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OpcodeSamples {
    /// Its name.
    pub name: String,
    /// Its samples: interpreted, compiled and in helpers.
    pub all: Weight,
    /// The part in helpers.
    pub helper: Weight,
}

/// The samples in one function.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FunctionSamples {
    /// The function.
    pub function: FunctionId,
    /// Its self time: the samples whose stack ends in it.
    pub own: Charge,
    /// The samples that have it anywhere on their stack, each once.
    pub total: Weight,
    /// The samples at each instruction of its [block](crate::tables::Function::block), with host
    /// and helper samples at the calling one. It is empty if there are none.
    pub instructions: Vec<Charge>,
}

/// The samples at one line of one source text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LineSamples {
    /// A function with samples on the line, which has its file and source.
    pub function: FunctionId,
    /// The line, from 1.
    pub line: u32,
    /// Its samples.
    pub charge: Charge,
}

/// The samples under one flag.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FlagSamples {
    /// The highest flag that was set, or 0 for none.
    pub flag: u8,
    /// Its name.
    pub name: Option<String>,
    /// Its samples.
    pub weight: Weight,
}

/// The samples of one VM, in order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Timeline {
    /// The VM.
    pub vm: VmId,
    /// Its samples.
    pub moments: Vec<Moment>,
}

/// One sample, or several equal ones in a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Moment {
    /// The time of the first, in nanoseconds since its run began, to within two base periods. It
    /// never goes back.
    pub time: u64,
    /// How many samples it is, one period apart.
    pub count: u64,
    /// How many of its run's [base periods](crate::tables::Run::period) each of them stands for.
    pub period: u32,
    /// Its stack, or `None` if the VM was idle.
    pub stack: Option<NodeId>,
    /// The VM's state, or `None` if it was idle.
    pub state: Option<State>,
    /// The status of the VM's thread.
    pub status: Status,
    /// The highest flag that was set, or 0 for none.
    pub flag: u8,
    /// Its labels.
    pub labels: Option<LabelSetId>,
}

impl Profile {
    /// The sampling rate asked for, if all runs have one and agree on it.
    pub fn hz_asked(&self) -> Option<u32> {
        let asked = |run: &Run| run.hz.filter(|_| !run.by_hand());
        let mut rates = self.vms.iter().map(|it| asked(&self.tables[self.tables[it.vm].run]));
        let first = rates.next().unwrap_or(asked(self.tables.runs.first()?))?;
        rates.all(|hz| hz == Some(first)).then_some(first)
    }

    /// Whether it is one run, which the program ticked by hand at a rate that was measured.
    pub(crate) fn by_hand(&self) -> bool {
        matches!(&self.tables.runs[..], [run] if run.by_hand())
    }

    /// The mean time that a sample of one base period stands for, in nanoseconds, if there is a
    /// sampling rate.
    pub fn period(&self) -> Option<f64> {
        let period = match self.states.periods {
            0 => self.tables.runs.iter().map(|run| run.period).max()? as f64,
            periods => self.states.total().nanos as f64 / periods as f64,
        };
        (period > 0.0).then_some(period)
    }

    /// The base periods that have a sample, in a second of a VM's recorded time, if any were due.
    /// Missed ticks lower this, and backing off from a VM at rest does not.
    pub fn hz_achieved(&self) -> Option<f64> {
        let (mut taken, mut seconds) = (0.0, 0.0);
        for VmSamples { vm, states, .. } in &self.vms {
            let Some(rate) = self.tables[self.tables[*vm].run].rate() else { continue };
            taken += states.periods as f64;
            seconds += (states.periods as f64 + states.missed as f64) / rate;
        }
        (seconds > 0.0).then(|| (taken / seconds * 1e3).round() / 1e3)
    }
}
