//! How often each instruction ran, and what follows from that: opcodes, their pairs, coverage.

mod coverage;
pub(crate) mod file;
mod flow;
mod jit;
mod lines;
mod selection;
mod timing;
mod totals;

use std::collections::BTreeMap;

pub use coverage::{Coverage, Outline};
pub use selection::{BadPattern, Selection};
pub(crate) use totals::Counting;

use crate::model::tables::{FunctionId, Instruction, Tables};

/// The exact counts in a recording, added up over its VMs and runs and over equal blocks.
#[derive(Debug, Default)]
pub struct Counts {
    /// Each function that had counters while a VM counted, also if it never ran, by rising handle.
    pub functions: Vec<FunctionCounts>,
    /// The opcodes that ran, the most executed first.
    pub opcodes: Vec<OpcodeCounts>,
    /// The opcodes that ran back to back within a function, the most frequent pair first.
    pub pairs: Vec<Pair>,
    /// How many blocks are left out because some of their definition is lost.
    pub lost_blocks: u64,
}

impl Counts {
    /// The executions of all instructions.
    pub fn executed(&self) -> u64 {
        sum(self.opcodes.iter().map(|opcode| opcode.executed))
    }

    /// The counts of a function, unless it was not counted.
    pub fn function(&self, function: FunctionId) -> Option<&FunctionCounts> {
        let at = self.functions.binary_search_by_key(&function, |counts| counts.function).ok()?;
        Some(&self.functions[at])
    }
}

/// The counts of one function.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FunctionCounts {
    /// The function.
    pub function: FunctionId,
    /// The executions of each instruction of its [block](crate::model::tables::Function::block).
    pub executions: Vec<u64>,
    /// Each way from one of its instructions to another, in order.
    pub edges: Vec<Edge>,
    /// The basic blocks of its machine code, by compilation and number.
    pub jit: Vec<JitBlock>,
}

impl FunctionCounts {
    /// The executions of all its instructions.
    pub fn executed(&self) -> u64 {
        sum(self.executions.iter().copied())
    }

    /// The hits of all basic blocks of its machine code.
    pub fn jit_hits(&self) -> u64 {
        sum(self.jit.iter().map(|block| block.hits))
    }

    /// Whether any of it ran, interpreted or compiled.
    pub fn ran(&self) -> bool {
        self.executed() != 0 || self.jit_hits() != 0
    }

    /// How often it was entered at its first instruction; at least 1 if any of it ran.
    pub fn calls(&self) -> u64 {
        let loops = self.edges.iter().filter(|edge| edge.to == 0).filter_map(|edge| edge.count);
        let first = self.executions.first().copied().unwrap_or(0);
        first.saturating_sub(sum(loops)).max(self.ran().into())
    }

    /// How often each of its lines was entered. Lines with only unreachable code are left out.
    pub fn lines(&self, tables: &Tables) -> BTreeMap<u32, u64> {
        lines::entries(self.instructions(tables), self)
    }

    fn instructions<'a>(&self, tables: &'a Tables) -> &'a [Instruction] {
        tables[self.function].block.map_or(&[], |block| &tables[block].instructions[..])
    }
}

/// A way from one instruction of a function to another. Instructions go by their index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Edge {
    /// The instruction that it leaves.
    pub from: u32,
    /// Which of that one's successors it is.
    pub index: u32,
    /// The instruction that it leads to.
    pub to: u32,
    /// How often control went this way, or `None` if the counters do not tell.
    pub count: Option<u64>,
}

/// A basic block of machine code.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct JitBlock {
    /// Its number in its compilation.
    pub id: u32,
    /// The offset of its first instruction.
    pub offset: u32,
    /// The numbers of the basic blocks that can follow it.
    pub successors: Vec<u32>,
    /// How often it was entered.
    pub hits: u64,
    /// Its machine code, as text of several lines that is not made safe for a terminal.
    pub code: String,
    /// Which compilation of the function it is in, from 1.
    pub compilation: u32,
}

/// The counts of one opcode.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct OpcodeCounts {
    /// Its name.
    pub name: String,
    /// Its executions.
    pub executed: u64,
    /// Whether a patch put it in, or took it out of, an instruction that ran. An instruction has
    /// one counter, and all its executions go to its last opcode, so the figures are not exact.
    pub patched: bool,
    /// An estimate of the interpreter's time for one execution, in nanoseconds, where there are
    /// enough samples from the time that was counted.
    pub nanos_each: Option<f64>,
}

/// Two opcodes, of which the second ran right after the first in the same function.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Pair {
    /// The name of the first.
    pub first: String,
    /// The name of the second.
    pub second: String,
    /// How often.
    pub executed: u64,
}

pub(crate) fn sum(counts: impl Iterator<Item = u64>) -> u64 {
    counts.fold(0, u64::saturating_add)
}

fn add(total: &mut u64, count: u64) {
    *total = total.saturating_add(count);
}
