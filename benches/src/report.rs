//! Figures from a recording, as the `opscope` command reports them.

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::bench::Bench;

/// The part of `opscope report --json` that the benchmark reads.
#[derive(Deserialize)]
pub struct Report {
    complete: bool,
    pub samples: Samples,
    pub opcodes: Vec<Opcode>,
    pub functions: Vec<Function>,
    pub lines: Vec<Line>,
    pub flags: Vec<Flag>,
    pub stalls: Vec<Stall>,
    pub labels: Vec<Label>,
    pub processes: Vec<IgnoredAny>,
}

#[derive(Deserialize)]
pub struct Label {
    pub value: Option<String>,
    pub seconds: f64,
}

#[derive(Deserialize)]
pub struct Samples {
    pub total: f64,
    pub host: f64,
    pub missed: f64,
    pub waiting: Option<f64>,
}

#[derive(Deserialize)]
pub struct Opcode {
    pub name: String,
    pub samples: f64,
    pub executed: Option<f64>,
}

#[derive(Deserialize)]
pub struct Function {
    pub name: String,
    pub file: Option<String>,
    pub line: Option<u32>,
    #[serde(rename = "self")]
    pub own: f64,
    pub total: f64,
    pub self_seconds: Option<f64>,
    total_seconds: Option<f64>,
}

#[derive(Deserialize)]
pub struct Stall {
    pub from: f64,
    pub to: f64,
}

#[derive(Deserialize)]
pub struct Line {
    pub file: Option<String>,
    pub line: u32,
    pub samples: f64,
}

#[derive(Deserialize)]
pub struct Flag {
    pub flag: u8,
    pub samples: f64,
}

impl Report {
    /// `arguments` are a file, and perhaps options.
    pub fn read(bench: &Bench, arguments: &str) -> Result<Self> {
        let json = bench.output(&format!("{{opscope}} report {arguments} --json"))?;
        let report: Self = serde_json::from_str(&json)?;
        ensure!(report.complete, "the recording is incomplete");
        Ok(report)
    }

    /// The total time of the functions with this name.
    pub fn total_seconds(&self, name: &str) -> f64 {
        let named = self.functions.iter().filter(|function| function.name == name);
        named.filter_map(|function| function.total_seconds).fold(0.0, |sum, it| sum + it)
    }
}

/// The number of events in a GC trace, which must have lost none.
pub fn gc_events(bench: &Bench, file: &str) -> Result<f64> {
    #[derive(Deserialize)]
    struct Trace {
        events: f64,
        dropped: u64,
    }
    let trace: Trace =
        serde_json::from_str(&bench.output(&format!("{{opscope}} gc {file} --json"))?)?;
    ensure!(trace.dropped == 0, "the GC trace dropped {} events", trace.dropped);
    Ok(trace.events)
}
