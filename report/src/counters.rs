//! Hardware and kernel counters: their totals, the rates between them, and why some are missing.

use std::io;

use crate::page::{Column, Page, Table, Tone};
use crate::tables::Measurement;
use crate::text;

/// The events that JSON lists whether or not they were asked for.
pub(crate) const EVENTS: [&str; 11] = [
    "cpu_cycles",
    "instructions",
    "cache_references",
    "cache_misses",
    "branch_instructions",
    "branch_misses",
    "bus_cycles",
    "page_faults",
    "major_page_faults",
    "context_switches",
    "cpu_migrations",
];

/// What an event's total comes to beside the one that it is a part or a product of.
fn rate(measurements: &[Measurement], event: &str, value: u64) -> Option<String> {
    let per = |base: &str| {
        let base = measurements.iter().find(|it| it.event == base)?.value?;
        (base != 0).then(|| value as f64 / base as f64)
    };
    Some(match event {
        "instructions" => format!("{:.2} per cycle", per("cpu_cycles")?),
        "cache_misses" => {
            format!("{} of cache references", text::percent(per("cache_references")?))
        }
        "branch_misses" => format!("{} of branches", text::percent(per("branch_instructions")?)),
        _ => return None,
    })
}

pub(crate) fn write(measurements: &[Measurement], page: &mut Page<'_>) -> io::Result<()> {
    let mut table = Table::new([Column::Right("Count"), Column::Left("Counter"), Column::Left("")]);
    let mut missing: Vec<(&str, Vec<&str>)> = Vec::new();
    for Measurement { event, value, scaled, reason } in measurements {
        match (value, missing.last_mut()) {
            (Some(value), _) => {
                let scaled = scaled.then(|| "scaled up from part of the time".into());
                let given = (!reason.is_empty()).then(|| reason.clone());
                let notes = [rate(measurements, event, *value), scaled, given];
                let notes: Vec<_> = notes.into_iter().flatten().collect();
                table.row([text::count(*value), event.clone(), notes.join("; ")]);
            }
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
