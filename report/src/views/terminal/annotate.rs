//! A function's source and disassembly, with the samples and counts beside them.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io;

use rustc_hash::FxHashMap;

use super::cells::{samples, share};
use super::heading;
use super::layout::Column::{self, Left, Right};
use super::layout::{Page, Table, Tone};
use crate::model::counts::FunctionCounts;
use crate::model::pattern::{self, Pattern};
use crate::model::tables::{Block, Function, FunctionId, Instruction};
use crate::model::time::{Charge, FunctionSamples, Weight};
use crate::{Profile, text};

/// The most characters of a line of source.
const WIDTH: usize = 160;
/// The most lines in a row without instructions that are shown. More are usually other functions.
const CONTEXT: u32 = 4;
/// The share of a function's samples from which a row stands out.
const HOT: f64 = 0.1;

const SAMPLE_COLUMNS: [Column<'_>; 6] = [
    Right("Share"),
    Right("Samples"),
    Right("Helper"),
    Right("Host"),
    Right("Waiting"),
    Right("Preempted"),
];

/// The functions with code that `wanted` names, hottest first; without it, those that have samples,
/// or else those that were counted running. It names them as [`Filter::focus`](crate::Filter::focus) does.
pub fn select(profile: &Profile, wanted: Option<&str>) -> Vec<FunctionId> {
    let tables = &profile.tables;
    let heat = |it: &FunctionSamples| it.instructions.iter().map(|charge| charge.all).sum();
    let heats: FxHashMap<_, Weight> =
        profile.functions.iter().map(|it| (it.function, heat(it))).collect();
    let heat = |id: &FunctionId| heats.get(id).copied().unwrap_or_default();
    let executed = |&id: &FunctionId| counts_of(profile, id).map_or(0, FunctionCounts::executed);
    let all = tables.function_ids().filter(|&id| tables[id].block.is_some());
    let mut found: Vec<_> = match wanted {
        None if heats.is_empty() => all.filter(|id| executed(id) != 0).collect(),
        None => all.filter(|id| !heat(id).is_zero()).collect(),
        Some(wanted) => {
            let named = Pattern::select(wanted, tables, all.clone());
            // A line that is in no recorded function is listed with its file's top level.
            match pattern::place(wanted).filter(|_| named.is_empty()) {
                Some((file, _)) => {
                    let top_levels = all.filter(|&id| tables[id].name == Function::TOP_LEVEL);
                    Pattern::select(file, tables, top_levels)
                }
                None => named,
            }
        }
    };
    found.sort_by_cached_key(|id| Reverse((heat(id), executed(id))));
    found
}

fn counts_of(profile: &Profile, function: FunctionId) -> Option<&FunctionCounts> {
    profile.counts.as_ref()?.function(function)
}

/// Writes the listings of `functions`. Shares in them are of each function's own instructions.
pub fn write(profile: &Profile, functions: &[FunctionId], page: &mut Page<'_>) -> io::Result<()> {
    let sampled: FxHashMap<_, _> = profile.functions.iter().map(|it| (it.function, it)).collect();
    let (none, running) = (FunctionSamples::default(), profile.tree.total());
    heading::selection(profile, page)?;
    for id in functions {
        let function = &profile.tables[*id];
        let Some(block) = function.block.map(|block| &profile.tables[block]) else { continue };
        let samples = sampled.get(id).copied().unwrap_or(&none);
        let whole = samples.instructions.iter().map(|charge| charge.all).sum();
        let counts = counts_of(profile, *id);
        Listing { profile, function, block, samples, whole, running, counts }.write(page)?;
    }
    Ok(())
}

struct Listing<'a> {
    profile: &'a Profile,
    function: &'a Function,
    block: &'a Block,
    samples: &'a FunctionSamples,
    /// The samples at all its instructions.
    whole: Weight,
    counts: Option<&'a FunctionCounts>,
    /// The samples in all functions.
    running: Weight,
}

impl Listing<'_> {
    fn write(&self, page: &mut Page<'_>) -> io::Result<()> {
        let Self { function, samples, .. } = self;
        let share = |weight: Weight| text::percent(weight.share(self.running));
        page.title(format!("{}  {}", function.name, function.place()).trim_end())?;
        let (own, total) = (share(samples.own.all), share(samples.total));
        let charged = text::counted(self.whole.samples, "sample");
        page.line(
            Tone::Plain,
            format_args!("self {own}, total {total}; {charged} at its instructions"),
        )?;
        if let Some(counts) = self.counts {
            let calls = text::counted(counts.calls(), "call");
            let executed = text::counted(counts.executed(), "instruction");
            let compiled = match counts.jit_hits() {
                0 => String::new(),
                hits => format!("; {} of compiled blocks", text::counted(hits, "hit")),
            };
            page.line(Tone::Plain, format_args!("{calls}, {executed} executed{compiled}"))?;
        }
        if !self.block.whole() {
            page.line(Tone::Warning, "Some of its instructions are lost from the recording.")?;
        }
        if let Some(why) = self.block.omission() {
            page.line(Tone::Faint, why)?;
        }
        if self.block.instructions.iter().all(|instruction| instruction.line == 0) {
            page.line(Tone::Faint, "It has no line information.")?;
        }
        page.table(&self.source())?;
        self.legend(page)?;
        page.table(&self.disassembly())
    }

    /// Says what the columns that it has mean.
    fn legend(&self, page: &mut Page<'_>) -> io::Result<()> {
        let has = |part: fn(&Charge) -> Weight| self.charges().any(|(_, it)| !part(&it).is_zero());
        let meanings = [
            (
                self.shows_totals(),
                "With calls: the line with all that it calls, of the function's total.",
            ),
            (
                has(|it| it.helper),
                "Helper: the VM's work for the line, such as collecting garbage.",
            ),
            (has(|it| it.host), "Host: native (C) functions that the line called."),
        ];
        meanings.iter().filter(|(is_shown, _)| *is_shown).try_for_each(|(_, it)| page.note(it))
    }

    /// Whether the function has time beyond that at its own instructions.
    fn shows_totals(&self) -> bool {
        !self.samples.line_totals.is_empty() && self.samples.total != self.whole
    }

    fn charges(&self) -> impl Iterator<Item = (&Instruction, Charge)> {
        let charges = self.samples.instructions.iter().copied();
        self.block.instructions.iter().zip(charges.chain(std::iter::repeat(Charge::default())))
    }

    fn row(&self, table: &mut Table<'_>, charge: Charge, rest: impl IntoIterator<Item = String>) {
        let tone = if charge.all.share(self.whole) >= HOT { Tone::Bad } else { Tone::Plain };
        let parts =
            [charge.all, charge.helper, charge.host, charge.waiting, charge.preempted].map(samples);
        table.toned_row(tone, [share(charge.all, self.whole)].into_iter().chain(parts).chain(rest));
    }

    fn source(&self) -> Table<'static> {
        let mut table = Table::new(SAMPLE_COLUMNS.into_iter().chain([
            Right("With calls"),
            Right(""),
            Right("Entered"),
            Right("Line"),
            Left("Source"),
        ]));
        let entries = self.counts.map(|it| it.lines(&self.profile.tables)).unwrap_or_default();
        let mut lines = BTreeMap::<u32, Charge>::new();
        for (instruction, charge) in self.charges().filter(|(instruction, _)| instruction.line != 0)
        {
            *lines.entry(instruction.line).or_default() += charge;
        }
        let source = self.function.source.map(|source| &self.profile.tables[source]);
        if source.is_some() && !lines.is_empty() {
            for end in [self.block.line, self.block.last_line].into_iter().filter(|&end| end != 0) {
                lines.entry(end).or_default();
            }
        }
        let cells = |line: u32| {
            let bytes = source.and_then(|source| source.line_bytes(line)).unwrap_or_default();
            let entered = entries.get(&line).map(|&count| text::count(count)).unwrap_or_default();
            let total = self.samples.line_totals.get(&line).filter(|_| self.shows_totals());
            let total = total.copied().unwrap_or_default();
            let (source, share) = (text::excerpt(bytes, WIDTH), share(total, self.samples.total));
            [share, samples(total), entered, line.to_string(), source]
        };
        let mut last = None;
        for (line, charge) in lines {
            match last.replace(line).filter(|_| source.is_some()) {
                Some(last) if line - last - 1 <= CONTEXT => {
                    (last + 1..line)
                        .for_each(|line| self.row(&mut table, Charge::default(), cells(line)));
                }
                Some(_) => {
                    self.row(&mut table, Charge::default(), ["", "", "", "…"].map(String::from))
                }
                None => {}
            }
            self.row(&mut table, charge, cells(line));
        }
        table
    }

    fn disassembly(&self) -> Table<'static> {
        let own =
            [Right("Executed"), Right("Line"), Right("Offset"), Left("Opcode"), Left("Operands")];
        let mut table = Table::new(SAMPLE_COLUMNS.into_iter().chain(own));
        let space = &self.profile.tables[self.block.space];
        for (at, (it, charge)) in self.charges().enumerate() {
            let executed = self.counts.map(|it| text::count(it.executions[at])).unwrap_or_default();
            let opcode = self.block.mnemonic(it, space);
            let line = if it.line == 0 { String::new() } else { it.line.to_string() };
            self.row(
                &mut table,
                charge,
                [executed, line, it.offset.to_string(), opcode, it.text.to_string()],
            );
        }
        table
    }
}
