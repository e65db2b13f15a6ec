//! Writes by how much the counters of a table have grown.

use opscope_core::Counter;
use rustc_hash::FxHashMap;

use super::definitions::SpaceLog;
use super::scope::Scope;
use crate::describing::BlockCopy;
use crate::region::layout::{EntryKind, Number, Table};
use crate::region::{Arena, Offset};

pub(super) struct TableLog {
    at: Offset,
    /// The number of its VM, and the entry of that VM's space.
    vm: u32,
    space: Offset,
    block: BlockCopy,
    compilation: u32,
    jit_blocks: Offset,
    counters: usize,
    /// The totals as last written. It is empty while they are all zero.
    totals: Vec<u64>,
    /// The last segment that defines its block for it.
    defined_in: Option<u32>,
}

impl TableLog {
    pub(super) fn new(arena: Arena<'_>, at: Offset, vm: u32, space: Offset) -> Option<Self> {
        let table = arena.entry::<Table>(at)?;
        Some(Self {
            at,
            vm,
            space,
            block: BlockCopy::new(&table.placed, table.needs(1)),
            compilation: table.compilation.get(),
            jit_blocks: table.jit_blocks.offset(),
            counters: arena.tail::<Table, Counter>(at)?.len(),
            totals: Vec::new(),
            defined_in: None,
        })
    }

    /// Leaves out what was counted before the recording began.
    pub(super) fn start_from(&mut self, totals: &[Number<u64>]) {
        self.totals = totals.iter().take(self.counters).map(|total| total.get()).collect();
    }

    /// Leaves out all that it has counted so far.
    #[cfg(target_os = "linux")]
    pub(super) fn start_from_now(&mut self, arena: Arena<'_>) {
        let counters = arena.tail::<Table, Counter>(self.at).unwrap_or_default();
        self.totals = counters.iter().take(self.counters).map(Counter::get).collect();
    }

    /// Writes its block and its basic blocks, unless this segment has them.
    pub(super) fn define(&mut self, scope: &mut Scope<'_>, space: &mut SpaceLog) {
        let (segment, Self { block, compilation, jit_blocks, .. }) = (scope.run.segment, &*self);
        if self.defined_in != Some(segment) && !scope.is_overwhelmed() {
            space.define(scope, *block);
            scope.run.out.put_jit_blocks(
                scope.arena,
                space.number,
                block.id,
                *compilation,
                *jit_blocks,
            );
            self.defined_in = Some(segment);
        }
    }

    pub(super) fn write(
        &mut self,
        scope: &mut Scope<'_>,
        spaces: &mut FxHashMap<Offset, SpaceLog>,
    ) {
        let counters = scope.arena.tail::<Table, Counter>(self.at).unwrap_or_default();
        let counters = counters.get(..self.counters).unwrap_or_default();
        let before = self.totals.iter().chain(std::iter::repeat(&0));
        let has_grown =
            counters.iter().zip(before).any(|(counter, &before)| counter.get() != before);
        let Some(space) = spaces.get_mut(&self.space).filter(|_| has_grown) else { return };
        self.define(scope, space);
        self.totals.resize(self.counters, 0);
        let increases = counters.iter().zip(&mut self.totals).map(|(counter, total)| {
            let now = counter.get();
            now.saturating_sub(std::mem::replace(total, now))
        });
        scope.run.out.encoder.put_counts(
            self.vm,
            self.block.id,
            self.compilation,
            (0..).zip(increases),
        );
    }
}
