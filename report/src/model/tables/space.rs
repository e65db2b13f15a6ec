//! A code space: its blocks, and the names of its opcodes and native functions.

use std::borrow::Cow;

use opscope_format::record::Code;
use rustc_hash::FxHashMap;

use super::locations::Locations;
use super::{BlockId, FunctionId, Kind};

/// The code that one VM or many run.
#[derive(Debug, Default)]
pub struct Space {
    pub(super) opcodes: FxHashMap<u32, String>,
    pub(super) natives: FxHashMap<u32, String>,
    /// The functions of those natives and helpers that a stack has had.
    pub(super) functions: FxHashMap<(Kind, u32), FunctionId>,
    pub(super) locations: Locations,
    blocks: FxHashMap<u64, BlockId>,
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
        self.blocks.get(&code).copied()
    }

    pub(super) fn name_native(&mut self, id: u32, name: String) {
        self.natives.insert(id, name);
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
