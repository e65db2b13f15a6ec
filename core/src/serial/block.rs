//! What a VM without a heap tells about a block of code, and the records that say it.

use super::outbox::{Full, Outbox, cut};
use super::{SPACE, VM};
use crate::{Code, Counter};
use opscope_format::Successor;
use opscope_format::record::{self, Count, Edge, Source};

/// A block of code, described where it lies, such as in flash.
///
/// A [`CodeTable`](super::CodeTable) asks again and again, from the sender's context and never
/// from the tick. The answers stay the same, but for patched opcodes.
pub trait Block {
    /// The block as a whole.
    fn outline(&self) -> Outline<'_>;

    /// The instruction with this index, from 0 and by rising offset.
    fn instruction(&self, index: u32) -> Option<Instruction<'_>>;

    /// The counters that the instructions name, or none if the VM does not count.
    fn counters(&self) -> &[Counter] {
        &[]
    }
}

/// A [`Block`] as a whole. Only `instructions` is needed; each further field adds to the reports.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Outline<'a> {
    /// How many instructions it has.
    pub instructions: u32,
    /// The function's name, or `None` for the top level of a script.
    pub name: Option<&'a [u8]>,
    /// The path of its source file.
    pub file: Option<&'a [u8]>,
    /// The first line of its definition, from 1; 0 if it has none.
    pub line: u32,
    /// The last line of its definition; 0 for the end of the source.
    pub last_line: u32,
    /// The whole text of `file`. Blocks that give the same slice send it once.
    pub source: Option<&'a [u8]>,
}

/// One instruction of a [`Block`], which borrows its text and has up to two successors.
///
/// Successors fill their array from the front. Two `None`s, as for a return, are nowhere in this
/// block. Two successors are a branch, whatever `branch` says.
pub type Instruction<'a> = opscope_format::Instruction<&'a [u8], [Option<Successor>; 2]>;

/// The instruction that covers `offset`.
pub(super) fn instruction_at(block: &impl Block, offset: u32) -> Option<Instruction<'_>> {
    let (mut low, mut high) = (0, block.outline().instructions);
    while high - low > 1 {
        let middle = low + (high - low) / 2;
        if block.instruction(middle)?.offset <= offset { low = middle } else { high = middle }
    }
    block.instruction(low).filter(|instruction| instruction.offset <= offset)
}

/// The number of a block's source text, and whether this block is the one to send it.
#[derive(Clone, Copy, Debug)]
pub(super) struct SourceUse {
    pub(super) number: u32,
    pub(super) sends: bool,
}

/// The next record to send of a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    Source { at: usize },
    Code,
    Instruction { index: u32 },
    Edge { index: u32, edge: usize },
    Count { counter: usize, sum: u64 },
}

impl Step {
    pub(super) const FIRST: Self = Self::Source { at: 0 };

    /// Sends the rest of `block`, and returns the sum of the counts that went out.
    pub(super) fn send<const N: usize>(
        &mut self,
        (code, block, source): (&Code, &impl Block, SourceUse),
        out: &mut Outbox<N>,
    ) -> Result<u64, Full> {
        let id = code.id() as u64;
        loop {
            *self = match *self {
                Self::Source { at } => {
                    match block.outline().source.and_then(|text| text.get(at..)) {
                        Some(rest @ [_, ..]) if source.sends => {
                            let bytes = cut(rest, out.room().saturating_sub(16).max(16));
                            out.put(&Source { source: source.number, at: at as u32, bytes })?;
                            Self::Source { at: at + bytes.0.len() }
                        }
                        _ => Self::Code,
                    }
                }
                Self::Code => {
                    put_code(code, block.outline(), source.number, out)?;
                    Self::Instruction { index: 0 }
                }
                Self::Instruction { index } => match block.instruction(index) {
                    Some(instruction) if index < block.outline().instructions => {
                        put_instruction(id, instruction, out)?;
                        Self::Edge { index, edge: 0 }
                    }
                    _ => Self::Count { counter: 0, sum: 0 },
                },
                Self::Edge { index, edge } => {
                    let Instruction { offset: from, successors, .. } =
                        block.instruction(index).unwrap_or_default();
                    match successors.iter().flatten().flatten().nth(edge) {
                        Some(&Successor { offset: to, counter }) => {
                            let number = edge as u32;
                            let (space, code) = (SPACE, id);
                            out.put(&Edge { space, code, from, index: number, to, counter })?;
                            Self::Edge { index, edge: edge + 1 }
                        }
                        None => Self::Instruction { index: index + 1 },
                    }
                }
                Self::Count { counter, sum } => {
                    let Some(total) = block.counters().get(counter).map(Counter::get) else {
                        *self = Self::FIRST;
                        return Ok(sum);
                    };
                    if total != 0 {
                        let counter = counter as u32;
                        out.put(&Count { vm: VM, code: id, table: 0, counter, total })?;
                    }
                    Self::Count { counter: counter + 1, sum: sum.wrapping_add(total) }
                }
            }
        }
    }
}

fn put_code<const N: usize>(
    code: &Code,
    outline: Outline<'_>,
    source: u32,
    out: &mut Outbox<N>,
) -> Result<(), Full> {
    out.put_cut(|limit| record::Code {
        space: SPACE,
        code: code.id() as u64,
        start: code.start() as u64,
        length: code.length() as u64,
        stride: 1,
        instructions: outline.instructions,
        name: outline.name.map(|name| cut(name, limit)),
        file: outline.file.map(|file| cut(file, limit)),
        line: outline.line,
        last_line: outline.last_line,
        source: outline.source.map(|_| source),
    })
}

fn put_instruction<const N: usize>(
    code: u64,
    mut instruction: Instruction<'_>,
    out: &mut Outbox<N>,
) -> Result<(), Full> {
    let edges = instruction.successors.map(|successors| successors.iter().flatten().count() as u32);
    instruction.branch |= edges == Some(2);
    out.put_cut(|limit| instruction.record(SPACE, code, edges, cut(instruction.text, limit)))
}
