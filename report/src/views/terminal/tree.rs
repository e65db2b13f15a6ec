//! The call tree, from the outermost functions in.

use std::cmp::Reverse;
use std::io;

use super::cells::{samples, share};
use super::heading;
use super::layout::Column::{Left, Right};
use super::layout::{Page, Table};
use crate::model::time::outline;
use crate::{Profile, Topic, text};

/// The least share of a call that is shown, unless a number of rows is asked for.
const LEAST: f64 = 0.01;
/// The deepest call that is indented further. Deeper ones have their depth as a number.
const INDENTED: usize = 24;

/// Writes the `top` heaviest calls under their callers, or else those with at least 1% of the time.
pub fn write(profile: &Profile, top: Option<usize>, page: &mut Page<'_>) -> io::Result<()> {
    heading::write(profile, &[Topic::Samples, Topic::Tree], page)?;
    let (entries, running) = (outline(&profile.tree), profile.tree.total());
    let mut shown: Vec<_> = (0..entries.len()).collect();
    if let Some(top) = top {
        // A caller is before its callees and no lighter, so it is kept if any of them is.
        shown.sort_by_key(|&at| Reverse(entries[at].total));
        shown.truncate(top);
        shown.sort_unstable();
    } else {
        shown.retain(|&at| entries[at].total.share(running) >= LEAST);
    }
    let mut table = Table::new([Right("Total"), Right("Samples"), Right("Self"), Left("Function")]);
    for entry in shown.iter().map(|&at| &entries[at]) {
        let (function, indent) = (&profile.tables[entry.function], entry.depth.min(INDENTED));
        let depth =
            if entry.depth > INDENTED { format!("{}: ", entry.depth) } else { String::new() };
        let name = format!("{}{depth}{}  {}", "  ".repeat(indent), function.name, function.place());
        table.row([
            share(entry.total, running),
            samples(entry.total),
            share(entry.own, running),
            name,
        ]);
    }
    page.table(&table)?;
    if shown.len() < entries.len() {
        let lighter = text::counted((entries.len() - shown.len()) as u64, "lighter call");
        page.note(format_args!("Not shown: {lighter}. --top N shows the N heaviest."))?;
    }
    heading::callers(profile, page)
}
