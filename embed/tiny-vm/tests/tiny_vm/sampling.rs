//! Ticks taken by hand, from a host function.

use opscope_report::Profile;
use tiny_vm::Op::*;
use tiny_vm::{Counting, Function, HostFunction, Machine, Program};

use crate::{Session, counts, host, samples};

/// Runs function 0. The host function takes as many ticks as its argument says.
fn profile(functions: &[Function], argument: i32) -> Profile {
    let (session, program) = (Session::by_hand(), Program::new(functions).unwrap());
    let natives: [HostFunction; _] = [("tick", &|_, ticks| {
        (0..ticks).for_each(|_| session.recording.tick());
        Ok(0)
    })];
    let host = host(&session.profiler, program, &natives, Counting::Blocks);
    Machine::new(program, &[], &host).run(0, argument).unwrap();
    session.recording.tick();
    session.finish()
}

/// Each stack, outermost first, with its samples.
fn stacks(profile: &Profile) -> Vec<(Vec<&str>, u64)> {
    let leaves = profile.tree.iter().filter(|(_, node)| !node.own.is_zero());
    let mut stacks = Vec::from_iter(leaves.map(|(id, node)| {
        let names = profile.tree.stack(id).map(|node| &*profile.tables[node.function].name);
        (Vec::from_iter(names).into_iter().rev().collect(), node.own.samples)
    }));
    stacks.sort();
    stacks
}

#[test]
fn a_function_splits_between_its_callers_also_after_an_error() {
    let functions = [
        Function::new("main", &[Try(1, 1, 0), Call(1, 2, 0), Return(1)]),
        Function::new("failing", &[Const(0, 30), Call(1, 3, 0), Throw(0)]),
        Function::new("sound", &[Const(0, 10), Call(1, 3, 0), Return(0)]),
        Function::new("leaf", &[Host(0, 0, 0), Return(0)]),
    ];
    let profile = profile(&functions, 0);
    let stack = |caller| vec!["main", caller, "leaf", "tick"];
    assert_eq!(stacks(&profile), [(stack("failing"), 30), (stack("sound"), 10)]);
    assert_eq!((profile.states.host.samples, profile.states.idle.samples), (40, 1));
    assert_eq!(samples(&profile, "leaf").unwrap().instructions[0].host.samples, 40);
}

#[test]
fn two_million_tail_calls_take_one_frame() {
    let code = [JumpIf(0, 4), Const(0, 1), Host(0, 0, 0), Return(0)];
    let code = [&code[..], &[Const(1, 1), Sub(0, 0, 1), TailCall(0, 0)]].concat();
    let profile = profile(&[Function::new("down", &code)], 2_000_000);
    assert_eq!(stacks(&profile), [(vec!["down", "tick"], 1)]);
    assert_eq!(counts(&profile, "down").unwrap().executions[6], 2_000_000);
}

#[test]
fn a_deep_stack_keeps_its_leaf_and_is_marked_as_cut() {
    let code = [JumpIf(0, 4), Const(0, 1), Host(0, 0, 0), Return(0)];
    let code = [&code[..], &[Const(1, 1), Sub(0, 0, 1), Call(0, 0, 0), Return(0)]].concat();
    let profile = profile(&[Function::new("down", &code)], 590);
    let [(stack, 1)] = &stacks(&profile)[..] else { panic!("there is one sample") };
    assert_eq!((stack[0], &stack[stack.len() - 2..]), ("[cut]", &["down", "tick"][..]));
}
