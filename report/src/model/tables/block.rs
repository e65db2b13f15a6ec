//! A block of code and its instructions.

use std::collections::BTreeMap;
use std::hash::Hash;
use std::sync::Arc;

use opscope_format::Successor;
use opscope_format::record::{self, Code, Edge, Omitted, Patch};

use super::{BlockId, FileId, FunctionId, Revision, SourceId, Space, SpaceId};
use crate::text;

/// How many instructions may have come before one that a repeat fills in. Without a limit, a block
/// in falling order would take quadratic time. One beyond it stays lost.
const MAX_OVERTAKEN: usize = 4096;

/// An instruction of a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Site {
    /// The block.
    pub block: BlockId,
    /// The instruction's offset.
    pub offset: u32,
}

/// Code as it was registered once: a function, or the top level of a script.
#[derive(Debug)]
pub struct Block {
    /// Its space.
    pub space: SpaceId,
    /// Its number in records, which is the epoch that registered it.
    pub code: u64,
    /// Its function. This and its revision are set when a sample needs them, or its run ends.
    pub function: FunctionId,
    /// The function's name as the VM gave it, or `None` for the top level of a script.
    pub name: Option<Box<[u8]>>,
    /// Its file as the VM gave it.
    pub file: Option<Box<[u8]>>,
    /// The first line of its definition, or 0.
    pub line: u32,
    /// The last line of its definition, or 0 for the end of the source.
    pub last_line: u32,
    /// The real path and the hash of its file, where the recording has them.
    pub loaded_from: Option<FileId>,
    /// The text of its whole file. This and `omitted` are set when its run ends.
    pub source: Option<SourceId>,
    /// Which contents its file had.
    pub revision: Option<Revision>,
    /// Why its text and its operands were left out, if they were.
    pub omitted: Option<Omitted>,
    /// Its instructions, by rising offset. Some are missing unless it is [whole](Self::whole).
    /// Equal blocks share them.
    pub instructions: Arc<Vec<Instruction>>,
    /// The opcodes that replaced the instructions' own, by offset and first epoch.
    pub patches: BTreeMap<(u32, u64), u32>,
    /// The last epoch that has it.
    pub(super) last: u64,
    /// While its definition is read: an earlier block that has all of it so far, and whose instructions
    /// it holds meanwhile. Most code is loaded again unchanged, and then needs no copy.
    likeness: Option<Likeness>,
    declared: u32,
    start: u64,
    stride: u32,
}

/// How much of an earlier block a definition has repeated.
#[derive(Clone, Copy, Debug)]
struct Likeness {
    block: BlockId,
    instructions: usize,
    /// The edges of the last of those.
    edges: usize,
}

/// An instruction, with its opcode before any patch, and its operands as safe text.
pub type Instruction = opscope_format::Instruction<Box<str>, Successors>;

/// The successors of an [`Instruction`], as far as the recording has them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Successors {
    /// How many there are.
    pub declared: u32,
    /// Those that are not lost, in order.
    pub known: Vec<Successor>,
}

impl FromIterator<Successor> for Successors {
    fn from_iter<I: IntoIterator<Item = Successor>>(successors: I) -> Self {
        let known = Vec::from_iter(successors);
        Self { declared: known.len() as u32, known }
    }
}

impl Block {
    pub(super) fn new(code: &Code<'_>, space: SpaceId, loaded_from: Option<FileId>) -> Self {
        Self {
            space,
            code: code.code,
            function: FunctionId::default(),
            name: code.name.map(|name| name.0.into()),
            file: code.file.map(|file| file.0.into()),
            line: code.line,
            last_line: code.last_line,
            loaded_from,
            source: None,
            revision: None,
            omitted: None,
            instructions: Arc::default(),
            patches: BTreeMap::new(),
            last: u64::MAX,
            likeness: None,
            declared: code.instructions,
            start: code.start,
            stride: code.stride.max(1),
        }
    }

    /// Whether none of its instructions is lost.
    pub fn whole(&self) -> bool {
        self.instructions.len() >= self.declared as usize
    }

    /// Whether another block of its function has the same instructions, and has lost the same.
    pub(super) fn is_interchangeable_with(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.instructions, &other.instructions);
        self.declared == other.declared && (Arc::ptr_eq(ours, theirs) || ours == theirs)
    }

    /// A sentence on why its source was left out, if it was.
    pub(crate) fn omission(&self) -> Option<&'static str> {
        self.omitted.map(|omitted| match omitted {
            Omitted::Data => {
                "Its source and operands are left out, since its chunk is data or has no name. \
                 Record with --all-source to keep them."
            }
            Omitted::NoRoom => {
                "Its source did not fit in the bounded file. Record with a larger --keep."
            }
            Omitted::NoSource => "Its source and operands are left out by --no-source.",
        })
    }

    /// The name of an instruction's opcode, and of its last one if it was patched.
    pub(crate) fn mnemonic(&self, instruction: &Instruction, space: &Space) -> String {
        let first = space.opcode_name(instruction.opcode);
        match self.opcode_at(instruction.offset, u64::MAX) {
            Some(last) if last != instruction.opcode => {
                format!("{first} → {}", space.opcode_name(last))
            }
            _ => first.into_owned(),
        }
    }

    /// The index of the instruction that `offset` is in, where that is certain.
    #[inline]
    pub fn instruction_at(&self, offset: u32) -> Option<usize> {
        if self.instructions.get(offset as usize).is_some_and(|it| it.offset == offset) {
            return Some(offset as usize);
        }
        match self.search(offset) {
            Ok(at) => Some(at),
            Err(after) => after.checked_sub(1).filter(|_| self.whole()),
        }
    }

    /// The opcode that the instruction at `offset` had in `epoch`.
    #[inline]
    pub fn opcode_at(&self, offset: u32, epoch: u64) -> Option<u32> {
        let instruction = &self.instructions[self.instruction_at(offset)?];
        let patches = (instruction.offset, 0)..=(instruction.offset, epoch);
        Some(self.patches.range(patches).next_back().map_or(instruction.opcode, |(_, &new)| new))
    }

    /// The offset of the instruction that covers `location`, or else that of `location` itself.
    pub(super) fn offset_of(&self, location: u64) -> Option<u32> {
        let offset = ((location - self.start) / u64::from(self.stride)).try_into().ok()?;
        Some(self.instruction_at(offset).map_or(offset, |at| self.instructions[at].offset))
    }

    fn search(&self, offset: u32) -> Result<usize, usize> {
        self.instructions.binary_search_by_key(&offset, |instruction| instruction.offset)
    }

    /// What it has in common with any block that is the same, and is known before its instructions.
    pub(super) fn outline(&self) -> impl Hash {
        (&self.name, &self.file, self.line, self.declared)
    }

    /// Takes its definition to be that of the earlier block `id`, until a record says otherwise.
    pub(super) fn expect(&mut self, id: BlockId, instructions: Arc<Vec<Instruction>>) {
        self.instructions = instructions;
        self.likeness = Some(Likeness { block: id, instructions: 0, edges: 0 });
    }

    /// Stops expecting anything, and returns the earlier block if its whole definition has come again.
    pub(super) fn stop_expecting(&mut self) -> Option<BlockId> {
        let likeness = self.likeness.take()?;
        if likeness.instructions == self.instructions.len() && self.next_edge(likeness).is_none() {
            return Some(likeness.block);
        }
        let mut repeated = self.instructions[..likeness.instructions].to_vec();
        let last = repeated.last_mut().and_then(|last| last.successors.as_mut());
        last.into_iter().for_each(|successors| successors.known.truncate(likeness.edges));
        self.instructions = Arc::new(repeated);
        None
    }

    /// The edge that must come before the next instruction, and the offset that it leaves.
    fn next_edge(&self, likeness: Likeness) -> Option<(u32, Successor)> {
        let last = &self.instructions[likeness.instructions.checked_sub(1)?];
        Some((last.offset, *last.successors.as_ref()?.known.get(likeness.edges)?))
    }

    pub(super) fn add(&mut self, new: &record::Instruction<'_>) {
        if let Some(likeness) = self.likeness
            && self.next_edge(likeness).is_none()
            && self.instructions.get(likeness.instructions).is_some_and(|it| is_defined_by(it, new))
        {
            let instructions = likeness.instructions + 1;
            return self.likeness = Some(Likeness { instructions, edges: 0, ..likeness });
        }
        self.stop_expecting();
        let Err(at) = self.search(new.offset) else { return };
        if self.instructions.len() - at > MAX_OVERTAKEN {
            return;
        }
        let new = opscope_format::Instruction::from(*new).map(
            |operands| text::name(operands).into(),
            |declared| Successors { declared, known: Vec::new() },
        );
        let instructions = Arc::make_mut(&mut self.instructions);
        instructions.insert(at, new);
        if instructions.len() == self.declared as usize {
            instructions.shrink_to_fit();
        }
    }

    pub(super) fn connect(&mut self, edge: &Edge) {
        let successor = Successor { offset: edge.to, counter: edge.counter };
        if let Some(likeness) = self.likeness
            && likeness.edges == edge.index as usize
            && self.next_edge(likeness) == Some((edge.from, successor))
        {
            return self.likeness = Some(Likeness { edges: likeness.edges + 1, ..likeness });
        }
        self.stop_expecting();
        let Ok(at) = self.search(edge.from) else { return };
        if self.instructions[at]
            .successors
            .as_ref()
            .is_some_and(|it| it.known.len() == edge.index as usize)
            && let Some(Successors { known, .. }) =
                &mut Arc::make_mut(&mut self.instructions)[at].successors
        {
            known.push(successor);
        }
    }

    pub(super) fn patch(&mut self, patch: &Patch) {
        self.patches.insert((patch.offset, patch.epoch), patch.opcode);
    }
}

fn is_defined_by(known: &Instruction, new: &record::Instruction<'_>) -> bool {
    let edges = known.successors.as_ref().map(|successors| successors.declared);
    // Safe text differs from its bytes only where it has a backslash.
    let has_text = match known.text.contains('\\') {
        true => *known.text == text::name(new.text.0),
        false => known.text.as_bytes() == new.text.0,
    };
    has_text && known.record(new.space, new.code, edges, new.text) == *new
}
