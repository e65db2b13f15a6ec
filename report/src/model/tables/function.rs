//! Functions: the rows of a report, each standing for all the blocks that are the same.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHasher};
use serde::Serialize;

use super::{Block, BlockId, FunctionId, Revision, SourceId, SpaceId, Tables, VmId};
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
    /// What stands in for something not known: `[unknown]`, `[caller unknown]`, `[cut]` or
    /// `[pruned]`.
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
    /// The last line of its definition, or 0 for the end of the source.
    #[serde(skip)]
    pub last_line: u32,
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

/// A frame whose function is not known.
#[derive(Clone, Copy)]
pub(crate) enum Placeholder {
    /// A native function that has no name, or that no walk has shown.
    Native,
    /// A helper that has no name.
    Helper,
    /// Code that does not resolve.
    Unknown,
    /// The callers that no walk has shown.
    CallerUnknown,
    /// The outer frames that a walk left out.
    Cut,
    /// The frames that a call tree had no room for.
    Pruned,
}

/// In the order of [`Placeholder`].
const PLACEHOLDERS: [(Kind, &str); 6] = [
    (Kind::Native, "[native]"),
    (Kind::Helper, "[helper]"),
    (Kind::Placeholder, "[unknown]"),
    (Kind::Placeholder, "[caller unknown]"),
    (Kind::Placeholder, "[cut]"),
    (Kind::Placeholder, "[pruned]"),
];

/// The functions so far, by what tells them apart.
#[derive(Debug, Default)]
pub(super) struct Known {
    /// How many of the first blocks have their function.
    settled: usize,
    /// The first block of each function, by the hash of its heading and its code.
    code: FxHashMap<u64, Vec<BlockId>>,
    /// The block to expect again, by the hash of its [outline](Block::outline).
    outlines: FxHashMap<u64, BlockId>,
    /// The last two spaces that were found to name their opcodes alike.
    equal_opcodes: (SpaceId, SpaceId),
    named: FxHashMap<(Kind, String), FunctionId>,
    placeholders: [Option<FunctionId>; PLACEHOLDERS.len()],
}

/// What functions have in common if equal line numbers mean the same line.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Text<'a>(Option<&'a str>, Option<Revision>, Option<FunctionId>);

/// What equal blocks have in common, beside their code.
fn heading(block: &Block) -> impl Hash + Eq {
    (&block.name, &block.file, block.line, block.revision, block.instructions.len())
}

fn operations(block: &Block) -> impl Iterator<Item = impl Hash + Eq> {
    block.instructions.iter().map(|it| (it.offset, it.opcode, it.line, &it.text))
}

impl Tables {
    /// The text that a function's lines are in.
    pub(crate) fn text_of(&self, id: FunctionId) -> Text<'_> {
        let Function { file, revision, .. } = &self[id];
        // Without a file, a text or a hash, nothing says that two functions share their lines.
        Text(file.as_deref(), *revision, (file.is_none() && revision.is_none()).then_some(id))
    }

    /// The function of a block, whose definition is taken to be whole by now.
    #[inline]
    pub(crate) fn function_of(&mut self, block: BlockId) -> FunctionId {
        if block.index() >= self.known_functions.settled {
            self.settle_blocks(block.index() + 1);
        }
        self[block].function
    }

    pub(super) fn add_block(&mut self, mut block: Block) {
        let outline = FxBuildHasher.hash_one(block.outline());
        if let Some(&earlier) = self.known_functions.outlines.get(&outline) {
            block.expect(earlier, self[earlier].instructions.clone());
        }
        self.blocks.push(block);
    }

    /// Gives the blocks before `end` their functions, which are thus in the order of their definition.
    pub(super) fn settle_blocks(&mut self, end: usize) {
        for at in std::mem::replace(&mut self.known_functions.settled, end)..end {
            let id = BlockId::at(at);
            self.blocks[at].revision = self[id].loaded_from.and_then(|file| self.revision(file));
            let expected = self.blocks[at].stop_expecting().filter(|&it| self.are_alike(it, id));
            self.blocks[at].function = match expected {
                Some(earlier) => self[earlier].function,
                None => self.find_function(id),
            };
        }
    }

    /// The function of a block that is not the one that was expected.
    fn find_function(&mut self, id: BlockId) -> FunctionId {
        let outline = FxBuildHasher.hash_one(self[id].outline());
        self.known_functions.outlines.insert(outline, id);
        let mut hasher = FxHasher::default();
        heading(&self[id]).hash(&mut hasher);
        operations(&self[id]).for_each(|operation| operation.hash(&mut hasher));
        let mut others = self.known_functions.code.remove(&hasher.finish()).unwrap_or_default();
        let first = others.iter().copied().find(|&other| self.are_alike(other, id));
        others.extend(first.is_none().then_some(id));
        self.known_functions.code.insert(hasher.finish(), others);
        let Some(first) = first else { return self.add_function(code(&self[id], id)) };
        if self[id].instructions == self[first].instructions {
            self.blocks[id.index()].instructions = self[first].instructions.clone();
        }
        self[first].function
    }

    /// Whether two blocks are one function.
    fn are_alike(&mut self, earlier: BlockId, later: BlockId) -> bool {
        let (a, b) = (&self.blocks[earlier.index()], &self.blocks[later.index()]);
        let has_same_code =
            || Arc::ptr_eq(&a.instructions, &b.instructions) || operations(a).eq(operations(b));
        if heading(a) != heading(b) || !has_same_code() {
            return false;
        }
        let [first, second] = [a, b].map(|block| &self.spaces[block.space.index()]);
        let known = &mut self.known_functions.equal_opcodes;
        if a.space == b.space || *known == (a.space, b.space) || first.opcodes == second.opcodes {
            *known = (a.space, b.space);
            return true;
        }
        a.instructions
            .iter()
            .all(|it| first.opcode_name(it.opcode) == second.opcode_name(it.opcode))
    }

    /// The function of a VM's native function or helper.
    #[inline]
    pub(crate) fn native(&mut self, vm: VmId, kind: Kind, id: u32) -> FunctionId {
        let space = self[vm].space;
        if let Some(&known) = space.and_then(|space| self[space].functions.get(&(kind, id))) {
            return known;
        }
        let Some((space, name)) =
            space.and_then(|it| Some((it, self[it].native_name(id)?.to_owned())))
        else {
            let is_native = kind == Kind::Native;
            return self.placeholder(if is_native {
                Placeholder::Native
            } else {
                Placeholder::Helper
            });
        };
        let function = self.named_function(kind, name);
        self.spaces[space.index()].functions.insert((kind, id), function);
        function
    }

    #[inline]
    pub(crate) fn placeholder(&mut self, placeholder: Placeholder) -> FunctionId {
        let (at, (kind, name)) = (placeholder as usize, PLACEHOLDERS[placeholder as usize]);
        let known = self.known_functions.placeholders[at];
        let function = known.unwrap_or_else(|| self.named_function(kind, name.into()));
        *self.known_functions.placeholders[at].insert(function)
    }

    /// Adds a function for each name that is not a block's. A name does not tell whether it is a
    /// native function's or a helper's.
    pub(crate) fn name_all(&mut self) {
        let natives = self
            .spaces
            .iter_mut()
            .flat_map(|space| Arc::unwrap_or_clone(std::mem::take(&mut space.natives)));
        let names: Vec<_> = natives.map(|(_, name)| (Kind::Native, name)).collect();
        for (kind, name) in
            names.into_iter().chain(PLACEHOLDERS.map(|(kind, it)| (kind, it.into())))
        {
            self.named_function(kind, name);
        }
    }

    fn named_function(&mut self, kind: Kind, name: String) -> FunctionId {
        let key = (kind, name);
        if let Some(&known) = self.known_functions.named.get(&key) {
            return known;
        }
        let (file, line, last_line, source, revision, block) = Default::default();
        let name = key.1.clone();
        let id = self.add_function(Function {
            kind,
            name,
            file,
            line,
            last_line,
            source,
            revision,
            block,
        });
        *self.known_functions.named.entry(key).or_insert(id)
    }

    fn add_function(&mut self, function: Function) -> FunctionId {
        self.functions.push(function);
        FunctionId::at(self.functions.len() - 1)
    }
}

/// The function whose first block is `block`.
fn code(block: &Block, id: BlockId) -> Function {
    Function {
        kind: Kind::Code,
        name: block.name.as_deref().map_or(Function::TOP_LEVEL.into(), text::name),
        file: block.file.as_deref().map(text::name),
        line: block.line,
        last_line: block.last_line,
        source: None,
        revision: block.revision,
        block: Some(id),
    }
}
