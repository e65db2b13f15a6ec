//! `opscope attach`

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::project::{OPSCOPE, Outcome, Project, Running, figure, row, run, wait_until};
use crate::rig::{notes, of_processes};

const ATTACHABLE: &str = "env OPSCOPE_ATTACH=1 $1";

/// For each line that it reads, it takes that many remainders, and answers.
const SERVER: &str = "local label = require('opscope').label
    local function serve(times)
      local _ <close> = label('route', 'a')
      for index = 1, times do local _ = {index % 7} end
      spin(0.05)
    end
    print('ready') io.stdout:flush()
    for line in io.lines() do
      if line == 'end' then break end
      serve(tonumber(line)) print('served') io.stdout:flush()
    end";

fn attach(project: &Project, pid: u32, options: &[&str]) -> Command {
    let mut command = project.command(OPSCOPE);
    command.arg("attach").args(options).arg(pid.to_string());
    command
}

/// Attaches, and waits until the recording has begun.
fn attached(project: &Project, pid: u32, options: &str) -> Running {
    let mut recorder =
        Running::start(&mut project.shell(&format!("exec $0 attach {options} {pid} 2>&1")));
    let line = recorder.line();
    assert!(line.starts_with("Recording process"), "{line}");
    recorder
}

fn leave(recorder: Running) {
    recorder.signal(libc::SIGINT);
    let outcome = recorder.finish();
    assert!(
        outcome.end == 0 && outcome.stdout.ends_with("Recorded in profile.opscope\n"),
        "{outcome:?}"
    );
}

fn request(server: &mut Running, times: u32) {
    server.send(&format!("{times}\n"));
    assert_eq!(server.line(), "served\n");
}

fn remainders(report: &Value) -> u64 {
    figure(row(&report["opcodes"], "name", "MODK"), "executed")
}

/// How many threads and descriptors a process has.
fn resources(pid: u32) -> [usize; 2] {
    ["task", "fd"].map(|folder| fs::read_dir(format!("/proc/{pid}/{folder}")).unwrap().count())
}

/// How many mappings there are of the System V memory that a process has made, if that still exists.
fn mappings(pid: u32) -> Option<u64> {
    let table = fs::read_to_string("/proc/sysvipc/shm").unwrap();
    let mut rows = table.lines().map(|row| Vec::from_iter(row.split_whitespace()));
    rows.find(|row| row[4] == pid.to_string()).map(|row| row[6].parse().unwrap())
}

#[test]
fn each_recording_has_exactly_its_own_time_and_the_program_has_nothing_of_ours() {
    let project = Project::with_script(SERVER);
    let plain = Running::ready(&mut project.under("$1", ""));
    let mut server = Running::ready(&mut project.under(ATTACHABLE, ""));
    for times in [100, 20] {
        request(&mut server, 5000);
        assert_eq!(resources(server.id()), resources(plain.id()));
        let recorder = attached(&project, server.id(), "--counts --gc");
        request(&mut server, times);
        assert_eq!(resources(server.id()), resources(plain.id()));
        leave(recorder);

        project.assert_recorded("attached");
        let (report, heap) = (project.report(), project.heap());
        assert_eq!(remainders(&report), u64::from(times));
        assert!(figure(row(&report["functions"], "name", "serve"), "total") > 0, "{report}");
        assert_eq!(figure(row(&report["labels"], "value", "a"), "count"), 1);
        assert_eq!(of_processes(&report, "command")[0][1], "main.lua");
        assert!(report["cpu_seconds"].as_f64().unwrap() < 0.1, "{report}");
        assert_eq!(figure(row(&heap["sites"], "line", 4), "allocated"), u64::from(times));
        assert_eq!(heap["disagreements"], 0);
    }
    server.send("end\n");
    assert_eq!(server.finish(), Outcome::success(""));
}

#[test]
fn a_loop_without_calls_shows_its_line() {
    let project = Project::with_script("print('ready') io.stdout:flush()\nwhile true do end");
    let program = Running::ready(&mut project.under(ATTACHABLE, ""));
    wait_until("a sample has found it", || {
        assert_eq!(
            run(&mut attach(&project, program.id(), &["-q", "--seconds", "0.2"]), "").end,
            0
        );
        project.report()["lines"][0]["line"] == 2
    });
}

#[test]
fn workers_are_recorded_whether_they_come_before_or_after_and_it_ends_with_the_program() {
    let project = Project::with_script(
        "local function worker() io.open('go'):read() spin(0.05) os.exit() end
        if native.fork() == 0 then worker() end
        print('ready') io.stdout:flush() io.read()
        if native.fork() == 0 then worker() end
        os.execute('true')
        while native.wait() do end",
    );
    let mut program = Running::ready(&mut project.under(ATTACHABLE, "mkfifo go"));
    let recorder = attached(&project, program.id(), "");
    program.send("\n");
    wait_until("both workers are in", || of_processes(&project.report(), "pid").len() == 3);
    let gate = fs::File::options().read(true).write(true).open(project.path("go")).unwrap();
    let has_opened =
        |pid: &Value| resources(pid.as_u64().unwrap() as u32)[1] > resources(program.id())[1];
    wait_until("both wait", || of_processes(&project.report(), "pid")[1..].iter().all(has_opened));
    drop(gate);
    assert_eq!((program.finish(), recorder.finish().end), (Outcome::success(""), 0));
    let report = project.report();
    assert_eq!(
        (&report["complete"], of_processes(&report, "ending")),
        (&json!(true), vec![json!("exited"); 3])
    );
    assert!(notes(&report, "1 child process"), "{report}");
    for pid in &of_processes(&report, "pid")[1..] {
        let vm = row(&report["vms"], "pid", pid.clone())["vm"].to_string();
        assert!(project.opscope(&["report", "--json", "--vm", &vm]).contains("\"spin\""));
    }
}

#[test]
fn any_other_process_is_refused_with_the_cause_and_costs_no_recording() {
    let project = Project::with_script(SERVER);
    let start = |runner| Running::ready(&mut project.under(runner, ""));
    let (plain, busy) = (start("$1"), start(ATTACHABLE));
    let own = start("env OPSCOPE_ATTACH=1 OPSCOPE=own.opscope $1");
    let script = start("env OPSCOPE_ATTACH=1 $0 lua -q -o script.opscope");
    let shell = start("env OPSCOPE_ATTACH=1 sh -c 'echo ready; read _'");
    let _first = attached(&project, busy.id(), "-o first.opscope");
    let cases = [
        (plain.id(), "not started with OPSCOPE_ATTACH=1"),
        (busy.id(), "another recorder"),
        (own.id(), "another recorder"),
        (script.id(), "another recorder"),
        (shell.id(), "does not embed opscope"),
        (i32::MAX as u32, "no such process"),
    ];
    for (pid, cause) in cases {
        let outcome = run(&mut attach(&project, pid, &[]), "");
        assert!(outcome.end == 1 && outcome.stderr.contains(cause), "{cause}: {outcome:?}");
    }
    assert!(!project.path("profile.opscope").exists());
}

#[test]
#[ignore = "needs root and setpriv, to be another user"]
fn another_user_is_refused() {
    let project = Project::with_script(SERVER);
    let server = Running::ready(&mut project.under(ATTACHABLE, ""));
    // That user may not be able to reach the command by its path.
    let line = format!("setpriv --reuid 65534 /proc/self/fd/7 attach {} 7<$0", server.id());
    let outcome = run(&mut project.shell(&line), "");
    assert!(outcome.end == 1 && outcome.stderr.contains("its own user, or root"), "{outcome:?}");
}

#[test]
fn a_program_stops_counting_when_its_recorder_is_killed() {
    let project = Project::with_script(SERVER);
    let mut server = Running::ready(&mut project.under(ATTACHABLE, ""));
    request(&mut server, 1);
    let own = mappings(server.id());
    let recorder = attached(&project, server.id(), "--counts --gc --hz 0");
    recorder.signal(libc::SIGKILL);
    recorder.finish();
    wait_until("the guard has released it", || mappings(server.id()) == own);
    // So many events would fill any ring, and so need a larger mapping.
    request(&mut server, 1_000_000);
    assert_eq!(mappings(server.id()), own);
    leave(attached(&project, server.id(), ""));
}

#[test]
fn a_thousand_recorders_of_which_many_are_killed_leave_the_program_unharmed_and_nothing_behind() {
    let project = Project::with_script(
        "print('ready') io.stdout:flush()
        local label = require('opscope').label
        local function round(index)
          local _ <close> = label('kind', index % 10)
          assert(load('local t = {} for i = 1, 10 do t[i] = {i} end return #t + ' .. index)() == 10 + index)
          assert(index % 20 ~= 0 or linux.in_new_state('return {}') == 0)
        end
        for index = 1, math.huge do
          round(index)
          if index % 20 == 0 then collectgarbage() end
          if os.remove('stop') then break end
          native.sleep(1)
        end",
    );
    let program = Running::ready(&mut project.under(ATTACHABLE, ""));
    let (pid, mut random) = (program.id(), fastrand::Rng::with_seed(12));
    let resident = || {
        let pages = fs::read_to_string(format!("/proc/{pid}/statm")).unwrap();
        pages.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() * 4096
    };
    let mut early = 0;
    for visit in 0..1000 {
        let mode = ["--no-stacks", "--hz=20000", "--counts", "--gc"][visit % 4];
        let mut command = attach(&project, pid, &["-q", mode, "--seconds", "0.005"]);
        if visit % 5 == 0 {
            let recorder = Running::start(&mut command);
            std::thread::sleep(std::time::Duration::from_micros(random.u64(..30_000)));
            recorder.signal(libc::SIGKILL);
            recorder.finish();
        } else {
            // The guard of a killed recorder has the program for a moment.
            let mut outcome = Outcome::success("");
            wait_until("the program is free", || {
                outcome = run(&mut command, "");
                !outcome.stderr.contains("another recorder")
            });
            assert_eq!(outcome, Outcome::success(""), "{visit}");
        }
        if visit % 105 == 1 {
            let report = project.report();
            assert!(
                report["complete"] == true && of_processes(&report, "ending") == [Value::Null],
                "{report}"
            );
        }
        if visit == 200 {
            early = resident();
        }
    }
    assert!(resident() < early + (16 << 20), "{} after {early}", resident());
    assert_eq!(resources(pid)[0], 1);
    project.write("stop", "");
    assert_eq!(program.finish(), Outcome::success(""));
    wait_until("its memory is gone", || mappings(pid).is_none());
}
