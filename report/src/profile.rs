//! Where the time went: the samples of a recording, added up in each way that a view needs.
//!
//! All of it comes from one call tree, so a function has the same self time in every view.

mod backlog;
mod buckets;
mod join;
mod ledger;
mod sampling;
mod stacks;
mod totals;
mod tree;
mod weight;

use opscope_format::State;

pub(crate) use sampling::Sampling;
pub use tree::{CallTree, Node, NodeId};
pub use weight::{Charge, Weight};

use crate::tables::{FunctionId, Tables, VmId};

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
    /// The part of `host` spent off the CPU, or `None` if no run tells.
    pub waiting: Option<Weight>,
    /// The running samples whose code is not known.
    pub unattributed: Weight,
    /// The ticks that were due and not taken, which are in none of the above.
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

/// The samples of one VM, in order. Each weighs its run's [period](crate::tables::Run::period).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Timeline {
    /// The VM.
    pub vm: VmId,
    /// Its samples.
    pub moments: Vec<Moment>,
}

/// One sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Moment {
    /// Nanoseconds since its run began, to within two periods. It never goes back.
    pub time: u64,
    /// Its stack, or `None` if the VM was idle.
    pub stack: Option<NodeId>,
    /// The VM's state, or `None` if it was idle.
    pub state: Option<State>,
    /// Whether the VM's thread was off the CPU.
    pub waiting: bool,
    /// The highest flag that was set, or 0 for none.
    pub flag: u8,
}

impl Profile {
    /// The sampling rate asked for, if all runs agree on it.
    pub fn hz_asked(&self) -> Option<u32> {
        let mut rates = self.vms.iter().map(|it| self.tables[self.tables[it.vm].run].hz);
        let first = rates.next().unwrap_or(self.tables.runs.first()?.hz)?;
        rates.all(|hz| hz == Some(first)).then_some(first)
    }

    /// The mean time that a sample stands for, in nanoseconds, if there is a sampling rate.
    pub fn period(&self) -> Option<f64> {
        let period = match self.states.total() {
            Weight { samples: 0, .. } => {
                self.tables.runs.iter().map(|run| run.period).max()? as f64
            }
            Weight { nanos, samples } => nanos as f64 / samples as f64,
        };
        (period > 0.0).then_some(period)
    }

    /// The samples taken in a second of a VM's recorded time, if any were due.
    pub fn hz_achieved(&self) -> Option<f64> {
        let (mut taken, mut seconds) = (0.0, 0.0);
        for VmSamples { vm, states, .. } in &self.vms {
            let Some(hz @ 1..) = self.tables[self.tables[*vm].run].hz else { continue };
            let samples = states.total().samples as f64;
            taken += samples;
            seconds += (samples + states.missed as f64) / f64::from(hz);
        }
        (seconds > 0.0).then(|| (taken / seconds * 1e3).round() / 1e3)
    }
}
