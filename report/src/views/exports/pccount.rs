//! The counts of each script that ran, as JSON.

use std::borrow::Cow;
use std::io::{self, Write};
use std::sync::Arc;

use serde::Serialize;

use crate::model::counts::{Counts, FunctionCounts, JitBlock};
use crate::model::tables::{Block, Tables};
use crate::{Error, Options, Profile};

/// The scripts that ran while a VM counted: its functions and top levels, in the order that they
/// were defined. The default has no results.
#[derive(Debug, Default)]
pub struct PcCounts {
    tables: Arc<Tables>,
    /// `None` if nothing counted.
    scripts: Option<Vec<FunctionCounts>>,
}

/// Why a query of [`PcCounts`] has no answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PcCountError {
    /// Nothing was counted.
    #[error("there are no results; start counting, and stop it, first")]
    NoResults,
    /// The index is not below the number of scripts.
    #[error("script {index} is out of range: {count} ran, numbered from 0")]
    OutOfRange {
        /// The index asked for.
        index: usize,
        /// How many scripts ran.
        count: usize,
    },
}

#[derive(Serialize)]
struct Summary<'a> {
    file: Option<Cow<'a, str>>,
    line: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<Cow<'a, str>>,
    totals: Totals,
}

#[derive(Serialize)]
struct Totals {
    interp: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    ion: Option<u64>,
}

#[derive(Serialize)]
struct Contents<'a> {
    text: String,
    line: u32,
    opcodes: Vec<Opcode<'a>>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    ion: &'a [JitBlock],
}

#[derive(Serialize)]
struct Opcode<'a> {
    id: u32,
    line: u32,
    name: Cow<'a, str>,
    text: &'a str,
    counts: Executions,
}

#[derive(Serialize)]
struct Executions {
    #[serde(skip_serializing_if = "Option::is_none")]
    interp: Option<u64>,
}

#[derive(Serialize)]
struct Script<'a> {
    summary: Summary<'a>,
    contents: Contents<'a>,
}

impl From<Profile> for PcCounts {
    fn from(profile: Profile) -> Self {
        let ran =
            |counts: Counts| counts.functions.into_iter().filter(FunctionCounts::ran).collect();
        Self { scripts: profile.counts.map(ran), tables: profile.tables }
    }
}

impl PcCounts {
    /// Reads the counts of a recording in memory.
    pub fn read(recording: &[u8]) -> Result<Self, Error> {
        Profile::read(recording, &Options::default()).map(Self::from)
    }

    /// How many scripts ran.
    pub fn count(&self) -> usize {
        self.scripts.as_ref().map_or(0, Vec::len)
    }

    /// `{"file", "line", "name"?, "totals": {"interp", "ion"?}}` for a script, numbered from 0.
    pub fn summary(&self, index: usize) -> Result<String, PcCountError> {
        let (block, counts) = self.script(index)?;
        Ok(json(&summary(block, counts)))
    }

    /// `{"text", "line", "opcodes": [{"id", "line", "name", "text", "counts": {"interp"?}}], "ion"?}`
    /// for a script, numbered from 0.
    pub fn contents(&self, index: usize) -> Result<String, PcCountError> {
        let (block, counts) = self.script(index)?;
        Ok(json(&contents(&self.tables, block, counts)))
    }

    /// Writes an array with one `{"summary", "contents"}` for each script.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        out.write_all(b"[")?;
        let scripts = (0..self.count()).filter_map(|index| self.script(index).ok());
        for (index, (block, counts)) in scripts.enumerate() {
            out.write_all(if index == 0 { b"\n" } else { b",\n" })?;
            let contents = contents(&self.tables, block, counts);
            serde_json::to_writer(
                &mut *out,
                &Script { summary: summary(block, counts), contents },
            )?;
        }
        out.write_all(b"\n]\n")
    }

    fn script(&self, index: usize) -> Result<(&Block, &FunctionCounts), PcCountError> {
        let scripts = self.scripts.as_ref().ok_or(PcCountError::NoResults)?;
        (scripts.get(index))
            .and_then(|counts| Some((&self.tables[self.tables[counts.function].block?], counts)))
            .ok_or(PcCountError::OutOfRange { index, count: scripts.len() })
    }
}

fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("strings, numbers and lists are always JSON")
}

fn summary<'a>(block: &'a Block, counts: &FunctionCounts) -> Summary<'a> {
    let ion = (!counts.jit.is_empty()).then(|| counts.jit_hits());
    Summary {
        file: block.file.as_deref().map(String::from_utf8_lossy),
        line: block.line,
        name: block.name.as_deref().map(String::from_utf8_lossy),
        totals: Totals { interp: counts.executed(), ion },
    }
}

fn contents<'a>(tables: &'a Tables, block: &'a Block, counts: &'a FunctionCounts) -> Contents<'a> {
    let opcodes = block.instructions.iter().zip(&counts.executions).map(|(it, &executed)| Opcode {
        id: it.offset,
        line: it.line,
        name: tables[block.space]
            .opcode_name(block.opcode_at(it.offset, u64::MAX).unwrap_or(it.opcode)),
        text: &it.text,
        counts: Executions { interp: (executed != 0).then_some(executed) },
    });
    Contents {
        text: source(tables, block),
        line: block.line,
        opcodes: opcodes.collect(),
        ion: &counts.jit,
    }
}

/// The lines of the block's definition.
fn source(tables: &Tables, block: &Block) -> String {
    let Some(source) = block.source.map(|source| &tables[source]) else { return String::new() };
    let last = if block.last_line == 0 { u32::MAX } else { block.last_line };
    let lines: Vec<_> =
        (block.line.max(1)..=last).map_while(|line| source.line_bytes(line)).collect();
    String::from_utf8_lossy(&lines.join(&b'\n')).into_owned()
}
