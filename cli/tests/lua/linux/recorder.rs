//! Whatever happens to the recorder or its disk, the script's output and status stay the same.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::thread;

use libc::{SIGCONT, SIGKILL, SIGSEGV, SIGSTOP, SIGTERM};

use super::rig::{EXACT, HOST, SAMPLING, notes, of_processes};
use crate::project::{Outcome, Project, Running, figure, row, run, wait_until};

/// Once it has read a line, it makes more events than the rings hold, loads code and forks.
const WORK: &str = "spin(0.05) print('ready') io.read()
    local sum = 0
    for index = 1, 5e5 do sum = sum + #{index} end
    for index = 1, 2000 do sum = sum + load('return ' .. index)() end
    if native.fork() == 0 then for _ = 1, 5e5 do local _ = {} end os.exit(4) end
    print(sum, native.wait()) os.exit(3)";

fn assert_unchanged(outcome: &Outcome) {
    assert_eq!((outcome.end, &*outcome.stdout), (3, "2501000\t4\n"), "{outcome:?}");
}

/// Does `test` for plain sampling and for exact counts and traces, with a summary. They run at the
/// same time, as each may sit through the limit on a stall.
fn in_both_modes(test: impl Fn(&Project, &str) + Sync) {
    thread::scope(|scope| {
        for runner in ["$0 lua", "$0 lua --counts --gc"] {
            let test = &test;
            scope.spawn(move || test(&Project::with_script(WORK), runner));
        }
    });
}

fn signal_recorder(project: &Project, signal: i32) {
    // SAFETY: the call takes no pointer. The process holds this test's own recording open.
    assert_eq!(unsafe { libc::kill(project.recorder().unwrap(), signal) }, 0);
}

/// Makes the recording's path a FIFO that is full, and gives the end that keeps it so.
fn stall_disk(project: &Project) -> File {
    assert_eq!(run(&mut project.shell("mkfifo profile.opscope"), "").end, 0);
    let mut options = File::options();
    options.read(true).write(true).custom_flags(libc::O_NONBLOCK);
    let mut fifo = options.open(project.path("profile.opscope")).unwrap();
    while fifo.write(b"\n").is_ok() {}
    fifo
}

#[test]
fn a_script_outlives_a_killed_recorder_and_says_so_in_one_line() {
    in_both_modes(|project, runner| {
        let mut running = Running::ready(&mut project.under(runner, ""));
        let recording = project.path("profile.opscope");
        wait_until("something is written", || fs::metadata(&recording).unwrap().len() > 0);
        signal_recorder(project, SIGKILL);
        running.send("\n");
        let outcome = running.finish();
        assert_unchanged(&outcome);
        assert!(outcome.stderr.lines().count() == 1 && outcome.stderr.contains("recorder"));
        assert_eq!(project.report()["complete"], false);
    });
}

#[test]
fn sigterm_makes_the_recorder_end_the_recording_and_the_script_goes_on() {
    in_both_modes(|project, runner| {
        let mut running = Running::ready(&mut project.under(runner, ""));
        signal_recorder(project, SIGTERM);
        project.wait_until_recorder_is_gone();
        running.send("\n");
        let outcome = running.finish();
        assert_unchanged(&outcome);
        assert!(!outcome.stderr.contains("opscope:"), "{outcome:?}");
        project.assert_recorded(runner);
    });
}

#[test]
fn a_script_ends_while_its_recorder_is_stopped_and_the_recorder_finishes_later() {
    in_both_modes(|project, runner| {
        // A stopped recorder would keep a pipe for standard error open.
        let mut running = Running::ready(&mut project.under(runner, "exec 2>errors"));
        signal_recorder(project, SIGSTOP);
        running.send("\n");
        let outcome = running.finish();
        let errors = fs::read_to_string(project.path("errors")).unwrap();
        signal_recorder(project, SIGCONT);
        assert_unchanged(&outcome);
        assert!(errors.lines().count() == 1 && errors.contains("profile.opscope"), "{errors}");
        project.wait_until_recorder_is_gone();
        project.assert_recorded(runner);
        assert_eq!(of_processes(&project.report(), "ending"), ["exited"; 2]);
    });
}

#[test]
fn a_script_ends_and_its_pipes_close_while_the_disk_is_stalled() {
    in_both_modes(|project, runner| {
        let fifo = stall_disk(project);
        let mut running = Running::ready(&mut project.under(runner, ""));
        running.send("\n");
        let finisher = thread::spawn(|| running.finish());
        wait_until("the command's pipes have closed", || finisher.is_finished());
        let outcome = finisher.join().unwrap();
        assert_unchanged(&outcome);
        assert_eq!(outcome.stderr.lines().count(), 1, "{outcome:?}");
        drop(fifo);
        project.wait_until_recorder_is_gone();
    });
}

#[test]
fn a_script_ends_with_one_error_if_the_disk_is_full() {
    in_both_modes(|project, runner| {
        let mut running = Running::ready(&mut project.under(&format!("{runner} -o /dev/full"), ""));
        running.send("\n");
        let outcome = running.finish();
        assert_unchanged(&outcome);
        let errors = &outcome.stderr;
        assert!(errors.lines().count() == 1 && errors.contains("No space left"), "{errors}");
    });
}

#[test]
fn no_request_waits_for_a_stalled_disk_when_each_has_a_state_of_its_own() {
    for runner in [SAMPLING, HOST] {
        let project = Project::with_script(
            "local longest = 0
            for _ = 1, 2000 do
              local start = os.time()
              assert(linux.in_new_state('for _ = 1, 1e4 do end') == 0)
              longest = math.max(longest, os.time() - start)
            end
            print(longest)",
        );
        let stall = stall_disk(&project);
        let mut running = Running::start(&mut project.under(runner, ""));
        // A request that waited would take the ten seconds after which a stall is given up.
        assert!(running.line().trim().parse::<u32>().unwrap() < 5, "{runner}");
        let mut fifo = File::open(project.path("profile.opscope")).unwrap();
        drop(stall);
        io::copy(&mut fifo, &mut File::create(project.path("copy")).unwrap()).unwrap();
        assert_eq!(running.finish(), Outcome::success(""), "{runner}");
        assert_eq!(project.report_of("copy")["complete"], true, "{runner}");
    }
}

#[test]
fn a_script_that_is_killed_keeps_its_counts_and_objects_to_the_last() {
    let project = Project::with_script(
        "spin(0.05) local kept = {}\nfor index = 1, 1234 do kept[index] = {index % 7} end linux.raise(9)",
    );
    assert_eq!(run(&mut project.under(EXACT, ""), "").end, -SIGKILL);
    project.assert_recorded("killed");
    let report = project.report();
    assert!(notes(&report, "was killed"), "{report}");
    assert_eq!(figure(row(&report["opcodes"], "name", "MODK"), "executed"), 1234);
    assert_eq!(figure(row(&project.heap()["sites"], "line", 2), "live"), 1234);
}

#[test]
fn a_script_that_overwrites_the_shared_memory_leaves_a_readable_recording() {
    for seed in 1..=6 {
        let project = Project::with_script(&format!(
            "spin(0.05) print('ready') io.read()
            local maps = io.open('/proc/self/maps'):read('a')
            local ranges = {{}}
            for from, to in maps:gmatch('(%x+)%-(%x+) [^\\n]*memfd:opscope') do
              ranges[#ranges + 1] = {{tonumber(from, 16), tonumber(to, 16)}}
            end
            assert(#ranges > 0)
            for _, range in ipairs(ranges) do linux.scribble(range[1], range[2], {seed}) end
            native.sleep(300) linux.raise(9)"
        ));
        let runner = [SAMPLING, EXACT][seed % 2];
        let mut running = Running::ready(&mut project.under(runner, "ulimit -c 0"));
        wait_until("the samples are written", || {
            run(&mut project.shell("$0 report"), "").stdout.contains("spin")
        });
        running.send("\n");
        let outcome = running.finish();
        // The program trusts its own memory, so it may crash.
        assert!([-SIGKILL, -SIGSEGV].contains(&outcome.end), "{seed}: {outcome:?}");
        project.wait_until_recorder_is_gone();
        project.assert_recorded(runner);
        let report = project.report();
        assert!(notes(&report, "overwriting"), "{seed}: {}", report["caveats"]);
    }
}
