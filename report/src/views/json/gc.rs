//! The GC report as JSON.

use std::io::{self, Write};

use serde::Serialize;

use crate::model::heap::{Collections, Counts, Figure, HeapProfile, Origin, Pauses, Row};
use crate::{Profile, Topic};

#[derive(Serialize)]
struct Report<'a> {
    complete: bool,
    filter: Option<String>,
    caveats: Vec<String>,
    blur_ns: u64,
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

/// Writes what `opscope gc --json` prints. A figure that was not measured is `null`.
///
/// Read `profile` with [`Options::heap`](crate::Options::heap).
pub fn write(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    let untraced = HeapProfile::default();
    let heap = profile.heap.as_ref().unwrap_or(&untraced);
    let doubts = &heap.doubts;
    let report = Report {
        complete: profile.tables.complete(),
        filter: Some(profile.filter()).filter(|it| !it.is_empty()).map(ToString::to_string),
        caveats: profile.caveats_about(&[Topic::Heap]).iter().map(ToString::to_string).collect(),
        blur_ns: heap.blur,
        events: heap.events,
        dropped: doubts.dropped,
        gaps: doubts.gaps,
        unmatched: doubts.unmatched,
        checks: doubts.checks,
        disagreements: doubts.disagreements,
        worst_disagreement: doubts.worst_disagreement,
        touched: &doubts.touched,
        collections: heap.collections,
        pauses: heap.pauses.into(),
        peak_bytes: heap.peak_bytes,
        final_bytes: heap.final_bytes,
        total: heap.total.as_ref().map(Figures::from),
        kinds: keyed(heap, &heap.kinds, |kind| Name { name: &kind.name }),
        classes: keyed(heap, &heap.classes, |class| Name { name: &class.name }),
        types: keyed(heap, &heap.types, |it| Type { name: &it.name, class: it.class.as_deref() }),
        sites: keyed(heap, &heap.sites, |site| Site {
            file: site.file.as_deref(),
            line: site.line,
            function: (site.origin == Origin::Code).then_some(&site.function),
            origin: site.origin,
        }),
    };
    serde_json::to_writer_pretty(&mut *out, &report)?;
    writeln!(out)
}

fn keyed<'a, K, J>(
    heap: &HeapProfile,
    rows: &'a [Row<K>],
    key: fn(&'a K) -> J,
) -> Option<Vec<Keyed<J>>> {
    let keyed = |row: &'a Row<K>| Keyed { key: key(&row.key), figures: (&row.counts).into() };
    heap.total.as_ref().map(|_| rows.iter().map(keyed).collect())
}
