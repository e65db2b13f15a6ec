//! `opscope gc`

use opscope_format::heap::{Birth, Deaths, Event};
use opscope_report::synthetic::Recording;

use crate::folder::Folder;

/// A folder whose recording `heap` allocates ten objects at `a.lua:2`, and keeps three.
fn traced(deaths: Deaths, last: Event<'_>) -> Folder {
    let (folder, mut recording) = (Folder::new(), Recording::new(0));
    let location = recording.function("make", "a.lua", 1, &[("NEW", 2)]).start;
    let new = |address| Event::Allocate { address, kind: 0, size: 56, birth: Birth::Tenured };
    recording
        .trace([
            Event::Start { deaths, time: 0 },
            Event::Kind { kind: 0, size: 56, name: b"table" },
        ])
        .trace([Event::Epoch { epoch: 1 }, Event::Site { location }])
        .trace((1..=10).map(new))
        .trace((1..=7).map(|address| Event::Free { address }))
        .trace([last]);
    folder.write("heap", recording.finish());
    folder
}

const END: Event<'_> = Event::End { time: 1 };

#[test]
fn the_screen_and_the_json_show_what_a_line_allocated_and_kept() {
    let folder = traced(Deaths::Explicit, END);
    let screen = folder.run("gc heap");
    assert!(
        screen.contains("560 B       10") && screen.contains("168 B        3  a.lua:2"),
        "{screen}"
    );
    let site = &folder.json("gc heap --json")["sites"][0];
    assert_eq!([&site["line"], &site["allocated"], &site["live"]], [2, 10, 3]);
}

#[test]
fn csv_tables_go_to_a_new_folder_and_a_gap_is_told() {
    let folder = traced(Deaths::Explicit, Event::Gap { events: 4 });
    let output = folder.command("gc heap --csv out/tables").output().unwrap();
    let warnings = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success() && warnings.contains("dropped 4"), "{warnings}");
    assert_eq!(folder.path("out/tables").read_dir().unwrap().count(), 11);
    assert!(
        folder.read("out/tables/kinds.csv").ends_with(b"\n\"table\",56,0,10,0,560,7,0,0,0,3,168\n")
    );
}

#[test]
fn no_csv_table_replaces_a_recording() {
    let folder = traced(Deaths::Explicit, END);
    folder.write("types.csv", folder.read("heap"));
    assert!(folder.refusal("gc types.csv --csv .").contains("it is an input"));
    assert_eq!(folder.read("types.csv"), folder.read("heap"));
    assert!(!folder.path("sites.csv").exists());
}

#[test]
fn what_the_recording_lacks_is_named() {
    let folder = traced(Deaths::Untraced, END);
    assert!(folder.refusal("gc").contains("profile.opscope has no GC trace"));
    assert!(folder.refusal("gc heap --csv out").contains("has only pauses"));
    assert!(folder.run("gc heap").contains("not traced"));
}

#[test]
fn a_filter_that_a_trace_cannot_answer_is_named() {
    let folder = traced(Deaths::Explicit, END);
    for filter in ["--cpu", "--flag 16", "--label a=b", "--focus make", "--ignore make"] {
        let refusal = folder.refusal(&format!("gc heap --vm 1 {filter}"));
        assert!(refusal.contains(&format!("a GC trace cannot answer {filter}:")), "{refusal}");
    }
}

#[test]
fn several_recordings_add_up_and_the_json_has_their_caveats() {
    let folder = traced(Deaths::Explicit, Event::Gap { events: 4 });
    let report = folder.json("gc heap heap --json");
    assert_eq!([&report["sites"][0]["allocated"], &report["total"]["live"]], [20, 6]);
    assert!(report["caveats"][0].as_str().unwrap().contains("dropped 8"), "{report}");
}

#[test]
fn a_heap_profile_needs_objects_and_a_filter_that_a_trace_answers() {
    let export = "export heap --format pprof-heap -o heap.gz";
    assert!(traced(Deaths::Untraced, END).refusal(export).contains("has only pauses"));
    let folder = traced(Deaths::Explicit, END);
    assert!(folder.refusal(&format!("{export} --cpu")).contains("cannot answer --cpu"));
    folder.run(export);
    assert!(folder.read("heap.gz").starts_with(b"\x1f\x8b"));
}
