//! A code space: its blocks, and the names of its opcodes and native functions.

use std::borrow::Cow;
use std::sync::Arc;

use opscope_format::record::Code;
use rustc_hash::FxHashMap;

use super::locations::Locations;
use super::{BlockId, FunctionId, Kind};

/// Names by number, which closed spaces share.
type Names = Arc<FxHashMap<u32, String>>;

/// The code that one VM or many run.
#[derive(Debug, Default)]
pub struct Space {
    pub(super) opcodes: Names,
    pub(super) natives: Names,
    /// The functions of those natives and helpers that a stack has had.
    pub(super) functions: FxHashMap<(Kind, u32), FunctionId>,
    pub(super) locations: Locations,
    /// Its blocks by their numbers in records, while they can change.
    pub(super) blocks: FxHashMap<u64, BlockId>,
    /// The same by rising number, once its process has ended.
    closed: Option<Arc<[(u64, BlockId)]>>,
}

impl Space {
    /// An opcode's name, or its number if it has none.
    pub fn opcode_name(&self, opcode: u32) -> Cow<'_, str> {
        self.opcodes.get(&opcode).map_or_else(|| unnamed_opcode(opcode).into(), Cow::from)
    }

    /// The name of a native function or a helper.
    pub fn native_name(&self, id: u32) -> Option<&str> {
        self.natives.get(&id).map(String::as_str)
    }

    /// The block that records call `code`, if it is defined by now.
    pub fn block(&self, code: u64) -> Option<BlockId> {
        self.blocks.get(&code).copied().or_else(|| {
            let closed = self.closed.as_ref()?;
            Some(closed[closed.binary_search_by_key(&code, |it| it.0).ok()?].1)
        })
    }

    /// Its blocks with their numbers in records, by rising number.
    pub(crate) fn blocks(&self) -> Vec<(u64, BlockId)> {
        let closed = self.closed.iter().flat_map(|it| it.iter().copied());
        let mut all =
            Vec::from_iter(self.blocks.iter().map(|(&code, &id)| (code, id)).chain(closed));
        all.sort_unstable();
        all
    }

    /// Takes out its blocks and all that finds them, unless it is closed.
    pub(super) fn take_blocks(&mut self) -> Option<Vec<(u64, BlockId)>> {
        let blocks = self.closed.is_none().then(|| self.blocks())?;
        (self.blocks, self.locations, self.functions) = Default::default();
        Some(blocks)
    }

    pub(super) fn names(&self) -> [Names; 2] {
        [self.opcodes.clone(), self.natives.clone()]
    }

    /// Gives it its `blocks` back for good. It shares another space's `names` where they are equal.
    pub(super) fn close(&mut self, blocks: Arc<[(u64, BlockId)]>, names: Option<[Names; 2]>) {
        self.closed = Some(blocks);
        let pairs =
            [&mut self.opcodes, &mut self.natives].into_iter().zip(names.into_iter().flatten());
        pairs.filter(|(ours, theirs)| **ours == *theirs).for_each(|(ours, theirs)| *ours = theirs);
    }

    pub(super) fn name_opcode(&mut self, opcode: u32, name: String) {
        Arc::make_mut(&mut self.opcodes).insert(opcode, name);
    }

    pub(super) fn name_native(&mut self, id: u32, name: String) {
        Arc::make_mut(&mut self.natives).insert(id, name);
        self.functions.remove(&(Kind::Native, id));
        self.functions.remove(&(Kind::Helper, id));
    }

    /// Makes `code` known as `block`, and tells whether it is new.
    pub(super) fn add(&mut self, code: &Code<'_>, block: BlockId) -> bool {
        let new = *self.blocks.entry(code.code).or_insert(block) == block;
        if new {
            self.locations.add(
                code.start..code.start.saturating_add(code.length),
                code.code,
                block,
            );
        }
        new
    }
}

pub(super) fn unnamed_opcode(opcode: u32) -> String {
    format!("[opcode {opcode}]")
}
