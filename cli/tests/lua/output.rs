//! The file that the recording goes to.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::project::{Outcome, Project, Running, run};

fn assert_refused(outcome: &Outcome, path: &str) {
    let one_line = outcome.stderr.lines().count() == 1;
    assert!(
        outcome.end > 0 && outcome.stdout.is_empty() && one_line && outcome.stderr.contains(path),
        "{outcome:?}"
    );
}

#[test]
fn a_path_that_cannot_be_written_fails_before_the_script_starts() {
    let project = Project::new();
    fs::create_dir(project.path("folder")).unwrap();
    for path in ["missing/out", "folder"] {
        assert_refused(&project.run(&["-o", path, "-e", "print('ran')"]), path);
    }
}

#[test]
fn a_full_disk_lets_the_script_finish_and_gives_one_error() {
    let project = Project::new();
    project.script("for _ = 1, 5e5 do local _ = {('x'):rep(math.random(100))} end print('finished') os.exit(3)");
    let outcome = run(&mut project.shell("ulimit -f 16; exec $0 lua --gc main.lua"), "");
    assert_eq!((outcome.end, &*outcome.stdout), (3, "finished\n"));
    assert!(
        outcome.stderr.lines().count() == 1 && outcome.stderr.contains("profile.opscope"),
        "{outcome:?}"
    );
    assert_eq!(project.report()["complete"], false);
}

#[test]
fn an_earlier_recording_is_kept() {
    let project = Project::new();
    project.run(&["--hz", "10", "-e", ""]);
    project.run(&["--hz", "20", "-e", ""]);
    assert_eq!(project.report_of("profile.opscope.old")["hz"]["asked"], 10);
    assert_eq!(project.report()["hz"]["asked"], 20);
}

#[test]
fn a_mistyped_script_costs_no_recording() {
    let project = Project::new();
    project.run(&["--hz", "10", "-e", ""]);
    assert_eq!(project.run(&["missing.lua"]).end, 1);
    assert_eq!(project.report()["hz"]["asked"], 10);
}

#[test]
fn another_kind_of_file_is_refused() {
    let project = Project::new();
    project.write("a.lua", "print('ran')");
    assert_refused(&project.run(&["-o", "a.lua", "a.lua"]), "a.lua");
    assert_eq!(fs::read(project.path("a.lua")).unwrap(), b"print('ran')");
}

#[test]
fn a_recording_in_progress_is_refused() {
    let project = Project::new();
    project.script("spin(0.05) print('ready') io.read()");
    let mut first = Running::ready(&mut project.lua(&["main.lua"]));
    assert_refused(&project.run(&["-e", "print('ran')"]), "profile.opscope");
    first.send("\n");
    assert_eq!(first.finish().end, 0);
    project.assert_recorded("the first run");
}

#[test]
fn the_path_may_hold_the_process_id_and_the_file_is_private() {
    let project = Project::new();
    let id = run(&mut project.shell("echo $$; exec $0 lua -o run-%p -e ''"), "").stdout;
    let file = fs::metadata(project.path(&format!("run-{}", id.trim()))).unwrap();
    assert_eq!(file.permissions().mode() & 0o777, 0o600);
}

#[test]
fn the_summary_finds_the_recording_after_the_script_moves_it() {
    let project = Project::new();
    project.script("spin(0.05) os.rename('profile.opscope', 'moved')");
    let outcome = run(&mut project.shell("$0 lua main.lua"), "");
    assert!(outcome.end == 0 && outcome.stderr.contains("spin"), "{outcome:?}");
}

#[test]
fn a_bound_that_cannot_hold_is_refused_before_the_script_starts() {
    let project = Project::new();
    let cases =
        [("--gc", "8M", "whole history"), ("-W", "9k", "least size"), ("-W", "8X", "--keep")];
    for (option, size, cause) in cases {
        let outcome = project.run(&["--keep", size, option, "-e", "print('ran')"]);
        assert!(
            outcome.end != 0 && outcome.stdout.is_empty() && outcome.stderr.contains(cause),
            "{outcome:?}"
        );
    }
    assert!(!project.path("profile.opscope").exists());
}
