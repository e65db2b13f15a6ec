//! A trace with events missing or wrong still reads, and says which figures that touches.

use opscope_format::heap::{Deaths, Event};
use opscope_format::record::{Gap, Heap, Lost, Text};
use opscope_report::heap::Figure::{Allocated, Final, Lifetimes, Live, Pauses, Peak};
use opscope_report::synthetic::Recording;
use opscope_report::{Options, Profile};

use super::{TABLE, allocated_by_site, allocated_by_type, analyse, free, new, started};

#[test]
fn dropped_events_count_once_and_those_at_the_very_end_too() {
    let (mut recording, _) = started(Deaths::Explicit);
    recording.trace([new(64, 1), Event::Gap { events: 3 }, new(128, 1)]);
    recording.record(Gap { of: 0, lost: Lost::HeapEvents, count: 3 });
    let doubts = analyse(&recording).doubts;
    assert_eq!((doubts.dropped, doubts.gaps), (3, 1));
    assert_eq!(doubts.touched, [Allocated, Live, Lifetimes, Pauses, Peak, Final]);

    let doubts = analyse(recording.record(Gap { of: 0, lost: Lost::HeapEvents, count: 2 })).doubts;
    assert_eq!((doubts.dropped, doubts.gaps), (5, 2));
}

#[test]
fn a_total_after_a_gap_puts_the_size_of_the_heap_right() {
    let (mut recording, _) = started(Deaths::Explicit);
    let total = Event::Total { bytes: 500, time: 1 };
    let heap =
        analyse(recording.trace([new(64, 10), Event::Gap { events: 9 }, total, new(128, 5)]));
    assert_eq!(heap.final_bytes, Some(505));
    assert!(!heap.doubts.touched.contains(&Final));
}

#[test]
fn a_pause_does_not_reach_across_a_gap() {
    let (mut recording, _) = started(Deaths::Untraced);
    let (from, to) = (Event::PauseStart { time: 1 }, Event::PauseEnd { time: 9999 });
    let heap = analyse(recording.trace([from, Event::Gap { events: 2 }, to]));
    assert_eq!((heap.pauses, heap.doubts.touched), (None, vec![Pauses, Peak, Final]));
}

#[test]
fn after_a_lost_packet_no_site_is_guessed() {
    let (mut recording, location) = started(Deaths::Explicit);
    recording.trace([new(64, 1)]).flush();
    recording.trace([Event::Site { location: location + 1 }, new(96, 1)]).lose_packet();
    recording.trace([new(128, 1), free(96), Event::Site { location }, new(160, 1)]);
    let heap = analyse(&recording);
    assert_eq!(allocated_by_site(&heap), "[unknown]: 1, a.lua:2: 2");
    assert_eq!((heap.doubts.gaps, heap.doubts.unmatched, heap.doubts.dropped), (1, 1, 0));
}

#[test]
fn a_last_packet_that_is_lost_or_malformed_is_a_gap() {
    let (mut lost, _) = started(Deaths::Explicit);
    let mut malformed = lost.flush().clone();
    lost.trace([new(64, 1)]).lose_packet();
    malformed.heap_packet(Heap { vm: 0, shapes: Text(&[0xff]), addresses: Text(&[]) });
    assert_eq!([lost, malformed].map(|recording| analyse(&recording).doubts.gaps), [1, 1]);
}

#[test]
fn a_capture_that_begins_midway_takes_names_that_come_later() {
    let mut recording = Recording::midway(0, 77);
    let site = [Event::Epoch { epoch: 1 }, Event::Site { location: recording.location }];
    recording.trace([new(64, 1), free(8)]).trace(site).trace([new(128, 1)]);
    recording.begin(true).add_vm("main");
    recording.function("make", "a.lua", 1, &[("NEW", 2)]);
    let heap = analyse(recording.trace([Event::Kind { kind: TABLE, size: 0, name: b"table" }]));
    assert_eq!(allocated_by_site(&heap), "[unknown]: 1, a.lua:2: 1");
    assert_eq!(allocated_by_type(&heap), "table: 2");
    assert_eq!((heap.doubts.gaps, heap.peak_bytes), (1, None));
}

#[test]
fn a_vm_known_by_its_trace_alone_has_a_number_in_every_reading() {
    let mut recording = Recording::new(0);
    recording.vm = 9;
    recording.trace([new(64, 1)]).add_vm("last");
    for heap in [false, true] {
        let options = Options { heap, ..crate::view::of_vm(Some("3")) };
        let Profile { tables, vms, .. } = Profile::read(&recording.finish()[..], &options).unwrap();
        assert_eq!(Vec::from_iter(vms.iter().map(|it| &tables[it.vm].name)), ["last"]);
    }
}

#[test]
fn absurdly_many_restarts_read_as_damage() {
    let start = Event::Start { deaths: Deaths::Untraced, time: 0 };
    let heap = analyse(Recording::new(0).trace(std::iter::repeat_n(start, 200_000)));
    assert_eq!((heap.heaps.len(), heap.doubts.gaps), (65_536, 1));
}

#[test]
fn events_about_unknown_addresses_are_counted_and_passed_over() {
    let (mut recording, _) = started(Deaths::Explicit);
    let heap = analyse(recording.trace([
        free(8),
        Event::Resize { address: 8, size: 1 },
        Event::Promote { from: 8, to: 16 },
        Event::Move { from: 8, to: 16 },
        Event::Finalizer { address: 8 },
        Event::Finalize { address: 8 },
        Event::GroupName { group: 8, name: b"x" },
        new(64, 10),
        new(64, 20),
        Event::Object { address: 64, group: 8 },
    ]));
    assert_eq!((heap.doubts.unmatched, heap.final_bytes), (9, Some(20)));
    assert_eq!(allocated_by_type(&heap), "[unknown]: 1, table: 1");
    assert!(heap.doubts.touched.contains(&Live) && !heap.doubts.touched.contains(&Pauses));
}

#[test]
fn live_bytes_that_differ_from_the_vms_total_are_told() {
    let (mut recording, _) = started(Deaths::Explicit);
    let total = |bytes| Event::Total { bytes, time: 1 };
    let profile = recording.trace([new(64, 10), total(10), total(13), total(9)]).profile();
    assert_eq!(
        crate::view::problems(&profile),
        [
            "Live bytes differ from the VM's own total at 2 of 3 checks, by up to 3 B.",
            "These GC figures may be wrong: what is alive, the peak heap.",
        ]
    );
}
