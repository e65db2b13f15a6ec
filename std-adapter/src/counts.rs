//! Exact counts: a VM's tables of counters, and the start, stop and purge of a script's own query.

use std::ops::Deref;
use std::sync::{Arc, Weak};

use opscope_core::Counter;
use opscope_format::record;

use crate::registry::{Block, Change};
use crate::writer::excerpt;
use crate::{Code, JitBlock, Vm};

/// One VM's counters for one block of code, or for one compilation of it.
pub(crate) struct Table {
    pub(crate) vm: u32,
    pub(crate) block: Block,
    /// The block's place in the registry, while it lives.
    pub(crate) key: usize,
    /// 0, or the number of the compilation that `jit_blocks` make up.
    pub(crate) number: u32,
    pub(crate) jit_blocks: Vec<JitBlock>,
    pub(crate) counters: Box<[Counter]>,
}

impl Table {
    pub(crate) fn totals(&self) -> Box<[u64]> {
        self.counters.iter().map(Counter::get).collect()
    }
}

/// Counters that one VM adds to, and that the recording reads as the run goes.
///
/// They stay at one address, so generated code may hold it. Their totals outlive them.
pub struct Counts(Arc<Table>);

impl Deref for Counts {
    type Target = [Counter];

    #[inline]
    fn deref(&self) -> &[Counter] {
        &self.0.counters
    }
}

/// A table, and the totals that it had before the time of interest, if it existed then.
pub(crate) type Since = (Arc<Table>, Option<Box<[u64]>>);

#[derive(Default)]
pub(crate) enum Query {
    #[default]
    Off,
    Counting(Vec<Since>),
    Stopped(Arc<[u8]>),
}

impl Vm {
    /// Whether the VM should count now, for a recording or since [`Vm::start_counting`].
    #[inline]
    pub fn is_counting(&self) -> bool {
        self.poll();
        self.counting.get()
    }

    /// Whether counting has started or stopped since the last call. If so, the VM discards its JIT
    /// code, which was compiled with or without counters.
    #[inline]
    pub fn take_counting_change(&self) -> bool {
        self.poll();
        self.counting_changed.replace(false)
    }

    /// This VM's own `counters` counters for `code`, whose instructions name them by index.
    ///
    /// It takes a lock, so keep the result. Asking again for as many gives the same counters.
    pub fn counts(&self, code: &Code, counters: usize) -> Counts {
        self.add_table(code, counters, None)
    }

    /// One counter of hits for each basic block in a new compilation of `code`.
    pub fn jit_counts(&self, code: &Code, blocks: Vec<JitBlock>) -> Counts {
        self.add_table(code, blocks.len(), Some(blocks))
    }

    /// Starts counting for [`Vm::count_results`], and drops any earlier results. It does nothing if
    /// that has started already.
    pub fn start_counting(&self) {
        self.poll();
        if matches!(*self.query.borrow(), Query::Counting(_)) {
            return;
        }
        let tables: Vec<_> =
            self.with_state(|vm| vm.tables.iter().filter_map(Weak::upgrade).collect());
        let since = tables.into_iter().map(|table| {
            let before = table.totals();
            (table, Some(before))
        });
        self.query.replace(Query::Counting(since.collect()));
        self.update_counting();
    }

    /// Gathers the counts since [`Vm::start_counting`]. A recording that counts goes on doing so.
    pub fn stop_counting(&self) {
        let query = match self.query.take() {
            Query::Counting(tables) => {
                Query::Stopped(excerpt(&self.space, self.id(), tables).into())
            }
            other => other,
        };
        self.query.replace(query);
        self.update_counting();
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

    fn add_table(&self, code: &Code, counters: usize, jit_blocks: Option<Vec<JitBlock>>) -> Counts {
        // SAFETY: all bits zero is a `Counter` at zero.
        let counters: Box<[Counter]> = unsafe { Box::new_zeroed_slice(counters).assume_init() };
        let own = code.is_in(&self.space);
        let mut state = code.space.0.registry.lock_with_room();
        let live = &mut state.blocks[code.key];
        // A recording knows one total for each counter, so a second table would replace the first.
        let known = live.counts.iter().rfind(|table| table.vm == self.id());
        let known = known.filter(|_| own && jit_blocks.is_none());
        if let Some(table) = known.filter(|table| table.counters.len() == counters.len()) {
            return Counts(table.clone());
        }
        live.compilations += u32::from(jit_blocks.is_some());
        let number = if jit_blocks.is_some() { live.compilations } else { 0 };
        let (block, jit_blocks) = (live.block.clone(), jit_blocks.unwrap_or_default());
        let (vm, key) = (self.id(), code.key);
        let table = Arc::new(Table { vm, block, key, number, jit_blocks, counters });
        if !own {
            // Code of another space has no meaning for this VM, so its counters go nowhere.
            return Counts(table);
        }
        if number == 0 {
            live.counts.push(table.clone());
        }
        if !live.lost {
            state.tell_or_lose(table.block.space, || Change::Table(table.clone(), None));
        }
        let tables = &mut state.vms.get_mut(&self.id()).expect("a VM is registered").tables;
        if tables.len() == tables.capacity() {
            tables.retain(|table| table.strong_count() > 0);
            tables.reserve(tables.len());
        }
        tables.push(Arc::downgrade(&table));
        drop(state);
        if let Query::Counting(tables) = &mut *self.query.borrow_mut() {
            tables.push((table.clone(), None));
        }
        Counts(table)
    }

    pub(crate) fn update_counting(&self) {
        let for_recording = self.session().is_some_and(|session| session.options.counts);
        let querying = matches!(*self.query.borrow(), Query::Counting(_));
        let on = for_recording || querying;
        let changed = self.counting.replace(on) != on;
        if !changed && !on {
            return;
        }
        self.counting_changed.set(self.counting_changed.get() || changed);
        let mut state = self.space.0.registry.lock_with_room();
        let vm = state.vms.get_mut(&self.id()).expect("a VM is registered");
        (vm.counting, vm.querying) = (on, querying);
        if let Some(feed) = &mut state.feed
            && changed
            && !feed.loses(self.space.0.id)
        {
            let record = record::Counting { vm: self.id(), on, time: feed.session.now() };
            feed.changes.extend(on.then_some(Change::Counting));
            feed.changes.push(Change::record(record));
        }
    }
}
