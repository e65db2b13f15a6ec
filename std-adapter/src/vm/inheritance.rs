//! Linux: gives a forked child a shared region of its own, with its parent's entries in it.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::atomic::{Ordering, fence};

use memmap2::MmapMut;

use super::registry::{Control, Registry};
use super::shard::Locked;
use crate::handover::{Connection, Origin};
use crate::region::file::{self, Pages};
use crate::region::layout::{Entry, Header, HeapRing, Kind, Number, WalkRing, Wants};
use crate::region::{Offset, SHARDS, system_v};

/// What a parent prepares for its child.
pub(super) struct Inheritance {
    /// For each entry its shard, offset and length in words, and then those words.
    snapshot: Option<MmapMut>,
    /// The parts of the header that the child keeps.
    header: Vec<u32>,
    wants: Wants,
    began: u64,
    connection: Option<Connection>,
}

/// A child's new region, which the recorder does not have yet.
pub(super) struct Entrance {
    file: OwnedFd,
    connection: Connection,
    wants: Wants,
    began: u64,
}

/// The words of each entry that are worth copying. What a ring holds is for the parent's recording.
fn contents(shard: &Locked) -> impl Iterator<Item = (u32, &'static [Number<u64>])> + use<> {
    let arena = shard.arena;
    shard.entries(true).chain(shard.entries(false)).filter_map(move |at| {
        let entry = arena.get::<Entry>(at)?;
        let bytes = match Kind::of(entry)? {
            Kind::HeapRing => size_of::<HeapRing>(),
            Kind::WalkRing => size_of::<WalkRing>(),
            _ => entry.size.get() as usize,
        };
        Some((at.0, arena.slice(at, bytes.div_ceil(8))?))
    })
}

fn snapshot(shards: &[Locked; SHARDS]) -> Option<MmapMut> {
    let words: usize = shards.iter().flat_map(contents).map(|(_, words)| 2 + words.len()).sum();
    let mut snapshot = MmapMut::map_anon(8 * (words + 1)).ok()?;
    let mut room = snapshot.as_chunks_mut::<8>().0.iter_mut();
    for (index, shard) in (0..).zip(shards) {
        for (at, words) in contents(shard) {
            let all = [index << 32 | u64::from(at), words.len() as u64]
                .into_iter()
                .chain(words.iter().map(|word| word.get()));
            all.zip(&mut room).for_each(|(word, place)| *place = word.to_ne_bytes());
        }
    }
    Some(snapshot)
}

impl Inheritance {
    /// Prepares for a fork, unless the region is private.
    pub(super) fn new(
        registry: &Registry,
        control: &Control,
        shards: &[Locked; SHARDS],
    ) -> Option<Self> {
        let header = registry.region.is_shared().then(|| registry.header())?;
        let (snapshot, door) = (snapshot(shards), control.door.as_ref());
        let can_join = snapshot.is_some() && !header.recorder_is_gone();
        Some(Self {
            connection: door.filter(|_| can_join).and_then(|door| door.connect().ok()),
            header: header.inherited_words().iter().map(|word| word.get()).collect(),
            snapshot,
            wants: registry.wants(),
            began: header.began.get(),
        })
    }

    /// Whether the recorder expects the child.
    pub(super) fn reaches_recorder(&self) -> bool {
        self.connection.is_some()
    }

    /// In the child, leaves the parent's region for a copy of it.
    pub(super) fn restore(
        self,
        registry: &Registry,
        shards: &mut [Locked; SHARDS],
    ) -> Option<Entrance> {
        let file = self.connection.as_ref().and_then(|_| file::create().ok());
        let memory = registry.is_attachable.then(|| system_v::Memory::create().ok()).flatten();
        let pages = file.as_ref().map(|it| it as &dyn Pages).or(memory.as_ref().map(|it| it as _));
        let is_shared = registry.region.replace_pages(pages);
        let header: &Header = registry.header();
        // No recorder may attach before the fork handler has finished. It looks at the layout first.
        header.recorder.set(if registry.is_attachable { Header::RECORDER_INSIDE } else { 0 });
        fence(Ordering::Release);
        header.inherited_words().iter().zip(self.header).for_each(|(word, value)| word.set(value));
        for shard in shards {
            shard.state.allocator.forget_free_blocks();
            shard.state.broken |= self.snapshot.is_none();
        }
        let copied = self.snapshot.as_deref().unwrap_or_default().as_chunks().0;
        let mut copied = copied.iter().map(|word| u64::from_ne_bytes(*word));
        while let (Some(place), Some(length)) = (copied.next(), copied.next()) {
            let arena = registry.region.arena((place >> 32) as usize);
            let words = arena.slice::<Number<u64>>(Offset(place as u32), length as usize);
            words
                .unwrap_or_default()
                .iter()
                .zip(&mut copied)
                .for_each(|(word, value)| word.set(value));
        }
        let connection = self.connection?;
        let Some(file) = file.filter(|_| is_shared) else {
            let _ = connection.hand_over(Origin::Forked, None);
            return None;
        };
        Some(Entrance { file, connection, wants: self.wants, began: self.began })
    }
}

impl Entrance {
    /// Hands the region to the recorder, and returns whether the child is recorded from now on.
    pub(super) fn join(self, registry: &Registry, shards: &mut [Locked; SHARDS]) -> bool {
        registry.begin_locked(shards, self.wants, self.began);
        let joined = self.connection.hand_over(Origin::Forked, Some(self.file.as_fd())).is_ok();
        if !joined {
            registry.end_locked(shards);
        }
        joined
    }
}
