//! The Firefox Profiler's format.

use opscope_format::heap::{Deaths, Event};
use opscope_format::{Flags, State, Status};
use opscope_report::export::firefox;
use opscope_report::synthetic::Recording;
use opscope_report::{Filter, Profile};
use serde_json::{Value, json};

use super::{Stacks, add_up, after, every_state, labelled, select, traced};

fn export(recording: &[u8]) -> Value {
    export_part(recording, Filter::default())
}

fn export_part(recording: &[u8], filter: Filter) -> Value {
    write(&select(recording, filter))
}

fn write(profile: &Profile) -> Value {
    let mut out = Vec::new();
    firefox::write(profile, &mut out).unwrap();
    serde_json::from_slice(&out).unwrap()
}

fn items(array: &Value) -> &[Value] {
    array.as_array().unwrap()
}

/// The entry of `column` that `index` refers to.
fn follow<'a>(column: &'a Value, index: &Value) -> &'a Value {
    &column[index.as_u64().unwrap() as usize]
}

fn frame<'a>(thread: &'a Value, stack: &Value, column: &str) -> &'a Value {
    follow(&thread["frameTable"][column], follow(&thread["stackTable"]["frame"], stack))
}

fn string(thread: &Value, index: &Value) -> String {
    follow(&thread["stringArray"], index).as_str().unwrap().into()
}

pub fn stacks(profile: &Profile) -> Stacks {
    let document = write(profile);
    assert!(!items(&document["threads"]).is_empty(), "the viewer needs a track");
    add_up(items(&document["threads"]).iter().flat_map(|thread| {
        let (samples, callers) = (&thread["samples"], &thread["stackTable"]["prefix"]);
        items(&samples["stack"]).iter().zip(items(&samples["weight"])).map(move |(leaf, weight)| {
            let caller = |stack: &&Value| Some(follow(callers, stack)).filter(|it| !it.is_null());
            let name = |stack| follow(&thread["funcTable"]["name"], frame(thread, stack, "func"));
            let stack = std::iter::successors(Some(leaf), caller);
            let mut names = Vec::from_iter(stack.map(|stack| string(thread, name(stack))));
            names.reverse();
            (names, weight.as_u64().unwrap())
        })
    }))
}

fn markers(thread: &Value) -> Vec<String> {
    let markers = &thread["markers"];
    let rows = items(&markers["name"]).iter().enumerate().map(|(at, name)| {
        let (start, end) = (&markers["startTime"][at], &markers["endTime"][at]);
        let data = &markers["data"][at];
        let text = data.get("value").or(data.get("text"));
        let text = text.map_or("".into(), |text| format!(" {}", string(thread, text)));
        format!("{}{text} from {start} to {end}", string(thread, name))
    });
    rows.filter(|it| !it.contains("does not tell running from waiting")).collect()
}

#[test]
fn each_sample_has_its_time_and_the_category_of_its_state() {
    let document = export(&every_state().finish());
    let thread = &document["threads"][0];
    let category =
        |stack| follow(&document["meta"]["categories"], frame(thread, stack, "category"));
    let categories = Vec::from_iter(items(&thread["samples"]["stack"]).iter().map(category));
    let spans = (categories.chunk_by(|a, b| a == b))
        .map(|span| format!("{} {}", span[0]["name"].as_str().unwrap(), span.len()));
    let expected = "Interpreter 5, JIT 4, Helper 1, Host 2, Waiting 3, Interpreter 1, Idle 4";
    assert_eq!(Vec::from_iter(spans).join(", "), expected);
    assert_eq!(thread["samples"]["timeDeltas"], json!(vec![1.0; 20]));
    let cpu = [&[1000; 12][..], &[0; 3], &[1000], &[0; 4]].concat();
    assert_eq!(thread["samples"]["threadCPUDelta"], json!(cpu));
}

#[test]
fn each_vm_is_a_track_and_merged_runs_follow_one_another() {
    let mut recording = every_state();
    let function = recording.function("job", "b.lua", 1, &[("ADD", 1)]);
    recording.add_vm("worker");
    recording.ticks(3, function.at(0));
    let document = export(&[recording.finish(), every_state().finish()].concat());
    let tracks = (items(&document["threads"]).iter())
        .map(|it| json!([it["name"], it["samples"]["length"], it["samples"]["timeDeltas"][0]]));
    let expected =
        json!([["main in test", 20, 1.0], ["worker in test", 3, 1.0], ["main in test", 20, 21.0]]);
    assert_eq!(Value::from_iter(tracks), expected);
}

#[test]
fn a_flag_or_a_label_is_a_marker_for_as_long_as_it_holds() {
    let expected = [
        "parsing from 0.0 to 10.0",
        "Flag 16 from 10.0 to 20.0",
        "parsing from 20.0 to 30.0",
        "route /a from 0.0 to 10.0",
        "route /b from 10.0 to 20.0",
        "route /a from 20.0 to 30.0",
        "state new from 0.0 to 30.0",
    ];
    assert_eq!(markers(&export(&labelled().finish())["threads"][0]), expected);
}

#[test]
fn a_selection_starts_with_its_window_and_has_no_marker_or_cpu_time_in_its_gaps() {
    let recording = labelled().finish();
    let part = export_part(&recording, Filter { flags: vec!["parsing".into()], ..after(4) });
    let expected = [
        "Note Selected by --from 0.004 --flag parsing. from 0.0 to 26.0",
        "parsing from 0.0 to 6.0",
        "parsing from 16.0 to 26.0",
    ];
    assert_eq!(markers(&part["threads"][0])[..3], expected);
    assert_eq!(part["threads"][0]["samples"]["threadCPUDelta"], json!(vec![1000; 16]));
    assert_eq!(part["meta"]["product"], "test --from 0.004 --flag parsing");
    let start = |it: &Value| it["meta"]["startTime"].as_f64().unwrap();
    assert_eq!((start(&part) - start(&export(&recording))).round(), 4.0);
}

#[test]
fn cpu_figures_add_up_to_the_cpu_time_of_the_samples() {
    let mut recording = Recording::new(7000);
    let f = recording.function("f", "a.lua", 1, &[("ADD", 1)]);
    for status in [Status::Running, Status::Waiting, Status::Running, Status::Preempted] {
        (recording.status, recording.missed) = (status, 50);
        recording.ticks(1000, f.at(0));
    }
    let document = export(&recording.finish());
    let cpu = items(&document["threads"][0]["samples"]["threadCPUDelta"]).iter();
    let micros: u64 = cpu.map(|it| it.as_u64().unwrap()).sum();
    assert_eq!(micros, recording.profile().states.on_cpu().nanos / 1000);
}

#[test]
fn each_memory_track_has_the_markers_of_its_own_vm() {
    let mut recording = traced();
    recording.add_vm("worker");
    recording.trace([
        Event::Start { deaths: Deaths::Untraced, time: 0 },
        Event::PauseStart { time: 7_000_000 },
        Event::PauseEnd { time: 8_000_000 },
        Event::Total { bytes: 99, time: 8_000_000 },
    ]);
    let document = export(&recording.finish());
    let pauses = items(&document["counters"]).iter().map(|counter| {
        let thread = follow(&document["threads"], &counter["mainThreadIndex"]);
        assert_eq!(thread["pid"], counter["pid"]);
        markers(thread).into_iter().filter(|it| it.starts_with("GC")).collect::<String>()
    });
    assert_eq!(Vec::from_iter(pauses), ["GC pause from 2.0 to 5.0", "GC pause from 7.0 to 8.0"]);
}

#[test]
fn a_very_long_timeline_keeps_its_totals_and_its_phases_and_says_what_it_lost() {
    let mut recording = Recording::new(10_000);
    let functions = ["a", "b", "c"].map(|name| recording.function(name, "a.lua", 1, &[("ADD", 1)]));
    for round in 0..24_000 {
        recording.flags = Flags(if round < 6000 { 1 } else { 2 });
        recording.sample(50, State::Interpreter, &[functions[round % 3].at(0)]);
    }
    let profile = recording.profile();
    let (moments, grain) = (&profile.timelines[0].moments, profile.timelines[0].grain.unwrap());
    assert!(moments.len() < 1 << 20 && moments.is_sorted_by_key(|it| it.time));
    let of = |index: usize| moments.iter().filter(move |it| it.stack.unwrap().index() == index);
    assert_eq!([0, 1, 2].map(|index| of(index).map(|it| it.count).sum::<u64>()), [400_000; 3]);
    let change = moments.iter().find(|it| it.flag == 2).unwrap().time;
    assert!(change.abs_diff(30_000_000_000) <= grain && grain < 10_000_000, "{change} {grain}");
    assert!(crate::view::problems(&profile)[0].contains("too many samples to keep apart"));
}

#[test]
fn a_trace_adds_markers_and_a_memory_track() {
    let document = export(&traced().finish());
    let expected = ["GC pause from 2.0 to 5.0", "Major collection from 2.0 to 5.0"];
    assert_eq!(markers(&document["threads"][0])[1..], expected);
    let counter = &document["counters"][0];
    let sizes = items(&counter["samples"]["count"]).iter().scan(0.0, |size, change| {
        *size += change.as_f64().unwrap();
        Some(*size)
    });
    let sizes = Vec::from_iter(sizes);
    assert_eq!(counter["category"], "Memory");
    assert_eq!((sizes.iter().copied().fold(0.0, f64::max), sizes.last()), (350.0, Some(&150.0)));
}
