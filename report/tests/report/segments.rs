//! Segments, shared stacks, labels, and records from a later release.

use opscope_format::State::{Helper, Host, Interpreter, Jit};
use opscope_format::packet::Contents;
use opscope_format::record::{Label, Record, Text, Vm};
use opscope_format::{Scanner, Spot, Status};
use opscope_report::merge;
use opscope_report::synthetic::Recording;

use crate::view::{json, read, stacks};

/// Three segments, in which `main` calls `f` for 1, 2 and 3 samples. Each loads a text; the code
/// is from the first.
fn three_segments() -> Vec<u8> {
    let mut recording = Recording::new(1000);
    let source = recording.add_source("f()").source;
    for samples in 1..=3 {
        if samples != 1 {
            recording.segment().record(Vm { vm: 0, space: 0, name: Text(b"main") });
        }
        recording.add_source("unused");
        (recording.epoch, recording.location, recording.source) = (0, 0x1000, source);
        let stack =
            ["main", "f"].map(|name| recording.function(name, "a.lua", 1, &[("X", 1)]).at(0));
        recording.sample(samples, Interpreter, &stack);
    }
    recording.finish()
}

/// The packets for which `keep` holds, given the number of their segment and their contents.
fn filtered(recording: &[u8], mut keep: impl FnMut(u32, Contents) -> bool) -> Vec<u8> {
    let (mut scanner, mut kept, mut segments) = (Scanner::new(recording), Vec::new(), 0);
    while let Some(packet) = scanner.next_packet().unwrap() {
        segments += u32::from(packet.header.contents == Contents::SegmentStart);
        if keep(segments - 1, packet.header.contents) {
            kept.extend(packet.bytes);
        }
    }
    kept
}

#[test]
fn segments_read_as_one_complete_run() {
    let profile = read(&three_segments()).unwrap();
    assert_eq!((profile.tables.runs.len(), profile.tables.blocks.len()), (1, 2));
    assert_eq!((stacks(&profile), profile.caveats()), (vec!["main;f 6".into()], vec![]));
}

#[test]
fn any_segment_reads_alone_with_the_text_packets_and_merges() {
    for wanted in 0..3 {
        let alone = filtered(&three_segments(), |at, it| at == wanted || it == Contents::Text);
        let mut merged = Vec::new();
        for input in
            [Recording::new(10).unfinished(), alone.clone(), Recording::version_1(10).finish()]
        {
            merge::append(&input[..], &mut merged).unwrap();
        }
        for (bytes, runs) in [(alone, 1), (merged, 3)] {
            let profile = read(&bytes).unwrap();
            let tables = &profile.tables;
            assert_eq!(stacks(&profile), [format!("main;f {}", wanted + 1)]);
            assert_eq!(profile.states.total().nanos, u64::from(wanted + 1) * 1_000_000);
            assert_eq!(tables[tables.functions[0].source.unwrap()].bytes(), b"f()");
            assert_eq!(Vec::from_iter(tables.runs.iter().map(|it| it.lost_packets)), vec![0; runs]);
            assert!(!tables.complete());
        }
    }
}

#[test]
fn a_lost_segment_or_text_is_reported() {
    let without_segment = filtered(&three_segments(), |at, it| at != 1 || it == Contents::Text);
    let without_text = filtered(&three_segments(), |at, it| at != 0 || it != Contents::Text);
    for (bytes, lost) in [(without_segment, 2), (without_text, 1)] {
        assert_eq!(read(&bytes).unwrap().tables.runs[0].lost_packets, lost);
    }
}

#[test]
fn lost_stacks_give_unknown_callers_and_never_those_of_another_segment() {
    for new_segment in [false, true] {
        let mut recording = Recording::new(1000);
        let [a, b, f] =
            ["a", "b", "f"].map(|name| recording.function(name, "a", 1, &[("X", 1)]).at(0));
        recording.sample(1, Interpreter, &[a, f]).flush();
        if new_segment {
            recording.segment();
        }
        recording.encoder().stack(&[b, f]);
        recording.lose_packet().sample(2, Interpreter, &[b, f]).sample(4, Interpreter, &[b, f, f]);
        let profile = recording.sample(8, Interpreter, &[a, f]).profile();
        assert_eq!(stacks(&profile), ["[caller unknown];f 6", "a;f 9"]);
    }
}

#[test]
fn label_sets_hold_within_their_segment() {
    let mut recording = Recording::new(1000);
    let label = |key, value| Label { set: 1, key: Text(key), value: Text(value) };
    recording.labels = 1;
    recording.record(label(b"route", b"/a")).record(label(b"user", b"x")).ticks(1, Spot::IDLE);
    recording.segment().record(label(b"route", b"/b")).ticks(1, Spot::IDLE);
    let profile = recording.segment().ticks(1, Spot::IDLE).profile();
    let sets =
        profile.timelines[0].moments.iter().map(|it| it.labels.map(|set| &profile.tables[set]));
    let expected = serde_json::json!([{"route": "/a", "user": "x"}, {"route": "/b"}, null]);
    assert_eq!(serde_json::json!(Vec::from_iter(sets)), expected);
}

#[test]
fn a_record_from_a_later_release_changes_nothing() {
    let [plain, later] = [false, true].map(|later| {
        let mut recording = Recording::new(1000);
        if later {
            recording.record(Record::Unknown(200, Text(b"\x01\x02\x03")));
        }
        let f = recording.function("f", "a.lua", 1, &[("ADD", 1)]);
        json(&recording.ticks(3, f.at(0)).profile())
    });
    assert_eq!((&later, &later["complete"]), (&plain, &true.into()));
}

#[test]
fn the_records_of_both_versions_give_the_same_profile() {
    let [old, new] = [Recording::version_1(1000), Recording::new(1000)].map(|mut recording| {
        let mut random = fastrand::Rng::with_seed(3);
        let code =
            ["a", "b", "c"].map(|name| recording.function(name, "a", 1, &[("X", 1), ("Y", 2)]));
        let (native, mut stack) = (recording.native("native"), Vec::new());
        for _ in 0..2000 {
            let state = random.choice([Interpreter, Jit, Helper, Host]).unwrap();
            let waits = state == Host && random.bool();
            recording.status = if waits { Status::Waiting } else { Status::Unknown };
            recording.missed = random.u64(..40) / 38;
            let mut frame = || code[random.usize(..3)].at(random.u32(..2));
            let (leaf, calls) = (frame(), [frame(), frame(), native]);
            stack.truncate(random.usize(..=stack.len()));
            stack.extend(&calls[..random.usize(..=3)]);
            let count = random.u64(1..4);
            recording.ticks(count, Spot::new(state, leaf.location()));
            if random.u8(..10) != 0 {
                recording.walk(count, random.u8(..10) == 0, &stack);
            }
        }
        recording.profile()
    });
    assert!(stacks(&old).len() > 100);
    assert_eq!((stacks(&old), old.states, &old.lines), (stacks(&new), new.states, &new.lines));
}
