//! The counts of each script that ran, as JSON.

use std::borrow::Cow;
use std::io::{self, Write};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use crate::model::counts::{Counts, FunctionCounts, JitBlock};
use crate::model::tables::{Block, SourceId, Tables};
use crate::{Error, Options, Profile};

/// A line is minified if it has more bytes than this, and more functions than this begin on it.
const LONG_LINE: usize = 1000;
const MANY_FUNCTIONS: usize = 8;

/// The scripts that ran while a VM counted: its functions and top levels, in the order that they
/// were defined. The default has no results.
#[derive(Debug, Default)]
pub struct PcCounts {
    tables: Arc<Tables>,
    /// `None` if nothing counted.
    scripts: Option<Vec<FunctionCounts>>,
    minified: FxHashSet<(SourceId, u32)>,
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
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    shortened: bool,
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

/// Writes an array with one `{"summary", "contents"}` for each script that ran.
pub fn write(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    let all = PcCounts::new(profile);
    out.write_all(b"[")?;
    let scripts = (0..all.count()).filter_map(|index| all.script(index).ok());
    for (index, (block, counts)) in scripts.enumerate() {
        out.write_all(if index == 0 { b"\n" } else { b",\n" })?;
        let (summary, contents) = (summary(block, counts), contents(&all, block, counts));
        serde_json::to_writer(&mut *out, &Script { summary, contents })?;
    }
    out.write_all(b"\n]\n")
}

impl PcCounts {
    /// Reads the counts of a recording in memory.
    pub fn read(recording: &[u8]) -> Result<Self, Error> {
        Profile::read(recording, &Options::default()).map(|profile| Self::new(&profile))
    }

    fn new(profile: &Profile) -> Self {
        let ran = |it: &Counts| it.functions.iter().filter(|it| it.ran()).cloned().collect();
        let (tables, scripts) = (profile.tables.clone(), profile.counts.as_ref().map(ran));
        Self { minified: minified_lines(&tables), tables, scripts }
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
    /// for a script, numbered from 0. `"shortened": true` says that `text` lacks a minified line.
    pub fn contents(&self, index: usize) -> Result<String, PcCountError> {
        let (block, counts) = self.script(index)?;
        Ok(json(&contents(self, block, counts)))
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

fn contents<'a>(all: &'a PcCounts, block: &'a Block, counts: &'a FunctionCounts) -> Contents<'a> {
    let (tables, (text, shortened)) = (&all.tables, source(all, block));
    let opcodes = block.instructions.iter().zip(&counts.executions).map(|(it, &executed)| Opcode {
        id: it.offset,
        line: it.line,
        name: tables[block.space]
            .opcode_name(block.opcode_at(it.offset, u64::MAX).unwrap_or(it.opcode)),
        text: &it.text,
        counts: Executions { interp: (executed != 0).then_some(executed) },
    });
    Contents { text, shortened, line: block.line, opcodes: opcodes.collect(), ion: &counts.jit }
}

/// The lines of the block's definition, and whether a minified one among them is left empty.
fn source(all: &PcCounts, block: &Block) -> (String, bool) {
    let Some(id) = block.source else { return Default::default() };
    let last = if block.last_line == 0 { u32::MAX } else { block.last_line };
    let mut shortened = false;
    let lines = (block.line.max(1)..=last).map_while(|line| {
        let is_left_out = block.name.is_some() && all.minified.contains(&(id, line));
        shortened |= is_left_out;
        all.tables[id].line_bytes(line).map(|bytes| if is_left_out { &[] } else { bytes })
    });
    (String::from_utf8_lossy(&Vec::from_iter(lines).join(&b'\n')).into_owned(), shortened)
}

/// The long lines on which many functions begin. Giving one to each of those would take space in the
/// square of its length, so only the top level has it.
fn minified_lines(tables: &Tables) -> FxHashSet<(SourceId, u32)> {
    let mut functions = FxHashMap::<_, usize>::default();
    for line in tables.functions.iter().filter_map(|it| Some((it.source?, it.line))) {
        *functions.entry(line).or_default() += 1;
    }
    let is_long = |&(source, line): &(SourceId, u32)| {
        tables[source].line_bytes(line).is_some_and(|bytes| bytes.len() > LONG_LINE)
    };
    let crowded = functions.into_iter().filter(|&(_, count)| count > MANY_FUNCTIONS);
    crowded.map(|(line, _)| line).filter(is_long).collect()
}
