//! A trace under a filter of time.

use std::time::Duration;

use opscope_format::heap::{Deaths, Event};
use opscope_format::record::{Clock, Ending, ProcessEnd, VmProcess};
use opscope_report::heap::{Counts, HeapProfile};
use opscope_report::synthetic::Recording;
use opscope_report::{Filter, Options, Profile, Time};

use super::{allocated_by_site, column, free, new, start};
use crate::view::problems;

const MS: u64 = 1_000_000;

/// A run of 100 ms, with a trace under way whose allocations come from `a.lua:2`, and that location.
fn started() -> (Recording, u64) {
    let mut recording = Recording::new(1000);
    let make = recording.function("make", "a.lua", 1, &[("NEW", 2), ("NEW", 3)]);
    start(recording.ticks(100, make.at(0)), Deaths::Explicit, make.start);
    (recording, make.start)
}

fn read(recording: &Recording, from: u64, to: u64) -> Profile {
    let [from, to] = [from, to].map(|it| Some(Time::SinceStart(Duration::from_millis(it))));
    let filter = Filter { from, to, ..Filter::default() };
    let options = Options { filter, heap: true, ..Options::default() };
    Profile::read(&recording.finish()[..], &options).unwrap()
}

fn between(recording: &Recording, from: u64, to: u64) -> HeapProfile {
    read(recording, from, to).heap.unwrap()
}

fn collection(from: u64, to: u64) -> [Event<'static>; 2] {
    [
        Event::CollectionStart { major: true, time: from * MS },
        Event::CollectionEnd { major: true, time: to * MS },
    ]
}

#[test]
fn a_window_has_its_own_pauses_sizes_and_allocations_and_what_is_alive_at_its_end() {
    let (mut recording, location) = started();
    recording.trace([new(64, 100), new(128, 100), new(192, 9000), free(192)]);
    recording.trace(collection(10, 19)).trace(collection(21, 23));
    recording.trace([Event::Site { location: location + 1 }, new(256, 10), new(320, 10)]);
    recording.trace([free(64), free(256), Event::Resize { address: 128, size: 130 }]);
    recording.trace(collection(36, 39)).trace(collection(45, 50));
    recording.trace([free(320), new(384, 5000), Event::End { time: 90 * MS }]);

    let heap = between(&recording, 20, 40);
    let pauses = heap.pauses.unwrap();
    assert_eq!((pauses.count, pauses.total, heap.collections.major), (2, 5 * MS, 2));
    assert_eq!((heap.peak_bytes, heap.final_bytes, heap.blur), (Some(220), Some(140), 0));
    let by_site = |figure: fn(&Counts) -> u64| column(&heap.sites, ToString::to_string, figure);
    assert_eq!(allocated_by_site(&heap), "[before the window]: 0, a.lua:2: 0, a.lua:3: 2");
    assert_eq!(by_site(|it| it.bytes), "[before the window]: 0, a.lua:2: 30, a.lua:3: 20");
    assert_eq!(by_site(|it| it.live_bytes), "[before the window]: 130, a.lua:2: 0, a.lua:3: 10");
    let ends = [heap.heaps[0].points.first(), heap.heaps[0].points.last()];
    assert_eq!(ends.map(|it| (it.unwrap().time / MS, it.unwrap().bytes)), [(20, 200), (40, 140)]);
    assert_eq!(heap.doubts.touched, []);
}

#[test]
fn the_recorders_clock_places_allocations_while_the_collector_rests() {
    let (mut recording, _) = started();
    for step in 1..10 {
        recording.trace((0..step).map(|index| new(step * 1024 + index * 64, 1)));
        recording.record(Clock { time: step * 10 * MS });
    }
    assert!(problems(&read(&recording, 25, 45))[0].ends_with("is up to 10.0 ms late."));
    let heap = between(&recording, 25, 45);
    assert_eq!(
        (allocated_by_site(&heap), heap.blur),
        ("[before the window]: 0, a.lua:2: 9".into(), 10 * MS)
    );
}

#[test]
fn a_killed_process_has_a_heap_until_it_dies() {
    let (mut recording, _) = started();
    recording.record(VmProcess { vm: 0, process: 0 }).trace([new(64, 100)]);
    recording.record(ProcessEnd { process: 0, time: 50 * MS, ending: Ending::Vanished });
    assert_eq!(between(&recording, 45, 100).final_bytes, Some(100));
    assert_eq!(read(&recording, 55, 100).heap, None);
}

#[test]
fn windows_that_meet_add_up_to_the_whole_trace() {
    let mut random = fastrand::Rng::with_seed(1);
    let ((mut recording, location), mut alive) = (started(), Vec::new());
    for index in 1..9000 {
        let chosen = (!alive.is_empty()).then(|| random.usize(..alive.len()));
        match (random.u8(..8), chosen) {
            _ if index % 300 == 0 => recording.trace(collection(index / 100, index / 100 + 2)),
            (0 | 1, Some(at)) => recording.trace([free(alive.swap_remove(at))]),
            (2, Some(at)) => recording.trace([Event::Promote { from: alive[at], to: alive[at] }]),
            (3, Some(at)) => recording.trace([Event::Resize { address: alive[at], size: index }]),
            (4, Some(at)) => recording.trace([Event::Finalizer { address: alive[at] }]),
            _ => {
                alive.push(index * 64);
                let site = Event::Site { location: location + index % 2 };
                recording.trace([site, new(index * 64, random.u64(1..99))])
            }
        };
    }
    let figures = |heap: &HeapProfile| {
        let (all, pauses) = (heap.total.as_ref().unwrap(), heap.pauses.map_or(0, |it| it.total));
        assert_eq!(all.allocated.total() + all.found.total(), all.freed + all.live);
        let slices = heap.heaps[0].slices.iter().map(|it| it.allocated.total());
        assert_eq!(slices.sum::<u64>(), all.bytes);
        let on_line = heap.sites.iter().filter(|it| it.key.line == Some(2));
        let on_line = on_line.map(|it| it.counts.bytes).sum();
        [heap.events, all.allocated.total(), all.bytes, on_line, all.freed, all.promoted, pauses]
    };
    let whole = recording.profile().heap.unwrap();
    let parts = [0, 13, 14, 40, 41, 77, 100].windows(2).map(|it| between(&recording, it[0], it[1]));
    let (mut sums, mut live) = ([0; 7], 0);
    for part in parts {
        sums.iter_mut().zip(figures(&part)).for_each(|(sum, figure)| *sum += figure);
        let all = part.total.unwrap();
        assert_eq!(std::mem::replace(&mut live, all.live), all.found.total());
    }
    assert_eq!((sums, live), (figures(&whole), alive.len() as u64));
}

#[test]
fn only_the_traces_in_the_window_count() {
    let (mut recording, _) = started();
    recording.trace([new(64, 100), Event::End { time: 20 * MS }]);
    recording.trace([Event::Start { deaths: Deaths::Explicit, time: 60 * MS }, new(64, 7)]);
    recording.trace([Event::Gap { events: 3 }]);
    let first = between(&recording, 0, 30);
    assert_eq!((first.total.unwrap().live_bytes, first.doubts.gaps), (100, 0));
    assert_eq!(between(&recording, 50, 70).total.unwrap().live_bytes, 7);
    let neither = read(&recording, 30, 50);
    assert_eq!(problems(&neither), ["The GC trace has nothing in the selected time."]);
    assert_eq!(neither.heap, None);
}
