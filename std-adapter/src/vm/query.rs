//! A VM's query of its own counts, which needs no recorder.

use std::sync::Arc;

use opscope_core::Counter;
use opscope_format::record::{self, Text};
use rustc_hash::FxHashSet;

use super::handle::{Query, Vm};
use super::shard::Held;
use crate::describing::{BlockCopy, Describer, Transcript};
use crate::options::Source;
use crate::region::layout::{self, Counting, EntryKind, Patch, Table};

/// The numbers of the one VM and the one space in a query's results.
const VM: u32 = 0;
const SPACE: u32 = 0;

impl Vm {
    /// Starts counting for [`Vm::count_results`], and drops any earlier results. It does nothing if
    /// that has started already.
    pub fn start_counting(&self) {
        self.poll();
        if matches!(*self.query.borrow(), Query::Counting(_)) {
            return;
        }
        let shard = self.entry.shard;
        let locked = shard.lock();
        let tables = locked.state.tables.get(&self.entry.at).into_iter().flatten();
        let tables = tables.map(|&at| {
            locked.retain(at);
            (Held { shard, at }, self.counters(at).iter().map(Counter::get).collect())
        });
        let query = Query::Counting(tables.collect());
        drop(locked);
        self.query.replace(query);
        self.count_for(Counting::FOR_QUERY, true);
    }

    /// Gathers the counts since [`Vm::start_counting`]. A recording that counts goes on doing so.
    pub fn stop_counting(&self) {
        let query = match self.query.take() {
            Query::Counting(tables) => Query::Stopped(self.results(tables).into()),
            other => other,
        };
        self.query.replace(query);
        self.count_for(Counting::FOR_QUERY, false);
    }

    /// Drops the results, if there are any.
    pub fn purge_counts(&self) {
        if self.count_results().is_some() {
            self.query.replace(Query::Off);
        }
    }

    /// What [`Vm::stop_counting`] gathered, as a recording for `opscope-report` to read.
    pub fn count_results(&self) -> Option<Arc<[u8]>> {
        match &*self.query.borrow() {
            Query::Stopped(results) => Some(results.clone()),
            _ => None,
        }
    }

    /// A whole recording of those of `tables` that have counted since their totals were taken.
    fn results(&self, tables: Vec<(Held, Vec<u64>)>) -> Vec<u8> {
        let arena = self.entry.shard.arena;
        let increases = |(table, before): &(Held, Vec<u64>)| -> Vec<u64> {
            let before = before.iter().chain(std::iter::repeat(&0));
            let counters = self.counters(table.at).iter().zip(before);
            counters.map(|(counter, &before)| counter.get().saturating_sub(before)).collect()
        };
        let mut counted: Vec<_> = (tables.iter())
            .filter_map(|it| Some((arena.entry::<Table>(it.0.at)?, increases(it))))
            .filter(|(_, increases)| increases.iter().any(|&increase| increase != 0))
            .collect();
        counted.sort_by_key(|(table, _)| (table.placed.id.get(), table.compilation.get()));

        // The results stay in the program, so nothing is left out of them.
        let mut out = Transcript::new(Source::All);
        let (repeat, waiting, program) = (false, false, Text::default());
        out.encoder.put(record::Begin {
            repeat,
            time: 0,
            hz: 0,
            waiting,
            unix_time: 0,
            process: 0,
            program,
        });
        out.encoder.put(record::Vm { vm: VM, space: SPACE, name: Text::default() });
        out.encoder.put(record::Counting { vm: VM, on: true, time: 0 });
        if let Some(space) = arena.entry::<layout::CodeSpace>(self.space.entry.at) {
            out.put_opcodes(arena, SPACE, space.needs(0));
        }
        let mut describer = Describer::new(Arc::new(self.space.registry));
        let mut written = FxHashSet::default();
        for (table, increases) in counted {
            let block = BlockCopy::new(&table.placed, table.needs(1));
            if written.insert(block.id) {
                out.put_block(&mut describer, arena, SPACE, block);
                self.put_patches(&mut out, table);
            }
            out.put_jit_blocks(
                arena,
                SPACE,
                block.id,
                table.compilation.get(),
                table.jit_blocks.offset(),
            );
            out.encoder.put_counts(VM, block.id, table.compilation.get(), (0..).zip(increases));
        }
        out.encoder.put(record::End { time: 0, sampler_cpu: None, writer_cpu: None });
        out.encoder.flush();
        out.encoder.take()
    }

    /// Puts the patches of a table's block, if that is still alive.
    fn put_patches(&self, out: &mut Transcript, table: &Table) {
        let (locked, code) = (self.entry.shard.lock(), table.placed.id.get());
        let is_its_block = |block: &layout::Block| {
            block.placed.id.get() == code && block.needs(0) == self.space.entry.at
        };
        if locked.arena.entry(table.block.offset()).is_some_and(is_its_block) {
            for patch in locked
                .attachments(table.block.offset())
                .filter_map(|at| locked.arena.entry::<Patch>(at))
            {
                out.encoder.put(patch.record(SPACE, code));
            }
        }
    }
}
