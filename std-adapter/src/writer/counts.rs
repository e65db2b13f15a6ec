//! Writes the counters that have changed.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{Ordering, fence};

use opscope_format::record::{self, Text};

use super::definitions::{Sources, write_block};
use super::output::Output;
use crate::counts::{Since, Table};
use crate::{CodeSpace, MemorySink};

/// The most nanoseconds between two looks at the counters.
const MAX_INTERVAL: u64 = 5_000_000_000;

#[derive(Default)]
pub(super) struct CountLog {
    tables: Vec<Watched>,
    due: u64,
}

struct Watched {
    table: Arc<Table>,
    before: Option<Box<[u64]>>,
    /// The sum of the totals last written. Totals only grow, so it changes when any does.
    sum: u64,
}

impl CountLog {
    pub(super) fn add(&mut self, out: &mut Output, (table, before): Since) {
        let (space, code) = (table.block.space, table.block.code.id() as u64);
        let compilation = table.number;
        for (id, block) in (0..).zip(&table.jit_blocks) {
            let (offset, text) = (block.offset, Text::limited(&block.text));
            out.put(record::JitBlock { space, code, compilation, id, offset, text });
            for &to in &block.successors {
                out.put(record::JitEdge { space, code, compilation, from: id, to });
            }
        }
        self.tables.push(Watched { table, before, sum: 0 });
    }

    /// Whether all tables are due. The longer a run, the rarer that is, which keeps its file small.
    pub(super) fn take_turn(&mut self, now: u64) -> bool {
        let due = now >= self.due;
        if due {
            self.due = now + (now / 20).min(MAX_INTERVAL);
        }
        due
    }

    /// Writes the tables that their VMs have dropped, or `all`.
    pub(super) fn write(&mut self, out: &mut Output, all: bool) {
        self.tables.retain_mut(|watched| {
            let dropped = Arc::strong_count(&watched.table) == 1;
            // Pairs with the release in the VM's drop, so that its last increments are seen.
            fence(Ordering::Acquire);
            if all || dropped {
                watched.write(out);
            }
            !dropped
        });
    }
}

impl Watched {
    fn totals(&self) -> impl Iterator<Item = u64> {
        let before = self.before.iter().flatten().chain(std::iter::repeat(&0));
        self.table
            .counters
            .iter()
            .zip(before)
            .map(|(now, before)| now.get().saturating_sub(*before))
    }

    fn write(&mut self, out: &mut Output) {
        let sum = self.totals().fold(0, u64::wrapping_add);
        if std::mem::replace(&mut self.sum, sum) == sum {
            return;
        }
        let Table { vm, ref block, number: table, .. } = *self.table;
        for (counter, total) in (0..).zip(self.totals()).filter(|&(_, total)| total > 0) {
            out.put(record::Count { vm, code: block.code.id() as u64, table, counter, total });
        }
    }
}

/// A whole recording of one VM's `tables` and their code.
pub(crate) fn excerpt(space: &CodeSpace, vm: u32, tables: Vec<Since>) -> Vec<u8> {
    let sink = MemorySink::default();
    let mut out = Output::new(Box::new(sink.clone()), None);
    let (program, name) = Default::default();
    let (repeat, waiting) = (false, false);
    out.put(record::Begin { repeat, time: 0, hz: 0, waiting, unix_time: 0, process: 0, program });
    out.put(record::Vm { vm, space: space.0.id, name });
    out.put(record::Counting { vm, on: true, time: 0 });
    let state = space.0.registry.lock();
    let mut opcodes = state.spaces.get(&space.0.id).map(|space| space.opcodes.clone());
    let live = state.blocks.iter().filter(|(_, live)| live.block.space == space.0.id);
    let patches: Vec<_> = live.flat_map(|(_, live)| live.patches.values().copied()).collect();
    drop(state);
    let (mut sources, mut log) = (Sources::default(), CountLog::default());
    let mut written = BTreeSet::new();
    for (table, before) in tables {
        if written.insert(table.block.code.id() as u64) {
            write_block(&mut out, &mut opcodes, &mut sources, &table.block);
        }
        log.add(&mut out, (table, before));
    }
    patches.into_iter().filter(|patch| written.contains(&patch.code)).for_each(|p| out.put(p));
    log.write(&mut out, true);
    out.put(record::End { time: 0, sampler_cpu: None, writer_cpu: None });
    out.flush();
    sink.bytes()
}
