//! The command's output, status and response to signals are as without opscope.

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::Command;

use libc::{SIGCONT, SIGINT, SIGKILL, SIGSEGV, SIGTERM, SIGTSTP, SIGUSR1};

use crate::project::{OPSCOPE, Outcome, Project, Running, run, wait_until};

/// A job of its own, as a shell starts one, that runs the script under `opscope run`.
fn job(project: &Project) -> Command {
    let mut command = project.under("$0 run --quiet -- $1", "");
    command.process_group(0);
    command
}

fn kill(process: i32, signal: i32) {
    // SAFETY: the call takes no pointer. The process is one that this test has started.
    assert_eq!(unsafe { libc::kill(process, signal) }, 0);
}

/// The letter for a process's state, or `None` once it is gone.
fn state(process: u32) -> Option<char> {
    let stat = fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
    stat.rsplit_once(") ")?.1.chars().next().filter(|&state| state != 'Z')
}

#[test]
fn the_streams_and_the_status_are_the_commands() {
    for (ending, end) in [("os.exit(3)", 3), ("linux.raise(11)", -SIGSEGV), ("", 0)] {
        let project = Project::with_script(&format!(
            "spin(0.05) print(io.read()) io.stdout:flush() io.stderr:write('aside') {ending}"
        ));
        let outcome = run(&mut job(&project), "input\n");
        assert_eq!(outcome, Outcome { end, stdout: "input\n".into(), stderr: "aside".into() });
        project.assert_recorded(ending);
    }
}

#[test]
fn the_command_starts_with_the_signal_settings_and_descriptors_that_it_would_have() {
    let project = Project::new();
    for settings in ["", "--ignore-signal=PIPE,CHLD,HUP --block-signal=USR1"] {
        for command in ["grep -E 'Sig(Blk|Ign)' /proc/self/status", "ls /proc/self/fd"] {
            let under = |runner| {
                let line = format!("exec env {settings} {runner} {command} 7</dev/null <&-");
                run(&mut project.shell(&line), "").stdout
            };
            assert!(!under("").is_empty());
            assert_eq!(under("$0 run --"), under(""), "{settings}");
        }
    }
}

#[test]
fn a_signal_arrives_once_whether_it_is_sent_to_the_process_or_to_its_group() {
    // Real-time signals are queued, so a second copy could not hide behind the first.
    let (counted, last) = (libc::SIGRTMIN() + 1, libc::SIGRTMIN() + 2);
    let project = Project::with_script(&format!(
        "linux.chain({counted}) print('ready') io.stdout:flush()
        for step = 1, 6 do
          while linux.handled() < step do native.sleep(1) end
          print(linux.handled()) io.stdout:flush()
        end
        while true do native.sleep(1) assert(linux.handled() == 6) end"
    ));
    let mut running = Running::ready(&mut job(&project));
    for step in 1..=6 {
        kill(running.id() as i32 * if step % 2 == 0 { 1 } else { -1 }, counted);
        assert_eq!(running.line(), format!("{step}\n"));
    }
    running.signal(last);
    assert_eq!(running.finish(), Outcome { end: -last, ..Outcome::success("") });
}

#[test]
fn a_signal_that_ends_the_command_ends_the_run_in_the_same_way() {
    for (signal, sign) in [(SIGTERM, 1), (SIGTERM, -1), (SIGUSR1, 1), (SIGKILL, 1), (SIGKILL, -1)] {
        let project = Project::with_script("spin(0.05) print('ready') io.stdout:flush() io.read()");
        let running = Running::ready(&mut job(&project));
        kill(running.id() as i32 * sign, signal);
        // The pipes close only once the script is gone.
        assert_eq!(running.finish(), Outcome { end: -signal, ..Outcome::success("") });
        project.wait_until_recorder_is_gone();
        project.assert_recorded(&format!("{signal} {sign}"));
    }
}

#[test]
fn a_script_may_catch_the_interrupt_of_its_terminal() {
    let project = Project::with_script(
        "print(pcall(function() spin(0.05) print('ready') io.stdout:flush() spin(100) end) == false)
        native.sleep(200)",
    );
    let running = Running::ready(&mut job(&project));
    kill(-(running.id() as i32), SIGINT);
    assert_eq!(running.finish(), Outcome::success("true\n"));
}

#[test]
fn the_job_stops_and_goes_on_with_the_command() {
    let project =
        Project::with_script("print('ready') print(linux.getpid()) io.stdout:flush() io.read()");
    let mut running = Running::ready(&mut job(&project));
    let (first, script) = (running.id(), running.line().trim().parse().unwrap());
    for target in [-(first as i32), first as i32, script as i32] {
        for (signal, is_stopped) in [(SIGTSTP, true), (SIGCONT, false)] {
            kill(target, signal);
            let is_right = |process| (state(process) == Some('T')) == is_stopped;
            wait_until("both have followed the signal", || is_right(first) && is_right(script));
        }
    }
    running.send("\n");
    assert_eq!(running.finish(), Outcome::success(""));
}

#[test]
fn a_reader_sees_the_end_of_an_output_that_the_command_closes() {
    let project = Project::with_script("print('ready') io.stdout:flush() linux.close(1) io.read()");
    let mut running = Running::ready(&mut job(&project));
    assert_eq!(running.line(), "");
    running.send("\n");
    assert_eq!(running.finish().end, 0);
}

#[test]
fn sockets_from_systemd_are_addressed_to_the_command() {
    let line = "LISTEN_PID=$$ WATCHDOG_PID=1 exec $0 run -- sh -c 'echo $((LISTEN_PID - $$)) $WATCHDOG_PID'";
    assert_eq!(run(&mut Project::new().shell(line), "").stdout, "0 1\n");
}

#[test]
fn a_command_that_cannot_run_has_the_shells_status_and_a_mistyped_one_costs_no_recording() {
    let project = Project::with_script("spin(0.05)");
    assert_eq!(run(&mut job(&project), "").end, 0);
    for (program, end, cause) in
        [("no-such", 127, "no such command"), ("./main.lua", 126, "denied")]
    {
        project.assert_recorded(program);
        let outcome = run(project.command(OPSCOPE).args(["run", "--", program]), "");
        assert!(outcome.end == end && outcome.stderr.contains(cause), "{outcome:?}");
        assert_eq!(outcome.stderr.lines().count(), 1, "{outcome:?}");
    }
}

#[test]
#[ignore = "needs script, for a terminal"]
fn a_command_that_makes_its_own_process_group_keeps_the_terminal() {
    let project = Project::with_script("io.open('answer', 'w'):write(io.read()):close()");
    let runner = "script -qec \"exec $0 run -- timeout 200 $1 main.lua\" /dev/null #";
    let mut running = Running::start(&mut project.under(runner, ""));
    running.send("typed\n");
    let outcome = running.finish();
    assert!(outcome.end == 0 && outcome.stdout.contains("Recorded in"), "{outcome:?}");
    assert_eq!(fs::read_to_string(project.path("answer")).unwrap(), "typed");
}
