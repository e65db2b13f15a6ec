//! Figures from a recording, as the `opscope` command reports them.

use std::fs;
use std::io::Read;

use anyhow::{Context, Result, ensure};
use opscope_core::format::frame::{CHECKSUM_BYTES, Compression, HEADER_BYTES, Header};
use opscope_core::format::record::Record;
use serde::Deserialize;

use crate::bench::Bench;

/// The part of `opscope report --json` that the benchmark reads.
#[derive(Deserialize)]
pub struct Report {
    complete: bool,
    pub seconds: f64,
    pub samples: Samples,
    pub opcodes: Vec<Opcode>,
    pub functions: Vec<Function>,
    pub lines: Vec<Line>,
    pub flags: Vec<Flag>,
    runs: Vec<Threads>,
}

#[derive(Deserialize)]
pub struct Samples {
    pub total: f64,
    pub host: f64,
    pub waiting: Option<f64>,
    pub missed: f64,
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

#[derive(Deserialize)]
struct Threads {
    sampler_cpu_seconds: Option<f64>,
    writer_cpu_seconds: Option<f64>,
}

impl Report {
    pub fn read(bench: &Bench, file: &str) -> Result<Self> {
        let json = bench.output(&format!("{{opscope}} report {file} --json"))?;
        let report: Self = serde_json::from_str(&json)?;
        ensure!(report.complete, "the recording is incomplete");
        Ok(report)
    }

    /// The CPU seconds of the sampling thread and of the writing thread.
    pub fn own_cpu(&self) -> [f64; 2] {
        let sum = |of: fn(&Threads) -> Option<f64>| {
            self.runs.iter().filter_map(of).fold(0.0, |a, b| a + b)
        };
        [sum(|run| run.sampler_cpu_seconds), sum(|run| run.writer_cpu_seconds)]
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

/// The bytes of a recording on disk, with the frames' headers and checksums.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sizes {
    pub file: f64,
    /// The frames that hold ticks or walks.
    pub samples: f64,
    /// The frames that hold GC events.
    pub heap: f64,
}

impl Sizes {
    pub fn read(bench: &Bench, file: &str) -> Result<Self> {
        let bytes = fs::read(bench.expand(file))?;
        let mut sizes = Self { file: bytes.len() as f64, ..Self::default() };
        let mut rest = &bytes[..];
        while let Some(header) = rest.first_chunk() {
            let header = Header::decode(header)?;
            let end = HEADER_BYTES + header.length as usize;
            let frame = rest.split_off(..end + CHECKSUM_BYTES).context("a frame is cut")?;
            if header.heap_only {
                sizes.heap += frame.len() as f64;
            } else if holds_samples(header.compression, &frame[HEADER_BYTES..end])? {
                sizes.samples += frame.len() as f64;
            }
        }
        Ok(sizes)
    }
}

fn holds_samples(compression: Compression, stored: &[u8]) -> Result<bool> {
    let mut payload = Vec::new();
    match compression {
        Compression::None => payload.extend(stored),
        Compression::Lz4 => payload = lz4_flex::block::decompress_size_prepended(stored)?,
        Compression::Deflate => {
            _ = flate2::read::DeflateDecoder::new(stored).read_to_end(&mut payload)?
        }
    }
    let mut records = &payload[..];
    while !records.is_empty() {
        if let Record::Ticks(_) | Record::Walks(_) = Record::decode(&mut records)? {
            return Ok(true);
        }
    }
    Ok(false)
}
