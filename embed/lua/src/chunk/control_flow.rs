//! Where control goes after each instruction, and which counters tell how often.
//!
//! A function of `n` instructions has `3 * n` counters, which the hooks increment:
//!
//! ```text
//! 2 * i        executions of instruction i
//! 2 * i + 1    the times that it took its second edge
//! 2 * n + i    its throws
//! ```

use opscope_std::{Successor, Successors};

use super::opcode::Instruction;
use super::opcode::Opcode::*;

pub(super) fn executions(pc: u32) -> u32 {
    2 * pc
}

pub(super) fn throws(pc: u32, length: u32) -> u32 {
    2 * length + pc
}

pub(super) fn is_branch(instruction: Instruction) -> bool {
    let opcode = instruction.opcode();
    opcode.is_test() || matches!(opcode, FORPREP | FORLOOP | TFORLOOP)
}

/// The successors of the instruction at `pc`, or `None` for just the next one.
pub(super) fn successors(instruction: Instruction, pc: u32, length: u32) -> Option<Successors> {
    let (next, after_next) = (i64::from(pc) + 1, i64::from(pc) + 2);
    let target = instruction.target(pc).unwrap_or(next);
    let second_edge = Some(executions(pc) + 1);
    // Only this instruction leads to the `JMP` or `MMBIN` after it, so that one's count is the edge's.
    let into_next = Some(executions(pc + 1));
    let edges: &[_] = match instruction.opcode() {
        RETURN | RETURN0 | RETURN1 | TAILCALL => &[],
        JMP | TFORPREP => &[(target, None)],
        LOADKX | NEWTABLE | LFALSESKIP => &[(after_next, None)],
        SETLIST if instruction.k() => &[(after_next, None)],
        FORPREP => &[(next, None), (target, second_edge)],
        FORLOOP | TFORLOOP => &[(target, None), (next, second_edge)],
        opcode if opcode.is_test() => &[(next, into_next), (after_next, second_edge)],
        opcode if opcode.is_arithmetic() => &[(next, into_next), (after_next, None)],
        _ if pc + 1 == length => &[],
        _ => return None,
    };
    // Only a damaged chunk has an edge that leaves its function.
    let inside = |&(offset, counter): &(i64, _)| {
        let offset = u32::try_from(offset).ok().filter(|&offset| offset < length)?;
        Some(Successor { offset, counter })
    };
    Some(edges.iter().filter_map(inside).collect())
}
