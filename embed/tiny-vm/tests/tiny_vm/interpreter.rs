//! The VM's own behaviour, and its GC trace.

use tiny_vm::Op::*;
use tiny_vm::{Counting, Error, Function, Invalid, Machine, OPCODES, Op, Program};

use crate::{Session, host};

#[rustfmt::skip]
const LISTS: &[Function] = &[
    Function::new("keep one in two", &[
        Const(1, 1),
        Jump(2),
        Pair(2, 0, 2),
        Pair(3, 0, 0),
        Sub(0, 0, 1),
        JumpIf(0, 2),
        Tail(2, 2),
        Head(2, 2),
        Return(2),
    ]),
    Function::new("recurse", &[Call(0, 1, 0), Return(0)]),
    Function::new("take apart", &[Head(0, 0), Return(0)]),
    Function::new("call nothing", &[Host(0, 7, 0), Return(0)]),
];

#[test]
fn the_trace_has_every_pair_at_its_line() {
    let (session, program) = (Session::by_hand(), Program::new(LISTS).unwrap());
    let host = host(&session.profiler, program, &[], Counting::Blocks);
    let pairs = vec![tiny_vm::Pair::default(); 64];
    let machine = Machine::new(program, &pairs, &host);
    assert_eq!(machine.run(0, 50), Ok(2));
    machine.end_trace();
    let heap = session.finish().heap.unwrap();
    let site = |line| heap.sites.iter().find(|site| site.key.line == Some(line)).unwrap();
    let [kept, dropped] = [3, 4].map(|line| &site(LISTS[0].line + line).counts);
    assert_eq!((kept.allocated.total(), kept.freed, kept.live), (50, 0, 50));
    // The heap is full after 32 turns, with 31 dead pairs, and again 15 turns later, with 15 more.
    assert_eq!((dropped.allocated.total(), dropped.freed), (50, 46));
    assert_eq!((heap.collections.major, heap.doubts.unmatched), (2, 0));
}

#[test]
fn each_failure_has_its_error() {
    let program = Program::new(LISTS).unwrap();
    let host = host(&opscope_std::Profiler::new(), program, &[], Counting::Blocks);
    let pairs = vec![tiny_vm::Pair::default(); 8];
    let machine = Machine::new(program, &pairs, &host);
    let errors = [0, 1, 2, 3].map(|function| machine.run(function, 50).unwrap_err());
    use Error::*;
    assert_eq!(errors, [OutOfMemory, StackOverflow, NotAPair, NoHostFunction(7)]);
}

#[test]
fn code_that_could_run_astray_is_refused() {
    let bad: [(&[Op], usize); 4] = [
        (&[], 0),
        (&[Const(0, 0)], 1),
        (&[Const(0, 0), Jump(1)], 1),
        (&[Call(0, 1, 0), Return(0)], 0),
    ];
    for (code, pc) in bad {
        let refusal = Program::new(&[Function::new("f", code)]).unwrap_err();
        assert_eq!(refusal, Invalid { function: 0, pc });
    }
    assert_eq!(OPCODES.lines().count(), Op::COUNT);
}
