//! `opscope diff`

use std::process::Stdio;

use opscope_report::synthetic::Recording;
use serde_json::json;

use crate::folder::{Folder, recording};

#[test]
fn it_tells_what_got_slower() {
    let folder = Folder::new();
    folder.write("new", recording(300));
    let work = &folder.json("diff profile.opscope new --json")["functions"][0];
    assert_eq!((&work["name"], &work["self"]["change_seconds"]), (&json!("work"), &json!(0.2)));
    let shown = folder.run("diff new profile.opscope");
    assert!(shown.contains("faster  work") && shown.contains("usual noise"), "{shown}");
    folder.write("off", Recording::new(0).finish());
    assert!(folder.refusal("diff off new").contains("off has no sampling rate"));
}

#[test]
fn several_files_a_side_are_as_good_as_merged_ones() {
    let folder = Folder::new();
    for (name, samples) in [("a", 100), ("b", 110), ("c", 300), ("d", 310), ("e", 320)] {
        folder.write(name, recording(samples));
    }
    folder.run("merge a b -o old");
    folder.run("merge c d e -o new");
    let changes = folder.json("diff --old a b --new c d e --json");
    assert_eq!(changes, folder.json("diff old new --json"));
    assert_eq!([&changes["old_runs"], &changes["new_runs"]], [2, 3]);
    assert_eq!(changes["running"]["change_seconds"], 0.205);
    for line in ["diff a", "diff --old a", "diff a --new b", "diff a b --old c --new d"] {
        assert_eq!(folder.command(line).output().unwrap().status.code(), Some(2), "{line}");
    }
}

#[test]
fn filters_apply_to_both_sides() {
    let folder = Folder::new();
    folder.write("new", recording(300));
    let whole = &folder.json("diff profile.opscope new --to 0.05 --json")["running"];
    assert_eq!([&whole["old_seconds"], &whole["new_seconds"]], [0.05, 0.05]);
    assert!(folder.refusal("diff profile.opscope new --focus rest").contains("no function rest"));
}

#[test]
fn the_gate_fails_over_its_limit_and_on_a_run_that_was_cut_short() {
    let folder = Folder::new();
    folder.write("new", recording(300));
    let failed = folder.command("diff profile.opscope new --fail-over 10%").output().unwrap();
    assert_eq!(failed.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&failed.stdout).contains("slower  work"));
    assert!(String::from_utf8_lossy(&failed.stderr).contains("grown by 200.0%"));
    folder.run("diff profile.opscope new --fail-over 201");
    folder.run("diff new profile.opscope --fail-over 0");

    let (reader, closed) = std::io::pipe().unwrap();
    drop(reader);
    let mut unread = folder.command("diff profile.opscope new --fail-over 10");
    assert!(!unread.stdout(closed).stderr(Stdio::null()).status().unwrap().success());

    folder.write("cut", recording(100).split_last().unwrap().1);
    assert!(folder.refusal("diff new cut --fail-over 10").contains("needs complete recordings"));
}

#[cfg(unix)]
#[test]
fn exact_counts_gate_the_smallest_change_in_an_anonymous_function_that_has_moved() {
    let folder = Folder::new();
    for (name, above, steps) in [("old", "", 1000), ("same", "\n", 1000), ("new", "\n", 1020)] {
        folder.write("a.lua", format!("{above}pcall(function() for _ = 1, {steps} do end end)"));
        folder.run(&format!("lua --quiet --counts --hz 0 -o {name} a.lua"));
    }
    assert!(folder.run("diff old same --counts --fail-over 0").contains("same  all instructions"));
    let changes = folder.json("diff old new --counts --json");
    let function = &changes["functions"][0];
    assert_eq!(function["name"], "<anonymous:2>");
    assert_eq!([&function["self"]["change_count"], &changes["running"]["change_count"]], [20.0; 2]);
    assert_eq!(changes["functions"].as_array().unwrap().len(), 2);
    let gate = folder.command("diff old new --counts --fail-over 1").output().unwrap();
    assert_eq!(gate.status.code(), Some(1));
    assert!(folder.refusal("diff old profile.opscope --counts").contains("record with --counts"));
    assert!(folder.refusal("diff old new --counts --last 1").contains("no filter but --vm"));
}
