//! Counts as the text views show them.

use rustc_hash::FxHashMap;

use super::{OpcodeCounts, sum};
use crate::page::Column::{Left, Right};
use crate::page::Table;
use crate::profile::OpcodeSamples;
use crate::{Profile, text};

impl Profile {
    /// Each opcode that has samples or executions, those with the most samples first. Its counts
    /// are `None` only if nothing counted.
    pub fn opcodes_with_counts(&self) -> Vec<(OpcodeSamples, Option<OpcodeCounts>)> {
        let sampled = self.opcodes.iter().cloned();
        let Some(counts) = &self.counts else { return sampled.map(|it| (it, None)).collect() };
        let mut rest: FxHashMap<_, _> = counts.opcodes.iter().map(|it| (&it.name, it)).collect();
        let mut rows = Vec::new();
        for samples in sampled {
            let never = || OpcodeCounts { name: samples.name.clone(), ..OpcodeCounts::default() };
            let counts = rest.remove(&samples.name).cloned().unwrap_or_else(never);
            rows.push((samples, Some(counts)));
        }
        for it in counts.opcodes.iter().filter(|it| rest.contains_key(&it.name)) {
            let samples = OpcodeSamples { name: it.name.clone(), ..OpcodeSamples::default() };
            rows.push((samples, Some(it.clone())));
        }
        rows
    }
}

/// An opcode's executions and the time for each.
pub(crate) fn opcode_cells(counts: Option<&OpcodeCounts>) -> [String; 2] {
    let Some(counts) = counts else { return Default::default() };
    let about = if counts.patched { "~" } else { "" };
    let each = counts.nanos_each.map(|nanos| format!("{about}{}", text::duration(nanos)));
    [format!("{about}{}", text::count(counts.executed)), each.unwrap_or_default()]
}

/// The functions that executed the most instructions, which stand in for samples if there are none.
pub(crate) fn functions(profile: &Profile, top: usize) -> Table<'static> {
    let columns =
        [Right("Share"), Right("Executed"), Right("Calls"), Left("Function"), Left("Where")];
    let mut table = Table::new(columns);
    let Some(counts) = profile.counts.as_ref().filter(|_| profile.functions.is_empty()) else {
        return table;
    };
    let mut ranked: Vec<_> = counts.functions.iter().map(|it| (it.executed(), it)).collect();
    ranked.sort_by_key(|&(executed, _)| std::cmp::Reverse(executed));
    let all = counts.executed();
    for (executed, it) in ranked.into_iter().take_while(|&(executed, _)| executed != 0).take(top) {
        let function = &profile.tables[it.function];
        let (share, calls) = (share(executed, all), text::count(it.calls()));
        table.row([share, text::count(executed), calls, function.name.clone(), function.place()]);
    }
    table
}

/// The most frequent pairs of opcodes.
pub(crate) fn pairs(profile: &Profile, top: usize) -> Table<'static> {
    let mut table = Table::new([Right("Share"), Right("Executed"), Left("Opcode"), Left("Then")]);
    let pairs = profile.counts.as_ref().map_or(&[][..], |counts| &counts.pairs);
    let all = sum(pairs.iter().map(|pair| pair.executed));
    for it in pairs.iter().take(top) {
        let (share, executed) = (share(it.executed, all), text::count(it.executed));
        table.row([share, executed, it.first.clone(), it.second.clone()]);
    }
    table
}

fn share(part: u64, all: u64) -> String {
    text::percent(part as f64 / all as f64)
}
