//! The basic blocks of machine code, and their hits.

use std::collections::{BTreeMap, BTreeSet};

use opscope_format::record::{self, JitEdge};
use rustc_hash::FxHashMap;

use super::JitBlock;
use crate::tables::SpaceId;

/// The compilations of all code, by space and code number, and then by compilation and block.
#[derive(Default)]
pub(super) struct Compilations {
    blocks: FxHashMap<(SpaceId, u64), BTreeMap<(u32, u32), JitBlock>>,
    edges: BTreeSet<(SpaceId, u64, u32, u32, u32)>,
}

impl Compilations {
    pub(super) fn define(&mut self, space: SpaceId, block: &record::JitBlock<'_>) {
        let record::JitBlock { compilation, id, offset, .. } = *block;
        let blocks = self.blocks.entry((space, block.code)).or_default();
        blocks.entry((compilation, id)).or_insert_with(|| {
            let code = String::from_utf8_lossy(block.text.0).into_owned();
            JitBlock { id, offset, code, compilation, ..JitBlock::default() }
        });
    }

    pub(super) fn connect(&mut self, space: SpaceId, edge: &JitEdge) {
        let JitEdge { code, compilation, from, to, .. } = *edge;
        let blocks = self.blocks.get_mut(&(space, code));
        // Definitions may be repeated.
        if let Some(block) = blocks.and_then(|blocks| blocks.get_mut(&(compilation, from)))
            && self.edges.insert((space, code, compilation, from, to))
        {
            block.successors.push(to);
        }
    }

    pub(super) fn block(
        &mut self,
        space: SpaceId,
        code: u64,
        compilation: u32,
        id: u32,
    ) -> Option<&mut JitBlock> {
        self.blocks.get_mut(&(space, code))?.get_mut(&(compilation, id))
    }

    /// Moves the basic blocks of some code to its function's, numbering its compilations on from
    /// those of the function's other blocks.
    pub(super) fn move_to(&mut self, space: SpaceId, code: u64, function: &mut Vec<JitBlock>) {
        let before = function.last().map_or(0, |last| last.compilation);
        for mut block in self.blocks.remove(&(space, code)).unwrap_or_default().into_values() {
            block.compilation = block.compilation.saturating_add(before);
            function.push(block);
        }
    }
}
