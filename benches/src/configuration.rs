//! The ways to run a workload: opscope's settings, and what they are compared with.

use anyhow::Result;

use crate::bench::{Bench, Run};
use crate::cpus::Cpus;
use crate::recording::{self, Report, Sizes};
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
}

#[derive(Clone, Copy, PartialEq, Eq)]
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
    pub recorded: Option<Recorded>,
}

/// What a recording of opscope's tells besides.
#[derive(Clone, Copy, Debug)]
pub struct Recorded {
    pub seconds: f64,
    /// The share of the ticks due that were taken, if any were due.
    pub delivered: Option<f64>,
    pub own_cpu: [f64; 2],
    pub sizes: Sizes,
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

fn recorded(bench: &Bench, units: impl FnOnce(&Report) -> Result<f64>) -> Result<Delivery> {
    let report = Report::read(bench, "{recording}")?;
    let due = report.samples.total + report.samples.missed;
    let recorded = Recorded {
        seconds: report.seconds,
        delivered: (due > 0.0).then(|| report.samples.total / due),
        own_cpu: report.own_cpu(),
        sizes: Sizes::read(bench, "{recording}")?,
    };
    Ok(Delivery { units: units(&report)?, recorded: Some(recorded) })
}

const SAMPLES: Output =
    Output { unit: Unit::Sample, read: |bench, _| recorded(bench, |it| Ok(it.samples.total)) };
const INSTRUCTIONS: Output = Output {
    unit: Unit::Instruction,
    read: |bench, _| recorded(bench, |it| Ok(it.opcodes.iter().filter_map(|it| it.executed).sum())),
};
const GC_EVENTS: Output = Output {
    unit: Unit::GcEvent,
    read: |bench, _| recorded(bench, |_| recording::gc_events(bench, "{recording}")),
};

pub static BASELINE: Configuration = Configuration::plain("baseline", "{baseline}");
pub static PINNED: Configuration =
    Configuration { cpus: Cpus::One, ..Configuration::plain("baseline-one-cpu", "{baseline}") };
pub static CONTROL: Configuration = BASELINE.versus("control", "{baseline}");
pub static SYSTEM: Configuration = BASELINE.versus("lua5.4", "lua5.4");
pub static IDLE: Configuration = BASELINE.versus("not-recording", "{hooked}");
pub static FLAT: Configuration = BASELINE
    .versus("10k-flat", "{opscope} lua --quiet --hz 10000 --no-stacks -o {recording}")
    .sampling(10_000, SAMPLES);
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
    .sampling(10_000, INSTRUCTIONS);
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
