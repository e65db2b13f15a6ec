//! Filters give what counting the samples one by one gives, and every view agrees with the JSON.

mod refusals;
pub mod server;
mod views;
pub mod windows;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use opscope_format::Status;
use opscope_report::tables::FunctionId;
use opscope_report::{Filter, Options, Profile, Time};
use serde_json::{Value, json};

use crate::view::json;
use server::{Sample, server};

type Keeps = fn(&Sample) -> bool;

pub fn seconds(seconds: f64) -> Option<Time> {
    Some(Time::SinceStart(Duration::from_secs_f64(seconds)))
}

pub fn words(words: &[&str]) -> Vec<String> {
    words.iter().map(|&word| word.into()).collect()
}

pub fn routes(routes: &[&str]) -> Vec<(String, String)> {
    routes.iter().map(|&route| ("route".into(), route.into())).collect()
}

/// Each kind of filter for the [`server`], and the samples that it must keep.
fn filters() -> Vec<(Filter, Keeps)> {
    let (all, last) = (Filter::default, Some(Duration::from_millis(2500)));
    vec![
        (all(), |_| true),
        (Filter { vm: Some("back".into()), ..all() }, |it| it.vm == 1),
        (Filter { vm: Some("1".into()), last, ..all() }, |it| it.vm == 0 && it.time > 7500),
        (Filter { cpu: true, ..all() }, Sample::is_on_cpu),
        (Filter { from: seconds(5.5), ..all() }, |it| it.time > 5500),
        (Filter { to: seconds(1.234), ..all() }, |it| it.time <= 1234),
        (Filter { last, ..all() }, |it| it.time > 7500),
        (Filter { last, to: seconds(6.0), ..all() }, |it| (3501..=6000).contains(&it.time)),
        (Filter { flags: words(&["18"]), ..all() }, |it| it.flag == 18),
        (Filter { flags: words(&["warm-up", "16"]), ..all() }, |it| it.flag != 18),
        (Filter { labels: routes(&["/a"]), ..all() }, |it| it.route == Some("/a")),
        (Filter { labels: routes(&["/a", "/b"]), ..all() }, |it| it.route.is_some()),
        (Filter { focus: words(&["parse"]), ..all() }, |it| it.has("parse")),
        (Filter { focus: words(&["[gc]", "rea"]), ..all() }, |it| it.has("[gc]") || it.has("read")),
        (Filter { focus: words(&["server.lua:33"]), ..all() }, |it| it.has("render")),
        (Filter { ignore: words(&["read", "serve"]), ..all() }, |it| {
            !it.has("read") && !it.has("serve")
        }),
        (
            Filter {
                vm: Some("front".into()),
                cpu: true,
                from: seconds(3.0),
                to: seconds(9.0),
                flags: words(&["17", "18"]),
                labels: routes(&["/b"]),
                focus: words(&["render"]),
                ignore: words(&["escape"]),
                ..all()
            },
            |it| {
                (it.vm == 0 && it.is_on_cpu() && (3001..=9000).contains(&it.time) && it.flag != 16)
                    && (it.route == Some("/b") && it.has("render") && !it.has("escape"))
            },
        ),
    ]
}

pub fn read(recording: &[u8], filter: &Filter) -> Profile {
    Profile::read(recording, &Options { filter: filter.clone(), ..Options::default() }).unwrap()
}

/// How many samples have each key, where a sample counts once for each of its own.
fn tally<K: Ord>(samples: &[Sample], keys: impl Fn(&Sample) -> Vec<K>) -> BTreeMap<K, u64> {
    let mut counts = BTreeMap::new();
    for key in samples.iter().flat_map(|sample| BTreeSet::from_iter(keys(sample))) {
        *counts.entry(key).or_default() += 1;
    }
    counts
}

/// A figure of each row of a JSON list that has any, by another key.
fn column(rows: &Value, key: &str, figure: &str) -> BTreeMap<String, u64> {
    let key = |row: &Value| row[key].as_str().map_or_else(|| row[key].to_string(), Into::into);
    let rows = rows.as_array().unwrap().iter().map(|row| (key(row), row[figure].as_u64().unwrap()));
    rows.filter(|row| row.1 != 0).collect()
}

#[test]
fn each_filter_keeps_exactly_its_samples() {
    let (recording, all) = server();
    for (filter, keeps) in filters() {
        let samples = Vec::from_iter(all.iter().filter(|it| keeps(it)).cloned());
        let count = |test: Keeps| samples.iter().filter(|it| test(it)).count();
        let profile = read(&recording, &filter);
        let report = json(&profile);
        assert_eq!(
            (&report["complete"], &report["caveats"]),
            (&json!(true), &json!([])),
            "{filter}"
        );
        let states = ["total", "idle", "waiting", "preempted"].map(|it| &report["samples"][it]);
        let expected = [
            samples.len(),
            count(|it| it.stack.is_empty()),
            count(|it| it.status == Status::Waiting),
            count(|it| it.status == Status::Preempted),
        ];
        assert_eq!(states, expected, "{filter}");

        let names = |frames: &[(&str, u32)]| frames.iter().map(|it| it.0.to_owned()).collect();
        let leaf = |it: &Sample| names(&it.stack[it.stack.len().saturating_sub(1)..]);
        let line = |it: &Sample| it.stack.iter().rfind(|it| it.1 != 0).map(|it| it.1.to_string());
        for (rows, key, figure, expected) in [
            ("functions", "name", "self", tally(&samples, leaf)),
            ("functions", "name", "total", tally(&samples, |it| names(&it.stack))),
            ("lines", "line", "samples", tally(&samples, |it| Vec::from_iter(line(it)))),
            ("flags", "flag", "samples", tally(&samples, |it| vec![it.flag.to_string()])),
            ("labels", "value", "samples", tally(&samples, |it| words(it.route.as_slice()))),
        ] {
            assert_eq!(column(&report[rows], key, figure), expected, "{filter}: {rows} {figure}");
        }

        let name = |function: FunctionId| &*profile.tables[function].name;
        let calls = profile.calls.iter();
        let calls = calls.map(|it| ((name(it.caller), name(it.callee)), it.total.all.samples));
        let pairs = |it: &Sample| it.stack.windows(2).map(|pair| (pair[0].0, pair[1].0)).collect();
        assert_eq!(BTreeMap::from_iter(calls), tally(&samples, pairs), "{filter}");
        let lines = profile.functions.iter().flat_map(|it| &it.line_totals);
        let on_stack = |it: &Sample| it.stack.iter().map(|it| it.1).filter(|&it| it != 0).collect();
        let lines = BTreeMap::from_iter(lines.map(|(&line, weight)| (line, weight.samples)));
        assert_eq!(lines, tally(&samples, on_stack), "{filter}");
    }
}

#[test]
fn the_length_is_that_of_the_selection() {
    let (recording, all) = server();
    let length = |filter| read(&recording, &filter).heading.nanos / 1_000_000;
    assert_eq!(length(Filter::default()), 10_000);
    assert_eq!(length(Filter { from: seconds(2.5), to: seconds(4.0), ..Filter::default() }), 1500);
    assert_eq!(length(Filter { from: seconds(9.0), to: seconds(99.0), ..Filter::default() }), 1000);
    let on_cpu = all.iter().filter(|it| it.is_on_cpu()).count() as u64;
    assert_eq!(length(Filter { cpu: true, ..Filter::default() }), on_cpu);
}

#[test]
fn the_profile_of_a_vm_is_the_same_without_reading_again() {
    let (recording, _) = server();
    let options = Options { stack_lines: true, ..Options::default() };
    let whole = Profile::read(&recording[..], &options).unwrap();
    let (part, again) = (
        whole.of_vms(&[whole.vms[1].vm]),
        read(&recording, &Filter { vm: Some("back".into()), ..Filter::default() }),
    );
    for key in ["seconds", "samples", "functions", "lines", "opcodes", "flags", "labels", "vms"] {
        assert_eq!(json(&part)[key], json(&again)[key], "{key}");
    }
    assert_eq!(part.calls.len(), again.calls.len());
}
