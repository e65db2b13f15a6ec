//! The ways to run a workload: opscope's settings, and what they are compared with.

use anyhow::Result;

use crate::bench::{Bench, Run};
use crate::cpus::Cpus;
use crate::recording::Recorded;
use crate::report::{self, Report};
use crate::workload::Workload;

#[derive(Clone, Copy)]
pub struct Configuration {
    pub name: &'static str,
    /// Its command line. Without `{scale}`, the Lua script and its scale are added at the end.
    pub command: &'static str,
    /// The configuration whose time this one's is divided by.
    pub reference: Option<&'static Configuration>,
    pub cpus: Cpus,
    pub takes: fn(Workload) -> bool,
    /// Shortens the workloads for a slow VM or profiler. A reference has the same.
    pub scale: f64,
    /// The rate that it asks for, if it samples by the clock.
    pub hz: Option<u32>,
    pub output: Option<Output>,
}

/// What a profiler delivers, and how to tell how much.
#[derive(Clone, Copy)]
pub struct Output {
    pub unit: Unit,
    pub read: fn(&Bench, &Run) -> Result<Delivery>,
    /// Gives the units instead, where they take long to count and a workload always has as many.
    pub count_once: Option<fn(&Bench) -> Result<f64>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Unit {
    Sample,
    Instruction,
    Line,
    GcEvent,
    Allocation,
    Call,
}

/// What a profiler delivered in one run.
#[derive(Clone, Copy, Debug, Default)]
pub struct Delivery {
    pub units: f64,
    /// What a recording of opscope's tells besides.
    pub recorded: Option<Recorded>,
}

impl Output {
    pub const fn new(unit: Unit, read: fn(&Bench, &Run) -> Result<Delivery>) -> Self {
        Self { unit, read, count_once: None }
    }
}

impl Unit {
    pub fn name(self) -> &'static str {
        match self {
            Self::Sample => "sample",
            Self::Instruction => "instruction",
            Self::Line => "line",
            Self::GcEvent => "GC event",
            Self::Allocation => "allocation",
            Self::Call => "call",
        }
    }
}

impl Configuration {
    /// A VM by itself.
    pub const fn plain(name: &'static str, command: &'static str) -> Self {
        let (reference, hz, output) = (None, None, None);
        Self { name, command, reference, cpus: Cpus::All, takes: |_| true, scale: 1.0, hz, output }
    }

    /// Another command, compared with this one on the same CPUs and workloads.
    pub const fn versus(&'static self, name: &'static str, command: &'static str) -> Self {
        Self { name, command, reference: Some(self), ..*self }
    }

    pub const fn sampling(self, hz: u32, output: Output) -> Self {
        Self { hz: Some(hz), ..self.giving(output) }
    }

    /// Leaves out the held-out workloads, to save time on a configuration that has no target.
    const fn tuned_only(self) -> Self {
        Self { takes: |workload| !workload.held_out, ..self }
    }

    pub const fn giving(self, output: Output) -> Self {
        Self { output: Some(output), ..self }
    }

    pub fn unit(&self) -> Option<Unit> {
        self.output.map(|output| output.unit)
    }

    /// Its command for a table, without the files.
    pub fn label(&self) -> String {
        let command = self.command.split(" -e scale=").next().unwrap_or(self.command);
        format!("`{}`", command.replace(" -o {recording}", "").replace(['{', '}'], ""))
    }

    pub fn command_line(&self, workload: Workload, scale: f64) -> String {
        let scale = (self.scale * scale).to_string();
        if self.command.contains("{scale}") {
            self.command.replace("{scale}", &scale).replace("{name}", workload.name)
        } else {
            format!("{} {} {scale}", self.command, workload.script())
        }
    }
}

fn instructions(bench: &Bench) -> Result<f64> {
    Ok(Report::read(bench, "{recording}")?.opcodes.iter().filter_map(|it| it.executed).sum())
}

const SAMPLES: Output = Output::new(Unit::Sample, |bench, _| {
    let recorded = Recorded::read(&bench.expand("{recording}"))?;
    Ok(Delivery { units: recorded.samples, recorded: Some(recorded) })
});
const INSTRUCTIONS: Output =
    Output { unit: Unit::Instruction, count_once: Some(instructions), ..SAMPLES };
const GC_EVENTS: Output = Output {
    unit: Unit::GcEvent,
    count_once: Some(|bench| report::gc_events(bench, "{recording}")),
    ..SAMPLES
};

pub static BASELINE: Configuration = Configuration::plain("baseline", "{baseline}");
pub static PINNED: Configuration =
    Configuration { cpus: Cpus::One, ..Configuration::plain("baseline-one-cpu", "{baseline}") };
pub static CONTROL: Configuration = BASELINE.versus("control", "{baseline}");
pub static SYSTEM: Configuration = BASELINE.versus("lua5.4", "lua5.4");
pub static IDLE: Configuration = BASELINE.versus("not-recording", "{hooked}");
pub static FLAT: Configuration = BASELINE
    .versus("10k-flat", "{opscope} lua --quiet --hz 10000 --no-stacks -o {recording}")
    .sampling(10_000, SAMPLES)
    .tuned_only();
pub static STACKS: Configuration = BASELINE
    .versus("10k-stacks", "{opscope} lua --quiet --hz 10000 -o {recording}")
    .sampling(10_000, SAMPLES);
pub static FAST: Configuration = BASELINE
    .versus("100k-stacks", "{opscope} lua --quiet --hz 100000 -o {recording}")
    .sampling(100_000, SAMPLES);
pub static ONE_CPU: Configuration =
    PINNED.versus("one-cpu", "{opscope} lua --quiet -o {recording}").sampling(1_000, SAMPLES);
pub static COUNTS: Configuration = BASELINE
    .versus("counts", "{opscope} lua --quiet --hz 0 --counts -o {recording}")
    .giving(INSTRUCTIONS);
pub static COUNTS_SAMPLED: Configuration = BASELINE
    .versus("counts-10k", "{opscope} lua --quiet --hz 10000 --counts -o {recording}")
    .sampling(10_000, INSTRUCTIONS)
    .tuned_only();
pub static GC: Configuration = Configuration {
    takes: Workload::is_allocation_heavy,
    ..BASELINE.versus("gc", "{opscope} lua --quiet --hz 0 --gc -o {recording}").giving(GC_EVENTS)
};
pub static GC_SAMPLED: Configuration = Configuration {
    name: "gc-10k",
    command: "{opscope} lua --quiet --hz 10000 --gc -o {recording}",
    hz: Some(10_000),
    ..GC
};
