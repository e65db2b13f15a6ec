//! Tells opscope what a function's instructions are, and which counter counts what.

use opscope_core::Counter;
use opscope_core::link::{Block, Instruction, Outline, Successor};

use crate::{Counting, Counts, Function, Op};

/// A function as opscope sees it.
#[derive(Clone, Copy, Debug)]
pub struct Described<'a> {
    /// The function.
    pub function: &'a Function<'a>,
    /// How it is counted.
    pub counts: Counts<'a>,
}

impl Block for Described<'_> {
    fn outline(&self) -> Outline<'_> {
        let Function { name, file, line, code } = *self.function;
        let (name, file) = (Some(name.as_bytes()), Some(file.as_bytes()));
        let instructions = code.len() as u32;
        Outline { instructions, name, file, line, last_line: line + instructions, source: None }
    }

    fn instruction(&self, index: u32) -> Option<Instruction<'_>> {
        let pc = index as usize;
        let op = *self.function.code.get(pc)?;
        let departures = Some(Counts::departures(pc) as u32);
        let to = |offset, counter| Some(Successor { offset, counter });
        let successors = match op {
            Op::Jump(target) => Some([to(target.into(), None), None]),
            Op::JumpIf(_, target) => Some([to(target.into(), departures), to(index + 1, None)]),
            _ if op.falls_through() => None,
            _ => Some([None, None]),
        };
        let counted =
            self.counts.counting == Counting::Instructions || self.function.starts_block(pc);
        let can_throw = matches!(op, Op::Div(..) | Op::Pair(..) | Op::Head(..) | Op::Tail(..))
            || matches!(op, Op::Call(..) | Op::Host(..) | Op::Throw(_));
        Some(Instruction {
            line: self.function.line + 1 + index,
            successors,
            counter: counted.then_some(Counts::executions(pc) as u32),
            throws: departures.filter(|_| can_throw),
            ..Instruction::new(index, op.opcode())
        })
    }

    fn counters(&self) -> &[Counter] {
        self.counts.counters
    }
}
