//! The data in the page. What the page does with it is for `.ci/checks/viewers` to show.

use std::collections::BTreeMap;

use opscope_format::record::{Count, Counting, Measurement, Text};
use opscope_report::Profile;
use opscope_report::export::html;
use opscope_report::synthetic::Recording;
use serde_json::{Value, json};

use super::{Stacks, add_up, every_state, read, traced};

fn export(recording: &[u8]) -> Value {
    write(&read(recording))
}

/// The data of the page, up to where a browser takes it to end.
fn write(profile: &Profile) -> Value {
    let mut out = Vec::new();
    html::write(profile, &mut out).unwrap();
    let page = String::from_utf8(out).unwrap();
    assert_eq!([page.matches("<script").count(), page.matches("</script").count()], [2, 2]);
    let (_, rest) = page.split_once(r#"<script id="data" type="application/json">"#).unwrap();
    serde_json::from_str(rest.split('<').next().unwrap()).unwrap()
}

fn numbers(array: &Value) -> impl Iterator<Item = usize> {
    array.as_array().unwrap().iter().map(|number| number.as_u64().unwrap() as usize)
}

/// The page lets functions share a name. They are numbered here from the lightest, which the
/// tests define first.
fn stacks_of(data: &Value, vm: Option<u64>) -> Stacks {
    let mut uses = BTreeMap::from([("[idle]".to_owned(), 1)]);
    let labels = Vec::from_iter(data["functions"].as_array().unwrap().iter().rev().map(|it| {
        let (name, line) = (it["name"].as_str().unwrap(), &it["line"]);
        let label = match it["file"].as_str() {
            None => name.to_owned(),
            Some(file) if line == 0 => format!("{name} ({file})"),
            Some(file) => format!("{name} ({file}:{line})"),
        };
        match uses.entry(label.clone()).and_modify(|count| *count += 1).or_insert(1) {
            1 => label,
            count => format!("{label} #{count}"),
        }
    }));
    let mut stacks = vec![Vec::new()];
    for (function, back) in numbers(&data["tree"]["function"]).zip(numbers(&data["tree"]["back"])) {
        let label = labels[labels.len() - 1 - function].clone();
        stacks.push([&stacks[stacks.len() - back][..], &[label]].concat());
    }
    let mut found = Vec::new();
    let groups = data["groups"].as_array().unwrap().iter();
    for group in groups.filter(|group| vm.is_none_or(|vm| group["vm"] == vm)) {
        if group["state"] == "idle" {
            found.push((vec!["[idle]".into()], group["weight"][0].as_u64().unwrap()));
        }
        let mut node = 0;
        for (step, samples) in numbers(&group["stacks"][0]).zip(numbers(&group["stacks"][1])) {
            node += step;
            found.push((stacks[node].clone(), samples as u64));
        }
    }
    add_up(found)
}

pub fn stacks(profile: &Profile) -> Stacks {
    stacks_of(&write(profile), None)
}

#[test]
fn a_function_has_its_source_and_bytecode_with_samples_and_counts() {
    let mut recording = every_state();
    recording.record(Counting { vm: 0, on: true, time: 0 });
    for counter in 0..2 {
        recording.record(Count { vm: 0, code: 2, table: 0, counter, total: 2 });
    }
    let data = export(&recording.finish());
    let work = json!({
        "name": "work", "kind": "code", "file": "a.lua", "line": 3, "lastLine": 5, "text": 0,
        "source": 0, "omission": null, "instructions": [[0, 4, "NEW", ""], [1, 5, "CALL", ""]],
    });
    assert_eq!(data["functions"][0], work);
    assert_eq!(data["sources"][0][3], "    local t = {}");
    let ms = |samples: u64| json!([samples, samples * 1_000_000]);
    let total =
        json!({"function": 0, "all": ms(15), "onCpu": ms(12), "lines": [[4, ms(10)], [5, ms(5)]]});
    assert_eq!(data["totals"][0], total);
    let counts = &data["scopes"][0]["counts"];
    let row = json!({
        "function": 0, "calls": 2, "executed": 4, "instructions": [2, 2], "lines": [[4, 2], [5, 2]],
    });
    assert_eq!(counts["functions"][1], row);
    let pairs = json!([{"first": "NEW", "second": "CALL", "executed": 2}]);
    assert_eq!(counts["pairs"], pairs);
}

#[test]
fn the_busiest_vms_can_be_seen_one_at_a_time() {
    let mut recording = Recording::new(1000);
    let function = recording.function("f", "a.lua", 1, &[("ADD", 1)]);
    for samples in 1..=html::MAX_VMS as u64 {
        recording.add_vm("worker");
        recording.ticks(samples, function.at(0));
    }
    let data = export(&recording.finish());
    let scopes = data["scopes"].as_array().unwrap();
    assert_eq!((scopes.len(), data["functions"].as_array().unwrap().len()), (html::MAX_VMS + 1, 1));
    assert_eq!([&scopes[0]["name"], &scopes[3]["name"]], ["All 33 VMs", "VM 4: worker"]);
    assert_eq!(data["vmCount"], html::MAX_VMS + 1);
    assert_eq!(stacks_of(&data, Some(4)), Stacks::from([(vec!["f (a.lua:1)".into()], 3)]));
}

#[test]
fn a_trace_gives_charts_and_sites_that_lead_to_their_function() {
    let heap = &export(&traced().finish())["scopes"][0]["heap"];
    assert_eq!([&heap["peak"], &heap["final"]], [350, 150]);
    assert_eq!(heap["pauseTimes"][0]["points"], json!([[2_000_000, 3_000_000]]));
    assert_eq!(heap["lifetimes"], json!([[100, 2]]));
    let site = json!({
        "label": "a.lua:2", "function": 0, "line": 2,
        "allocated": 3, "bytes": 300, "live": 1, "liveBytes": 100,
    });
    assert_eq!(heap["sites"][0], site);
}

#[test]
fn what_is_missing_is_told_and_is_no_zero() {
    let mut recording = every_state();
    let (event, reason) = (Text(b"cpu_cycles"), Text(b"there is no PMU"));
    recording.record(Measurement { event, value: None, scaled: false, reason });
    let data = export(&recording.unfinished());
    let counters = json!([{"name": "cpu_cycles", "value": null, "note": "there is no PMU"}]);
    let scope = &data["scopes"][0];
    assert_eq!(scope["counters"], counters);
    assert!(scope["caveats"][0].as_str().unwrap().starts_with("Incomplete"));
    assert!(scope["counts"].is_null() && scope["heap"].is_null());
}
