//! The GC report on one screen.

use std::cmp::Reverse;
use std::io;

use super::heading;
use super::layout::Column::{Left, Right};
use super::layout::{Page, Table, Tone};
use crate::model::heap::{Counts, HeapProfile, Row, Site};
use crate::text::{self, bytes, count, counted};
use crate::{Profile, Topic};

impl HeapProfile {
    /// Shows the totals, and the first `rows` sites, types and sites of what is still alive.
    pub fn show(&self, page: &mut Page<'_>, profile: &Profile, rows: usize) -> io::Result<()> {
        page.line(Tone::Strong, format_args!("GC trace of {}", counted(self.events, "event")))?;
        heading::selection(profile, page)?;
        heading::caveats(profile, &[Topic::Heap], page)?;
        for (heading, figures) in self.overview() {
            page.line(Tone::Plain, format_args!("  {heading:<12} {figures}"))?;
        }
        let sites = self.sites.iter().map(|row| (label(&row.key), &row.counts));
        page.table(&allocation_table("allocated at", sites, rows))?;
        let types = self.types.iter().map(|row| (row.key.name.clone(), &row.counts));
        page.table(&allocation_table("allocated as", types, rows))?;
        page.table(&self.live_table(rows))
    }

    fn overview(&self) -> Vec<(&'static str, String)> {
        let mut lines = Vec::new();
        if let Some(total) = &self.total {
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
        let (peak, last) = (size(self.peak_bytes), size(self.final_bytes));
        lines.push(match self.heaps.len() {
            1 => ("heap", format!("peak {peak}, final {last}")),
            _ => ("heaps", format!("largest peak {peak}, final {last} together")),
        });
        let (minor, major) = (count(self.collections.minor), count(self.collections.major));
        lines.push(("collections", format!("{minor} minor, {major} major")));
        let pauses = self.pauses.map_or("none".into(), |pauses| {
            let [total, median, p99, longest] =
                [pauses.total, pauses.median, pauses.p99, pauses.longest]
                    .map(|nanos| text::duration(nanos as f64));
            let pauses = count(pauses.count);
            format!("{pauses}: total {total}, median {median}, p99 {p99}, longest {longest}")
        });
        lines.push(("pauses", pauses));
        lines
    }

    fn live_table(&self, rows: usize) -> Table<'static> {
        let alive = self.sites.iter().filter(|row| row.counts.live != 0);
        let mut alive: Vec<(Option<&Site>, u64, u64)> =
            alive.map(|Row { key, counts }| (Some(key), counts.live, counts.live_bytes)).collect();
        let owned = alive.iter().fold(0, |sum: u64, row| sum.saturating_add(row.2));
        let unowned = self.total.as_ref().map_or(0, |all| all.live_bytes.saturating_sub(owned));
        alive.extend((unowned != 0).then_some((None, 0, unowned)));
        alive.sort_by_key(|&(_, objects, size)| Reverse((size, objects)));
        let mut table = Table::new([Right("bytes"), Right("objects"), Left("still alive, from")]);
        for (site, objects, size) in alive.into_iter().take(rows) {
            table.row([bytes(size), count(objects), site.map_or("[no object]".into(), label)]);
        }
        table
    }
}

fn allocation_table<'a>(
    heading: &'static str,
    rows: impl Iterator<Item = (String, &'a Counts)>,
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
            name,
        ]);
    }
    table
}

fn percent(rate: Option<f64>) -> Option<String> {
    rate.map(text::percent)
}

fn label(site: &Site) -> String {
    match (&site.file, site.line) {
        (Some(_), Some(_)) => format!("{site} in {}", site.function),
        _ => site.to_string(),
    }
}
