//! Who calls a function, and what it calls.

use std::io;

use super::cells::{samples, share, time};
use super::heading;
use super::layout::Column::{Left, Right};
use super::layout::{Page, Table, Tone};
use crate::model::pattern::Pattern;
use crate::model::tables::FunctionId;
use crate::model::time::{Call, FunctionSamples, Weight};
use crate::{Profile, Topic, text};

/// The functions with samples that `wanted` names, as in [`Filter::focus`](crate::Filter::focus), by
/// falling total time. Native functions and helpers are among them.
pub fn select(profile: &Profile, wanted: &str) -> Vec<FunctionId> {
    let named = Pattern::select(wanted, &profile.tables, profile.tables.function_ids());
    let mut rows: Vec<_> =
        profile.functions.iter().filter(|it| named.binary_search(&it.function).is_ok()).collect();
    rows.sort_by_key(|it| std::cmp::Reverse(it.total));
    rows.iter().map(|it| it.function).collect()
}

/// Writes at most `top` callers and callees for each of the first `top` of `functions`.
pub fn write(
    profile: &Profile,
    functions: &[FunctionId],
    top: usize,
    page: &mut Page<'_>,
) -> io::Result<()> {
    heading::write(profile, &[Topic::Samples], page)?;
    let rows =
        functions.iter().filter_map(|&id| profile.functions.iter().find(|it| it.function == id));
    for row in rows.take(top) {
        let (function, running) = (&profile.tables[row.function], profile.tree.total());
        page.title(format!("{}  {}", function.name, function.place()).trim_end())?;
        let [own, total] = [row.own.all, row.total].map(|it| text::percent(it.share(running)));
        let all = text::counted(row.total.samples, "sample");
        let figures = format!("self {own}, total {total}; the shares below are of these {all}");
        page.line(Tone::Plain, figures)?;
        let calls = profile.calls.iter();
        let callers =
            calls.clone().filter(|it| it.callee == row.function).map(|it| (it.caller, it));
        write_calls(profile, row, ("Called by", callers.collect()), top, page)?;
        let callees = calls.filter(|it| it.caller == row.function).map(|it| (it.callee, it));
        write_calls(profile, row, ("Calls", callees.collect()), top, page)?;
    }
    page.gap()?;
    if functions.len() > top {
        let more = text::counted((functions.len() - top) as u64, "more function");
        page.note(format_args!("That name fits {more}; give FILE:LINE, or a higher --top."))?;
    }
    heading::callers(profile, page)
}

/// Writes `calls` under a heading, each with the function at its other end.
fn write_calls(
    profile: &Profile,
    of: &FunctionSamples,
    (heading, calls): (&str, Vec<(FunctionId, &Call)>),
    top: usize,
    page: &mut Page<'_>,
) -> io::Result<()> {
    let figures = ["Share", "Samples", "Time"].map(Right);
    let mut table =
        Table::new(figures.into_iter().chain([heading, "Where", "Mostly from"].map(Left)));
    for &(other, call) in calls.iter().take(top) {
        let (other, weight) = (&profile.tables[other], call.total.all);
        let at = (call.line != 0).then(|| format!("line {}", call.line));
        table.row([
            share(weight, of.total),
            samples(weight),
            time(weight),
            other.name.clone(),
            other.place(),
            at.unwrap_or_default(),
        ]);
    }
    page.table(&table)?;
    if calls.iter().map(|(_, call)| call.total.all).sum::<Weight>().samples > of.total.samples {
        page.note("A recursion has several of these on one stack, so they add up to over 100%.")?;
    }
    page.left_out(calls.len().saturating_sub(top))
}
