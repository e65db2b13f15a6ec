//! A filter that matches nothing, or that a recording cannot answer, says so.

use std::time::Duration;

use opscope_format::State::Interpreter;
use opscope_format::record::{Begin, Bucket, Count, Counting, Measurement, Tally, Text};
use opscope_report::synthetic::Recording;
use opscope_report::{Filter, Options, Profile, Time};

use super::server::server;
use super::{read, routes, seconds, words};
use crate::view::problems;

fn refusal(recording: &[u8], filter: Filter) -> String {
    Profile::read(recording, &Options { filter, ..Options::default() }).unwrap_err().to_string()
}

#[test]
fn a_filter_that_leaves_nothing_tells_what_there_is() {
    let ((recording, _), all) = (server(), Filter::default);
    for (filter, expected) in [
        (
            Filter { from: seconds(10.0), ..all() },
            "--from 10 selects nothing: the recording is from 0 to 10 seconds after its start",
        ),
        (
            Filter { from: seconds(3.0), to: seconds(2.0), ..all() },
            "--from 3 --to 2 selects nothing",
        ),
        (Filter { flags: words(&["3"]), ..all() }, "flags are 16, 17 (warm-up), 18"),
        (Filter { labels: routes(&["/c"]), ..all() }, "labels are route=/a, route=/b"),
        (Filter { focus: words(&["\x1bnone"]), ..all() }, "has no function \\x1bnone"),
        (Filter { focus: words(&["read"]), ignore: words(&["main"]), ..all() }, "no sample passes"),
        (Filter { vm: Some("3".into()), ..all() }, "no VM 3; it has 1 (front), 2 (back)"),
    ] {
        let refusal = refusal(&recording, filter);
        assert!(refusal.contains(expected), "{refusal}");
    }
    // A line outside all recorded functions is not taken for the top level, which is around them all.
    let mut script = Recording::new(1000);
    let main = script.function("", "a.lua", 0, &[("CALL", 9)]);
    let script = script.sample(5, Interpreter, &[main.at(0)]).finish();
    let refusal = refusal(&script, Filter { focus: words(&["a.lua:3"]), ..all() });
    assert!(refusal.contains("has no function a.lua:3"), "{refusal}");

    let mistyped = Filter { flags: words(&["17", "typo"]), labels: routes(&["/a", "/c"]), ..all() };
    let expected =
        ["No selected sample has the flag typo.", "No selected sample has the label route=/c."];
    assert_eq!(problems(&read(&recording, &mistyped)), expected);
    let ignoring = read(&recording, &Filter { ignore: words(&["none"]), ..all() });
    assert_eq!(problems(&ignoring), ["No sample has a function none to focus on or to ignore."]);
}

#[test]
fn a_recording_that_lacks_what_a_filter_goes_by_says_so() {
    let (all, mut plain) = (Filter::default, Recording::midway(1000, 0));
    let (program, unix_time, process) = (Text(b""), 0, 0);
    plain.record(Begin {
        repeat: false,
        time: 0,
        hz: 1000,
        waiting: false,
        unix_time,
        process,
        program,
    });
    plain.add_vm("main");
    let f = plain.function("f", "a.lua", 1, &[("ADD", 1)]);
    let mut tallied = plain.clone();
    let plain = plain.ticks(10, f.at(0)).finish();
    let tallied =
        tallied.ticks(10, f.at(0)).record(Tally { vm: 0, bucket: Bucket::Idle, ticks: 5 }).finish();
    let noon = Time::OfDay { clock: Duration::from_secs(12 * 3600), utc_offset: |_| 0 };
    for (recording, filter, expected) in [
        (
            &plain,
            Filter { cpu: true, ..all() },
            "cannot answer --cpu: a run does not tell running from",
        ),
        (&plain, Filter { labels: routes(&["/a"]), ..all() }, "route=/a: it has no labels"),
        (&plain, Filter { from: Some(noon), ..all() }, "--from 12:00:00: it has no time of day"),
        (&tallied, Filter { to: seconds(0.005), ..all() }, "totals and no single samples"),
        (&tallied, Filter { flags: words(&["16"]), ..all() }, "totals and no single samples"),
        (&Recording::new(0).finish(), Filter { cpu: true, ..all() }, "with sampling off"),
    ] {
        let refusal = refusal(recording, filter);
        assert!(refusal.contains(expected), "{refusal}");
    }
    let focused = read(&plain, &Filter { focus: words(&["f"]), ..all() });
    assert!(
        focused.states.total().samples == 10 && problems(&focused)[0].contains("no call stacks")
    );
}

#[test]
fn totals_for_a_whole_run_are_those_of_the_selected_runs_or_are_left_out() {
    let run = |faults, hz| {
        let mut recording = Recording::new(hz);
        let f = recording.function("f", "a.lua", 1, &[("ADD", 1)]);
        let (event, reason) = (Text(b"page_faults"), Text(b""));
        recording.record(Counting { vm: 0, on: true, time: 0 }).sample(
            100,
            Interpreter,
            &[f.at(0)],
        );
        recording.record(Count { vm: 0, code: f.code, table: 0, counter: 0, total: faults });
        recording.record(Measurement { event, value: Some(faults), scaled: false, reason }).finish()
    };
    let recording = [run(7, 1000), run(20, 100)].concat();
    let figures = |filter| {
        let Profile { counters, counts, heading, .. } = read(&recording, &filter);
        let faults = counters.first().and_then(|it| it.value);
        (faults, counts.map(|it| it.executed()), heading.hz_asked, heading.nanos / 1_000_000)
    };
    assert_eq!(figures(Filter::default()), (Some(27), Some(27), None, 1100));
    let second = Filter { vm: Some("2".into()), ..Filter::default() };
    assert_eq!(figures(second), (Some(20), Some(20), Some(100), 1000));
    let late = Filter { from: seconds(0.5), ..Filter::default() };
    assert_eq!(figures(late.clone()), (None, None, Some(100), 500));
    let problems = problems(&read(&recording, &late));
    assert!(problems[0].starts_with("The counters") && problems[1].starts_with("The exact counts"));
}
