//! Each export is read back into stacks, and all must tell the same story as the report.

mod firefox;
mod folded;
mod html;
mod pprof;

use std::collections::BTreeMap;
use std::time::Duration;

use opscope_format::MAX_DEPTH;
use opscope_format::State::{Helper, Host, Interpreter, Jit};
use opscope_format::heap::{Birth, Deaths, Event};
use opscope_format::record::{Bucket, FlagName, Label, Tally, Text};
use opscope_format::{Flags, Spot, Status};
use opscope_report::synthetic::Recording;
use opscope_report::{Filter, Options, Profile, Time};

/// The samples of each stack, whose frames are outermost first.
type Stacks = BTreeMap<Vec<String>, u64>;

fn read(recording: &[u8]) -> Profile {
    select(recording, Filter::default())
}

pub fn select(recording: &[u8], filter: Filter) -> Profile {
    let options =
        Options { filter, timeline: true, stack_lines: true, heap: true, ..Options::default() };
    Profile::read(recording, &options).unwrap()
}

/// The filter for the time after so many milliseconds.
fn after(millis: u64) -> Filter {
    Filter { from: Some(Time::SinceStart(Duration::from_millis(millis))), ..Filter::default() }
}

/// 10 ms each of `route=/a` under flag 20, `route=/b` under flag 16, and `/a` under 20 again, all
/// with `state=new`.
fn labelled() -> Recording {
    let mut recording = Recording::new(1000);
    let f = recording.function("f", "a.lua", 1, &[("ADD", 1)]);
    recording.record(FlagName { vm: 0, flag: 20, name: Text(b"parsing") });
    for (set, route) in [(1, b"/a"), (2, b"/b")] {
        recording.record(Label { set, key: Text(b"route"), value: Text(route) });
        recording.record(Label { set, key: Text(b"state"), value: Text(b"new") });
    }
    for (labels, flag) in [(1, 20), (2, 16), (1, 20)] {
        (recording.labels, recording.flags) = (labels, Flags(1 << (flag - 1)));
        recording.ticks(10, f.at(0));
    }
    recording
}

fn add_up(stacks: impl IntoIterator<Item = (Vec<String>, u64)>) -> Stacks {
    let mut sums = Stacks::new();
    for (stack, samples) in stacks.into_iter().filter(|&(_, samples)| samples != 0) {
        *sums.entry(stack).or_default() += samples;
    }
    sums
}

fn all_exports(recording: &[u8]) -> [(&'static str, Stacks); 4] {
    exports_of(&read(recording))
}

pub fn exports_of(profile: &Profile) -> [(&'static str, Stacks); 4] {
    let exports = [
        ("folded", folded::stacks(profile)),
        ("firefox", firefox::stacks(profile)),
        ("html", html::stacks(profile)),
        ("pprof", pprof::stacks(profile)),
    ];
    for (format, stacks) in &exports {
        // Only the page has a time beside each count.
        let total =
            if *format == "html" { profile.states.total().samples } else { profile.states.periods };
        assert_eq!(stacks.values().sum::<u64>(), total, "{format}");
    }
    exports
}

fn assert_all_give(recording: &[u8], expected: &[(&[&str], u64)]) {
    let owned = |stack: &[&str]| stack.iter().map(|&frame| frame.into()).collect();
    let expected = add_up(expected.iter().map(|&(stack, samples)| (owned(stack), samples)));
    for (format, stacks) in all_exports(recording) {
        assert_eq!(stacks, expected, "{format}");
    }
}

/// 20 samples of 1 ms, in every state, in which `main` calls `work` from two lines.
fn every_state() -> Recording {
    let mut recording = Recording::new(1000);
    recording.add_source("work()\nwork()\nfunction work()\n\tlocal t = {}\n\tread()\nend");
    let main = recording.function("", "a.lua", 0, &[("CALL", 1), ("CALL", 2)]);
    let work = recording.function("work", "a.lua", 3, &[("NEW", 4), ("CALL", 5)]);
    let (native, gc) = (recording.native("read"), recording.helper("[gc]"));
    recording.sample(5, Interpreter, &[main.at(0), work.at(0)]);
    recording.sample(4, Jit, &[main.at(1), work.at(0)]);
    recording.sample(1, Helper, &[main.at(1), work.at(0), gc]);
    recording.sample(2, Host, &[main.at(1), work.at(1), native]);
    recording.status = Status::Waiting;
    recording.sample(3, Host, &[main.at(1), work.at(1), native]);
    recording.status = Status::Unknown;
    recording.sample(1, Interpreter, &[main.at(1)]).ticks(4, Spot::IDLE);
    recording
}

/// A run in which line 2 makes three tables of 100 bytes and keeps one, beside 50 unowned bytes
/// that were there before.
fn traced() -> Recording {
    let mut recording = Recording::new(1000);
    let make = recording.function("make", "a.lua", 1, &[("NEW", 2)]);
    let new = |address| Event::Allocate { address, kind: 1, size: 100, birth: Birth::Nursery };
    let epoch = recording.epoch;
    recording.ticks(10, make.at(0)).trace([
        Event::Start { deaths: Deaths::Explicit, time: 0 },
        Event::Kind { kind: 1, size: 0, name: b"table" },
        Event::Kind { kind: 2, size: 0, name: b"other" },
        Event::Epoch { epoch },
        Event::Site { location: make.start },
        new(0x100),
        new(0x200),
        new(0x300),
        Event::Unowned { kind: 2, bytes: 50 },
        Event::CollectionStart { major: true, time: 2_000_000 },
        Event::Free { address: 0x100 },
        Event::Free { address: 0x200 },
        Event::CollectionEnd { major: true, time: 5_000_000 },
        Event::End { time: 10_000_000 },
    ]);
    recording
}

#[test]
fn all_exports_have_the_reports_stacks_and_total() {
    let (main, work) = ("(main) (a.lua)", "work (a.lua:3)");
    assert_all_give(
        &every_state().finish(),
        &[
            (&[main], 1),
            (&[main, work], 9),
            (&[main, work, "read"], 5),
            (&[main, work, "[gc]"], 1),
            (&["[idle]"], 4),
        ],
    );
}

#[test]
fn a_stack_that_is_too_deep_keeps_its_leaf_under_a_mark() {
    let mut recording = Recording::new(1000);
    let deep = recording.function("deep", "a.lua", 1, &[("CALL", 2)]);
    let leaf = recording.function("leaf", "a.lua", 5, &[("ADD", 6)]);
    let mut frames = vec![deep.at(0); MAX_DEPTH];
    frames[MAX_DEPTH - 1] = leaf.at(0);
    recording.ticks(7, leaf.at(0)).walk(7, true, &frames);
    let mut stack = vec!["deep (a.lua:1)"; MAX_DEPTH + 1];
    (stack[0], stack[MAX_DEPTH]) = ("[cut]", "leaf (a.lua:5)");
    assert_all_give(&recording.finish(), &[(&stack, 7)]);
}

#[test]
fn a_run_without_samples_exports_nothing_but_exports() {
    for recording in [Recording::new(1000), Recording::new(0), Recording::midway(1000, 9)] {
        assert_all_give(&recording.finish(), &[]);
        assert_all_give(&recording.unfinished(), &[]);
    }
}

#[test]
fn ticks_that_the_sender_counted_are_there_with_or_without_a_rate() {
    for mut recording in [Recording::new(1000), Recording::midway(1000, 9)] {
        let vm = recording.add_vm("firmware");
        let code = recording.function("blink", "a.tiny", 1, &[("ADD", 2)]).code;
        for (bucket, ticks) in [
            (Bucket::Idle, 5),
            (Bucket::State(Interpreter), u32::MAX),
            (Bucket::Instruction { code, offset: 0, state: Interpreter }, u32::MAX),
        ] {
            recording.record(Tally { vm, bucket, ticks });
        }
        let expected = [(&["blink (a.tiny:1)"][..], u32::MAX.into()), (&["[idle]"], 5)];
        assert_all_give(&recording.finish(), &expected);
    }
}

#[test]
fn awkward_names_stay_separate_frames_of_plain_text() {
    let more: [&[u8]; 6] = [b"a", b"a ", b"a 1", b"# a", b"[idle]", b"<!--<script>"];
    let names = [&crate::names::NAMES[..], &more].concat();
    let mut recording = Recording::new(1000);
    for &name in &names {
        let function = recording.add_source(name).function(name, name, 1, &[("CALL", 1)]);
        let native = recording.native(name);
        recording.sample(1, Host, &[function.at(0), native]).sample(2, Host, &[native]);
    }
    recording.ticks(3, Spot::IDLE);
    for (format, stacks) in all_exports(&recording.finish()) {
        let rows = |depth, samples| {
            stacks.iter().filter(|&(stack, &it)| (stack.len(), it) == (depth, samples)).count()
        };
        assert_eq!([rows(2, 1), rows(1, 2), rows(1, 3)], [names.len(), names.len(), 1], "{format}");
        assert!(!stacks.keys().flatten().any(|frame| frame.contains(char::is_control)), "{format}");
    }
}

#[test]
fn different_functions_of_one_name_and_place_stay_apart() {
    let mut recording = Recording::new(1000);
    for (samples, opcode) in [(1, "ADD"), (2, "SUB")] {
        let function = recording.function("f", "chunk", 1, &[(opcode, 1)]);
        recording.sample(samples, Interpreter, &[function.at(0)]);
    }
    assert_all_give(&recording.finish(), &[(&["f (chunk:1)"], 1), (&["f (chunk:1) #2"], 2)]);
}

#[test]
fn a_long_sample_counts_once_for_each_period_where_a_format_has_no_times() {
    let mut recording = Recording::new(1000);
    let f = recording.function("f", "a.lua", 1, &[("ADD", 1)]);
    recording.sample(3, Interpreter, &[f.at(0)]).status = Status::Preempted;
    recording.sample(2, Interpreter, &[f.at(0)]).period = 100;
    let bytes = recording.equal_ticks(1_000_001, Spot::IDLE).finish();
    let expected = add_up([(vec!["f (a.lua:1)".into()], 5), (vec!["[idle]".into()], 100_000_100)]);
    assert_eq!(
        (folded::stacks(&read(&bytes)), firefox::stacks(&read(&bytes))),
        (expected.clone(), expected)
    );
}
