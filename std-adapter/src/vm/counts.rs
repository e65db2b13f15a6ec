//! Exact counts: a VM's tables of counters.

use std::ops::Deref;

use opscope_core::Counter;
use opscope_format::JitBlock;

use super::code::Code;
use super::handle::{Query, Vm};
use super::shard::{Attachment, Held, Locked, Tier};
use crate::region::Offset;
use crate::region::layout::{Block, EntryKind, Number, Table};

/// Counters that one VM adds to, and that the recording reads as the run goes.
///
/// They stay at one address, so generated code may hold it. Their totals outlive them.
pub struct Counts(Storage);

enum Storage {
    Table {
        counters: &'static [Counter],
        _table: Held,
    },
    /// Counters that nothing reads, for code that the recording lacks.
    Unread(Box<[Counter]>),
}

impl Deref for Counts {
    type Target = [Counter];

    #[inline]
    fn deref(&self) -> &[Counter] {
        match &self.0 {
            Storage::Table { counters, .. } => counters,
            Storage::Unread(counters) => counters,
        }
    }
}

impl Counts {
    fn unread(counters: usize) -> Self {
        // SAFETY: all bits zero is a `Counter` at zero.
        Self(Storage::Unread(unsafe { Box::new_zeroed_slice(counters).assume_init() }))
    }
}

impl Vm {
    /// Whether the VM should count now, for a recording or since [`Vm::start_counting`].
    #[inline]
    pub fn is_counting(&self) -> bool {
        self.poll();
        self.counting.get() != 0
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
        self.try_counts(code, counters).unwrap_or_else(|| Counts::unread(counters))
    }

    /// [`Vm::counts`], for a VM that must survive running out of memory. It is `None` if the
    /// recording cannot have these counts, which it then reports as lost.
    pub fn try_counts(&self, code: &Code, counters: usize) -> Option<Counts> {
        let mut locked = self.lock_for(code)?;
        let (block, role) = (code.entry.at, Attachment::Table(self.entry.at));
        let known = locked.attached(block, role).filter(|&at| self.counters(at).len() == counters);
        let table = match known {
            Some(table) => table,
            None => self.add_table(&mut locked, block, counters, None)?,
        };
        locked.retain(table);
        if known.is_none() {
            locked.attach(block, role, table);
        }
        Some(self.hand_out(locked, table, known.is_none()))
    }

    /// One counter of hits for each basic block in a new compilation of `code`.
    pub fn jit_counts(&self, code: &Code, blocks: Vec<JitBlock>) -> Counts {
        let add = || {
            let bytes = postcard::to_allocvec(&blocks).ok()?;
            let mut locked = self.lock_for(code)?;
            let table = self.add_table(&mut locked, code.entry.at, blocks.len(), Some(&bytes))?;
            Some(self.hand_out(locked, table, true))
        };
        add().unwrap_or_else(|| Counts::unread(blocks.len()))
    }

    /// Code of another space has no meaning for this VM.
    fn lock_for(&self, code: &Code) -> Option<Locked> {
        let is_usable = code.is_in(&self.space) && self.entry.at != Offset::NONE;
        is_usable.then(|| self.space.registry.lock_with_room(self.entry.shard))
    }

    fn add_table(
        &self,
        locked: &mut Locked,
        block_at: Offset,
        counters: usize,
        jit_blocks: Option<&[u8]>,
    ) -> Option<Offset> {
        let (arena, vm) = (locked.arena, self.entry.at);
        let block = arena.entry::<Block>(block_at)?;
        let blob = jit_blocks.and_then(|bytes| locked.blob(Tier::Code, 0, Offset::NONE, bytes));
        let fill = |table: &Table, at| {
            table.placed.copy_from(&block.placed);
            table.block.set(block_at.0);
            table.jit_blocks.set(blob.unwrap_or_default().0);
            if jit_blocks.is_some() {
                block.compilations.increment();
                table.compilation.set(block.compilations.get());
            }
            let words = arena.tail::<Table, Number<u64>>(at).unwrap_or_default();
            words.iter().for_each(|word| word.set(0));
        };
        let tables = &mut locked.state.tables;
        let has_room =
            tables.try_reserve(1).is_ok() && tables.entry(vm).or_default().try_reserve(1).is_ok();
        let bytes = counters.checked_mul(size_of::<Counter>()).filter(|_| has_room);
        let Some(at) =
            bytes.and_then(|bytes| locked.try_add(Tier::Vms, [vm, block.needs(1)], bytes, fill))
        else {
            locked.release(blob.unwrap_or_default());
            locked.lose();
            return None;
        };
        locked.state.tables.entry(vm).or_default().insert(at);
        Some(at)
    }

    /// Makes the handle that owns a reference to `table`. A query in progress keeps a new table too.
    fn hand_out(&self, locked: Locked, table: Offset, is_new: bool) -> Counts {
        let shard = locked.shard;
        if let Query::Counting(tables) = &mut *self.query.borrow_mut()
            && is_new
            && tables.try_reserve(1).is_ok()
        {
            locked.retain(table);
            tables.push((Held { shard, at: table }, Vec::new()));
        }
        Counts(Storage::Table { counters: self.counters(table), _table: Held { shard, at: table } })
    }
}
