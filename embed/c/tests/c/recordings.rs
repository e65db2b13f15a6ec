//! What C programs record reads back exactly.

use std::collections::BTreeMap;

use opscope_report::Profile;

use crate::program::run;

/// Each function's name, self samples and total samples.
fn functions(profile: &Profile) -> Vec<(&str, u64, u64)> {
    let rows = profile.functions.iter();
    rows.map(|it| (&*profile.tables[it.function].name, it.own.all.samples, it.total.samples))
        .collect()
}

#[test]
fn samples_land_on_the_opcode_that_ran_while_the_example_rewrites_it() {
    let ran = run("ticked", &["1000"]);
    let sum: u64 = (1..=1000).map(|n| 1_000_003 % ((n >> 4) + 1)).sum();
    assert_eq!(ran.output, format!("{sum}\n"));
    let mut dispatched = BTreeMap::new();
    ran.errors.lines().for_each(|name| *dispatched.entry(name).or_insert(0) += 1);
    assert!(dispatched["REM"] > 100 && dispatched["REM_MASK"] > 50);

    let profile = ran.profile();
    assert_eq!(dispatched, profile.opcodes.iter().map(|it| (&*it.name, it.all.samples)).collect());
    assert_eq!(functions(&profile), [("residue", 7000, 7000), ("(main)", 4003, 11_003)]);
    let counts = profile.counts.unwrap();
    assert_eq!(counts.executed(), 11_003);
    let out_of_the_loop = counts.functions[0].edges.iter().filter(|edge| edge.from == 4);
    assert_eq!(out_of_the_loop.map(|edge| edge.count).collect::<Vec<_>>(), [Some(999), Some(1)]);
}

#[test]
fn all_five_systems_reach_the_recording() {
    let ran = run("systems", &[]);
    let summary = r#"{"file":"a.src","line":1,"name":"f","totals":{"interp":13,"ion":1}}"#;
    assert_eq!(ran.output.lines().next(), Some(summary));
    assert!(ran.output.contains(r#""name":"TEST","text":"r0","counts":{"interp":5}"#));
    assert!(ran.output.contains(r#""successors":[0],"hits":1,"code":"jmp .""#));

    let profile = ran.profile();
    let states = [profile.states.interpreter, profile.states.host, profile.states.jit];
    assert_eq!(states.map(|weight| weight.samples), [6, 2, 1]);
    assert_eq!(functions(&profile), [("f", 7, 9), ("write", 2, 2)]);
    assert_eq!((&*profile.opcodes[0].name, profile.opcodes[0].all.samples), ("NEW", 7));
    let flag = &profile.flags[0];
    assert_eq!((flag.flag, flag.name.as_deref(), flag.weight.samples), (20, Some("busy"), 6));
    let labels = profile.labels.iter().map(|it| (&*it.key, &*it.value, it.weight.samples));
    assert_eq!(Vec::from_iter(labels), [("route", "/a", 6)]);
    assert_eq!(profile.tables.runs[0].program, "a script");
    assert_eq!(profile.tables.vms[0].name, "worker");
    assert_eq!(profile.counters[0].event, "page_faults");

    let heap = profile.heap.unwrap();
    let site = heap.sites.iter().find(|site| site.key.line == Some(2)).unwrap();
    let counts = &site.counts;
    assert_eq!((counts.allocated.nursery, counts.promoted, counts.freed), (4, 1, 3));
    assert_eq!((counts.live, counts.live_bytes), (1, 48));
    assert!(heap.types.iter().any(|row| row.key.name == "Point" && row.counts.live == 1));
    assert_eq!((heap.collections.minor, heap.pauses.unwrap().count), (1, 1));
    assert_eq!((heap.doubts.checks, heap.doubts.disagreements, heap.doubts.unmatched), (1, 0, 0));
    assert_eq!(heap.total.unwrap().finalized, 1);
}

#[test]
fn null_and_bad_arguments_give_an_error_and_print_nothing() {
    assert_eq!(run("refusals", &[]).errors, "");
}

#[test]
fn a_stalled_sink_is_never_called_once_a_second_stop_has_succeeded() {
    let ran = run("stalled", &[]);
    assert_eq!(ran.errors, "");
    assert_eq!(ran.profile().tables.vms[0].name, "late");
}

#[test]
fn a_stalled_sink_is_never_called_once_its_recording_is_freed() {
    assert!(run("stalled", &["free"]).errors.lines().count() <= 1);
}
