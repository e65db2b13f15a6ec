//! Pauses, collections and the heap over time.

use opscope_format::heap::{Deaths, Event};
use opscope_report::heap::{Collections, Doubts, HeapProfile, Pauses, Point};

use super::{analyse, free, new, started};

fn begin(major: bool, time: u64) -> Event<'static> {
    Event::CollectionStart { major, time }
}

fn end(major: bool, time: u64) -> Event<'static> {
    Event::CollectionEnd { major, time }
}

fn pause(from: u64, to: u64) -> [Event<'static>; 2] {
    [Event::PauseStart { time: from }, Event::PauseEnd { time: to }]
}

fn untraced(events: impl IntoIterator<Item = Event<'static>>) -> HeapProfile {
    analyse(started(Deaths::Untraced).0.trace(events))
}

/// The start and duration of each pause.
fn pauses(events: impl IntoIterator<Item = Event<'static>>) -> Vec<(u64, u64)> {
    untraced(events).heaps[0].pauses.iter().map(|pause| (pause.start, pause.duration)).collect()
}

#[test]
fn a_wait_for_the_writer_is_no_part_of_a_pause() {
    let (stall, [from, to]) = (Event::Stall { nanoseconds: 7 }, pause(10, 30));
    let events = [stall, from, stall, to, stall, begin(false, 50), stall, end(false, 60)];
    assert_eq!(pauses(events), [(10, 13), (50, 3)]);
}

#[test]
fn collections_inside_a_pause_or_each_other_are_one_pause() {
    let ([from, to], [inner_from, inner_to]) = (pause(0, 100), pause(22, 23));
    let minor = [begin(false, 20), end(false, 30)];
    assert_eq!(pauses([from, minor[0], inner_from, inner_to, minor[1], to]), [(0, 100)]);
    assert_eq!(pauses([begin(true, 10), minor[0], minor[1], end(true, 90)]), [(10, 80)]);
}

#[test]
fn a_minor_collection_between_the_steps_of_a_major_one_is_a_pause() {
    let minor = |time| [begin(false, time), end(false, time + 5)];
    let steps = [minor(20), pause(30, 32), minor(40)].concat();
    let events = [&[begin(true, 10)], &steps[..], &[end(true, 90)]].concat();
    assert_eq!(pauses(events), [(20, 5), (30, 2), (40, 5)]);
}

#[test]
fn a_collection_counts_as_what_it_ends_as() {
    let heap = untraced([end(true, 5), begin(false, 10), end(true, 20), begin(false, 30)]);
    assert_eq!(heap.collections, Collections { minor: 0, major: 2 });
    assert_eq!(heap.pauses.map(|pauses| (pauses.count, pauses.total)), Some((1, 10)));
}

#[test]
fn a_program_that_ends_in_a_pause_ends_the_pause() {
    assert_eq!(pauses([Event::PauseStart { time: 4 }, Event::End { time: 9 }]), [(4, 5)]);
}

#[test]
fn many_pauses_have_exact_quantiles_and_a_bounded_series_that_keeps_the_extremes() {
    let heap = untraced((0..10_000).flat_map(|n| {
        let (time, scrambled) = (n * 20_000, n * 7919 % 10_000 + 1);
        let [from, to] = pause(time, time + scrambled);
        [from, to, Event::Total { bytes: scrambled, time: time + scrambled }]
    }));
    let expected =
        Pauses { count: 10_000, total: 50_005_000, median: 5000, p99: 9900, longest: 10_000 };
    assert_eq!(heap.pauses, Some(expected));
    let trace = &heap.heaps[0];
    assert!((1024..=2048).contains(&trace.pauses.len()) && trace.points.len() <= 2 * 2048 + 2);
    assert!(trace.pauses.iter().any(|pause| pause.duration == 10_000));
    assert!(trace.points.is_sorted_by_key(|point| point.time));
    assert!([1, 10_000].iter().all(|&bytes| trace.points.iter().any(|it| it.bytes == bytes)));
}

#[test]
fn a_vm_that_gives_only_totals_has_no_figures_for_objects() {
    let total = |bytes, time| Event::Total { bytes, time };
    let heap = untraced([total(50, 1), new(64, 1000), total(90, 2), free(8), total(20, 3)]);
    assert_eq!((heap.total, heap.sites, heap.doubts), (None, vec![], Doubts::default()));
    assert_eq!((heap.peak_bytes, heap.final_bytes), (Some(90), Some(20)));
    assert_eq!(untraced(pause(1, 2)).peak_bytes, None);
}

#[test]
fn the_heap_over_time_shows_what_a_collection_frees() {
    let (mut recording, _) = started(Deaths::NurserySwept);
    let survivor = Event::Promote { from: 64, to: 4096 };
    recording.trace([new(64, 10), new(128, 20), begin(false, 7), survivor, end(false, 9)]);
    let points = [(0, 0), (7, 30), (9, 10)].map(|(time, bytes)| Point { time, bytes });
    assert_eq!(analyse(&recording).heaps[0].points, points);
}
