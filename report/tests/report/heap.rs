//! The GC analyser.

mod damage;
mod history;
mod model;
mod objects;
mod pauses;
mod views;
mod windows;

use opscope_format::heap::{Birth, Deaths, Event};
use opscope_report::heap::{Counts, HeapProfile, Row};
use opscope_report::synthetic::Recording;

const TABLE: u8 = 5;

/// A recording with a trace under way, whose allocations come from `a.lua:2`, at the returned
/// location. The next location is line 3.
fn started(deaths: Deaths) -> (Recording, u64) {
    let mut recording = Recording::new(0);
    let location = recording.function("make", "a.lua", 1, &[("NEW", 2), ("NEW", 3)]).start;
    start(&mut recording, deaths, location);
    (recording, location)
}

fn start(recording: &mut Recording, deaths: Deaths, location: u64) {
    recording.trace([
        Event::Start { deaths, time: 0 },
        Event::Kind { kind: TABLE, size: 0, name: b"table" },
        Event::Epoch { epoch: recording.epoch },
        Event::Site { location },
    ]);
}

fn new(address: u64, size: u64) -> Event<'static> {
    Event::Allocate { address, kind: TABLE, size, birth: Birth::Nursery }
}

fn free(address: u64) -> Event<'static> {
    Event::Free { address }
}

fn analyse(recording: &Recording) -> HeapProfile {
    recording.profile().heap.expect("there is a trace")
}

/// Each row's name and one of its figures, by name.
fn column<K>(
    rows: &[Row<K>],
    name: impl Fn(&K) -> String,
    figure: impl Fn(&Counts) -> u64,
) -> String {
    let cell = |row: &Row<K>| format!("{}: {}", name(&row.key), figure(&row.counts));
    let mut cells = Vec::from_iter(rows.iter().map(cell));
    cells.sort();
    cells.join(", ")
}

fn allocated_by_site(heap: &HeapProfile) -> String {
    column(&heap.sites, ToString::to_string, |counts| counts.allocated.total())
}

fn allocated_by_type(heap: &HeapProfile) -> String {
    column(&heap.types, |key| key.name.clone(), |counts| counts.allocated.total())
}
