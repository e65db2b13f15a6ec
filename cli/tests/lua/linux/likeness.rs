//! A script finds its process as it does under `lua`.

use std::fs;

use libc::{SIGCHLD, SIGHUP, SIGINT, SIGTERM, SIGUSR1};

use super::rig::{EXACT, HOST, IDLE_HOST, LUA, RECORDING, SAMPLING};
use crate::project::{OPSCOPE, Outcome, Project, Running, run, wait_until};

/// Prints what the kernel and the C library know of the process.
const SELF_PORTRAIT: &str = "spin(0.05)
    for line in io.lines('/proc/self/status') do
      if line:find('^Threads') or line:find('^S[ih][gd][PBIC]') then print(line) end
    end
    for descriptor = 0, 1100 do
      local file = io.open('/proc/self/fdinfo/' .. descriptor)
      if file then print('descriptor', descriptor) file:close() end
    end
    print('same process', linux.getpid() == tonumber(os.getenv('STARTED')))
    print('children', native.wait())
    collectgarbage('stop')
    local before, kept = linux.malloc_bytes(), {}
    for index = 1, 1e4 do kept[index] = {} end
    print('tables are from malloc', linux.malloc_bytes() - before >= 56e4)";

#[test]
#[ignore = "needs lua5.4"]
fn a_script_has_the_threads_descriptors_signals_children_allocator_and_id_that_it_has_under_lua() {
    let project = Project::with_script(SELF_PORTRAIT);
    let starts = [
        ("", ""),
        ("exec 7</dev/null 0<&-", ""),
        ("", "env --ignore-signal=HUP,PIPE,CHLD"),
        ("", "env --block-signal=CHLD,TERM,USR1"),
    ];
    for (setup, prefix) in starts {
        let setup = format!("export STARTED=$$; {setup}");
        let portrait = |runner| run(&mut project.under(&format!("{prefix} {runner}"), &setup), "");
        let expected = portrait(LUA);
        let end = "same process\ttrue\nchildren\ntables are from malloc\ttrue\n";
        assert!(expected.stdout.starts_with("Threads:\t1\n") && expected.stdout.ends_with(end));
        for runner in [SAMPLING, EXACT, "$0 lua --quiet --counters"] {
            assert_eq!(portrait(runner), expected, "{setup} {prefix} {runner}");
            project.assert_recorded(runner);
        }
    }
}

#[test]
#[ignore = "needs lua5.4"]
fn a_signal_that_is_pending_at_the_start_stays_pending() {
    let project = Project::with_script(SELF_PORTRAIT);
    // A shell would change the signal mask.
    let portrait = |runner: &[&str]| {
        let mut command = project.command("env");
        command.args(["--block-signal=CHLD,USR1", LUA, "raise.lua"]).args(runner).arg("main.lua");
        run(&mut command, "")
    };
    project.write(
        "raise.lua",
        format!(
            "local linux = require 'native.linux'
            linux.kill(linux.getpid(), {SIGCHLD}) linux.kill(linux.getpid(), {SIGUSR1}) linux.exec(...)"
        ),
    );
    let expected = portrait(&[LUA]);
    assert!(expected.stdout.contains("ShdPnd:\t0000000000010200"), "{expected:?}");
    assert_eq!(portrait(&[OPSCOPE, "lua", "--quiet"]), expected);
}

#[test]
#[ignore = "needs lua5.4"]
fn a_script_that_closes_descriptors_gets_the_lowest_and_its_files_hold_its_own_bytes() {
    for last in [255, 1023] {
        let project = Project::with_script(&format!(
            "spin(0.05) for descriptor = 3, {last} do linux.close(descriptor) end
            local files = {{}}
            for index = 1, 800 do files[index] = assert(io.open('file ' .. index, 'w')) end
            linux.close(0) print(linux.open('input'))
            spin(0.05) native.sleep(600)
            for index, file in ipairs(files) do file:write(index) file:close() end
            -- A recorder in the process holds the lowest for an instant as it opens its files again.
            local last = linux.open('input')
            if last ~= 3 then linux.close(last) native.sleep(200) last = linux.open('input') end
            print(last)"
        ));
        for runner in RECORDING {
            project.assert_as_under_lua(&[runner], "", "0\n3\n");
            for index in 1..=800 {
                let bytes = fs::read(project.path(&format!("file {index}"))).unwrap();
                assert_eq!(bytes, index.to_string().as_bytes(), "{runner}");
            }
            assert_eq!(fs::read(project.path("input")).unwrap(), b"");
        }
    }
}

#[test]
fn waiting_for_a_program_adds_nothing_to_the_scripts_clock() {
    let project = Project::new();
    project.script("local before = os.clock() os.execute('sleep 2') print(os.clock() - before)");
    let seconds: f64 = project.run(&["main.lua"]).stdout.trim().parse().unwrap();
    assert!(seconds < 0.03, "{seconds}");
}

#[test]
#[ignore = "needs lua5.4"]
fn a_script_exits_while_a_thread_blocks_in_a_read_or_runs_a_modules_code() {
    for thread in ["reading", "running"] {
        for (ending, end) in [("", 0), ("os.exit(3)", 3), ("os.exit(3, true)", 3)] {
            let project = Project::with_script(&format!(
                "linux.start_{thread}_thread() spin(0.05) io.write('last words') {ending}"
            ));
            // Without `--quiet` the command flushes the script's output itself.
            for runner in ["$0 lua", EXACT, HOST] {
                let outcome = Running::start(&mut project.under(runner, "")).finish();
                assert_eq!((outcome.end, &*outcome.stdout), (end, "last words"), "{runner}");
                project.assert_recorded(runner);
            }
            // `lua` unloads its modules when it closes the state, which a running thread may not survive.
            if thread == "reading" {
                assert_eq!(Running::start(&mut project.under(LUA, "")).finish().end, end);
            }
        }
    }
}

#[test]
#[ignore = "needs lua5.4"]
fn a_handler_that_chains_finds_only_luas_own_before_it() {
    let project = Project::with_script(&format!(
        "for _, signal in ipairs {{{SIGHUP}, {SIGTERM}, {SIGINT}}} do
          linux.chain(signal)
          print((pcall(function() linux.raise(signal) spin(0.03) end)), linux.handled())
        end"
    ));
    project.assert_as_under_lua(&RECORDING, "", "true\t1\ntrue\t2\nfalse\t3\n");
}

#[test]
fn sigint_ends_a_command_that_waits_for_a_reader_of_its_output() {
    let project = Project::with_script("print('ran')");
    let running = Running::start(&mut project.under(SAMPLING, "mkfifo profile.opscope"));
    wait_until("the command sleeps", || {
        let status = fs::read_to_string(format!("/proc/{}/stat", running.id())).unwrap();
        status.contains("(opscope) S")
    });
    running.signal(SIGINT);
    assert_eq!(running.finish(), Outcome { end: -SIGINT, ..Outcome::success("") });
}

#[test]
#[ignore = "needs lua5.4"]
fn a_seccomp_filter_that_a_module_sets_kills_nothing() {
    let project = Project::with_script(
        "print(linux.forbid_sched_setattr()) io.flush() spin(0.05)
        if native.fork() == 0 then spin(0.02) os.exit(3) end print(native.wait())",
    );
    project.assert_as_under_lua(&RECORDING, "", "0\n3\n");
}

#[test]
fn a_seccomp_filter_from_before_the_start_kills_nothing() {
    let project = Project::with_script("spin(0.05) print('alive')");
    project.write(
        "sandbox.lua",
        "local linux = require 'native.linux'
        assert(linux.forbid_sched_setattr() == 0) linux.exec(...)",
    );
    for runner in RECORDING {
        let sandboxed = format!("{IDLE_HOST} sandbox.lua {runner}");
        let outcome = run(&mut project.under(&sandboxed, ""), "");
        assert_eq!(outcome, Outcome::success("alive\n"), "{runner}");
        project.assert_recorded(runner);
    }
}
