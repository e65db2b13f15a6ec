//! Figures from a recording, as the `opscope` command reports them.

use anyhow::{Result, ensure};
use serde::Deserialize;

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
}

#[derive(Deserialize)]
pub struct Samples {
    pub total: f64,
    pub host: f64,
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
    pub fn read(bench: &Bench, file: &str) -> Result<Self> {
        let json = bench.output(&format!("{{opscope}} report {file} --json"))?;
        let report: Self = serde_json::from_str(&json)?;
        ensure!(report.complete, "the recording is incomplete");
        Ok(report)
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
