//! The screen, the JSON and the CSV files.

use opscope_format::heap::{Deaths, Event};
use opscope_report::export::csv;
use opscope_report::gc;
use opscope_report::page::Page;
use opscope_report::synthetic::Recording;
use serde_json::{Value, json};

use super::{free, new, started};

/// Four tables from one line, one of which has a type and survives, and one from the next line.
fn recording(type_name: &[u8]) -> Recording {
    let (mut recording, location) = started(Deaths::Explicit);
    recording.trace([1, 2, 3, 4].map(|n| new(n * 64, 1024))).trace([
        Event::Class { class: 1, flags: 0, finalizer: false, name: b"object" },
        Event::Group { group: 8, class: 1, flags: 0 },
        Event::GroupName { group: 8, name: type_name },
        Event::Object { address: 64, group: 8 },
        Event::CollectionStart { major: false, time: 1000 },
        Event::Promote { from: 64, to: 64 },
        free(128),
        free(192),
        free(256),
        Event::CollectionEnd { major: false, time: 3500 },
        Event::Site { location: location + 1 },
        new(128, 56),
        Event::Kind { kind: 0, size: 0, name: b"other" },
        Event::Unowned { kind: 0, bytes: 100 },
        Event::End { time: 5000 },
    ]);
    recording
}

fn json(recording: &Recording) -> Value {
    let (profile, mut out) = (recording.profile(), Vec::new());
    opscope_report::json::gc::write(&profile, &mut out).unwrap();
    serde_json::from_slice(&out).unwrap()
}

fn sheet(recording: &Recording, name: &str) -> String {
    let mut out = Vec::new();
    csv::sheets(&recording.profile())
        .iter()
        .find(|it| it.name == name)
        .unwrap()
        .write(&mut out)
        .unwrap();
    String::from_utf8(out).unwrap()
}

#[test]
fn the_screen_has_totals_sites_types_and_what_is_alive() {
    let (profile, mut out) = (recording(b"Po\x1b[2Jint").profile(), Vec::new());
    gc::write(&profile, 6, &mut Page::new(&mut out, false)).unwrap();
    let expected = r"GC trace of 23 events
  allocated    5 objects, 4.1 KiB
  still alive  2 objects, 1.2 KiB
  survival     25.0% lived through a collection, 20.0% of young objects were promoted
  heap         peak 4.0 KiB, final 1.2 KiB
  collections  1 minor, 0 major
  pauses       1: total 2.50 µs, median 2.50 µs, p99 2.50 µs, longest 2.50 µs

    bytes  objects  survived  promoted  allocated at
  4.0 KiB        4     25.0%     25.0%  a.lua:2 in make
     56 B        1                0.0%  a.lua:3 in make

    bytes  objects  survived  promoted  allocated as
  3.1 KiB        4      0.0%      0.0%  table
  1.0 KiB        1    100.0%    100.0%  Po\x1b[2Jint

    bytes  objects  still alive, from
  1.0 KiB        1  a.lua:2 in make
    100 B        0  [no object]
     56 B        1  a.lua:3 in make
";
    assert_eq!(String::from_utf8(out).unwrap(), expected);
}

#[test]
fn the_json_has_every_row() {
    let report = json(&recording(b"Point"));
    assert_eq!((&report["events"], &report["dropped"]), (&json!(23), &json!(0)));
    assert_eq!(report["collections"], json!({"minor": 1, "major": 0}));
    assert_eq!(report["pauses"]["p99_ns"], 2500);
    let site = json!({
        "file": "a.lua", "line": 2, "function": "make", "origin": "code",
        "allocated": 4, "found": 0, "freed": 3, "promoted": 1, "finalized": 0, "bytes": 4096,
        "live": 1, "live_bytes": 1024, "survival_rate": 0.25, "promotion_rate": 0.25,
    });
    assert_eq!(report["sites"][0], site);
    let [table, other] = [0, 1].map(|at| &report["kinds"][at]);
    assert_eq!((&table["name"], &table["bytes"]), (&json!("table"), &json!(4152)));
    assert_eq!((&other["name"], &other["live_bytes"]), (&json!("other"), &json!(100)));
}

#[test]
fn what_was_not_measured_is_null() {
    let report = json(&started(Deaths::Untraced).0);
    for key in ["total", "kinds", "classes", "types", "sites", "peak_bytes", "final_bytes"] {
        assert_eq!(report.get(key), Some(&Value::Null), "{key}");
    }
    assert_eq!(report["pauses"]["median_ns"], Value::Null);
}

#[test]
fn the_csv_tables_have_bytes_over_time_counts_and_lifetimes() {
    let recording = recording(b"Point");
    let lines = |name| sheet(&recording, name).replace('"', "");
    assert_eq!(
        lines("bytes_allocated.csv"),
        "vm,allocations,total,nursery,tenured\n1,5,4152,4152,0\n"
    );
    assert_eq!(lines("bytes_used.csv"), "vm,allocations,total,nursery,tenured\n1,5,1180,56,1124\n");
    assert_eq!(
        lines("classes.csv"),
        "class,flags,finalizer,nursery,tenured,found,bytes,freed,survived,promoted,finalized,live,\
         live_bytes\nobject,0,false,1,0,0,1024,0,1,1,0,1,1024\n"
    );
    assert_eq!(lines("lifetimes_by_heap.csv"), "born,under_100\nnursery,3\n");
    assert_eq!(
        lines("lifetimes_by_type.csv"),
        "type,class,born,under_100\ntable,,nursery,3\nPoint,object,nursery,0\n"
    );
}

#[test]
fn a_name_stays_text_in_a_spreadsheet() {
    for (name, cell) in [
        (&b"=1+1"[..], r#""'=1+1""#),
        (b" @SUM(A1)", r#""' @SUM(A1)""#),
        (b"'=1+1", r#""''=1+1""#),
        (b"a;=1,\"\n\xff", r#""a;=1,""\x0a\xff""#),
    ] {
        let types = sheet(&recording(name), "types.csv");
        assert!(types.contains(&format!("\n{cell},\"object\",")), "{types}");
    }
}
