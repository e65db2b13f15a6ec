//! What becomes of objects, in the cases that generated histories do not reach.

use opscope_format::heap::{Birth, Deaths, Event};
use opscope_report::heap::{Doubts, Lifetimes};
use opscope_report::{Options, Profile};

use super::{TABLE, allocated_by_site, allocated_by_type, analyse, column, free, new};
use super::{start, started};

fn found(address: u64, size: u64) -> Event<'static> {
    Event::Allocate { address, kind: TABLE, size, birth: Birth::FoundTenured }
}

#[test]
fn the_teardown_after_the_end_frees_nothing() {
    let (mut recording, _) = started(Deaths::Explicit);
    recording.trace([new(64, 10), new(128, 20), free(64), Event::End { time: 5 }, free(128)]);
    let heap = analyse(recording.trace([new(256, 40)]));
    let total = heap.total.unwrap();
    assert_eq!((total.allocated.total(), total.live, total.live_bytes), (2, 1, 20));
    assert_eq!((heap.events, heap.peak_bytes, heap.final_bytes), (8, Some(30), Some(20)));
}

#[test]
fn the_heap_starts_at_the_size_that_the_census_leaves() {
    let (mut recording, _) = started(Deaths::Explicit);
    let unowned = |kind, bytes| Event::Unowned { kind, bytes };
    recording.trace([found(64, 10), found(64, 10), unowned(0, 5), new(128, 1), unowned(1, 90)]);
    assert_eq!(analyse(&recording).heaps[0].points[0].bytes, 15);
}

#[test]
fn an_object_is_promoted_once() {
    let (mut recording, _) = started(Deaths::Explicit);
    let promote = |at| Event::Promote { from: at, to: at };
    recording.trace([
        new(64, 1),
        new(96, 1),
        found(128, 1),
        promote(64),
        promote(64),
        promote(128),
    ]);
    let total = analyse(&recording).total.unwrap();
    assert_eq!((total.promoted, total.promotion_rate()), (1, Some(0.5)));
}

#[test]
fn lifetimes_are_binned_at_100_and_its_doubles() {
    let (mut recording, _) = started(Deaths::Explicit);
    for age in [0, 99, 100, 199, 200, 800] {
        let others = (0..age).flat_map(|_| {
            [Event::Allocate { address: 8, kind: 0, size: 1, birth: Birth::Tenured }, free(8)]
        });
        recording.trace([new(64, 1)]).trace(others).trace([free(64)]);
    }
    assert_eq!(
        analyse(&recording).total.unwrap().lifetimes.nursery,
        Lifetimes(vec![2, 2, 1, 0, 1])
    );
}

#[test]
fn a_restart_keeps_what_was_allocated_and_counts_the_living_once() {
    let (mut recording, location) = started(Deaths::Explicit);
    recording.trace([new(64, 10), new(128, 20), Event::End { time: 1 }]);
    start(&mut recording, Deaths::Explicit, location + 1);
    let heap = analyse(recording.trace([found(128, 20), new(64, 5)]));
    assert_eq!(allocated_by_site(&heap), "[before the trace]: 0, a.lua:2: 2, a.lua:3: 1");
    let live = column(&heap.sites, ToString::to_string, |counts| counts.live_bytes);
    assert_eq!(live, "[before the trace]: 20, a.lua:2: 0, a.lua:3: 5");
    assert_eq!((heap.heaps.len(), heap.final_bytes, heap.doubts), (2, Some(25), Doubts::default()));
}

#[test]
fn vms_and_runs_with_the_same_addresses_add_up_or_show_alone() {
    let (mut recording, location) = started(Deaths::Explicit);
    recording.trace([new(64, 10)]).add_vm("worker");
    start(&mut recording, Deaths::Explicit, location + 1);
    recording.trace([new(64, 7), new(128, 7), free(64)]).vm = 0;
    let twice = recording.trace([new(128, 10)]).finish().repeat(2);
    let read = |vm: Option<&str>| {
        let options = Options { heap: true, ..crate::view::of_vm(vm) };
        Profile::read(&twice[..], &options).unwrap().heap.unwrap()
    };
    let (all, worker) = (read(None), read(Some("worker")));
    assert_eq!(allocated_by_site(&all), "a.lua:2: 4, a.lua:3: 4");
    assert_eq!(
        (all.peak_bytes, all.final_bytes, all.doubts),
        (Some(20), Some(54), Doubts::default())
    );
    assert_eq!(allocated_by_site(&worker), "a.lua:3: 4");
    assert_eq!(Vec::from_iter(worker.heaps.iter().map(|heap| heap.run.index())), [0, 1]);
}

#[test]
fn a_type_for_each_object_makes_one_row() {
    let (mut recording, location) = started(Deaths::Explicit);
    for round in 0..1000 {
        recording.trace([Event::Site { location }, new(64, 1)]);
        recording.trace([Event::Site { location: location + 1 }, new(128, 1)]);
        recording.trace([Event::Group { group: 128, class: 0, flags: 0 }]);
        recording.trace((round == 900).then_some(Event::GroupName { group: 128, name: b"Late" }));
        recording.trace([Event::Object { address: 64, group: 128 }, free(128), free(64)]);
    }
    let types = allocated_by_type(&analyse(&recording));
    assert_eq!(types, "Late: 1, [type from a.lua:3]: 999, table: 1000");
}

#[test]
fn a_long_trace_has_bounded_slices_that_add_up() {
    let (mut recording, _) = started(Deaths::NurserySwept);
    for _ in 0..250 {
        recording.trace((0..1000).flat_map(|_| [new(64, 3), free(64)]));
    }
    let slices = &analyse(&recording).heaps[0].slices;
    assert_eq!(slices.len(), 1250);
    assert!(
        (1..).zip(slices).all(|(n, it)| (it.allocations, it.allocated.nursery) == (n * 200, 600))
    );
}
