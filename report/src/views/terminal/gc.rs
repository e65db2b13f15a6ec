//! The GC report on one screen.

use std::cmp::Reverse;
use std::io;

use super::heading;
use super::layout::Column::{Left, Right};
use super::layout::{Page, Table, Tone};
use crate::model::heap::{Counts, HeapProfile};
use crate::model::tables::Tables;
use crate::text::{self, bytes, count, counted};
use crate::views::sites::{self, SiteRow};
use crate::{Profile, Topic};

/// Shows the totals, and the first `rows` sites, types and sites of what is still alive.
///
/// Read `profile` with [`Options::heap`](crate::Options::heap).
pub fn write(profile: &Profile, rows: usize, page: &mut Page<'_>) -> io::Result<()> {
    let Some(heap) = &profile.heap else {
        page.line(Tone::Strong, "No GC trace")?;
        return heading::caveats(profile, &[Topic::Heap], page);
    };
    page.line(Tone::Strong, format_args!("GC trace of {}", counted(heap.events, "event")))?;
    heading::selection(profile, page)?;
    heading::caveats(profile, &[Topic::Heap], page)?;
    for (heading, figures) in overview(heap) {
        page.line(Tone::Plain, format_args!("  {heading:<12} {figures}"))?;
    }
    let sites = sites::rows(heap);
    let labels = Vec::from_iter(sites.iter().map(|site| label(&profile.tables, site)));
    let by_site = labels.iter().zip(&heap.sites).map(|(label, row)| (label, &row.counts));
    page.table(&allocation_table("allocated at", by_site, rows))?;
    let types = heap.types.iter().map(|row| (&row.key.name, &row.counts));
    page.table(&allocation_table("allocated as", types, rows))?;
    page.table(&live_table(labels.iter().zip(&sites), rows))
}

fn overview(heap: &HeapProfile) -> Vec<(&'static str, String)> {
    let mut lines = Vec::new();
    if let Some(total) = &heap.total {
        let objects = |number, size| format!("{}, {}", counted(number, "object"), bytes(size));
        lines.push(("allocated", objects(total.allocated.total(), total.bytes)));
        lines.push(("still alive", objects(total.live, total.live_bytes)));
        let rates = [
            (total.survival_rate(), "lived through a collection"),
            (total.promotion_rate(), "of young objects were promoted"),
        ];
        let known = |(rate, what): (Option<_>, _)| Some(format!("{} {what}", percent(rate)?));
        let rates = Vec::from_iter(rates.into_iter().filter_map(known));
        lines.extend((!rates.is_empty()).then(|| ("survival", rates.join(", "))));
    } else {
        lines.push(("objects", "not traced".into()));
    }
    let size = |size: Option<u64>| size.map_or("unknown".into(), bytes);
    let (peak, last) = (size(heap.peak_bytes), size(heap.final_bytes));
    lines.push(match heap.heaps.len() {
        1 => ("heap", format!("peak {peak}, final {last}")),
        _ => ("heaps", format!("largest peak {peak}, final {last} together")),
    });
    let (minor, major) = (count(heap.collections.minor), count(heap.collections.major));
    lines.push(("collections", format!("{minor} minor, {major} major")));
    let pauses = heap.pauses.map_or("none".into(), |pauses| {
        let [total, median, p99, longest] =
            [pauses.total, pauses.median, pauses.p99, pauses.longest]
                .map(|nanos| text::duration(nanos as f64));
        let pauses = count(pauses.count);
        format!("{pauses}: total {total}, median {median}, p99 {p99}, longest {longest}")
    });
    lines.push(("pauses", pauses));
    lines
}

fn live_table<'a>(
    sites: impl Iterator<Item = (&'a String, &'a SiteRow)>,
    limit: usize,
) -> Table<'static> {
    let alive = sites.map(|(label, it)| (it.allocations.live_bytes, it.allocations.live, label));
    let mut alive = Vec::from_iter(alive.filter(|&(size, objects, _)| size | objects != 0));
    alive.sort_by_key(|&(size, objects, _)| Reverse((size, objects)));
    let mut table = Table::new([Right("bytes"), Right("objects"), Left("still alive, from")]);
    for (size, objects, label) in alive.into_iter().take(limit) {
        table.row([bytes(size), count(objects), label.clone()]);
    }
    table
}

fn allocation_table<'a>(
    heading: &'static str,
    rows: impl Iterator<Item = (&'a String, &'a Counts)>,
    limit: usize,
) -> Table<'static> {
    let figures = ["bytes", "objects", "survived", "promoted"].map(Right);
    let mut table = Table::new(figures.into_iter().chain([Left(heading)]));
    for (name, counts) in rows.filter(|(_, it)| it.allocated.total() | it.bytes != 0).take(limit) {
        table.row([
            bytes(counts.bytes),
            count(counts.allocated.total()),
            percent(counts.survival_rate()).unwrap_or_default(),
            percent(counts.promotion_rate()).unwrap_or_default(),
            name.clone(),
        ]);
    }
    table
}

fn percent(rate: Option<f64>) -> Option<String> {
    rate.map(text::percent)
}

/// A site's label, with its function unless that is in it already.
fn label(tables: &Tables, site: &SiteRow) -> String {
    match site.function.map(|function| &tables[function]) {
        Some(it) if it.file.is_some() && site.line != 0 => format!("{} in {}", site.label, it.name),
        _ => site.label.clone(),
    }
}
