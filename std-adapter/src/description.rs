//! What a VM tells about a block of code.

use std::sync::Arc;

use smallvec::SmallVec;

/// An instruction's operands. Counting describes all code that is loaded, so short ones need no
/// allocation. Make it with `into` from a `Vec` or a slice.
pub type Operands = SmallVec<[u8; 32]>;

/// An instruction's successors. Make them with `into` from a `Vec` or a slice, or with `collect`.
pub type Successors = SmallVec<[Successor; 2]>;

/// A block of code: a function, or the top level of a script.
///
/// Only the instructions' offsets and opcodes are needed; each further field adds to the reports.
/// Names and text are bytes, since a VM's strings need not be UTF-8.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Description {
    /// The function's name, or `None` for the top level of a script.
    pub name: Option<Vec<u8>>,
    /// The path of its source file, or another label for where it came from.
    pub file: Option<Vec<u8>>,
    /// The first line of its definition, from 1; 0 if it has none.
    pub line: u32,
    /// The last line of its definition; 0 for the end of the source.
    pub last_line: u32,
    /// The whole text of `file`. A recording holds equal texts once.
    pub source: Option<Arc<[u8]>>,
    /// The instructions, by rising offset.
    pub instructions: Vec<Instruction>,
}

/// Describes blocks on demand, so that loading code costs next to nothing.
///
/// It is asked only about blocks that a recording needs, on any thread, and maybe after their code
/// is gone. So it owns a copy of what it needs, in whatever form is cheapest to make.
pub trait Describe: Send + Sync {
    /// Describes the block that was registered with `index`.
    fn describe(&self, index: u32) -> Description;
}

impl Describe for Description {
    fn describe(&self, _: u32) -> Description {
        self.clone()
    }
}

/// A basic block of machine code that a JIT compiled.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct JitBlock {
    /// The offset of the first instruction that it stands for.
    pub offset: u32,
    /// The blocks that can run next, by their index in the compilation.
    pub successors: Vec<u32>,
    /// Its machine code, as text.
    pub text: Vec<u8>,
}

/// One instruction of a [`Description`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Instruction {
    /// Where it starts in its block. It reaches to the next instruction's offset.
    pub offset: u32,
    /// Its opcode: an index into the code space's opcode names.
    pub opcode: u32,
    /// Its source line, from 1; 0 if it has none.
    pub line: u32,
    /// Its operands, as a disassembly shows them after the opcode's name.
    pub text: Operands,
    /// Where control can go next. `None` is the next instruction; an empty list, as for a return,
    /// is nowhere in this block.
    pub successors: Option<Successors>,
    /// Whether the choice among its successors is a branch of the source program, for coverage.
    pub branch: bool,
    /// The counter of its executions. Without one, it ran as often as the instruction before it,
    /// less that one's throws.
    pub counter: Option<u32>,
    /// The counter of the executions that an error left, in it or in something that it called.
    pub throws: Option<u32>,
}

impl Instruction {
    /// An instruction of which nothing more is told.
    pub fn new(offset: u32, opcode: u32) -> Self {
        Self { offset, opcode, ..Self::default() }
    }
}

/// A place where control can go after an [`Instruction`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Successor {
    /// The offset of the instruction that runs next.
    pub offset: u32,
    /// The counter of the times that control went this way. One successor of an instruction may go
    /// without: it gets the executions that neither threw nor went another way.
    pub counter: Option<u32>,
}
