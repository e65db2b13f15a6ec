//! One arena of the region, under its lock: the life of its entries.
//!
//! An entry is [added](Locked::add), counts references, and dies with the last. While a recorder
//! follows the journals, a dead entry stays until the recorder has acknowledged its death.
//!
//! Nothing here aborts when memory runs out, and nothing trusts the region enough to panic.

mod attachments;
mod blobs;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use opscope_core::Space;
use opscope_core::journal::{self, Gate, Journal};
use opscope_format::Describe;
use rustc_hash::{FxHashMap, FxHashSet};

pub(super) use self::attachments::Attachment;
use super::allocator::Allocator;
use crate::describing::Form;
use crate::region::layout::{
    Blob, Entry, EntryKind, Header, Kind, Lazy, MOST_ENTRIES, Number, Table,
};
use crate::region::{Arena, Offset};
use crate::system::hold;

/// How much an entry matters. It is left out if the profiler's entries would then take more than
/// its tier's number of bytes, so source text goes first, and VMs last.
#[derive(Clone, Copy)]
pub(super) enum Tier {
    Text = 32 << 20,
    Code = 44 << 20,
    Vms = 56 << 20,
}

/// A shard tells the profiler's total of its bytes in steps of this size.
const REPORTING_STEP: usize = 64 << 10;
/// The writer is woken each time that entries of this many bytes have been added.
const WAKING_BYTES: usize = 512 << 10;

pub(super) struct Shard {
    pub(super) arena: Arena<'static>,
    /// The bytes in the budgeted entries of all shards.
    total: &'static AtomicUsize,
    /// Gives locations to the code of spaces that found no room.
    pub(super) spare_space: Space,
    state: Mutex<State>,
    /// If a recorder may attach, what is shut for as long as the lock is held.
    gate: Option<&'static Gate>,
}

/// The part of a shard that is in the program's own memory.
pub(super) struct State {
    pub(super) allocator: Allocator,
    /// The roster, and the other journal.
    lists: [List; 2],
    /// Whether a recorder follows the journals.
    followed: bool,
    /// What the gate last said of the readers that have entered.
    readers: u32,
    /// Whether a forked child has lost the arena's contents, so that no entry may be touched.
    pub(super) broken: bool,
    /// The bytes in its budgeted entries, and how many of those `Shard::total` has.
    used: usize,
    reported: usize,
    added_since_waking: usize,
    /// How many live blocks and VMs have no entry, which each new recording must be told.
    pub(super) lost_handles: u32,
    /// How many entries it has ever added.
    pub(super) made: u64,
    blobs: FxHashMap<u128, Offset>,
    /// For each owner, the entries that it holds until it dies.
    attached: FxHashMap<Offset, FxHashMap<Attachment, Offset>>,
    /// The live tables of each VM.
    pub(super) tables: FxHashMap<Offset, FxHashSet<Offset>>,
    pub(super) lazy: FxHashMap<Offset, Arc<dyn Describe>>,
    /// The forms of the packed code that it has stored.
    pub(super) forms: Vec<&'static Form>,
}

#[derive(Default)]
struct List {
    writer: journal::Writer,
    /// How many links it has.
    length: usize,
    /// The dead entries, oldest first, chained by `Entry::next`.
    first_dead: Offset,
    last_dead: Offset,
    dead_bytes: usize,
}

const ROSTER: usize = 0;
const OTHERS: usize = 1;

fn list_of(kind: Option<Kind>) -> usize {
    if kind == Some(Kind::Seat) { ROSTER } else { OTHERS }
}

/// Counters and rings are what a recording asked for, so only the region's limit applies to them.
fn is_budgeted(kind: Option<Kind>) -> bool {
    !matches!(kind, Some(Kind::Table | Kind::Baseline | Kind::HeapRing | Kind::WalkRing))
}

impl Shard {
    pub(super) fn new(arena: Arena<'static>, total: &'static AtomicUsize, has_gate: bool) -> Self {
        let state = State {
            allocator: Allocator::new(),
            lists: Default::default(),
            followed: false,
            readers: 0,
            broken: false,
            used: 0,
            reported: 0,
            added_since_waking: 0,
            lost_handles: 0,
            made: 0,
            blobs: FxHashMap::default(),
            attached: FxHashMap::default(),
            tables: FxHashMap::default(),
            lazy: FxHashMap::default(),
            forms: Vec::new(),
        };
        let gate = has_gate.then(|| &*arena.region.header().gates[arena.shard]);
        Self { arena, total, spare_space: Space::new(), state: Mutex::new(state), gate }
    }

    #[inline]
    pub(super) fn header(&self) -> &'static Header {
        self.arena.region.header()
    }

    #[inline]
    pub(super) fn lock(&'static self) -> Locked {
        self.locked(hold(&self.state))
    }

    #[cfg(target_os = "linux")]
    pub(super) fn try_lock(&'static self) -> Option<Locked> {
        self.state.try_lock().ok().map(|state| self.locked(state))
    }

    #[inline]
    fn locked(&'static self, mut state: MutexGuard<'static, State>) -> Locked {
        if let Some(readers) = self.gate.map(Gate::shut)
            && std::mem::replace(&mut state.readers, readers) != readers
        {
            state.followed = !state.broken;
            state.lists.iter_mut().for_each(|list| list.writer.meet_reader());
        }
        Locked {
            _gate: Shut(self.gate),
            state,
            garbage: Vec::new(),
            shard: self,
            arena: self.arena,
        }
    }

    #[inline]
    fn journal(&self, list: usize) -> &'static Journal {
        let header = self.header();
        &(if list == ROSTER { &header.rosters } else { &header.journals })[self.arena.shard]
    }
}

/// One reference to an entry. A lost entry is [`Offset::NONE`], on which nothing has any effect.
pub(super) struct Held {
    pub(super) shard: &'static Shard,
    pub(super) at: Offset,
}

impl Clone for Held {
    fn clone(&self) -> Self {
        self.shard.lock().retain(self.at);
        Self { ..*self }
    }
}

impl Drop for Held {
    #[inline]
    fn drop(&mut self) {
        if self.at != Offset::NONE {
            self.shard.lock().release(self.at);
        }
    }
}

/// A shard under its lock. No [`Held`] may be cloned or dropped meanwhile.
pub(super) struct Locked {
    /// The gate opens before the lock is given back.
    _gate: Shut,
    pub(super) state: MutexGuard<'static, State>,
    /// The embedder's descriptions, which may own handles. They are dropped after the lock.
    pub(super) garbage: Vec<Arc<dyn Describe>>,
    pub(super) shard: &'static Shard,
    pub(super) arena: Arena<'static>,
}

/// A gate that opens when this is dropped.
struct Shut(Option<&'static Gate>);

impl Drop for Shut {
    #[inline]
    fn drop(&mut self) {
        self.0.into_iter().for_each(Gate::open);
    }
}

impl Locked {
    /// Adds an entry with `tail` bytes after its fields, and returns the one reference to it.
    ///
    /// `fill` gets its fields as zeros, and its tail with any contents. If there is no room, the
    /// entry is counted as lost.
    #[inline]
    pub(super) fn add<T: EntryKind + 'static>(
        &mut self,
        tier: Tier,
        needs: [Offset; 2],
        tail: usize,
        fill: impl FnOnce(&'static T, Offset),
    ) -> Offset {
        let added = self.try_add(tier, needs, tail, fill);
        added.unwrap_or_else(|| self.lose())
    }

    /// [`Locked::add`], for an entry whose absence is no loss in itself.
    #[inline]
    pub(super) fn try_add<T: EntryKind + 'static>(
        &mut self,
        tier: Tier,
        needs: [Offset; 2],
        tail: usize,
        fill: impl FnOnce(&'static T, Offset),
    ) -> Option<Offset> {
        let size = u32::try_from(size_of::<T>().checked_add(tail)?).ok()?;
        let at = self.allocate(T::KIND, tier, size)?;
        let words = self.arena.slice::<Number<u64>>(at, size_of::<T>() / 8)?;
        words.iter().for_each(|word| word.set(0));
        let fields = self.arena.get::<T>(at)?;
        let entry = fields.entry();
        entry.kind.set(T::KIND as u32);
        entry.size.set(size);
        entry.holders.set(1);
        for (field, needed) in entry.needs.iter().zip(needs) {
            field.set(needed.0);
            self.retain(needed);
        }
        fill(fields, at);
        self.append(list_of(Some(T::KIND)), at.0);
        Some(at)
    }

    /// Counts an entry as lost.
    #[cold]
    pub(super) fn lose(&self) -> Offset {
        self.shard.header().lost_entries.increment();
        Offset::NONE
    }

    /// Says that a block or a VM that had no entry is gone.
    #[cold]
    pub(super) fn forget_lost_handle(&mut self) {
        self.state.lost_handles = self.state.lost_handles.saturating_sub(1);
    }

    fn allocate(&mut self, kind: Kind, tier: Tier, size: u32) -> Option<Offset> {
        self.reclaim();
        let (state, bytes) = (&mut *self.state, size as usize);
        let budgeted = if is_budgeted(Some(kind)) { bytes } else { 0 };
        let others = self.shard.total.load(Ordering::Relaxed).saturating_sub(state.reported);
        let is_full = state.broken || state.lists[list_of(Some(kind))].length >= MOST_ENTRIES;
        if is_full || budgeted != 0 && others + state.used + budgeted > tier as usize {
            return None;
        }
        let at = state.allocator.allocate(self.arena, size)?;
        state.made += 1;
        state.added_since_waking += bytes;
        if state.added_since_waking >= WAKING_BYTES && state.followed {
            state.added_since_waking = 0;
            self.shard.header().bell.ring();
        }
        self.set_used(self.state.used + budgeted);
        Some(at)
    }

    #[inline]
    fn set_used(&mut self, used: usize) {
        let state = &mut *self.state;
        state.used = used;
        if used.abs_diff(state.reported) >= REPORTING_STEP {
            let change = used.wrapping_sub(std::mem::replace(&mut state.reported, used));
            self.shard.total.fetch_add(change, Ordering::Relaxed);
        }
    }

    #[inline]
    fn append(&mut self, list: usize, link: u32) {
        let (arena, journal) = (self.arena, self.shard.journal(list));
        let list = &mut self.state.lists[list];
        list.writer.append(journal, |number| arena.link(number), link);
        list.length += 1;
    }

    #[inline]
    fn unlink(&mut self, list: usize, link: u32) {
        let (arena, journal) = (self.arena, self.shard.journal(list));
        let list = &mut self.state.lists[list];
        list.writer.remove(journal, |number| arena.link(number), link);
        list.length = list.length.saturating_sub(1);
    }

    /// Adds a reference to an entry.
    #[inline]
    pub(super) fn retain(&self, at: Offset) {
        if let Some(entry) = self.arena.get::<Entry>(at) {
            entry.holders.set(entry.holders.get().wrapping_add(1));
        }
    }

    /// Drops a reference to an entry.
    #[inline]
    pub(super) fn release(&mut self, at: Offset) {
        let Some(entry) = self.arena.get::<Entry>(at).filter(|_| !self.state.broken) else {
            return;
        };
        let holders = entry.holders.get();
        entry.holders.set(holders.saturating_sub(1));
        if holders == 1 {
            self.kill(at, entry);
        }
    }

    /// An entry dies after those that it owns, and before those that it needs.
    fn kill(&mut self, at: Offset, entry: &Entry) {
        let (kind, state) = (Kind::of(entry), &mut *self.state);
        let mut needs = [entry.needs[0].offset(), entry.needs[1].offset(), Offset::NONE];
        if let Some(blob) = self.arena.entry::<Blob>(at) {
            state
                .blobs
                .remove(&(u128::from(blob.hash[0].get()) << 64 | u128::from(blob.hash[1].get())));
        } else if let Some(table) = self.arena.entry::<Table>(at) {
            state.tables.get_mut(&table.needs(0)).map(|tables| tables.remove(&at));
            needs[2] = table.jit_blocks.offset();
        } else if !state.attached.is_empty() || !state.tables.is_empty() {
            if kind == Some(Kind::Vm) {
                state.tables.remove(&at);
            }
            for (_, owned) in state.attached.remove(&at).unwrap_or_default() {
                self.release(owned);
            }
        }
        if self.state.followed {
            self.bury(at, entry);
        } else {
            self.free(at, entry);
        }
        needs.into_iter().for_each(|needed| self.release(needed));
    }

    /// Tells the recorder of a death, and keeps the entry for it.
    fn bury(&mut self, at: Offset, entry: &Entry) {
        let index = list_of(Kind::of(entry));
        self.append(index, at.0 + Entry::DEATH);
        entry.next.set(0);
        let list = &mut self.state.lists[index];
        match self.arena.get::<Entry>(std::mem::replace(&mut list.last_dead, at)) {
            Some(last) if list.first_dead != Offset::NONE => last.next.set(at.0),
            _ => list.first_dead = at,
        }
        list.dead_bytes += entry.size.get() as usize;
    }

    fn free(&mut self, at: Offset, entry: &Entry) {
        let (kind, size) = (Kind::of(entry), entry.size.get());
        self.unlink(list_of(kind), at.0);
        if kind == Some(Lazy::KIND) {
            match self.state.lazy.remove(&at) {
                Some(describe) if self.garbage.try_reserve(1).is_ok() => {
                    self.garbage.push(describe)
                }
                unkept => std::mem::forget(unkept),
            }
        }
        if is_budgeted(kind) {
            self.set_used(self.state.used.saturating_sub(size as usize));
        }
        self.state.allocator.free(self.arena, at, size);
    }

    /// Frees the dead entries that the recorder has finished with.
    #[inline]
    pub(super) fn reclaim(&mut self) {
        if !self.state.followed {
            return;
        }
        if self.shard.header().recorder_is_gone() {
            return self.set_followed(false);
        }
        for list in [ROSTER, OTHERS] {
            let deaths = self.state.lists[list].writer.take_acknowledged(self.shard.journal(list));
            if deaths != 0 {
                self.free_dead(list, deaths as usize);
            }
        }
    }

    fn free_dead(&mut self, index: usize, most: usize) {
        for _ in 0..most.min(self.state.lists[index].length) {
            let list = &mut self.state.lists[index];
            let at = list.first_dead;
            let Some(entry) = self.arena.get::<Entry>(at) else { return };
            list.first_dead = entry.next.offset();
            list.dead_bytes = list.dead_bytes.saturating_sub(entry.size.get() as usize);
            self.unlink(index, at.0 + Entry::DEATH);
            self.free(at, entry);
        }
    }

    /// Frees all dead entries, since no recorder is reading now, and says whether one is about to.
    pub(super) fn set_followed(&mut self, followed: bool) {
        for list in [ROSTER, OTHERS] {
            self.free_dead(list, usize::MAX);
            self.state.lists[list].writer.restart(self.shard.journal(list));
        }
        self.state.followed = followed && !self.state.broken;
    }

    /// The bytes that wait for the writer's acknowledgement. The latest death cannot get one.
    #[inline]
    pub(super) fn backlog(&self) -> usize {
        let list = &self.state.lists[OTHERS];
        let latest = self.arena.get::<Entry>(list.last_dead).map_or(0, |last| last.size.get());
        list.dead_bytes.saturating_sub(latest as usize)
    }

    /// The entries of one journal that have not been freed, oldest first.
    pub(super) fn entries(&self, roster: bool) -> impl Iterator<Item = Offset> + use<> {
        let list = if roster { ROSTER } else { OTHERS };
        let (arena, journal) = (self.arena, self.shard.journal(list));
        let mut reader = journal::Reader::default();
        std::iter::from_fn(move || reader.next(journal, |number| arena.link(number), |_| false))
            .take(self.state.lists[list].length)
            .filter(|number| number % Entry::ALIGNMENT == 0)
            .map(Offset)
    }

    /// The live entries of one kind, oldest first.
    pub(super) fn live<T: EntryKind + 'static>(
        &self,
    ) -> impl Iterator<Item = (Offset, &'static T)> + use<T> {
        let arena = self.arena;
        let found = self
            .entries(T::KIND == Kind::Seat)
            .filter_map(move |at| Some((at, arena.entry::<T>(at)?)));
        found.filter(|(_, fields)| fields.entry().holders.get() != 0)
    }
}
