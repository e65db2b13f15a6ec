//! Reads a journal that may hold anything, in bounded time and memory.

use std::collections::hash_map::Entry as Slot;

use opscope_core::journal::{self, Journal};
use rustc_hash::FxHashMap;

use crate::region::layout::{Entry, Kind, MOST_ENTRIES};
use crate::region::{ARENA_END, Arena, Offset};

/// The region holds something that the VM's side never writes.
#[derive(Debug)]
pub(super) struct Damaged;

pub(super) enum Event<T> {
    Birth(Offset, Kind),
    /// An entry has died. It can still be read until it is [forgotten](Reader::forget).
    Death(Offset, T),
}

/// Follows one journal, and keeps a `T` for each entry.
///
/// It knows every entry until that is forgotten. So a cycle shows as a second birth or death, and
/// entries that overlap show as more bytes than an arena has.
#[derive(Default)]
pub(super) struct Reader<T> {
    place: journal::Reader,
    entries: FxHashMap<Offset, Known<T>>,
    bytes: u64,
}

struct Known<T> {
    item: T,
    size: u32,
    is_dead: bool,
}

impl<T: Copy + Default> Reader<T> {
    #[inline]
    pub(super) fn next(
        &mut self,
        arena: Arena<'_>,
        journal: &Journal,
    ) -> Result<Option<Event<T>>, Damaged> {
        let is_death = |number| number % Entry::ALIGNMENT != 0;
        let Some(number) = self.place.next(journal, |number| arena.link(number), is_death) else {
            return Ok(None);
        };
        if is_death(number) {
            let at = Offset(number.wrapping_sub(Entry::DEATH));
            let known = self.entries.get_mut(&at).filter(|known| !known.is_dead).ok_or(Damaged)?;
            known.is_dead = true;
            return Ok(Some(Event::Death(at, known.item)));
        }
        let (at, count) = (Offset(number), self.entries.len());
        let entry = arena.get::<Entry>(at).ok_or(Damaged)?;
        let (kind, size) = (Kind::of(entry).ok_or(Damaged)?, entry.size.get());
        self.bytes += u64::from(size);
        match self.entries.entry(at) {
            Slot::Vacant(slot) if count < MOST_ENTRIES && self.bytes <= ARENA_END.into() => {
                slot.insert(Known { item: T::default(), size, is_dead: false });
                Ok(Some(Event::Birth(at, kind)))
            }
            _ => Err(Damaged),
        }
    }

    /// How many entries it knows.
    pub(super) fn len(&self) -> usize {
        self.entries.len()
    }

    /// Sets the item of an entry.
    pub(super) fn set(&mut self, at: Offset, item: T) {
        if let Some(known) = self.entries.get_mut(&at) {
            known.item = item;
        }
    }

    /// The item of an entry.
    pub(super) fn get(&self, at: Offset) -> T {
        self.entries.get(&at).map(|known| known.item).unwrap_or_default()
    }

    /// Forgets a dead entry, before its death is acknowledged.
    pub(super) fn forget(&mut self, at: Offset) {
        self.bytes -= self.entries.remove(&at).map_or(0, |known| u64::from(known.size));
    }

    /// Lets the program use the memory of all dead entries again, but the `latest`.
    pub(super) fn acknowledge(&self, journal: &Journal, latest: usize) {
        self.place.acknowledge(journal, latest as u32);
    }
}
