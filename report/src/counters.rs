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

/// What there is to say beside a counter: its rate, its scaling, or why it is missing.
pub(crate) fn note(measurements: &[Measurement], it: &Measurement) -> String {
    let rate = it.value.and_then(|value| rate(measurements, &it.event, value));
    let scaled = it.scaled.then(|| "scaled up from part of the time".into());
    let reason = (!it.reason.is_empty()).then(|| it.reason.clone());
    Vec::from_iter([rate, scaled, reason].into_iter().flatten()).join("; ")
}

pub(crate) fn write(measurements: &[Measurement], page: &mut Page<'_>) -> io::Result<()> {
    let mut table = Table::new([Column::Right("Count"), Column::Left("Counter"), Column::Left("")]);
    let mut missing: Vec<(&str, Vec<&str>)> = Vec::new();
    for it @ Measurement { event, value, reason, .. } in measurements {
        match (value, missing.last_mut()) {
            (Some(value), _) => {
                table.row([text::count(*value), event.clone(), note(measurements, it)]);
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
