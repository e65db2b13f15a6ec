//! Which processes are in the recording of a tree, and for how long it goes on.

use std::fs;

use serde_json::{Value, json};

use crate::project::{Outcome, Project, Running, figure, row, run, wait_until};
use crate::rig::{notes, of_processes};

const WORK: &str = "for index = 1, 100 do local _ = index % 7 end spin(0.05)";

/// Runs a shell's `line` under `opscope run`. In it `$0` is a program that runs `main.lua`.
fn under_run(project: &Project, options: &str, line: &str) -> std::process::Command {
    project.under(&format!("$0 run {options} -- sh -c '{line}' $1"), "")
}

fn remainders(report: &Value) -> u64 {
    figure(row(&report["opcodes"], "name", "MODK"), "executed")
}

/// The process id in the advice on how to end a recording.
fn advised_process(outcome: &Outcome) -> i32 {
    let (_, rest) = outcome.stderr.split_once("kill ").unwrap_or_else(|| panic!("{outcome:?}"));
    rest.lines().next().unwrap().parse().unwrap()
}

#[test]
fn programs_that_embed_opscope_join_with_their_forks_and_children() {
    let project = Project::with_script(&format!(
        "{WORK} if arg[1] then return end
        if native.fork() == 0 then {WORK} os.exit() end
        native.wait() assert(os.execute(arg[-1] .. ' main.lua inner; true'))"
    ));
    let line = "$0 main.lua && OPSCOPE=own.opscope $0 main.lua last";
    let outcome = run(&mut under_run(&project, "--counts --gc", line), "");
    assert!(
        outcome.end == 0 && outcome.stderr.ends_with("Recorded in profile.opscope\n"),
        "{outcome:?}"
    );
    project.assert_recorded("the tree");
    let report = project.report();
    let first = of_processes(&report, "pid")[0].clone();
    assert_eq!(of_processes(&report, "parent"), [Value::Null, first.clone(), first, Value::Null]);
    assert_eq!(of_processes(&report, "ending"), ["exited"; 4]);
    assert_eq!(of_processes(&report, "command")[2][2], "inner");
    assert_eq!((remainders(&report), &project.heap()["disagreements"]), (400, &json!(0)));
    assert!(!notes(&report, "not in the recording") && !project.path("own.opscope").exists());
}

#[test]
fn a_program_that_an_orphan_starts_after_the_command_has_ended_is_recorded() {
    let project = Project::with_script(WORK);
    let line = "mkfifo go; (setsid sh -c \"(cat go; $0 main.lua) &\" >/dev/null 2>&1 &)";
    let outcome = run(&mut under_run(&project, "--counts", line), "");
    assert_eq!((outcome.end, Some(advised_process(&outcome))), (0, project.recorder()));
    project.write("go", "").wait_until_recorder_is_gone();
    project.assert_recorded("the orphan");
    assert_eq!(remainders(&project.report()), 100);
}

#[test]
fn the_advice_ends_a_daemons_recording_and_leaves_only_the_daemon() {
    let project = Project::with_script(&format!(
        "if native.fork() ~= 0 then os.exit() end
        linux.setsid() linux.close(1) linux.close(2) {WORK}
        io.open('pid', 'w'):write(linux.getpid()):close()
        io.open('go'):read() io.open('done', 'w'):close()"
    ));
    let outcome = run(&mut project.under("$0 run --quiet -- $1", "mkfifo go"), "");
    let daemon = || fs::read_to_string(project.path("pid")).unwrap_or_default();
    wait_until("the daemon has done its work", || !daemon().is_empty());
    // SAFETY: the call takes no pointer, and the process is this test's recorder.
    assert_eq!(unsafe { libc::kill(advised_process(&outcome), libc::SIGTERM) }, 0);
    project.wait_until_recorder_is_gone();
    project.assert_recorded("the daemon");

    let parents_name = || {
        let status = fs::read_to_string(format!("/proc/{}/status", daemon())).unwrap();
        let parent = status.lines().find_map(|line| line.strip_prefix("PPid:")).unwrap().trim();
        fs::read_to_string(format!("/proc/{parent}/comm")).unwrap_or_default()
    };
    wait_until("the keeper has ended", || parents_name() != "opscope-keeper\n");
    project.write("go", "\n");
    wait_until("the daemon has ended", || project.path("done").exists());
}

#[test]
fn a_process_outside_the_tree_cannot_join_although_it_has_the_environment() {
    let project = Project::with_script(&format!("{WORK} print('ran')"));
    let line = "echo ready; echo $OPSCOPE_RECORDER; read _; $0 main.lua";
    let mut running = Running::ready(&mut under_run(&project, "--quiet --counts", line));
    let mut outsider = project.under("$1", "");
    outsider.env("OPSCOPE_RECORDER", running.line().trim());
    assert_eq!(run(&mut outsider, ""), Outcome::success("ran\n"));
    running.send("\n");
    assert_eq!(running.finish(), Outcome::success("ran\n"));
    let report = project.report();
    assert_eq!((of_processes(&report, "pid").len(), remainders(&report)), (1, 100));
    // Once the recorder is gone, the variable changes nothing either.
    assert_eq!(run(&mut outsider, ""), Outcome::success("ran\n"));
}

#[test]
fn a_worker_has_no_way_to_the_region_of_its_parent_or_of_another_worker() {
    let project = Project::with_script(
        "local function show()
          local regions = {}
          for line in io.lines('/proc/self/maps') do
            regions[line:match('(%d+) +/memfd:opscope') or 'other'] = true
          end
          regions.other = nil
          local region = next(regions)
          local has_file = io.popen('ls -l /proc/$PPID/fd'):read('a'):find('memfd') ~= nil
          print(region, next(regions, region), has_file) io.stdout:flush()
        end
        show()
        for _ = 1, 2 do if native.fork() == 0 then show() os.exit() end native.wait() end",
    );
    let stdout = run(&mut project.under("$0 run --quiet -- $1", ""), "").stdout;
    let regions = stdout.lines().map(|line| line.strip_suffix("\tnil\tfalse").expect(&stdout));
    let regions = regions.map(|region| region.parse::<u64>().expect(&stdout));
    assert_eq!(std::collections::BTreeSet::from_iter(regions).len(), 3, "{stdout}");
}

#[test]
fn programs_run_on_while_the_recorder_is_stopped_or_after_it_is_killed() {
    for (signal, message) in
        [(libc::SIGKILL, "recorder was ended"), (libc::SIGSTOP, "took nothing")]
    {
        let project = Project::with_script(&format!("{WORK} print('ran') os.exit(3)"));
        let line = "echo ready; read _; $0 main.lua";
        let mut running = Running::ready(&mut under_run(&project, "--gc", line));
        let recorder = project.recorder().unwrap();
        // SAFETY: the call takes no pointer, and the process is this test's recorder.
        let kill = |signal| unsafe { libc::kill(recorder, signal) };
        kill(signal);
        running.send("\n");
        let outcome = running.finish();
        kill(libc::SIGCONT);
        assert_eq!((outcome.end, &*outcome.stdout), (3, "ran\n"), "{outcome:?}");
        assert!(
            outcome.stderr.lines().count() == 1 && outcome.stderr.contains(message),
            "{outcome:?}"
        );
        project.wait_until_recorder_is_gone();
    }
}

#[test]
fn a_recording_that_is_ended_early_or_removed_is_no_silent_loss() {
    let project = Project::with_script(WORK);
    let mut running =
        Running::ready(&mut under_run(&project, "--quiet", "echo ready; read _; $0 main.lua"));
    // SAFETY: the call takes no pointer, and the process is this test's recorder.
    assert_eq!(unsafe { libc::kill(project.recorder().unwrap(), libc::SIGTERM) }, 0);
    project.wait_until_recorder_is_gone();
    running.send("\n");
    let outcome = running.finish();
    assert!(
        outcome.end == 0 && outcome.stderr.starts_with("opscope: a signal ended"),
        "{outcome:?}"
    );

    let outcome = run(&mut under_run(&project, "--quiet", "$0 main.lua; rm profile.opscope"), "");
    assert!(outcome.end == 0 && outcome.stderr.contains("recording is gone"), "{outcome:?}");
}
