//! The GC report as JSON.

use std::io::{self, Write};

use serde::Serialize;

use crate::model::heap::{Collections, Counts, Figure, HeapProfile, Origin, Pauses, Row};
use crate::model::tables::Tables;

#[derive(Serialize)]
struct Report<'a> {
    complete: bool,
    events: u64,
    dropped: u64,
    gaps: u64,
    unmatched: u64,
    checks: u64,
    disagreements: u64,
    worst_disagreement: u64,
    touched: &'a [Figure],
    collections: Collections,
    pauses: PauseFigures,
    peak_bytes: Option<u64>,
    final_bytes: Option<u64>,
    total: Option<Figures>,
    kinds: Option<Vec<Keyed<Name<'a>>>>,
    classes: Option<Vec<Keyed<Name<'a>>>>,
    types: Option<Vec<Keyed<Type<'a>>>>,
    sites: Option<Vec<Keyed<Site<'a>>>>,
}

#[derive(Serialize)]
struct PauseFigures {
    count: u64,
    total_ns: u64,
    median_ns: Option<u64>,
    p99_ns: Option<u64>,
    longest_ns: Option<u64>,
}

impl From<Option<Pauses>> for PauseFigures {
    fn from(pauses: Option<Pauses>) -> Self {
        Self {
            count: pauses.map_or(0, |it| it.count),
            total_ns: pauses.map_or(0, |it| it.total),
            median_ns: pauses.map(|it| it.median),
            p99_ns: pauses.map(|it| it.p99),
            longest_ns: pauses.map(|it| it.longest),
        }
    }
}

#[derive(Serialize)]
struct Keyed<K> {
    #[serde(flatten)]
    key: K,
    #[serde(flatten)]
    figures: Figures,
}

#[derive(Serialize)]
struct Name<'a> {
    name: &'a str,
}

#[derive(Serialize)]
struct Type<'a> {
    name: &'a str,
    class: Option<&'a str>,
}

#[derive(Serialize)]
struct Site<'a> {
    file: Option<&'a str>,
    line: Option<u32>,
    function: Option<&'a str>,
    origin: Origin,
}

#[derive(Serialize)]
struct Figures {
    allocated: u64,
    found: u64,
    freed: u64,
    promoted: u64,
    finalized: u64,
    bytes: u64,
    live: u64,
    live_bytes: u64,
    survival_rate: Option<f64>,
    promotion_rate: Option<f64>,
}

impl From<&Counts> for Figures {
    fn from(counts: &Counts) -> Self {
        Self {
            allocated: counts.allocated.total(),
            found: counts.found.total(),
            freed: counts.freed,
            promoted: counts.promoted,
            finalized: counts.finalized,
            bytes: counts.bytes,
            live: counts.live,
            live_bytes: counts.live_bytes,
            survival_rate: counts.survival_rate(),
            promotion_rate: counts.promotion_rate(),
        }
    }
}

impl HeapProfile {
    /// Writes what `opscope gc --json` prints. A figure that was not measured is `null`.
    pub fn write_json(&self, out: &mut dyn Write, tables: &Tables) -> io::Result<()> {
        let doubts = &self.doubts;
        let report = Report {
            complete: tables.complete(),
            events: self.events,
            dropped: doubts.dropped,
            gaps: doubts.gaps,
            unmatched: doubts.unmatched,
            checks: doubts.checks,
            disagreements: doubts.disagreements,
            worst_disagreement: doubts.worst_disagreement,
            touched: &doubts.touched,
            collections: self.collections,
            pauses: self.pauses.into(),
            peak_bytes: self.peak_bytes,
            final_bytes: self.final_bytes,
            total: self.total.as_ref().map(Figures::from),
            kinds: self.keyed(&self.kinds, |kind| Name { name: &kind.name }),
            classes: self.keyed(&self.classes, |class| Name { name: &class.name }),
            types: self
                .keyed(&self.types, |it| Type { name: &it.name, class: it.class.as_deref() }),
            sites: self.keyed(&self.sites, |site| Site {
                file: site.file.as_deref(),
                line: site.line,
                function: (site.origin == Origin::Code).then_some(&site.function),
                origin: site.origin,
            }),
        };
        serde_json::to_writer_pretty(&mut *out, &report)?;
        writeln!(out)
    }

    fn keyed<'a, K, J>(&self, rows: &'a [Row<K>], key: fn(&'a K) -> J) -> Option<Vec<Keyed<J>>> {
        let keyed = |row: &'a Row<K>| Keyed { key: key(&row.key), figures: (&row.counts).into() };
        self.total.as_ref().map(|_| rows.iter().map(keyed).collect())
    }
}
