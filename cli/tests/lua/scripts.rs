//! Scripts as people save them.

use crate::project::{Outcome, Project, SPIN, figure, row};

#[test]
fn lines_are_right_however_the_file_is_saved() {
    let clean = format!(
        "-- first\n-- caf\u{e9}\n{SPIN}\nspin(0.15)\nprint(debug.getinfo(1).currentline)\n"
    );
    let latin1: Vec<u8> = clean.chars().map(|character| character as u8).collect();
    let variants = [
        ("CRLF", clean.replace('\n', "\r\n").into_bytes()),
        ("CR", clean.replace('\n', "\r").into_bytes()),
        ("byte-order mark", format!("\u{feff}{clean}").into_bytes()),
        ("#!", clean.replace("-- first", "#!/usr/bin/env lua").into_bytes()),
        ("mark and #!", clean.replace("-- first", "\u{feff}#!/usr/bin/env lua").into_bytes()),
        ("Latin-1", latin1),
    ];
    let project = Project::new();
    for (variant, text) in variants {
        assert_eq!(
            project.write("a b.lua", text).run(&["a b.lua"]),
            Outcome::success("5\n"),
            "{variant}"
        );
        let report = project.report();
        let spin = row(&report["functions"], "name", "spin");
        assert!(
            spin["file"] == "a b.lua" && spin["line"] == 3 && report["lines"][0]["line"] == 3,
            "{variant}: {report}"
        );
        let listing = project.opscope(&["annotate", "profile.opscope", "spin"]);
        let source = listing.lines().find(|line| line.contains("function spin(seconds)"));
        assert!(source.is_some_and(|line| !line.contains("caf")), "{variant}: {listing}");
    }
}

#[test]
fn stripped_bytecode_runs_and_has_names_but_no_lines() {
    let project = Project::new();
    project.script("spin(0.05) print(...)");
    project
        .run(&["-e", "io.open('main.luac', 'wb'):write(string.dump(loadfile('main.lua'), true))"]);
    assert_eq!(project.run(&["main.luac", "ran"]), Outcome::success("ran\n"));
    project.assert_recorded("stripped");
    assert_eq!(row(&project.report()["functions"], "name", "spin")["file"], "main.luac");
    assert!(
        project.opscope(&["annotate", "profile.opscope", "spin"]).contains("no line information")
    );
}

#[test]
fn an_empty_script_gives_a_recording_that_every_view_reads() {
    let project = Project::new();
    project.write("empty.lua", "");
    for options in
        [&["--hz", "1"][..], &["--hz", "0", "--no-stacks"], &["--counts", "--gc", "--counters"]]
    {
        project.opscope(&[&["lua"], options, &["empty.lua"]].concat());
        assert_eq!(project.report()["complete"], true);
        for view in ["report", "annotate"] {
            project.opscope(&[view]);
        }
        for format in ["html", "folded", "firefox", "pprof"] {
            project.opscope(&["export", "--format", format, "-o", &format!("out.{format}")]);
        }
    }
    project.opscope(&["gc"]);
    for format in ["lcov", "pccount"] {
        project.opscope(&["export", "--format", format, "-o", &format!("out.{format}")]);
    }
}

#[test]
fn without_stacks_a_caller_has_only_its_own_time() {
    let project = Project::new();
    project.script("local function caller() spin(0.1) end caller()");
    let callers_share = |options: &[&str]| {
        project.run(options);
        let report = project.report();
        let functions = report["functions"].as_array().unwrap();
        let caller = functions.iter().find(|function| function["name"] == "caller");
        let total = caller.and_then(|caller| caller["total"].as_u64()).unwrap_or(0);
        total as f64 / figure(row(&report["functions"], "name", "spin"), "self") as f64
    };
    assert!(callers_share(&["main.lua"]) > 0.5);
    assert!(callers_share(&["--no-stacks", "main.lua"]) < 0.5);
}
