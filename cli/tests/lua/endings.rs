//! However a script ends, it ends as under `lua` and leaves a recording.

use std::time::Duration;
use std::{fs, thread};

use libc::{SIGABRT, SIGHUP, SIGINT, SIGKILL, SIGPIPE, SIGTERM};

use crate::project::{OPSCOPE, Outcome, Project, Running, figure, row, run, wait_until};

#[test]
fn every_way_to_exit_leaves_a_complete_recording() {
    let cases = [
        ("", 0, "closed"),
        ("os.exit()", 0, ""),
        ("os.exit(false)", 1, ""),
        ("os.exit(7, true)", 7, "closed"),
        ("coroutine.wrap(os.exit)(3)", 3, ""),
        ("coroutine.wrap(os.exit)(3, true)", 3, "closed"),
        ("table.sort({1, 2}, function() os.exit(4) end)", 4, ""),
        ("last = setmetatable({}, {__gc = function() os.exit(5) end})", 5, ""),
        ("require('native').exit(6)", 6, ""),
        ("error('uncaught')", 1, "closed"),
    ];
    let project = Project::with_native_module();
    for (ending, status, printed) in cases {
        project.script(&format!("kept = setmetatable({{}}, {{__gc = function() io.write('closed') end}}) spin(0.05) {ending}"));
        let outcome = project.run(&["--counts", "--gc", "main.lua"]);
        assert_eq!((outcome.end, &*outcome.stdout), (status, printed), "{ending}");
        project.assert_recorded(ending);
        assert!(
            figure(row(&project.report()["opcodes"], "name", "FORLOOP"), "executed") >= 100_000,
            "{ending}"
        );
    }
}

#[test]
fn sigint_is_an_error_that_a_script_can_catch() {
    let project = Project::new();
    project.script("spin(0.05) print(pcall(function() print('ready') while true do end end))");
    let running = Running::ready(&mut project.lua(&["main.lua"]));
    running.signal(SIGINT);
    let outcome = running.finish();
    assert!(outcome.end == 0 && outcome.stdout.ends_with("interrupted!\n"), "{outcome:?}");
    project.assert_recorded("caught");

    project.script("spin(0.05) print('ready') while true do end");
    let running = Running::ready(&mut project.lua(&["main.lua"]));
    running.signal(SIGINT);
    let outcome = running.finish();
    assert!(
        outcome.end == 1 && outcome.stderr.contains("interrupted!\nstack traceback"),
        "{outcome:?}"
    );
    project.assert_recorded("uncaught");
}

#[test]
fn a_second_sigint_ends_a_coroutine_that_the_first_cannot_reach() {
    let project = Project::new();
    project.script("spin(0.05) coroutine.wrap(function() print('ready') while true do end end)()");
    let mut running = Running::ready(&mut project.lua(&["main.lua"]));
    // Signals that are sent close together may arrive as one.
    while !running.has_ended() {
        running.signal(SIGINT);
        thread::sleep(Duration::from_millis(20));
    }
    assert_eq!(running.finish().end, -SIGINT);
    project.assert_recorded("in a coroutine");
}

#[test]
fn a_fatal_signal_ends_the_script_wherever_it_is() {
    let cases = [
        (SIGTERM, "while true do end"),
        (SIGTERM, "coroutine.wrap(function() while true do end end)()"),
        (SIGTERM, "while true do local _ = {('x'):rep(2000), load('return 1')} end"),
        (SIGTERM, "io.read()"),
        (SIGTERM, "require('native').sleep(100000)"),
        (SIGHUP, "('a'):rep(200):find(('.-'):rep(20) .. 'b')"),
    ];
    let project = Project::with_native_module();
    for (signal, place) in cases {
        project.script(&format!("spin(0.05) print('ready'); {place} print('went on')"));
        let running = Running::ready(&mut project.lua(&["--counts", "--gc", "main.lua"]));
        thread::sleep(Duration::from_millis(20));
        running.signal(signal);
        assert_eq!(running.finish(), Outcome { end: -signal, ..Outcome::success("") }, "{place}");
        project.assert_recorded(place);
    }
}

#[test]
fn a_script_never_goes_on_while_its_summary_is_held_up() {
    let project = Project::new();
    // Standard error fills up, and is not read until the end.
    project.script(
        "io.stderr:write(('x'):rep(65536)) print('ready') repeat until os.remove('go')
         io.open('went on', 'w'):close()",
    );
    let running = Running::ready(&mut project.lua(&["main.lua"]));
    running.signal(SIGTERM);
    project.write("go", "");
    thread::sleep(Duration::from_millis(2000));
    assert_eq!(running.finish().end, -SIGTERM);
    assert!(!project.path("went on").exists());
}

#[test]
fn a_closed_pipe_ends_the_script() {
    let project = Project::new();
    project.script("spin(0.05) while true do print('ready') end");
    let mut running = Running::ready(&mut project.lua(&["main.lua"]));
    running.close_stdout();
    assert_eq!(running.finish().end, -SIGPIPE);
    project.assert_recorded("closed pipe");
}

#[test]
fn a_summary_that_nobody_reads_leaves_the_status_alone() {
    let project = Project::new();
    project.script("print('ready') io.read()");
    let mut running = Running::ready(&mut project.shell("exec $0 lua main.lua 2>&1"));
    running.close_stdout();
    running.send("\n");
    assert_eq!(running.finish().end, 0);
}

#[test]
fn ignored_signals_stay_ignored() {
    let project = Project::new();
    project.script("print('ready') print(io.read())");
    let mut running = Running::ready(
        &mut project.shell("trap '' HUP INT PIPE TERM; exec $0 lua --quiet main.lua"),
    );
    for signal in [SIGHUP, SIGINT, SIGPIPE, SIGTERM] {
        running.signal(signal);
    }
    running.send("alive\n");
    assert_eq!(running.finish(), Outcome::success("alive\n"));
}

#[test]
fn a_killed_or_crashed_run_keeps_its_samples_and_says_how_it_ended() {
    let project = Project::with_native_module();
    project.script("spin(0.1) print('ready') io.read() require('native').abort()");
    for signal in [SIGKILL, SIGABRT] {
        let mut running = Running::ready(&mut project.shell("ulimit -c 0; exec $0 lua main.lua"));
        // The samples reach the file while the script is blocked.
        wait_until("the samples are written", || {
            run(project.command(OPSCOPE).arg("report"), "").stdout.contains("spin")
        });
        match signal {
            SIGKILL => running.signal(signal),
            _ => running.send("\n"),
        }
        assert_eq!(running.finish().end, -signal);
        let report = project.report();
        assert_eq!(report["complete"], true);
        assert_eq!(report["processes"][0]["ending"], "vanished");
        assert!(figure(row(&report["functions"], "name", "spin"), "self") > 0);
    }
}

#[test]
fn a_recording_that_is_cut_short_reads_up_to_the_cut() {
    let project = Project::new();
    project.script("spin(0.6)").run(&["main.lua"]);
    let whole = fs::read(project.path("profile.opscope")).unwrap();
    let mut before = 0;
    for length in (1..=8).map(|eighth| whole.len() * eighth / 8 - 1) {
        let report = project.write("cut", &whole[..length]).report_of("cut");
        let total = figure(&report["samples"], "total");
        assert!(report["complete"] == false && total >= before, "{length}: {report}");
        before = total;
    }
    assert!(before > 0);
}
