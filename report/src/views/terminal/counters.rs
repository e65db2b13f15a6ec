//! Hardware and kernel counters, and why some are missing.

use std::io;

use super::layout::{Column, Page, Table, Tone};
use crate::{Counter, text};

pub(super) fn write(counters: &[Counter], page: &mut Page<'_>) -> io::Result<()> {
    let mut table = Table::new([Column::Right("Count"), Column::Left("Counter"), Column::Left("")]);
    let mut missing: Vec<(&str, Vec<&str>)> = Vec::new();
    for Counter { event, value, reason, note, .. } in counters {
        match (value, missing.last_mut()) {
            (Some(value), _) => table.row([text::count(*value), event.clone(), note.clone()]),
            (None, Some((same, events))) if same == reason => events.push(event),
            (None, _) => missing.push((reason, vec![event])),
        }
    }
    page.table(&table)?;
    for (reason, events) in missing {
        page.gap()?;
        page.line(Tone::Warning, format_args!("Not measured: {}", events.join(", ")))?;
        if !reason.is_empty() {
            page.line(Tone::Plain, format_args!("  {reason}"))?;
        }
    }
    Ok(())
}
