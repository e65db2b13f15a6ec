//! Samples that stand for several periods, equal samples in a row, and rates that are measured.

use opscope_format::State::Interpreter;
use opscope_format::record::{Counting, Gap, Lost, Rounds};
use opscope_format::{Spot, Status};
use opscope_report::diff::{Diff, Measure};
use opscope_report::synthetic::Recording;
use serde_json::json;

use crate::exports::exports_of;
use crate::view::{json, problems, read, report, stacks};

#[test]
fn each_sample_weighs_its_own_period_in_every_table() {
    let mut recording = Recording::new(1000);
    let busy = recording.function("busy", "a.lua", 1, &[("ADD", 1)]);
    let calm = recording.function("calm", "a.lua", 2, &[("NOP", 2)]);
    recording.sample(100, Interpreter, &[busy.at(0)]).period = 100;
    let profile = recording.sample(3, Interpreter, &[calm.at(0)]).profile();
    let figures = json(&profile);
    for (table, key) in
        [("functions", "self_seconds"), ("lines", "seconds"), ("opcodes", "seconds")]
    {
        assert_eq!([&figures[table][0][key], &figures[table][1][key]], [0.3, 0.1], "{table}");
    }
    assert_eq!(profile.flags[0].weight.nanos, 400_000_000);
    assert_eq!(
        (&figures["samples"]["total"], &figures["state_seconds"]["total"]),
        (&json!(103), &json!(0.4))
    );
    assert!(matches!(&problems(&profile)[..], [only] if only.contains("equivalent of 5 samples")));
    assert_eq!(figures["hz"], json!({"asked": 1000, "achieved": 1000.0}));
}

#[test]
fn missed_ticks_that_samples_cover_stay_in_their_phase_and_lower_the_rate() {
    let mut recording = Recording::new(1000);
    let [calm, crowded] = ["calm", "crowded"].map(|it| recording.function(it, "a", 1, &[("X", 1)]));
    recording.sample(300, Interpreter, &[calm.at(0)]).period = 2;
    for _ in 0..100 {
        recording.missed = 1;
        recording.sample(1, Interpreter, &[crowded.at(0)]);
    }
    let figures = json(&recording.profile());
    assert_eq!([0, 1].map(|at| &figures["functions"][at]["self_seconds"]), [0.3, 0.2]);
    assert_eq!((&figures["samples"]["missed"], &figures["seconds"]), (&json!(100), &json!(0.5)));
    assert_eq!(figures["hz"]["achieved"], 800.0);
}

#[test]
fn equal_ticks_cost_the_same_however_many_they_are() {
    let mut recording = Recording::new(1000);
    let f = recording.function("f", "a.lua", 1, &[("ADD", 1)]);
    recording.equal_ticks(1 << 40, Spot::IDLE).equal_ticks(1 << 40, f.at(0));
    let profile = recording.walk(1 << 40, false, &[f.at(0), f.at(0)]).profile();
    assert_eq!(profile.states.idle.samples, 1 << 40);
    assert_eq!(stacks(&profile), [format!("f;f {}", 1u64 << 40)]);
    assert_eq!(profile.timelines[0].moments.len(), 2);
}

#[test]
fn equal_ticks_are_shared_out_among_the_walks_that_answer_them() {
    let mut recording = Recording::new(1000);
    let [a, b, f] =
        ["a", "b", "f"].map(|name| recording.function(name, "a.lua", 1, &[("X", 1)]).at(0));
    recording.period = 2;
    recording.equal_ticks(10, f).walk_from(0, 3, false, &[a, f]).walk_from(4, 6, false, &[b, f]);
    let profile = recording.profile();
    assert_eq!(stacks(&profile), ["[caller unknown];f 1", "a;f 3", "b;f 6"]);
    let moments = profile.timelines[0].moments.iter().map(|it| (it.time / 1_000_000, it.count));
    assert_eq!(Vec::from_iter(moments), [(2, 3), (8, 1), (10, 6)]);
}

#[test]
fn more_ticks_than_any_run_can_have_are_damage() {
    let profile = read(&Recording::new(1000).equal_ticks(1 << 63, Spot::IDLE).finish()).unwrap();
    assert!(!profile.tables.complete() && profile.states.total().is_zero());
}

#[test]
fn a_run_ticked_by_hand_has_the_rate_that_was_measured() {
    let mut recording = Recording::new(10_000);
    let f = recording.function("f", "a.lua", 1, &[("ADD", 1)]);
    recording.record(Rounds { time: 1, rounds: 1 }).ticks(200, f.at(0));
    let profile = recording.record(Rounds { time: 2_000_000_000, rounds: 200 }).profile();
    let figures = json(&profile);
    assert_eq!(figures["functions"][0]["self_seconds"], 2.0);
    assert_eq!(figures["hz"], json!({"asked": null, "achieved": 100.0}));
    assert_eq!(figures["runs"][0]["hz"], 100);
    assert_eq!(profile.timelines[0].moments[199].time, 2_000_000_000);
    assert!(report(&profile).contains("200 samples at 100 Hz (ticked by hand)"));
}

#[test]
fn no_tick_is_missed_while_sampling_is_off() {
    let profile = Recording::new(0).record(Gap { of: 0, lost: Lost::Ticks, count: 5000 }).profile();
    assert_eq!((profile.states.missed, profile.caveats()), (0, vec![]));
}

#[test]
fn increases_add_up_and_are_set_against_the_time_that_was_counted() {
    let mut recording = Recording::new(1000);
    let f = recording.function("f", "a.lua", 1, &[("ADD", 1)]);
    for (on, time) in [(true, 101_000_000), (false, 301_000_000)] {
        recording.record(Counting { vm: 0, on, time });
    }
    for increase in [150, 50] {
        recording.encoder().put_counts(0, f.code, 0, [(0, increase)].into_iter());
    }
    recording.period = 2;
    let counts = recording.equal_ticks(500, f.at(0)).profile().counts.unwrap();
    assert_eq!((counts.executed(), counts.opcodes[0].nanos_each), (200, Some(1e6)));
}

/// A second of `start` at 10 kHz, three of `serve` at 1 kHz, and six of `poll` waiting at 20 Hz.
fn slowing() -> Recording {
    let mut recording = Recording::new(10_000);
    for (name, count, period, status) in [
        ("start", 10_000, 1, Status::Running),
        ("serve", 3000, 10, Status::Running),
        ("poll", 120, 500, Status::Waiting),
    ] {
        let code = recording.function(name, "a.lua", 1, &[("X", 1)]);
        (recording.period, recording.status) = (period, status);
        recording.sample(count, Interpreter, &[code.at(0)]);
    }
    recording
}

#[test]
fn a_lowered_rate_is_explained_and_is_no_fault() {
    let profile = slowing().profile();
    let screen = report(&profile);
    let expected = [
        "test: 10.0 s, 13,120 samples at up to 10,000 Hz",
        "To stay cheap, the recorder lowered its rate: on average 3,250 Hz while working, 20.0 Hz while \
         idle or waiting. Shares go by time.",
    ];
    assert_eq!(Vec::from_iter(screen.lines().take(2)), expected);
    assert_eq!(problems(&profile), [""; 0]);

    let mut late = slowing();
    late.missed = 500;
    let screen = report(&late.ticks(1, Spot::IDLE).profile());
    assert!(screen.lines().next().unwrap().ends_with("10,000 Hz, 0.5% missed"), "{screen}");
}

#[test]
fn every_export_ranks_by_time_when_periods_differ() {
    for (format, stacks) in exports_of(&slowing().profile()).into_iter().filter(|it| it.0 != "html")
    {
        let counts = stacks.iter().map(|(stack, &count)| (&stack[0][..4], count));
        let expected = [("poll", 60_000), ("serv", 30_000), ("star", 10_000)];
        assert_eq!(Vec::from_iter(counts), expected, "{format}");
    }
}

#[test]
fn a_long_tick_whose_time_is_off_does_not_end_a_stall_and_a_pause_does() {
    let stalls = |gap| {
        let mut recording = Recording::new(10_000);
        let f = recording.function("f", "a.lua", 1, &[("X", 1)]).at(0);
        recording.period = 10;
        recording.ticks(100, f).pause(gap).ticks(100, f).profile().stalls.len()
    };
    assert_eq!([40, 41].map(stalls), [1, 2]);
}

#[test]
fn a_diff_allows_for_the_error_of_a_few_long_samples_among_many_short_ones() {
    let run = |long| {
        let mut recording = Recording::new(10_000);
        let f = recording.function("f", "a.lua", 1, &[("X", 1)]).at(0);
        recording.equal_ticks(1000, f).period = 500;
        recording.equal_ticks(long, f).profile()
    };
    let is_noise = |old, new| Diff::new(&run(old), &run(new), Measure::Wall).whole.is_noise();
    assert_eq!([is_noise(2, 7), is_noise(200, 700)], [true, false]);
    assert_eq!(run(2).states.total().effective_samples().round(), 8.0);
}
