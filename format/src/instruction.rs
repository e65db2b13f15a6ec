//! An instruction, the same for a VM with a heap, for firmware and for a reader.

use serde::{Deserialize, Serialize};

use crate::growth::NonExhaustive;
use crate::record::{self, Text};

/// One instruction of a block of code. `T` stores its text, and `S` its successors.
///
/// It may gain fields, so end a literal with `..Instruction::new(offset, opcode)` or
/// `..Instruction::default()`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Instruction<T, S> {
    /// Where it starts in its block. It reaches to the next instruction's offset.
    pub offset: u32,
    /// Its opcode: an index into the code space's opcode names.
    pub opcode: u32,
    /// Its source line, from 1; 0 if it has none.
    pub line: u32,
    /// Its operands, as a disassembly shows them after the opcode's name.
    pub text: T,
    /// Where control can go next. `None` is the next instruction; an empty list, as for a return,
    /// is nowhere in this block.
    pub successors: Option<S>,
    /// Whether the choice among its successors is a branch of the source program, for coverage.
    pub branch: bool,
    /// The counter of its executions. Without one, it ran as often as the instruction before it,
    /// less that one's throws.
    pub counter: Option<u32>,
    /// The counter of the executions that an error left, in it or in something that it called.
    pub throws: Option<u32>,
    #[doc(hidden)]
    #[serde(skip)]
    pub _non_exhaustive: NonExhaustive,
}

impl<T: Default, S> Instruction<T, S> {
    /// An instruction with only an offset and an opcode.
    #[inline]
    pub fn new(offset: u32, opcode: u32) -> Self {
        let (line, text, successors, branch, counter, throws, _non_exhaustive) = Default::default();
        Self { offset, opcode, line, text, successors, branch, counter, throws, _non_exhaustive }
    }
}

impl<T: Default, S> Default for Instruction<T, S> {
    #[inline]
    fn default() -> Self {
        Self::new(0, 0)
    }
}

impl<T, S> Instruction<T, S> {
    /// The same instruction, with its text and its successors stored in another way.
    pub fn map<U, R>(
        self,
        text: impl FnOnce(T) -> U,
        successors: impl FnOnce(S) -> R,
    ) -> Instruction<U, R> {
        let Self { offset, opcode, line, branch, counter, throws, _non_exhaustive, .. } = self;
        let (text, successors) = (text(self.text), self.successors.map(successors));
        Instruction {
            offset,
            opcode,
            line,
            text,
            successors,
            branch,
            counter,
            throws,
            _non_exhaustive,
        }
    }

    /// Its record in the block `code`, with `text`, and with `edges` records of successors to come.
    #[doc(hidden)]
    #[inline]
    pub fn record<'a>(
        &self,
        space: u32,
        code: u64,
        edges: Option<u32>,
        text: Text<'a>,
    ) -> record::Instruction<'a> {
        let Self { offset, opcode, line, branch, counter, throws, .. } = *self;
        record::Instruction {
            space,
            code,
            offset,
            opcode,
            line,
            edges,
            branch,
            counter,
            throws,
            text,
        }
    }
}

/// The instruction in a record, with the number of its successors in their place.
impl<'a> From<record::Instruction<'a>> for Instruction<&'a [u8], u32> {
    fn from(record: record::Instruction<'a>) -> Self {
        let record::Instruction { offset, opcode, line, branch, counter, throws, .. } = record;
        let (text, successors) = (record.text.0, record.edges);
        Self { line, text, successors, branch, counter, throws, ..Self::new(offset, opcode) }
    }
}

/// A place where control can go after an [`Instruction`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Successor {
    /// The offset of the instruction that runs next.
    pub offset: u32,
    /// The counter of the times that control went this way. One successor of an instruction may go
    /// without: it gets the executions that neither threw nor went another way.
    pub counter: Option<u32>,
}
