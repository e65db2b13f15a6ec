//! Runs a program that computes, allocates and sleeps. Set `OPSCOPE=file` to profile it.

use std::time::Duration;

use opscope_std::Profiler;
use tiny_vm::Op::*;
use tiny_vm::{Counting, Function, HostFunction, Machine, Pair, Profiled, Program};

#[rustfmt::skip]
const FUNCTIONS: &[Function] = &[
    Function::new("main", &[
        Const(1, 24),
        Call(2, 1, 1),
        Const(1, 100_000),
        Call(3, 2, 1),
        Const(1, 2),
        Host(1, 0, 1),
        Add(2, 2, 3),
        Return(2),
    ]),
    Function::new("fibonacci", &[
        Const(1, 2),
        Less(2, 0, 1),
        JumpIf(2, 10),
        Sub(2, 0, 1),
        Call(2, 1, 2),
        Const(1, 1),
        Sub(0, 0, 1),
        Call(0, 1, 0),
        Add(0, 0, 2),
        Jump(10),
        Return(0),
    ]),
    Function::new("pairs", &[
        Const(1, 1),
        Jump(2),
        Pair(2, 1, 0),
        Head(3, 2),
        Add(4, 4, 3),
        Sub(0, 0, 1),
        JumpIf(0, 2),
        Return(4),
    ]),
];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let _recording = opscope_std::from_env()?;
    let sleep: HostFunction = ("sleep", &|_, milliseconds| {
        std::thread::sleep(Duration::from_millis(milliseconds.unsigned_abs().into()));
        Ok(0)
    });
    let (program, source, natives) = (Program::new(FUNCTIONS)?, include_str!("demo.rs"), [sleep]);
    let host =
        Profiled::new(Profiler::global(), program, Some(source), &natives, Counting::Blocks)?;
    let pairs = vec![Pair::default(); 1000];
    let machine = Machine::new(program, &pairs, &host);
    let sum: i32 = (0..20).map(|_| machine.run(0, 0)).sum::<Result<_, _>>()?;
    machine.end_trace();
    println!("{sum}");
    Ok(())
}
