//! A GC trace's figures, as the page takes them.

use std::cmp::Reverse;

use serde::Serialize;

use super::MAX_VMS;
use super::catalogue::Catalogue;
use super::scope::vm_name;
use crate::Profile;
use crate::model::heap::{Collections, Counts, HeapProfile, Lifetimes, Pauses};
use crate::model::tables::RunId;
use crate::views::sites::{self, Allocations};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Heap {
    peak: Option<u64>,
    #[serde(rename = "final")]
    last: Option<u64>,
    all: Option<Kind>,
    collections: Collections,
    pauses: Option<Pauses>,
    /// How many heaps there are. Only the largest have series.
    heaps: usize,
    sizes: Vec<Series>,
    pause_times: Vec<Series>,
    /// An age, and the objects that died under it and not under the one before.
    lifetimes: Vec<(u64, u64)>,
    sites: Vec<Site>,
    kinds: Vec<Kind>,
    types: Vec<Kind>,
}

/// One heap's values, each after its time.
#[derive(Serialize)]
struct Series {
    name: String,
    points: Vec<(u64, u64)>,
}

#[derive(Serialize)]
struct Site {
    label: String,
    function: Option<usize>,
    line: u32,
    #[serde(flatten)]
    allocations: Allocations,
}

#[derive(Serialize)]
struct Kind {
    name: String,
    survived: Option<f64>,
    promoted: Option<f64>,
    #[serde(flatten)]
    allocations: Allocations,
}

impl Kind {
    fn new(name: &str, counts: &Counts) -> Self {
        let (survived, promoted) = (counts.survival_rate(), counts.promotion_rate());
        Self { name: name.into(), survived, promoted, allocations: counts.into() }
    }
}

impl Heap {
    pub(super) fn new(
        profile: &Profile,
        heap: &HeapProfile,
        catalogue: &mut Catalogue<'_>,
    ) -> Self {
        let mut charted = Vec::from_iter(&heap.heaps);
        charted.sort_by_cached_key(|it| Reverse(it.points.iter().map(|point| point.bytes).max()));
        charted.truncate(MAX_VMS);
        charted.sort_by_key(|it| it.vm);
        let (mut sizes, mut pause_times) = (Vec::new(), Vec::new());
        for it in charted {
            let (name, time) = (vm_name(&profile.tables, it.vm), clock(profile, it.run));
            let points = it.points.iter().map(|point| (time(point.time), point.bytes)).collect();
            sizes.push(Series { name: name.clone(), points });
            let points = it.pauses.iter().map(|it| (time(it.start), it.duration)).collect();
            pause_times.push(Series { name, points });
        }
        let lifetimes = heap.total.as_ref().map(|all| all.lifetimes.total()).unwrap_or_default();
        let sites = sites::rows(heap).into_iter().map(|row| Site {
            label: row.label,
            function: row.function.map(|function| catalogue.function(function)),
            line: row.line,
            allocations: row.allocations,
        });
        Self {
            peak: heap.peak_bytes,
            last: heap.final_bytes,
            all: heap.total.as_ref().map(|all| Kind::new("", all)),
            collections: heap.collections,
            pauses: heap.pauses,
            heaps: heap.heaps.len(),
            sizes,
            pause_times,
            lifetimes: (0..).map(Lifetimes::limit).zip(lifetimes.0).collect(),
            sites: sites.collect(),
            kinds: heap.kinds.iter().map(|row| Kind::new(&row.key.name, &row.counts)).collect(),
            types: heap.types.iter().map(|row| Kind::new(&row.key.name, &row.counts)).collect(),
        }
    }
}

/// Puts a run's times on one axis with the others, on which the runs follow one another.
fn clock(Profile { tables, heading, .. }: &Profile, run: RunId) -> impl Fn(u64) -> u64 {
    let earlier = heading.runs.iter().take_while(|&&it| it < run);
    let before = earlier.map(|&it| tables[it].nanos()).fold(0, u64::saturating_add);
    let first = tables[run].times.map_or(0, |(first, _)| first);
    move |time| time.saturating_sub(first).saturating_add(before)
}
