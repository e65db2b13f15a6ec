//! The basic blocks of machine code, and their hits.

use std::collections::{BTreeMap, BTreeSet};

use opscope_format::record::{self, JitEdge};
use rustc_hash::FxHashMap;

use super::JitBlock;
use crate::model::tables::SpaceId;

/// How often basic blocks were entered, by space, code number, compilation and block.
pub(super) type Hits = FxHashMap<(SpaceId, u64, u32, u32), u64>;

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

    /// Adds the basic blocks of some code to its function's, numbering its compilations on from
    /// those of the function's other blocks.
    pub(super) fn copy_to(
        &self,
        space: SpaceId,
        code: u64,
        hits: &Hits,
        function: &mut Vec<JitBlock>,
    ) {
        let before = function.last().map_or(0, |last| last.compilation);
        for (&(compilation, id), block) in self.blocks.get(&(space, code)).into_iter().flatten() {
            let hits = hits.get(&(space, code, compilation, id)).copied().unwrap_or(0);
            let compilation = compilation.saturating_add(before);
            function.push(JitBlock { hits, compilation, ..block.clone() });
        }
    }
}
