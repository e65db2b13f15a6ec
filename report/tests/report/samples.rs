//! States, opcodes, flags, rates and VMs.

use opscope_format::Flags;
use opscope_format::State::{Helper, Host, Interpreter, Jit};
use opscope_format::record::{self, Bucket, FlagName, Gap, Lost, Tally, Text};
use opscope_format::{Spot, Status};
use opscope_report::Profile;
use opscope_report::synthetic::{Recording, spot};
use serde_json::json;

use crate::view::{functions, json, read, report, stacks};

#[test]
fn splits_between_vm_and_host_and_between_flags_are_exact() {
    let mut recording = Recording::new(1000);
    let f = recording.function("f", "a.lua", 1, &[("ADD", 2), ("CALL", 3)]);
    let sleep = recording.native("sleep");
    recording.record(FlagName { vm: 0, flag: 17, name: Text(b"render") });
    recording.flags = Flags(3 << 15);
    recording.sample(20, Interpreter, &[f.at(0)]).sample(6, Jit, &[f.at(0)]).sample(
        4,
        Helper,
        &[f.at(0)],
    );
    recording.flags = Flags(0);
    recording.sample(3, Host, &[f.at(1), sleep]).status = Status::Waiting;
    let report = json(&recording.sample(7, Host, &[f.at(1), sleep]).profile());
    let samples = json!({"total": 40, "interpreter": 20, "jit": 6, "helper": 4, "host": 10,
        "idle": 0, "waiting": 7, "preempted": null, "unattributed": 0, "borrowed": 0, "missed": 0});
    assert_eq!(report["samples"], samples);
    let flags = json!([{"flag": 17, "name": "render", "samples": 30, "seconds": 0.03}, {"flag": 0, "name": null, "samples": 10, "seconds": 0.01}]);
    assert_eq!(report["flags"], flags);
    let opcode = json!({"name": "ADD", "samples": 30, "helper_samples": 4, "seconds": 0.03,
        "executed": null, "seconds_each": null, "patched": null});
    assert_eq!(report["opcodes"], json!([opcode]));
    let line = json!({"file": "a.lua", "line": 3, "samples": 10, "helper": 0, "host": 10, "waiting": 7, "preempted": null, "seconds": 0.01});
    assert_eq!(report["lines"][1], line);
    let function = json!({"name": "f", "file": "a.lua", "line": 1, "self": 30, "total": 40,
        "kind": "code", "self_seconds": 0.03, "total_seconds": 0.04});
    assert_eq!(report["functions"][0], function);
    assert_eq!((&report["complete"], &report["seconds"]), (&json!(true), &json!(0.04)));
}

#[test]
fn a_late_sampler_lowers_the_rate_and_a_stopped_process_is_no_function_s_time() {
    let mut recording = Recording::new(1000);
    let f = recording.function("f", "a.lua", 1, &[("ADD", 2)]);
    for _ in 0..25 {
        recording.missed = 1;
        recording.ticks(4, f.at(0));
    }
    let late = recording.profile();
    assert_eq!(json(&late)["hz"], json!({"asked": 1000, "achieved": 800.0}));
    assert_eq!(late.functions[0].total.nanos, 125_000_000);

    recording.missed = 5000;
    let stopped = recording.ticks(1, Spot::IDLE).profile();
    assert_eq!(stopped.states.missed, 5025);
    assert_eq!(stopped.functions[0].total.nanos / 1_000_000, 124);
    assert!(report(&stopped).contains("98.0% of the ticks were missed"));
}

#[test]
fn what_the_recorder_dropped_is_told() {
    let mut recording = Recording::new(1000);
    for (lost, count) in [(Lost::Ticks, 2), (Lost::Ticks, 1), (Lost::Walks, 1), (Lost::Code, 5)] {
        recording.record(Gap { of: 0, lost, count });
    }
    let profile = recording.profile();
    assert_eq!(profile.states.missed, 3);
    for lost in ["1 call stack", "5 code definitions"] {
        assert!(report(&profile).contains(&format!("no room for {lost};")), "{lost}");
    }
}

#[test]
fn opcodes_may_be_many_and_have_any_number() {
    let mut recording = Recording::new(1000);
    let names: Vec<_> = (0..300).map(|number| format!("OP{number}")).collect();
    let f =
        recording.function("f", "a", 1, &names.iter().map(|name| (&**name, 1)).collect::<Vec<_>>());
    for offset in 0..300 {
        recording.ticks(u64::from(offset) + 1, f.at(offset));
    }
    let profile =
        recording.record(Tally { vm: 0, bucket: Bucket::Opcode(u32::MAX), ticks: 999 }).profile();
    let top: Vec<_> =
        profile.opcodes.iter().take(2).map(|it| (&*it.name, it.all.samples)).collect();
    assert_eq!(top, [("[opcode 4294967295]", 999), ("OP299", 300)]);
    assert_eq!(profile.opcodes.len(), 301);
}

#[test]
fn vms_show_together_or_by_name_or_number() {
    let mut recording = Recording::new(1000);
    let f = recording.function("f", "a.lua", 1, &[("ADD", 2)]);
    recording.ticks(1, f.at(0));
    for (name, ticks) in [("worker", 2), ("starting", 4)] {
        recording.add_vm(name);
        recording.ticks(ticks, f.at(0));
    }
    let bytes = recording.record(record::Vm { vm: 2, space: 0, name: Text(b"worker") }).finish();
    let only = |vm: &str| Profile::read(&bytes[..], &crate::view::of_vm(Some(vm)));
    assert_eq!(functions(&read(&bytes).unwrap()), [("f", 7, 7)]);
    assert_eq!(functions(&only("worker").unwrap()), [("f", 6, 6)]);
    assert_eq!(only("3").unwrap().states.total().samples, 4);
    let refusal = "the recording has no VM 4; it has 1 (main), 2 (worker), 3 (worker)";
    assert_eq!(only("4").unwrap_err().to_string(), refusal);
}

#[test]
fn a_capture_that_begins_midway_resolves_tallies_by_later_definitions() {
    let mut recording = Recording::midway(500, 77);
    let at = |code, offset, state| Bucket::Instruction { code, offset, state };
    for (bucket, ticks) in [
        (Bucket::State(Interpreter), 33),
        (Bucket::State(Host), 10),
        (Bucket::Idle, 7),
        (Bucket::Flag(16), 50),
        (Bucket::Opcode(0), 33),
        (at(1, 0, Interpreter), 30),
        (at(1, 1, Host), 10),
        (at(9, 0, Interpreter), 1),
    ] {
        recording.record(Tally { vm: 0, bucket, ticks });
    }
    for _ in 0..2 {
        (recording.epoch, recording.location) = (0, 0x1000);
        recording.flush().begin(true).record(record::Vm { vm: 0, space: 0, name: Text(b"board") });
        recording.function("f", "a.tiny", 1, &[("ADD", 2), ("CALL", 3)]);
    }
    let profile = recording.profile();
    assert_eq!(stacks(&profile), ["[unknown] 3", "f 30", "f;[native] 10"]);
    assert_eq!((&*profile.opcodes[0].name, profile.opcodes[0].all.nanos), ("ADD", 66_000_000));
    assert_eq!((profile.lines.len(), profile.tables.blocks.len()), (2, 1));
    assert_eq!(
        crate::view::problems(&profile),
        ["Incomplete: the recording starts after its run began."]
    );
}

#[test]
fn a_capture_that_begins_midway_resolves_ticks_by_later_definitions() {
    let mut recording = Recording::version_1(500);
    let f = recording.function("f", "a.tiny", 1, &[("ADD", 2)]);
    recording.lose_packet().ticks(5, f.at(0)).ticks(1, spot(Interpreter, 9)).flush();
    (recording.epoch, recording.location) = (0, f.start);
    recording.begin(true).record(record::Vm { vm: 0, space: 0, name: Text(b"board") });
    recording.function("f", "a.tiny", 1, &[("ADD", 2)]);
    assert_eq!(stacks(&recording.profile()), ["[unknown] 1", "f 5"]);
}
