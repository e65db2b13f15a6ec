//! The time by label, how often each was set, and the bound on a key's values.

use opscope_format::State::Interpreter;
use opscope_format::record::{Label, OTHER_VALUES, Text};
use opscope_format::{Spot, Status};
use opscope_report::json::{Extras, write_with};
use opscope_report::synthetic::Recording;
use opscope_report::tables::MAX_LABEL_VALUES;
use opscope_report::{Filter, Profile, labels};
use serde_json::{Value, json};

use crate::filters::{read, routes, seconds, words};
use crate::view::{json, page, problems, report};

pub fn label(recording: &mut Recording, set: u32, key: &str, value: &str) {
    recording.record(Label { set, key: Text(key.as_bytes()), value: Text(value.as_bytes()) });
}

/// Ten seconds of two VMs. Each 100 ms of each has two requests for `/a` that take 15 ms and wait 5
/// more, ten for `/b` that take 1 ms, one for `/c` that takes none, 10 ms without a route, and idling.
fn shop() -> Vec<u8> {
    let mut recording = Recording::new(1000);
    let f = recording.function("f", "a.lua", 1, &[("X", 1)]).at(0);
    for (set, route) in [(1, "/a"), (2, "/b"), (3, "/c"), (4, "/b")] {
        label(&mut recording, set, "route", route);
    }
    label(&mut recording, 4, "user", "ann");
    recording.add_vm("second");
    for _ in 0..100 {
        for vm in 0..2 {
            recording.vm = vm;
            let (running, waiting) = (Status::Running, Status::Waiting);
            for (set, status, count) in [
                (1, running, 30),
                (1, waiting, 10),
                (2, running, 5),
                (4, running, 5),
                (0, running, 10),
            ] {
                (recording.labels, recording.status) = (set, status);
                recording.sample(count, Interpreter, &[f]);
            }
            recording.equal_ticks(40, Spot::IDLE).label_counts(&[(1, 2), (2, 10), (3, 1)]);
        }
        recording.tell_time();
    }
    recording.finish()
}

fn screen(profile: &Profile) -> String {
    page(|page| labels::write(profile, &profile.by_label("route").unwrap(), 25, page))
}

/// The count of a route, and its seconds for each.
fn each(profile: &Profile, route: &str) -> Value {
    let report = json(profile);
    let row = report["labels"].as_array().unwrap().iter().find(|it| it["value"] == route).unwrap();
    json!([row["count"], row["seconds_each"]])
}

#[test]
fn each_value_has_its_time_its_count_and_its_time_for_each() {
    let profile = read(&shop(), &Filter::default());
    let screen = screen(&profile);
    let expected = [
        "  Share    Time  Of CPU     CPU  Samples  Count     Each  CPU each  route",
        "  66.7%  8.00 s   60.0%  6.00 s    8,000    400  20.0 ms   15.0 ms  /a",
        "  16.7%  2.00 s   20.0%  2.00 s    2,000  2,000  1.00 ms   1.00 ms  /b",
        "                                            200                     /c",
        "  16.7%  2.00 s   20.0%  2.00 s    2,000                            (no route)",
    ];
    assert_eq!(Vec::from_iter(screen.lines().skip(2).take(5)), expected, "{screen}");
    assert!(report(&profile).contains("use --by route\n"));

    let (by, mut out) = (profile.by_label("route").unwrap(), Vec::new());
    write_with(&profile, Extras { by: Some(&by), ..Extras::default() }, &mut out).unwrap();
    let rows = &serde_json::from_slice::<Value>(&out).unwrap()["by"];
    let first = json!({"key": "route", "value": "/a", "samples": 8000, "seconds": 8.0, "cpu_seconds": 6.0,
        "count": 400, "seconds_each": 0.02, "cpu_seconds_each": 0.015, "share": 8.0 / 12.0});
    assert_eq!(rows[0], first);
    assert_eq!([&rows[3]["value"], &rows[3]["seconds"]], [&json!(null), &json!(2.0)]);
    let refusal = profile.by_label("path").unwrap_err().to_string();
    assert_eq!(refusal, "the recording has no label with the key path; its keys are: route, user");
}

#[test]
fn counts_follow_the_filters_that_they_can_and_are_left_out_under_the_others() {
    let (shop, all) = (shop(), Filter::default);
    let user = vec![("user".into(), "ann".into())];
    for (filter, route, expected) in [
        (Filter { vm: Some("second".into()), ..all() }, "/a", json!([200, 0.02])),
        (Filter { from: seconds(2.0), to: seconds(5.0), ..all() }, "/a", json!([120, 0.02])),
        (Filter { cpu: true, ..all() }, "/a", json!([400, 0.015])),
        (Filter { labels: routes(&["/b"]), ..all() }, "/b", json!([2000, 0.001])),
        (Filter { labels: user, ..all() }, "/b", json!([null, null])),
        (Filter { focus: words(&["f"]), ..all() }, "/a", json!([null, null])),
        (Filter { flags: words(&["16"]), ..all() }, "/a", json!([null, null])),
        // The flush at 2.1 s tells of two requests whose time is before the window.
        (Filter { from: seconds(2.05), to: seconds(2.2), ..all() }, "/a", json!([8, null])),
    ] {
        assert_eq!(each(&read(&shop, &filter), route), expected, "{filter}");
    }
    assert_eq!(read(&shop, &Filter { labels: routes(&["/b"]), ..all() }).labels.len(), 2);
    let focused = screen(&read(&shop, &Filter { focus: words(&["f"]), ..all() }));
    assert!(focused.contains("cannot be filtered") && !focused.contains("Each"), "{focused}");
}

/// A run with one sample of each route.
fn run_of(routes: impl IntoIterator<Item = String>) -> Vec<u8> {
    let mut recording = Recording::new(1000);
    let f = recording.function("f", "a.lua", 1, &[("X", 1)]).at(0);
    for (set, route) in (1..).zip(routes) {
        label(&mut recording, set, "route", &route);
        recording.labels = set;
        recording.ticks(1, f).label_counts(&[(set, 1)]);
    }
    recording.finish()
}

#[test]
fn past_the_bound_values_are_one_row_and_a_filter_on_one_stays_exact() {
    let runs = (0..12).flat_map(|run| run_of((0..1000).map(|it| format!("/{run}/{it}"))));
    let runs = Vec::from_iter(runs);
    let profile = read(&runs, &Filter::default());
    let rest = &profile.labels[0];
    assert_eq!((&*rest.value, rest.weight.samples, rest.count), (OTHER_VALUES, 2000, Some(2000)));
    assert_eq!(profile.tables.label_sets.len(), MAX_LABEL_VALUES + 1);
    assert_eq!(
        problems(&profile),
        ["The label route has over 10,000 values. The rest are one row, [other]."]
    );

    let last = read(&runs, &Filter { labels: routes(&["/11/999"]), ..Filter::default() });
    assert_eq!((each(&last, "/11/999"), problems(&last)), (json!([1, 0.001]), vec![]));
}

#[test]
fn a_filter_on_a_value_that_the_recorder_may_have_dropped_says_so() {
    let runs = [run_of(["/a".into()]), run_of([OTHER_VALUES.into()])].concat();
    let profile = read(&runs, &Filter { labels: routes(&["/a"]), ..Filter::default() });
    assert!(problems(&profile)[0].contains("--label cannot find"));
}
