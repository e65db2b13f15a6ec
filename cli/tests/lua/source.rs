//! Which source text gets into a recording, and into what is made from it.

use std::fs;
use std::io::Read;

use opscope_format::Scanner;

use crate::project::{Outcome, Project, run};

/// Calls `spin` from each kind of chunk. Each has a word that is nowhere else.
const MAIN: &str = "local main = 'MAINTEXT'
    kept = {dofile('settings.lua'), load(io.open('stored'):read('a'))(), dofile('module.lua')()}
    load(io.open('snippet'):read('a'))()";

const CODE: [&str; 2] = ["MAINTEXT", "MODULETEXT"];
const DATA: [&str; 4] = ["FILESECRET", "KEYSECRET", "LOADSECRET", "SNIPPETSECRET"];

const VIEWS: [&str; 14] = [
    "report --top 1000",
    "report --json",
    "annotate",
    "annotate '(main)'",
    "gc",
    "gc --json",
    "diff profile.opscope profile.opscope",
    "export -f html -o -",
    "export -f folded -o -",
    "export -f firefox -o -",
    "export -f pprof -o -",
    "export -f lcov -o -",
    "export -f pccount -o -",
    "merge profile.opscope profile.opscope -o -",
];

fn project() -> Project {
    let project = Project::new();
    project
        .script(MAIN)
        .write("settings.lua", "return {password = 'FILESECRET', KEYSECRET = {spin(0.02)}}")
        .write("stored", "return {password = 'LOADSECRET', spin(0.02)}")
        .write("snippet", "for _ = 1, 2 do local _ = {'SNIPPETSECRET', spin(0.01)} end")
        .write("module.lua", "return function() return {'MODULETEXT', spin(0.02)} end");
    project
}

/// The bytes without their compression, if they are a recording or in gzip's format.
fn expanded(bytes: Vec<u8>) -> Vec<u8> {
    let (mut plain, mut scratch) = (Vec::new(), Vec::new());
    if bytes.starts_with(&opscope_format::packet::MAGIC) {
        let mut packets = Scanner::new(&bytes[..]);
        while let Some(packet) = packets.next_packet().unwrap() {
            plain.extend(packet.payload(&mut scratch).unwrap().unwrap());
        }
    } else if flate2::read::GzDecoder::new(&bytes[..]).read_to_end(&mut plain).is_err() {
        return bytes;
    }
    plain
}

fn words_in(bytes: Vec<u8>) -> Vec<&'static str> {
    let text = String::from_utf8_lossy(&expanded(bytes)).into_owned();
    CODE.into_iter().chain(DATA).filter(|word| text.contains(word)).collect()
}

/// Asserts that the recording has just these words, and that its views have no others.
fn assert_has_only(project: &Project, expected: &[&str]) {
    assert_eq!(words_in(fs::read(project.path("profile.opscope")).unwrap()), expected);
    for view in VIEWS {
        let outcome = run(&mut project.shell(&format!("$0 {view} >view")), "");
        assert_eq!(outcome.end, 0, "{view}: {outcome:?}");
        let found = words_in(fs::read(project.path("view")).unwrap());
        assert!(found.iter().all(|word| expected.contains(word)), "{view}: {found:?}");
        assert!(!view.contains("html") || found == expected, "{view}: {found:?}");
    }
}

fn record(project: &Project, options: &[&str]) {
    let outcome = project.run(&[&["--counts", "--gc"], options, &["main.lua"]].concat());
    assert_eq!(outcome, Outcome::success(""));
    project.assert_recorded("the script");
}

#[test]
fn data_and_unnamed_chunks_are_in_no_recording_view_or_export() {
    let project = project();
    record(&project, &[]);
    assert_has_only(&project, &CODE);
}

#[test]
fn no_source_leaves_out_all_text_and_constants() {
    let project = project();
    record(&project, &["--no-source"]);
    assert_has_only(&project, &[]);
}

#[test]
fn all_source_records_data_and_unnamed_chunks_too() {
    let project = project();
    record(&project, &["--all-source"]);
    assert_has_only(&project, &[&CODE[..], &DATA].concat());
}

#[test]
#[cfg(target_os = "linux")]
fn a_host_takes_the_choice_of_text_from_the_environment() {
    let (project, all) = (project(), [&CODE[..], &DATA].concat());
    for (choice, expected) in [("", &CODE[..]), ("code", &CODE), ("none", &[]), ("all", &all)] {
        let setup = format!("export OPSCOPE_SOURCE={choice}");
        let outcome = run(&mut project.under(crate::linux::rig::EXACT_HOST, &setup), "");
        assert_eq!(outcome, Outcome::success(""), "{choice}");
        assert_has_only(&project, expected);
    }
}

#[test]
fn a_main_script_is_recorded_although_it_has_no_function_and_no_loop() {
    let project = Project::new();
    project.write("main.lua", "return {password = 'MAINTEXT'}");
    for (options, expected) in [(&[][..], &CODE[..1]), (&["--no-source"], &[])] {
        assert_eq!(project.run(&[&["--counts", "--gc"], options, &["main.lua"]].concat()).end, 0);
        assert_eq!(words_in(fs::read(project.path("profile.opscope")).unwrap()), expected);
    }
}
