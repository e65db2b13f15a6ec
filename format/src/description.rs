//! What a VM tells about a block of code.

use std::sync::Arc;
use std::vec::Vec;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::growth::NonExhaustive;
use crate::instruction::{Instruction, Successor};

/// An [`Instruction`] that owns its text and its successors.
pub type OwnedInstruction = Instruction<Operands, Successors>;

/// An instruction's operands. Counting describes all code that is loaded, so short ones need no
/// allocation. Make it with `into` from a `Vec` or a slice.
pub type Operands = SmallVec<[u8; 32]>;

/// An instruction's successors. Make them with `into` from a `Vec` or a slice, or with `collect`.
pub type Successors = SmallVec<[Successor; 2]>;

/// A block of code: a function, or the top level of a script.
///
/// Only the instructions' offsets and opcodes are needed; each further field adds to the reports.
/// Names and text are bytes, since a VM's strings need not be UTF-8.
///
/// It may gain fields, so end a literal with `..Description::default()`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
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
    #[serde(skip)]
    pub source: Option<Arc<[u8]>>,
    /// The instructions, by rising offset.
    pub instructions: Vec<OwnedInstruction>,
    /// The real path of `file` at the time of loading.
    pub path: Option<Vec<u8>>,
    /// Whether its text and operands are data, as those of a configuration file are. They are then
    /// not recorded by default.
    pub data: bool,
    #[doc(hidden)]
    #[serde(skip)]
    pub _non_exhaustive: NonExhaustive,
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
///
/// It may gain fields, so end a literal with `..JitBlock::default()`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct JitBlock {
    /// The offset of the first instruction that it stands for.
    pub offset: u32,
    /// The blocks that can run next, by their index in the compilation.
    pub successors: Vec<u32>,
    /// Its machine code, as text.
    pub text: Vec<u8>,
    #[doc(hidden)]
    #[serde(skip)]
    pub _non_exhaustive: NonExhaustive,
}
