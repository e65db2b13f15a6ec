//! The region: the memory through which a recorder reads the VMs of one process.
//!
//! A region has a [`Header`] and [`SHARDS`] arenas. Everything in an arena is named by its
//! [`Offset`], never by its address, since a recorder in another process maps it elsewhere. An
//! arena is mapped in extents that double in size, so it starts small and nothing in it ever moves:
//!
//! ```text
//! offset  0        64 KiB     128 KiB              256 KiB
//!         | unused | extent 0 |      extent 1      |      extent 2      ...
//! ```
//!
//! Every type in a region consists of atomics, and every look-up checks its bounds. So whatever one
//! side writes there, the other can read wrong values but never leave the region.

mod bell;
pub(crate) mod layout;
#[cfg(target_os = "linux")]
pub(crate) mod shared;

use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};

use opscope_core::journal::Link;

use layout::{Entry, EntryKind, Header, Number, Plain};

/// How many arenas a region has. Threads take them in turn, so that they rarely share a lock.
pub(crate) const SHARDS: usize = 16;
/// The offset and the size of an arena's first extent. It is a whole number of pages everywhere.
pub(crate) const FIRST_EXTENT: u32 = 64 << 10;
/// An arena's offsets lie below this.
pub(crate) const ARENA_END: u32 = 1 << 30;
/// The most that all extents of a region take together, for the program and for the recorder.
pub(crate) const REGION_LIMIT: usize = 2 << 30;

const EXTENTS: usize = (ARENA_END / FIRST_EXTENT).ilog2() as usize;

/// A place in an arena, in bytes. The default, 0, is nowhere.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Offset(pub(crate) u32);

impl Offset {
    pub(crate) const NONE: Self = Self(0);
}

/// One side's view of a region.
pub(crate) struct Region {
    header: NonNull<Header>,
    /// Where each extent of each arena is mapped, or null. Once set, it stays.
    extents: [[AtomicPtr<u8>; EXTENTS]; SHARDS],
    mapped_bytes: AtomicUsize,
    backing: Backing,
}

enum Backing {
    /// Memory of this process alone, for a recorder on its own threads. It is never unmapped.
    Private,
    /// The program's side of a region that another process reads. It is never unmapped.
    #[cfg(target_os = "linux")]
    Shared(shared::Seeds),
    /// The recorder's side of such a region.
    #[cfg(target_os = "linux")]
    Received(std::os::fd::OwnedFd),
}

// SAFETY: the pointers lead to mappings that live as long as the region, and that hold only atomics.
unsafe impl Send for Region {}
// SAFETY: as for `Send`.
unsafe impl Sync for Region {}

impl Region {
    /// An empty region in this process's own memory.
    pub(crate) fn private() -> Self {
        // SAFETY: a `Header` is `Plain`, so all bits zero is a valid one.
        let header: Box<Header> = unsafe { Box::new_zeroed().assume_init() };
        Self::new(NonNull::from(Box::leak(header)), Backing::Private)
    }

    fn new(header: NonNull<Header>, backing: Backing) -> Self {
        Self { header, extents: Default::default(), mapped_bytes: AtomicUsize::new(0), backing }
    }

    #[inline]
    pub(crate) fn header(&self) -> &Header {
        // SAFETY: the header is mapped for as long as the region lives, and is `Plain`.
        unsafe { self.header.as_ref() }
    }

    #[inline]
    pub(crate) fn arena(&self, shard: usize) -> Arena<'_> {
        Arena { region: self, shard: shard % SHARDS }
    }

    /// Whether another process reads it.
    pub(crate) fn is_shared(&self) -> bool {
        !matches!(self.backing, Backing::Private)
    }

    /// Counts `bytes` as mapped if `map` succeeds, unless that would pass [`REGION_LIMIT`].
    fn within_limit(&self, bytes: usize, map: impl FnOnce() -> Option<*mut u8>) -> Option<*mut u8> {
        let add = |before: usize| before.checked_add(bytes).filter(|&sum| sum <= REGION_LIMIT);
        self.mapped_bytes.fetch_update(Ordering::Relaxed, Ordering::Relaxed, add).ok()?;
        map().or_else(|| {
            self.mapped_bytes.fetch_sub(bytes, Ordering::Relaxed);
            None
        })
    }
}

/// The bytes in an extent, which is also its offset.
const fn extent_bytes(extent: usize) -> usize {
    (FIRST_EXTENT as usize) << extent
}

/// One of a region's arenas.
#[derive(Clone, Copy)]
pub(crate) struct Arena<'a> {
    pub(crate) region: &'a Region,
    pub(crate) shard: usize,
}

impl<'a> Arena<'a> {
    /// The `count` items at `at`, if they are aligned and lie within one mapped extent.
    #[inline]
    pub(crate) fn slice<T: Plain>(self, at: Offset, count: usize) -> Option<&'a [T]> {
        let extent = (at.0 / FIRST_EXTENT).checked_ilog2()? as usize;
        let mut start = self.region.extents[self.shard].get(extent)?.load(Ordering::Acquire);
        let within = at.0 as usize - extent_bytes(extent);
        if count > (extent_bytes(extent) - within) / size_of::<T>()
            || !within.is_multiple_of(align_of::<T>())
        {
            return None;
        }
        if start.is_null() {
            start = self.map_for_reading(extent)?;
        }
        // SAFETY: the checks above keep the items aligned and inside a page-aligned mapping that
        // lives as long as the region, and any bytes are a valid `Plain` value.
        Some(unsafe { std::slice::from_raw_parts(start.add(within).cast(), count) })
    }

    #[inline]
    pub(crate) fn get<T: Plain>(self, at: Offset) -> Option<&'a T> {
        self.slice(at, 1)?.first()
    }

    /// The entry at `at`, if it is of this kind.
    #[inline]
    pub(crate) fn entry<T: EntryKind>(self, at: Offset) -> Option<&'a T> {
        self.get::<T>(at).filter(|found| found.entry().kind.get() == T::KIND as u32)
    }

    /// The journal link with this number, which is its offset.
    #[inline]
    pub(crate) fn link(self, number: u32) -> Option<&'a Link> {
        self.get(Offset(number))
    }

    /// The items that follow the entry at `at`. A last item that it fills in part is among them.
    #[inline]
    pub(crate) fn tail<T: EntryKind, U: Plain>(self, at: Offset) -> Option<&'a [U]> {
        Some(self.tail_and_length::<T, U>(at)?.0)
    }

    /// A copy of the bytes that follow the entry at `at`, unless they are more than `limit`.
    pub(crate) fn bytes<T: EntryKind>(self, at: Offset, limit: usize) -> Option<Vec<u8>> {
        let (words, length) = self.tail_and_length::<T, Number<u64>>(at)?;
        let mut bytes = Vec::new();
        bytes.try_reserve_exact((length <= limit).then_some(size_of_val(words))?).ok()?;
        bytes.extend(words.iter().flat_map(|word| word.get().to_ne_bytes()));
        bytes.truncate(length);
        Some(bytes)
    }

    /// Writes `bytes` after the entry at `at`, which was allocated with room for them.
    #[inline]
    pub(crate) fn set_bytes<T: EntryKind>(self, at: Offset, bytes: &[u8]) {
        let words = self.tail::<T, Number<u64>>(at).unwrap_or_default();
        let (whole, rest) = bytes.as_chunks();
        words.iter().zip(whole).for_each(|(word, bytes)| word.set(u64::from_ne_bytes(*bytes)));
        if let Some(word) = words.get(whole.len()) {
            let mut last = [0; 8];
            last[..rest.len()].copy_from_slice(rest);
            word.set(u64::from_ne_bytes(last));
        }
    }

    #[inline]
    fn tail_and_length<T: EntryKind, U: Plain>(self, at: Offset) -> Option<(&'a [U], usize)> {
        let length = (self.get::<Entry>(at)?.size.get() as usize).checked_sub(size_of::<T>())?;
        let start = Offset(at.0.checked_add(size_of::<T>() as u32)?);
        let items = match length {
            // An entry may end with its extent, and the next one need not be mapped.
            0 => &[],
            _ => self.slice(start, length.div_ceil(size_of::<U>()))?,
        };
        Some((items, length))
    }

    /// On the program's side, maps the extents up to the one that holds `at`. The caller has the
    /// shard's lock.
    #[cold]
    pub(crate) fn grow_to(self, at: Offset) -> Option<()> {
        let last = (at.0 / FIRST_EXTENT).checked_ilog2()? as usize;
        for (extent, start) in self.region.extents[self.shard].get(..=last)?.iter().enumerate() {
            if !start.load(Ordering::Relaxed).is_null() {
                continue;
            }
            let bytes = extent_bytes(extent);
            let mapped = self.region.within_limit(bytes, || match &self.region.backing {
                Backing::Private => {
                    let mut map =
                        std::mem::ManuallyDrop::new(memmap2::MmapMut::map_anon(bytes).ok()?);
                    Some(map.as_mut_ptr())
                }
                #[cfg(target_os = "linux")]
                Backing::Shared(seeds) => seeds.grow(self.shard, bytes),
                #[cfg(target_os = "linux")]
                Backing::Received(_) => None,
            })?;
            start.store(mapped, Ordering::Release);
        }
        Some(())
    }

    /// A recorder in another process maps each extent when it first reads it.
    #[cold]
    fn map_for_reading(self, _extent: usize) -> Option<*mut u8> {
        #[cfg(target_os = "linux")]
        if let Backing::Received(file) = &self.region.backing {
            return self.region.map_received(file, self.shard, _extent);
        }
        None
    }

    /// Gives the whole pages of a free block back to the system, where that can be done.
    pub(crate) fn discard(self, at: Offset, bytes: usize) {
        let _block = self.slice::<Number<u64>>(at, bytes / 8).map(ptr::from_ref);
        #[cfg(target_os = "linux")]
        if let Some(block) = _block {
            shared::discard(block.cast(), bytes, self.region.is_shared());
        }
    }
}
