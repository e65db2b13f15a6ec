//! What the commands print.

use std::fs::File;

use opscope_format::Spot;
use opscope_report::synthetic::Recording;

use crate::folder::{Folder, recording};

#[test]
fn a_report_reads_a_file_or_standard_input() {
    let folder = Folder::new();
    assert_eq!(folder.json("report --json")["functions"][0]["self"], 100);
    let piped = folder
        .command("report -")
        .stdin(File::open(folder.path("profile.opscope")).unwrap())
        .output();
    assert_eq!(piped.unwrap().stdout, folder.run("report").as_bytes());
}

#[test]
fn no_source_keeps_the_text_out_of_an_export() {
    let folder = Folder::new();
    folder.run("merge profile.opscope profile.opscope -o two");
    assert!(folder.run("export two --format html -o -").contains("return 1 + 1"));
    assert!(!folder.run("export two --format html --no-source -o -").contains("return 1 + 1"));
}

#[test]
fn a_page_of_several_vms_is_the_same_from_standard_input() {
    let folder = Folder::new();
    folder.run("merge profile.opscope profile.opscope -o two");
    let page = folder.run("export two --format html -o -");
    assert!(page.contains("VM 2: main"));
    let input = File::open(folder.path("two")).unwrap();
    let piped = folder.command("export - --format html -o -").stdin(input).output();
    assert!(piped.unwrap().stdout == page.as_bytes());
}

#[test]
fn annotate_takes_a_function_with_or_without_a_file() {
    let folder = Folder::new();
    assert!(folder.run("annotate main").contains("work()"));
    assert_eq!(folder.run("annotate"), folder.run("annotate profile.opscope work"));
    assert!(folder.refusal("annotate rest").contains("no function rest"));
    assert!(folder.refusal("annotate other.opscope").contains("cannot open other.opscope"));
}

#[test]
fn several_files_read_as_if_they_were_merged() {
    let folder = Folder::new();
    folder.write("short", recording(20));
    folder.run("merge profile.opscope short -o both");
    for line in ["report FILES --json", "annotate FILES work", "export FILES -f folded -o -"] {
        let [apart, merged] = ["profile.opscope short", "both"].map(|it| line.replace("FILES", it));
        assert_eq!(folder.run(&apart), folder.run(&merged));
    }
    folder.write("notes", "no recording");
    assert!(folder.refusal("report short notes").starts_with("opscope: notes: this is not"));
}

#[test]
fn a_time_is_seconds_a_length_or_a_local_time() {
    let folder = Folder::new();
    let mut run = Recording::midway(1, 0);
    // It begins at 12:00 UTC on 2 January 1970.
    run.unix_time = 36 * 3600 * 1_000_000_000;
    run.segment().add_vm("main");
    folder.write("hour", run.equal_ticks(3600, Spot::IDLE).finish());
    for (filter, expected) in [
        ("--from 600.0 --to 20m", 600),
        ("--last 1m30s", 90),
        ("--from 9:15", 2700),
        ("--to 09:00:30 --last 10", 10),
        ("--from 1970-01-02T09:50", 600),
        ("--from 1970-01-02T12:59Z", 60),
    ] {
        let mut command = folder.command(&format!("report - --json {filter}"));
        let output =
            command.env("TZ", "BRT3").stdin(File::open(folder.path("hour")).unwrap()).output();
        let report: serde_json::Value =
            serde_json::from_slice(&output.unwrap().stdout).expect(filter);
        assert_eq!(report["samples"]["total"], expected, "{filter}");
    }
    for wrong in ["--from=-1", "--last 0:30", "--to soon", "--label route", "--from 1 --last 1"] {
        let status = folder.command(&format!("report hour {wrong}")).output().unwrap().status;
        assert_eq!(status.code(), Some(2), "{wrong}");
    }
}

#[test]
fn each_question_has_an_answer_in_json_too() {
    let folder = Folder::new();
    let call = &folder.json("report --json --callers work")["calls"][0];
    assert_eq!((&call["caller"]["name"], &call["samples"]), (&"main".into(), &100.into()));
    assert_eq!(folder.json("report --json --tree")["tree"][1]["depth"], 1);
    assert_eq!(folder.json("report --json --stalls")["stalls"][0]["to"], 0.1);
    assert!(folder.refusal("report --callers rest").contains("no sample has a function rest"));
    assert!(folder.refusal("report --focus rest").contains("--focus rest selects nothing"));
}

#[test]
fn every_view_works_without_samples() {
    let folder = Folder::new();
    folder.write("profile.opscope", Recording::new(10_000).finish());
    assert!(folder.run("report").contains("no samples"));
    assert!(folder.run("annotate").contains("No function has samples"));
    assert_eq!(
        folder.json("diff profile.opscope profile.opscope --json")["running"]["noise"],
        true
    );
    folder.run("merge profile.opscope profile.opscope -o both");
    assert_eq!(folder.json("report both --json")["complete"], true);
}

#[test]
fn a_view_of_a_cut_recording_says_so() {
    let folder = Folder::new();
    folder.write("cut", recording(100).split_last().unwrap().1);
    assert!(folder.run("report cut").contains("Incomplete"));
    for line in ["annotate cut", "diff cut profile.opscope"] {
        let output = folder.command(line).output().unwrap();
        assert!(
            output.status.success() && output.stderr.starts_with(b"opscope: cut: Incomplete"),
            "{line}"
        );
    }
}

#[test]
fn refusals_name_the_file_and_the_cause() {
    let folder = Folder::new();
    folder.write("a.lua", "print(1)");
    assert!(
        folder
            .refusal("report a.lua")
            .starts_with("opscope: a.lua: this is not an opscope recording")
    );
    assert!(folder.refusal("report -").starts_with("opscope: standard input: this is empty"));
    assert!(folder.refusal("report --vm other").contains("it has 1 (main)"));
}

#[test]
fn colour_follows_the_environment() {
    let folder = Folder::new();
    let coloured = |variables: &[&str]| {
        let variables = variables.iter().map(|name| (name, "1"));
        folder.command("report").envs(variables).output().unwrap().stdout.contains(&0x1b)
    };
    assert!(
        !coloured(&[])
            && coloured(&["CLICOLOR_FORCE"])
            && !coloured(&["CLICOLOR_FORCE", "NO_COLOR"])
    );
}

#[test]
fn a_closed_pipe_is_no_error() {
    let folder = Folder::new();
    for line in
        ["report", "report --json", "annotate", "merge profile.opscope -o -", "completions bash"]
    {
        let (_, writer) = std::io::pipe().unwrap();
        let output = folder.command(line).stdout(writer).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{line}");
    }
}

#[test]
fn help_has_examples_and_shells_have_completions() {
    let folder = Folder::new();
    for command in ["report", "annotate", "export", "diff", "merge", "completions"] {
        assert!(folder.run(&format!("{command} --help")).contains("Examples:"), "{command}");
    }
    for shell in ["bash", "zsh", "fish", "powershell"] {
        assert!(folder.run(&format!("completions {shell}")).contains("annotate"), "{shell}");
    }
}
