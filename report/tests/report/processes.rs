//! Processes, their CPU time, and what their threads were doing.

use std::collections::BTreeSet;

use opscope_format::State::{Helper, Host, Interpreter};
use opscope_format::record::{
    Counting, Ending, Opcode, Patch, Process, ProcessEnd, Text, ThreadTime, Unrecorded, Vm,
    VmProcess,
};
use opscope_format::{Spot, Status};
use opscope_report::synthetic::Recording;
use opscope_report::{Profile, stalls};
use serde_json::json;

use crate::view::{json, of_vm, page, problems, read, report};

/// A parent with the pid 100 and `children` with those after it. Each has a VM with ten samples.
fn family(children: u32) -> Recording {
    let mut recording = Recording::new(1000);
    let f = recording.function("f", "a.lua", 1, &[("ADD", 1)]);
    for process in 0..=children {
        let vm = if process == 0 { 0 } else { recording.add_vm("main") };
        let (parent, pid) = ((process != 0).then_some(0), 100 + process);
        let (folder, command) = (Text(b"/srv"), Text(b"lua\0\0a b.lua"));
        recording.record(Process { process, parent, pid, time: 0, folder, command });
        recording.record(VmProcess { vm, process }).ticks(10, f.at(0));
    }
    recording
}

fn spent(process: u32, cpu: Option<u64>, preempted: Option<u64>) -> ThreadTime {
    ThreadTime { process, thread: 0, time: 0, cpu, preempted }
}

fn end(process: u32, ending: Ending) -> ProcessEnd {
    ProcessEnd { process, time: 0, ending }
}

#[test]
fn each_process_has_its_command_its_vms_and_its_cpu_time() {
    let mut recording = family(1);
    for (process, cpu) in [(0, 1_000_000), (1, 4_000_000), (0, 2_000_000)] {
        recording.record(spent(process, Some(cpu), Some(0)));
    }
    let profile = recording.record(end(1, Ending::Exited)).profile();
    let (figures, command) = (json(&profile), ["lua", "", "a b.lua"]);
    let expected = json!([
        {"pid": 100, "parent": null, "run": 1, "name": "a b.lua", "command": command, "folder": "/srv",
            "ending": null, "cpu_seconds": 0.003},
        {"pid": 101, "parent": 100, "run": 1, "name": "a b.lua", "command": command, "folder": "/srv",
            "ending": "exited", "cpu_seconds": 0.004},
    ]);
    assert_eq!(figures["processes"], expected);
    assert_eq!((&figures["cpu_seconds"], &figures["caveats"]), (&json!(0.007), &json!([])));
    assert_eq!(
        (&figures["vms"][1]["pid"], &figures["samples"]["preempted"]),
        (&json!(101), &json!(0))
    );
    let report = report(&profile);
    assert!(
        report.starts_with("test: 10.0 ms (7.00 ms CPU) in 2 processes, 20 samples"),
        "{report}"
    );
    assert!(report.contains("Process  VM  Name") && report.contains("101   2  main"), "{report}");
}

#[test]
fn a_time_that_was_not_read_is_null_and_never_too_low() {
    let mut whole = family(0);
    whole.record(spent(0, Some(5), Some(0)));
    let failed = json(&whole.clone().record(spent(0, None, None)).profile());
    assert!(failed["cpu_seconds"].is_null() && failed["samples"]["preempted"].is_null());
    assert!(failed["caveats"][0].as_str().unwrap().contains("CPU time"));

    let old = Recording::version_1(1000).finish();
    for bytes in [old.clone(), [whole.finish(), old].concat()] {
        let figures = json(&read(&bytes).unwrap());
        assert_eq!((&figures["cpu_seconds"], &figures["caveats"]), (&json!(null), &json!([])));
    }
}

#[test]
fn each_kind_of_early_ending_has_one_line_and_the_run_stays_complete() {
    let mut recording = family(5);
    let endings = [Ending::Vanished, Ending::Replaced, Ending::Damaged, Ending::Vanished];
    for (process, ending) in (1..).zip(endings) {
        recording.record(end(process, ending)).record(Unrecorded { process, children: 2 });
    }
    let profile = recording.profile();
    assert!(profile.tables.complete());
    let expected = [
        "Process 101 and 1 other were killed, crashed, called _exit or ran a very brief program; the recording has every \
         sample up to then.",
        "Process 102 was replaced by exec; the recording has every sample up to then.",
        "Process 103 was not followed to the end, after overwriting the memory shared with the \
         recorder.",
        "8 child processes or started programs are not in the recording.",
    ];
    assert_eq!(crate::view::problems(&profile), expected);
}

#[test]
fn waiting_and_preempted_are_kept_in_every_state() {
    let mut recording = Recording::new(1000);
    let f = recording.function("f", "a.lua", 1, &[("ADD", 1)]);
    for (status, times) in [(Status::Running, 100), (Status::Waiting, 10), (Status::Preempted, 1)] {
        recording.status = status;
        for (state, count) in [(Interpreter, 1), (Helper, 2), (Host, 4)] {
            recording.sample(count * times, state, &[f.at(0)]);
        }
        recording.ticks(5, Spot::IDLE);
    }
    let profile = recording.profile();
    let figures = json(&profile);
    for place in [&figures["samples"], &figures["lines"][0]] {
        assert_eq!((&place["waiting"], &place["preempted"]), (&json!(70), &json!(7)));
    }
    let charge = profile.lines[0].charge;
    let parts = [charge.on_cpu(), charge.helper, charge.host, charge.host_on_cpu];
    assert_eq!(parts.map(|it| it.samples), [700, 222, 444, 400]);
    let report = report(&profile);
    for row in ["30.0 ms    waiting", "40.0 ms    waiting", "7.00 ms  preempted"] {
        assert!(report.contains(row), "{report}");
    }
}

/// Adds a child of the first process, and a VM with so many samples unless that is `None`.
fn child(recording: &mut Recording, process: u32, command: &str, samples: Option<u64>) {
    let (command, folder, parent) = (command.replace(' ', "\0"), Text(b"/"), Some(0));
    let (command, pid) = (Text(command.as_bytes()), 100 + process);
    recording.record(Process { process, parent, pid, time: 0, folder, command });
    if let Some(samples) = samples {
        let vm = recording.add_vm("lua");
        let f = recording.function("f", "a.lua", 1, &[("ADD", 1)]);
        recording.record(VmProcess { vm, process }).ticks(samples, f.at(0));
    }
}

/// Beside the first process: three of `lint`, `spec.lua`, a fork on its way to `exec`, and a shell.
fn suite() -> Recording {
    let mut recording = family(0);
    for process in 1..=3 {
        let command = format!("/usr/bin/lua5.4 -e x=1 /bin/lint {process}.lua");
        child(&mut recording, process, &command, Some(20));
    }
    child(&mut recording, 4, "opscope lua --hz 50 spec/spec.lua", Some(30));
    child(&mut recording, 5, "lua  a b.lua", Some(0));
    child(&mut recording, 6, "sh", None);
    recording.record(end(5, Ending::Replaced)).record(end(6, Ending::Vanished));
    recording
}

#[test]
fn processes_are_grouped_by_name_and_those_that_ran_no_script_make_no_noise() {
    let profile = suite().profile();
    let screen = report(&profile);
    let table = "
  Share     Time      CPU  Processes  Name      Command
  60.0%  60.0 ms  60.0 ms          3  lint      /usr/bin/lua5.4 -e x=1 /bin/lint …
  30.0%  30.0 ms  30.0 ms          1  spec.lua  opscope lua --hz 50 spec/spec.lua
  10.0%  10.0 ms  10.0 ms          1  a b.lua   lua  a b.lua

";
    assert!(screen.contains(table) && screen.contains(" in 5 processes,"), "{screen}");
    assert!(screen.contains("104   5  lua   spec.lua"), "{screen}");
    assert!(page(|page| stalls::write(&profile, 1, page)).contains("5  spec.lua (104)"));
    assert_eq!(problems(&profile), [""; 0]);
    assert_eq!(json(&profile)["programs"][0]["pids"], json!([101, 102, 103]));
}

#[test]
fn a_process_that_is_recorded_again_after_exec_is_no_caveat() {
    let mut recording = family(1);
    recording.record(end(1, Ending::Replaced));
    assert_eq!(problems(&recording.profile()).len(), 1);
    let (folder, command) = (Text(b"/"), Text(b"lua"));
    recording.record(Process { process: 2, parent: Some(0), pid: 101, time: 0, folder, command });
    assert_eq!(problems(&recording.profile()), [""; 0]);
}

#[test]
fn vms_are_chosen_by_the_name_or_the_id_of_their_process() {
    let suite = suite().finish();
    let chosen = |word| Profile::read(&suite[..], &of_vm(Some(word)));
    for (word, samples) in
        [("lint", 60), ("lua5.4", 60), ("lua", 90), ("104", 30), ("pid:102", 20), ("1", 10)]
    {
        assert_eq!(chosen(word).unwrap().states.total().samples, samples, "{word}");
    }
    let refusal = chosen("pid:1").unwrap_err().to_string();
    assert!(refusal.contains("2 (lua in lint, pid 101)"), "{refusal}");
}

/// Three processes, one after another, that each load `main` and `f`, run `f` for 100 ms and count.
/// Each ends as a recorder tells it: before its last samples. The last patches `f`.
fn one_after_another(with_clocks: bool) -> Profile {
    let mut recording = Recording::midway(1000, 0);
    recording.segment();
    for process in 1..=3 {
        let (space, vm, folder, command) = (process, process, Text(b"/"), Text(b"job"));
        recording.record(Process { process, parent: None, pid: process, time: 0, folder, command });
        recording.record(Vm { vm, space, name: Text(b"lua") }).record(VmProcess { vm, process });
        (recording.vm, recording.space, recording.epoch, recording.location) =
            (vm, space, 0, 0x1000);
        let [main, f] = ["main", "f"].map(|it| recording.function(it, "a.lua", 1, &[("ADD", 1)]));
        recording.record(Opcode { space, opcode: 0, name: Text(b"ADD") });
        recording.record(Counting { vm, on: true, time: 0 });
        recording.encoder().put_counts(vm, f.code, 0, [(0, process.into())].into_iter());
        if process == 3 {
            recording.record(Patch { space, code: f.code, offset: 0, opcode: 9, epoch: 9 });
        }
        recording.record(ProcessEnd { process, time: 100_000_000, ending: Ending::Exited });
        recording.sample(99, Interpreter, &[main.at(0), f.at(0)]).ticks(1, f.at(0));
        if with_clocks {
            recording.tell_time().tell_time();
        }
    }
    recording.profile()
}

#[test]
fn processes_that_have_ended_share_their_blocks_and_keep_every_figure() {
    let [shared, apart] = [true, false].map(one_after_another);
    let stored =
        |it: &Profile| BTreeSet::from_iter(it.tables.blocks.iter().map(std::ptr::from_ref)).len();
    assert_eq!([&shared, &apart].map(stored), [3, 6]);
    assert_eq!(json(&shared), json(&apart));
    let executed = |it: &Profile| it.counts.as_ref().unwrap().executed();
    assert_eq!([executed(&shared), executed(&shared.of_vms(&[shared.vms[1].vm]))], [6, 2]);
}
