use opscope_format::State;
use opscope_report::counts::OpcodeCounts;
use opscope_report::page::Page;
use opscope_report::synthetic::spot;
use opscope_report::{Profile, annotate, summary};
use serde_json::{Value, json};

use super::*;
use crate::view;

fn opcode<'a>(profile: &'a Profile, name: &str) -> &'a OpcodeCounts {
    profile.counts.as_ref().unwrap().opcodes.iter().find(|it| it.name == name).unwrap()
}

/// The lines of a text view, each with single spaces between its cells.
fn rows(write: impl FnOnce(&mut Page<'_>) -> std::io::Result<()>) -> Vec<String> {
    view::page(write)
        .lines()
        .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "))
        .collect()
}

fn add_and_return(recording: &mut Recording) -> Code {
    recording.add_source("x = x + 1\nreturn\n");
    recording.function("f", "a.x", 1, &[("ADD", 1), ("RETURN", 2)])
}

#[test]
fn the_views_show_executions_time_and_pairs() {
    let mut recording = counting(1000);
    let code = add_and_return(&mut recording);
    recording.ticks(20, code.at(0));
    set(&mut recording, code, &[4000, 3000]);
    let profile = recording.profile();

    let report = view::json(&profile);
    let figures =
        |it: &Value| json!([it["name"], it["samples"], it["executed"], it["seconds_each"]]);
    let opcodes: Vec<_> = report["opcodes"].as_array().unwrap().iter().map(figures).collect();
    assert_eq!(opcodes, [json!(["ADD", 20, 4000, 5e-6]), json!(["RETURN", 0, 3000, null])]);
    assert_eq!(report["pairs"], json!([{"first": "ADD", "second": "RETURN", "executed": 3000}]));

    let screen = rows(|page| summary::write(&profile, 8, page));
    let listing = rows(|page| annotate::write(&profile, &annotate::select(&profile, None), page));
    for (view, row) in [
        (&screen, "4,000 5.00 µs ADD"),
        (&screen, "100.0% 3,000 ADD RETURN"),
        (&listing, "4,000 calls, 7,000 instructions executed"),
        (&listing, "3,000 2 return"),
        (&listing, "3,000 2 1 RETURN"),
    ] {
        assert!(view.iter().any(|it| it.ends_with(row)), "no {row:?} in {view:#?}");
    }
}

#[test]
fn without_counts_the_figures_are_null() {
    let mut recording = Recording::new(1000);
    let code = add_and_return(&mut recording);
    let report = view::json(&recording.ticks(20, code.at(0)).profile());
    assert_eq!(json!([report["pairs"], report["opcodes"][0]["executed"]]), json!([null, null]));
}

#[test]
fn without_samples_functions_rank_by_executions() {
    let mut recording = counting(0);
    let code = add_and_return(&mut recording);
    set(&mut recording, code, &[4, 3]);
    let profile = recording.profile();
    assert!(rows(|page| summary::write(&profile, 8, page)).contains(&"100.0% 7 4 f a.x:1".into()));
    assert_eq!(annotate::select(&profile, None).len(), 1);
}

#[test]
fn time_comes_only_from_the_interpreter_while_its_vm_counted() {
    let mut recording = Recording::new(1000);
    let code = add_and_return(&mut recording);
    recording.ticks(500, code.at(0)).ticks(5, code.at(1));
    switch(&mut recording, true);
    recording.ticks(5, code.at(1)).ticks(100, code.at(0));
    for state in [State::Host, State::Helper, State::Jit] {
        recording.ticks(30, spot(state, code.start));
    }
    switch(&mut recording, false);
    recording.ticks(500, code.at(0));
    set(&mut recording, code, &[1000, 1000]);
    recording.add_vm("not counting");
    recording.ticks(900, code.at(0));

    let mut unsampled = counting(0);
    let same = add_and_return(&mut unsampled);
    set(&mut unsampled, same, &[9000, 9000]);

    let merged = [recording.finish(), unsampled.finish()].concat();
    let profile = view::read(&merged).unwrap();
    assert_eq!(opcode(&profile, "ADD").executed, 10_000);
    assert_eq!(opcode(&profile, "ADD").nanos_each, Some(100_000.0));
    assert_eq!(opcode(&profile, "RETURN").nanos_each, None);
}

#[test]
fn counting_through_a_pause_gives_no_time() {
    let mut recording = counting(1000);
    let code = add_and_return(&mut recording);
    recording.ticks(100, code.at(0)).record(record::Clock { time: 1_000_000_000 });
    set(&mut recording, code, &[1000, 1000]);
    assert_eq!(opcode(&recording.profile(), "ADD").nanos_each, None);
}

#[test]
fn a_patched_instruction_counts_for_its_last_opcode_and_is_marked() {
    let mut recording = counting(1000);
    let code = add_and_return(&mut recording);
    recording.ticks(50, code.at(0)).epoch += 1;
    let (quick, epoch) = (recording.opcode("ADD_INT"), recording.epoch);
    recording.record(record::Patch { space: 0, code: code.code, offset: 0, opcode: quick, epoch });
    recording.ticks(20, code.at(0));
    set(&mut recording, code, &[1000, 1000]);
    let profile = recording.profile();

    let figures = |name| {
        let opcode = opcode(&profile, name);
        (opcode.executed, opcode.patched, opcode.nanos_each)
    };
    assert_eq!(figures("ADD_INT"), (1000, true, Some(20_000.0)));
    assert_eq!(figures("ADD"), (0, true, None));
    assert_eq!(figures("RETURN"), (1000, false, None));
    assert_eq!(profile.counts.as_ref().unwrap().pairs[0].first, "ADD_INT");
    assert!(crate::view::problems(&profile)[0].contains("approximate"));
}
