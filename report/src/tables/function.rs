//! Functions: the rows of a report, each standing for all the blocks that are the same.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::{Block, BlockId, FunctionId, Revision, SourceId, Space, Tables};
use crate::text;

/// What a [`Function`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Registered code.
    Code,
    /// A native function, or `[native]` where its name is not known.
    Native,
    /// The runtime's own work, such as `[gc]`.
    Helper,
    /// What stands in for something not known: `[unknown]`, `[caller unknown]` or `[cut]`.
    Placeholder,
}

/// A function. Two may have the same name, file and line, if their source or code differs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Function {
    /// What it is.
    pub kind: Kind,
    /// Its name as safe text; [`Function::TOP_LEVEL`] for the top level of a script.
    pub name: String,
    /// Its file as safe text.
    pub file: Option<String>,
    /// The first line of its definition, or 0.
    pub line: u32,
    /// The text of its whole file.
    #[serde(skip)]
    pub source: Option<SourceId>,
    /// Which contents its file had.
    #[serde(skip)]
    pub revision: Option<Revision>,
    /// For code, the first of its blocks. All have the same instructions, at the same indexes.
    #[serde(skip)]
    pub block: Option<BlockId>,
}

impl Function {
    /// The name of the top level of a script.
    pub const TOP_LEVEL: &str = "(main)";

    /// Where it is defined: `file:line`, or as much of that as is known.
    pub fn place(&self) -> String {
        self.place_of(self.line)
    }

    /// One of its lines: `file:line`, or as much of that as is known.
    pub fn place_of(&self, line: u32) -> String {
        match (&self.file, line) {
            (None, 0) => String::new(),
            (None, line) => format!("line {line}"),
            (Some(file), 0) => file.clone(),
            (Some(file), line) => format!("{file}:{line}"),
        }
    }
}

/// A block, equal to the others that are the same function.
struct Identity<'a>(&'a Block, &'a Space);

impl Identity<'_> {
    fn heading(&self) -> impl Hash + Eq {
        let block = self.0;
        (&block.name, &block.file, block.line, block.revision, block.instructions.len())
    }

    fn code(&self) -> impl Iterator<Item = impl Hash + Eq> {
        self.0.instructions.iter().map(|it| (it.offset, it.opcode, it.line, &it.text))
    }
}

impl Hash for Identity<'_> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.heading().hash(hasher);
        self.code().for_each(|instruction| instruction.hash(hasher));
    }
}

impl PartialEq for Identity<'_> {
    fn eq(&self, other: &Self) -> bool {
        let same_name = |opcode| self.1.opcode_name(opcode) == other.1.opcode_name(opcode);
        self.heading() == other.heading()
            && self.code().eq(other.code())
            && (self.0.space == other.0.space
                || self.0.instructions.iter().all(|it| same_name(it.opcode)))
    }
}

impl Eq for Identity<'_> {}

impl Tables {
    /// The function that is not a block and has this name.
    pub(crate) fn named_function(&mut self, kind: Kind, name: &str) -> FunctionId {
        *self.named.entry((kind, name.into())).or_insert_with(|| {
            let name = name.into();
            self.functions.push(Function {
                kind,
                name,
                file: None,
                line: 0,
                source: None,
                revision: None,
                block: None,
            });
            FunctionId::at(self.functions.len() - 1)
        })
    }

    pub(super) fn merge_functions(&mut self) {
        let mut known = FxHashMap::default();
        let mut function_of = |(at, block)| {
            let block: &Block = block;
            *known.entry(Identity(block, &self.spaces[block.space.index()])).or_insert_with(|| {
                self.functions.push(Function {
                    kind: Kind::Code,
                    name: block.name.as_deref().map_or(Function::TOP_LEVEL.into(), text::name),
                    file: block.file.as_deref().map(text::name),
                    line: block.line,
                    source: block.source,
                    revision: block.revision,
                    block: Some(BlockId::at(at)),
                });
                FunctionId::at(self.functions.len() - 1)
            })
        };
        let functions: Vec<_> = self.blocks.iter().enumerate().map(&mut function_of).collect();
        for (block, function) in self.blocks.iter_mut().zip(functions) {
            block.function = function;
        }
    }
}
