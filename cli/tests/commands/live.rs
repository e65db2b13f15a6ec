//! A server's recording: by label, while it is written and replaced, and saved as a window.

use std::fs::{self, File};
use std::io::Write;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, SystemTime};

use opscope_format::State::Interpreter;
use opscope_format::record::{Bounded, Label, Text};
use opscope_report::synthetic::Recording;
use serde_json::json;

use crate::folder::Folder;

/// Ten seconds in the function `name`, with four requests for `/a` in each.
fn server(name: &str) -> Recording {
    let mut recording = Recording::new(1000);
    let code = recording.add_source("work()").function(name, "a.lua", 1, &[("CALL", 1)]);
    recording.record(Bounded { bytes: 1 << 20 });
    recording.record(Label { set: 1, key: Text(b"route"), value: Text(b"/a") }).labels = 1;
    for _ in 0..10 {
        recording.sample(1000, Interpreter, &[code.at(0)]).label_counts(&[(1, 4)]).tell_time();
    }
    recording
}

#[test]
fn by_gives_the_time_for_each_setting_and_refuses_an_unknown_key() {
    let folder = Folder::new();
    folder.write("profile.opscope", server("work").finish());
    assert!(folder.run("report --by route").contains("40  250 ms    250 ms  /a"));
    assert_eq!(folder.json("report --by route --json --last 5")["by"][0]["count"], 20);
    assert!(folder.refusal("report --by user").ends_with("its keys are: route\n"));
}

#[test]
fn a_saved_window_has_the_figures_of_that_window() {
    let folder = Folder::new();
    folder.write("in", server("work").unfinished());
    for window in ["--last 4", "--from 2 --to 7.5", "--to 3"] {
        folder.run(&format!("merge in {window} -o out"));
        let (saved, input) =
            (folder.json("report out --json"), folder.json(&format!("report in --json {window}")));
        for key in ["seconds", "samples", "functions", "labels", "stalls"] {
            assert_eq!(saved[key], input[key], "{key} {window}");
        }
        assert_eq!([&saved["complete"], &saved["caveats"]], [&json!(true), &json!([])]);
    }
    assert!(folder.refusal("merge in --from 20 -o none").contains("selects nothing"));
    folder.write("old", Recording::version_1(1000).ticks(9, opscope_format::Spot::IDLE).finish());
    assert!(folder.refusal("merge old --last 1 -o none").contains("version 1"));
    assert!(!folder.path("none").exists());
}

/// Replaces the file at `live` until it is told to stop, as a recorder does under `--keep`. Each new
/// one has another function, and ends inside a packet.
fn keep_replacing(folder: &Folder, mut _held: File, stop: &AtomicBool) {
    for round in (0..).take_while(|_| !stop.load(Relaxed)) {
        _held = replace(folder, round);
        thread::sleep(Duration::from_millis(1));
    }
}

fn replace(folder: &Folder, round: usize) -> File {
    let bytes = server(&format!("work{}", "s".repeat(round % 7))).unfinished();
    let mut file = File::create_new(folder.path("next")).unwrap();
    file.lock().and_then(|()| file.write_all(&bytes[..bytes.len() - 2])).unwrap();
    fs::rename(folder.path("next"), folder.path("live")).unwrap();
    file
}

#[test]
fn every_command_reads_a_file_that_its_recorder_keeps_replacing() {
    let (folder, stop) = (Folder::new(), AtomicBool::new(false));
    let first = replace(&folder, 0);
    thread::scope(|scope| {
        scope.spawn(|| keep_replacing(&folder, first, &stop));
        let commands = scope.spawn(|| {
            let report = folder.json("report live --json --last 2 --focus a.lua:1");
            let caveats = report["caveats"].as_array().unwrap();
            assert!(
                matches!(&caveats[..], [only] if only.to_string().contains("still being recorded"))
            );
            assert_eq!(
                [&report["samples"]["total"], &report["runs"][0]["live"]],
                [&json!(2000), &json!(true)]
            );
            assert!(folder.run("annotate live work --last 1").contains("work()"));
            assert!(folder.run("export live --format folded --last 1 -o -").ends_with(" 1000\n"));
            assert!(folder.run("diff live live --last 1").contains("all CPU time"));
            assert!(folder.refusal("gc live").contains("without --keep"));
            folder.run("merge live --last 3 -o saved");
            assert_eq!(folder.json("report saved --json")["functions"][0]["self"], 3000);
        });
        let outcome = commands.join();
        stop.store(true, Relaxed);
        outcome.unwrap();
    });
    assert!(folder.run("report live").contains("Incomplete"));
}

#[test]
fn a_recorder_at_rest_that_only_touches_its_file_is_live() {
    let folder = Folder::new();
    let held = replace(&folder, 0);
    let mut command = folder.command("report live");
    let mut reader = command.stdout(Stdio::piped()).spawn().unwrap();
    // Each touch is a second on, so that any file system shows it.
    let mut times = (0..).map(|second| SystemTime::UNIX_EPOCH + Duration::from_secs(second));
    while reader.try_wait().unwrap().is_none() {
        held.set_modified(times.next().unwrap()).unwrap();
        thread::sleep(Duration::from_millis(20));
    }
    let screen = String::from_utf8(reader.wait_with_output().unwrap().stdout).unwrap();
    assert!(screen.contains("still being recorded") && !screen.contains("Incomplete"), "{screen}");
}
