//! Counts as the text views show them.

use super::layout::Column::{Left, Right};
use super::layout::Table;
use crate::model::counts::{OpcodeCounts, sum};
use crate::{Profile, text};

/// An opcode's executions and the time for each.
pub(super) fn opcode_cells(counts: Option<&OpcodeCounts>) -> [String; 2] {
    let Some(counts) = counts else { return Default::default() };
    let about = if counts.patched { "~" } else { "" };
    let each = counts.nanos_each.map(|nanos| format!("{about}{}", text::duration(nanos)));
    [format!("{about}{}", text::count(counts.executed)), each.unwrap_or_default()]
}

/// The functions that executed the most instructions, which stand in for samples if there are none.
pub(super) fn functions(profile: &Profile, top: usize) -> Table<'static> {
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
pub(super) fn pairs(profile: &Profile, top: usize) -> Table<'static> {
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
