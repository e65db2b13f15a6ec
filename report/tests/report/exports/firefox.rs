//! The Firefox Profiler's format.

use opscope_format::Flags;
use opscope_format::record::{FlagName, Text};
use opscope_report::export::firefox;
use opscope_report::synthetic::Recording;
use serde_json::{Value, json};

use super::{Stacks, add_up, every_state, read, traced};

fn export(recording: &[u8]) -> Value {
    let mut out = Vec::new();
    firefox::write(&read(recording), &mut out).unwrap();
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

pub fn stacks(recording: &[u8]) -> Stacks {
    let document = export(recording);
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
        format!("{} from {start} to {end}", string(thread, name))
    });
    rows.collect()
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
    let expected = json!([["main", 20, 1.0], ["worker", 3, 1.0], ["main", 20, 21.0]]);
    assert_eq!(Value::from_iter(tracks), expected);
}

#[test]
fn a_flag_is_a_marker_for_as_long_as_it_is_the_highest() {
    let mut recording = Recording::new(1000);
    let function = recording.function("f", "a.lua", 1, &[("ADD", 1)]);
    recording.record(FlagName { vm: 0, flag: 20, name: Text(b"parsing") });
    for (flags, ticks) in [(1 << 15, 20), (1 << 19 | 1 << 15, 50), (0, 30)] {
        recording.flags = Flags(flags);
        recording.ticks(ticks, function.at(0));
    }
    let markers = markers(&export(&recording.finish())["threads"][0]);
    let moments = &recording.profile().timelines[0].moments;
    let [first, set, cleared] = [0, 20, 70].map(|tick| moments[tick].time as f64 / 1e6);
    let expected = [
        format!("Flag 16 from {first:?} to {set:?}"),
        format!("parsing from {set:?} to {cleared:?}"),
    ];
    assert_eq!(markers, expected);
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
