//! Generated programs, and a second interpreter that counts them one step at a time.

use proptest::prelude::*;
use tiny_vm::{Function, Op};

/// How many host calls succeed. Every jump lands on one, so every program ends.
pub const FUEL: u32 = 150;
const FUNCTIONS: u8 = 4;

fn straight() -> impl Strategy<Value = Op> {
    let (r, f) = (0..4u8, 0..FUNCTIONS);
    (0..20u8, r.clone(), r.clone(), r, f, -2..4).prop_map(|(kind, a, b, c, f, n)| match kind {
        0..=5 => Op::Const(a, n),
        6..=8 => Op::Add(a, b, c),
        9 => Op::Sub(a, b, c),
        10 => Op::Mul(a, b, c),
        11 | 12 => Op::Less(a, b, c),
        13 => Op::Div(a, b, c),
        14 if n == 0 => Op::Head(a, b),
        14 | 15 => Op::Call(a, f, b),
        16..=18 => Op::Try(a, f, b),
        _ => Op::Host(a, 0, b),
    })
}

fn function() -> impl Strategy<Value = Vec<Op>> {
    let part = (prop::collection::vec(straight(), 0..6), 0..12u8, 0..4u8, any::<usize>());
    prop::collection::vec(part, 1..6).prop_map(|parts| {
        let mut starts = vec![0];
        parts.iter().for_each(|part| starts.push(starts.last().unwrap() + part.0.len() as u16 + 2));
        let mut code = Vec::new();
        for (body, kind, a, choice) in &parts {
            let to = starts[choice % parts.len()];
            code.push(Op::Host(0, 0, 0));
            code.extend(body);
            code.push(match kind {
                0..=7 => Op::JumpIf(*a, to),
                8 => Op::Jump(to),
                9 => Op::TailCall(*choice as u8 % FUNCTIONS, *a),
                10 => Op::Throw(*a),
                _ => Op::Return(*a),
            });
        }
        code.push(Op::Return(0));
        code
    })
}

/// Programs with branches, loops, calls, tail calls and errors.
pub fn program() -> impl Strategy<Value = Vec<Vec<Op>>> {
    prop::collection::vec(function(), usize::from(FUNCTIONS))
}

/// The functions `f0`, `f1` and so on, each in a file of its own.
pub fn functions(codes: &[Vec<Op>]) -> Vec<Function<'_>> {
    let names = ["f0", "f1", "f2", "f3"];
    codes
        .iter()
        .zip(names)
        .map(|(code, name)| Function { name, file: name, line: 1, code })
        .collect()
}

/// The result of the host call with this number, from 0.
pub fn host_result(number: u32) -> Option<i32> {
    (number < FUEL).then_some((number * 7 % 3) as i32)
}

/// What happened at one instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Steps {
    pub executed: u64,
    pub taken: u64,
}

/// An interpreter that shares nothing with tiny-vm's but the instructions.
pub struct Reference<'a> {
    codes: &'a [Vec<Op>],
    max_depth: usize,
    /// The host calls at which counting starts and stops.
    window: (u32, u32),
    host_calls: u32,
    pub steps: Vec<Vec<Steps>>,
}

impl<'a> Reference<'a> {
    /// Counts the instructions that begin after `window.0` host calls, and before more than
    /// `window.1` have been made.
    pub fn new(codes: &'a [Vec<Op>], max_depth: usize, window: (u32, u32)) -> Self {
        let steps = codes.iter().map(|code| vec![Steps::default(); code.len()]).collect();
        Self { codes, max_depth, window, host_calls: 0, steps }
    }

    pub fn run(&mut self, mut function: u8, argument: i32, depth: usize) -> Option<i32> {
        if depth == self.max_depth {
            return None;
        }
        let (mut r, mut pc) = ([argument, 0, 0, 0], 0);
        loop {
            let counted = u64::from((self.window.0..=self.window.1).contains(&self.host_calls));
            let steps = &mut self.steps[usize::from(function)][pc];
            steps.executed += counted;
            let op = self.codes[usize::from(function)][pc];
            pc += 1;
            let at = usize::from;
            match op {
                Op::Const(a, n) => r[at(a)] = n,
                Op::Add(a, b, c) => r[at(a)] = r[at(b)].wrapping_add(r[at(c)]),
                Op::Sub(a, b, c) => r[at(a)] = r[at(b)].wrapping_sub(r[at(c)]),
                Op::Mul(a, b, c) => r[at(a)] = r[at(b)].wrapping_mul(r[at(c)]),
                Op::Div(a, b, c) => r[at(a)] = r[at(b)].checked_div(r[at(c)])?,
                Op::Less(a, b, c) => r[at(a)] = i32::from(r[at(b)] < r[at(c)]),
                Op::Jump(to) => pc = to.into(),
                Op::JumpIf(a, to) if r[at(a)] != 0 => {
                    steps.taken += counted;
                    pc = to.into();
                }
                Op::JumpIf(..) => {}
                Op::Call(a, f, b) => r[at(a)] = self.run(f, r[at(b)], depth + 1)?,
                Op::Try(a, f, b) => r[at(a)] = self.run(f, r[at(b)], depth + 1).unwrap_or(-1),
                Op::Host(a, ..) => {
                    self.host_calls += 1;
                    r[at(a)] = host_result(self.host_calls - 1)?;
                }
                Op::TailCall(f, a) => (function, r, pc) = (f, [r[at(a)], 0, 0, 0], 0),
                Op::Return(a) => return Some(r[at(a)]),
                // No pair is ever made, so there is none to take apart.
                Op::Throw(_) | Op::Head(..) | Op::Tail(..) => return None,
                Op::Pair(..) => unreachable!(),
            }
        }
    }
}
