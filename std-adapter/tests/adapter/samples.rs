//! Each tick lands where the VM was.

use opscope_std::{Flag, Options, State};

use crate::rig::{BY_HAND, Rig, figures, opcodes, own};

#[test]
fn two_functions_split_three_to_one() {
    let rig = Rig::new();
    let (hot, cold, take) = (rig.function("hot"), rig.function("cold"), rig.record(BY_HAND));
    for _ in 0..2500 {
        take.run(&rig.vm, &hot, 1, 3);
        take.run(&rig.vm, &cold, 0, 1);
    }
    let profile = take.finish();
    assert_eq!(own(&profile), figures([("hot", 7500), ("cold", 2500)]));
    assert_eq!(opcodes(&profile), figures([("ADD", 7500), ("LOAD", 2500)]));
    assert_eq!((profile.lines[0].line, profile.lines[0].charge.all.samples), (2, 7500));
    assert_eq!(profile.states.missed, 0);
}

#[test]
fn each_state_is_counted_apart_and_host_time_stays_at_the_calling_line() {
    let rig = Rig::new();
    let (code, take) = (rig.function("f"), rig.record(BY_HAND));
    let call = rig.vm.call(&code);
    call.publish(2);
    for _ in 0..100 {
        take.tick(3);
        let _host = rig.vm.host_call();
        take.tick(1);
    }
    let helper = rig.vm.helper_call();
    take.tick(7);
    drop(helper);
    rig.vm.publish(code.sample(2).with_state(State::Jit));
    take.tick(11);
    drop(call);
    take.tick(13);
    let profile = take.finish();
    let states = profile.states;
    let all = [states.interpreter, states.host, states.helper, states.jit, states.idle];
    assert_eq!(all.map(|weight| weight.samples), [300, 100, 7, 11, 13]);
    assert_eq!(opcodes(&profile), figures([("CALL", 318)]));
    assert_eq!((profile.lines[0].line, profile.lines[0].charge.all.samples), (3, 418));
}

#[test]
fn two_flags_split_three_to_one_under_names_given_before_and_after_the_start() {
    let rig = Rig::new();
    let [parse, run] = [20, 21].map(|number| Flag::new(number).unwrap());
    rig.vm.name_flag(parse, "parse");
    let take = rig.record(BY_HAND);
    rig.vm.name_flag(run, "run");
    for _ in 0..100 {
        let _parse = rig.vm.scoped_flag(parse);
        take.tick(1);
        let _run = rig.vm.scoped_flag(run);
        take.tick(3);
    }
    let flags = take.finish().flags;
    let rows: Vec<_> =
        flags.iter().map(|it| (it.flag, it.name.as_deref(), it.weight.samples)).collect();
    assert_eq!(rows, [(21, Some("run"), 300), (20, Some("parse"), 100)]);
}

#[test]
fn callers_that_are_only_ever_walked_get_their_names() {
    let rig = Rig::new();
    let [often, seldom, leaf] = ["often", "seldom", "leaf"].map(|name| rig.function(name));
    let print = rig.space.native("print");
    assert_eq!(rig.space.native("print"), print);
    // The second recording finds the request numbers where the first left them.
    for _ in 0..2 {
        let take = rig.record(BY_HAND);
        for (caller, ticks) in [(&often, 3), (&seldom, 1)].repeat(100) {
            let call = rig.vm.call(&leaf);
            call.publish(2);
            let _host = rig.vm.host_call();
            take.tick(ticks);
            assert!(rig.vm.walk_requested());
            rig.vm.walk(|frames| {
                frames.native(print);
                frames.code(leaf.sample(2));
                frames.code(caller.sample(2));
            });
        }
        let profile = take.finish();
        let total = |row: &opscope_report::time::FunctionSamples| {
            (profile.tables[row.function].name.clone(), row.total.samples)
        };
        let expected = figures([("print", 400), ("leaf", 400), ("often", 300), ("seldom", 100)]);
        assert_eq!(expected, profile.functions.iter().map(total).collect());
    }
}

#[test]
fn a_paused_vm_gets_no_ticks_and_misses_none() {
    let rig = Rig::new();
    let (code, _other) = (rig.function("f"), rig.space.vm("other"));
    rig.vm.pause();
    let take = rig.record(BY_HAND);
    take.run(&rig.vm, &code, 0, 50);
    rig.vm.resume();
    take.run(&rig.vm, &code, 1, 7);
    rig.vm.pause();
    take.run(&rig.vm, &code, 2, 50);
    let profile = take.finish();
    assert_eq!(opcodes(&profile), figures([("ADD", 7)]));
    assert_eq!((profile.states.idle.samples, profile.states.missed), (107, 0));
}

#[test]
fn a_rate_of_zero_takes_no_samples_and_one_too_high_is_refused() {
    let rig = Rig::new();
    let take = rig.record(Options { hz: Some(0), ..BY_HAND });
    take.tick(10);
    assert!(take.finish().states.total().is_zero());
    let options = Options { hz: Some(100_001), ..BY_HAND };
    let error = rig.profiler.record(std::io::sink(), options).err().unwrap();
    assert!(error.to_string().contains("100001 Hz"));
}
