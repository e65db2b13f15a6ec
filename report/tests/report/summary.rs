//! The report on one screen.

use opscope_format::State::{Helper, Host, Interpreter};
use opscope_format::record::{Measurement, Text};
use opscope_format::{Spot, Status};
use opscope_report::synthetic::Recording;
use serde_json::json;

use crate::view::{json, report};

/// A run with a little of everything.
pub fn example() -> Recording {
    let mut recording = Recording::new(1000);
    recording
        .add_source("local function fill(t)\n  t[#t + 1] = {}\n\n  io.read()\nend\nfill({})\n");
    let main = recording.function("", "a.lua", 0, &[("CALL", 6)]);
    let fill = recording.function(
        "fill",
        "a.lua",
        1,
        &[("LEN", 2), ("NEWTABLE", 2), ("CALL", 4), ("RETURN", 5)],
    );
    let (read, gc) = (recording.native("io.read"), recording.helper("[gc]"));
    recording.sample(400, Interpreter, &[main.at(0), fill.at(0)]);
    recording.sample(150, Interpreter, &[main.at(0), fill.at(1)]);
    recording.sample(50, Helper, &[main.at(0), fill.at(1), gc]);
    recording.ticks(200, Spot::IDLE).status = Status::Waiting;
    recording.sample(200, Host, &[main.at(0), fill.at(2), read]);
    recording
}

#[test]
fn the_report_has_every_table() {
    let mut recording = example();
    (recording.sampler_cpu, recording.writer_cpu) = (Some(20_000_000), Some(500_000));
    assert_eq!(report(&recording.profile()), include_str!("summary.txt"));
}

#[test]
fn preempted_time_has_a_column_once_there_is_enough_of_it_to_matter() {
    for (samples, expected) in [(40, None), (200, Some("20.0%  slow"))] {
        let mut recording = example();
        let slow = recording.function("slow", "b.lua", 1, &[("ADD", 1)]);
        recording.status = Status::Preempted;
        recording.sample(samples, Interpreter, &[slow.at(0)]);
        let shown = report(&recording.profile());
        assert_eq!(shown.matches("Preempted").count(), expected.map_or(0, |_| 2), "{shown}");
        assert!(expected.is_none_or(|row| shown.contains(row)), "{shown}");
    }
}

#[test]
fn a_run_without_samples_says_so() {
    for (hz, heading) in [(10_000, "test: 0 s, no samples\n"), (0, "test: 0 s, sampling off\n")] {
        let profile = Recording::new(hz).profile();
        assert_eq!(report(&profile), heading);
        let report = json(&profile);
        assert_eq!(report["hz"], json!({"asked": hz, "achieved": null}));
        assert_eq!((&report["complete"], &report["functions"]), (&json!(true), &json!([])));
        assert_eq!(report["counters"].get("page_faults"), Some(&json!(null)));
    }
}

#[test]
fn counters_show_their_rates_or_why_they_are_missing() {
    let mut recording = Recording::new(0);
    for (event, value, scaled, reason) in [
        ("cpu_cycles", Some(400), false, ""),
        ("cpu_cycles", Some(600), false, ""),
        ("instructions", Some(2500), true, ""),
        ("branch_instructions", Some(200), false, ""),
        ("branch_misses", Some(3), false, ""),
        ("cache_misses", Some(9), false, ""),
        ("cache_references", None, false, "no such counter"),
        ("bus_cycles", None, false, "no such counter"),
    ] {
        recording.record(Measurement {
            event: Text(event.as_bytes()),
            value,
            scaled,
            reason: Text(reason.as_bytes()),
        });
    }
    let profile = recording.profile();
    let shown = report(&profile);
    assert!(shown.contains("2.50 per cycle; scaled up") && shown.contains("1.5% of branches"));
    assert!(shown.contains("cache_misses\n"), "{shown}");
    assert!(shown.ends_with("Not measured: cache_references, bus_cycles\n  no such counter\n"));
    let report = json(&profile);
    assert_eq!(
        (&report["counters"]["cpu_cycles"], &report["counters"]["bus_cycles"]),
        (&json!(1000), &json!(null))
    );
    assert_eq!(report["counter_notes"]["instructions"], json!({"scaled": true, "reason": null}));
}
