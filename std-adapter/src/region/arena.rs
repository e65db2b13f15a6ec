//! The mappings of a region, and checked access to what they hold.

use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};

use opscope_core::journal::Link;

#[cfg(target_os = "linux")]
use super::file;
use super::layout::{
    ARENA_END, Entry, EntryKind, FIRST_EXTENT, Header, Number, Offset, Plain, SHARDS,
};

/// The most that all extents of a region take together, for the program and for the recorder.
const REGION_LIMIT: usize = 2 << 30;
const EXTENTS: usize = (ARENA_END / FIRST_EXTENT).ilog2() as usize;

/// One side's view of a region.
pub(crate) struct Region {
    pub(super) header: NonNull<Header>,
    /// Where each extent of each arena is mapped, or null. Once set, it stays.
    pub(super) extents: [[AtomicPtr<u8>; EXTENTS]; SHARDS],
    mapped_bytes: AtomicUsize,
    pub(super) backing: Backing,
}

pub(super) enum Backing {
    /// Memory of this process alone, for a recorder on its own threads. It is never unmapped.
    Private,
    /// The program's side of a region that another process reads. It is never unmapped.
    #[cfg(target_os = "linux")]
    Shared(file::Seeds),
    /// The recorder's side of such a region.
    #[cfg(target_os = "linux")]
    Received(std::os::fd::OwnedFd),
    /// The same, for a recorder that has attached to the program.
    #[cfg(target_os = "linux")]
    Found(super::system_v::Found),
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

    pub(super) fn new(header: NonNull<Header>, backing: Backing) -> Self {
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

    /// Whether this is the side of a recorder in another process than the program.
    pub(crate) fn is_foreign(&self) -> bool {
        #[cfg(target_os = "linux")]
        return self.foreign_pages().is_some();
        #[cfg(not(target_os = "linux"))]
        false
    }

    /// Whether that recorder has attached to the program.
    pub(crate) fn is_attached(&self) -> bool {
        #[cfg(target_os = "linux")]
        return matches!(self.backing, Backing::Found(_));
        #[cfg(not(target_os = "linux"))]
        false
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

    /// Asks the CPU to fetch the bytes at `at` into its cache, where Rust has a way to.
    #[inline]
    pub(crate) fn prefetch(self, at: Offset, bytes: usize) {
        let words = self.slice::<super::layout::Number<u64>>(at, bytes / 8).unwrap_or_default();
        for _line in words.chunks(8) {
            #[cfg(target_arch = "x86_64")]
            // SAFETY: every x86-64 CPU has this instruction, and it never faults.
            unsafe {
                use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
                _mm_prefetch::<_MM_HINT_T0>(_line.as_ptr().cast());
            }
        }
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
                Backing::Received(_) | Backing::Found(_) => None,
            })?;
            start.store(mapped, Ordering::Release);
        }
        Some(())
    }

    /// A recorder in another process maps each extent when it first reads it.
    #[cold]
    fn map_for_reading(self, _extent: usize) -> Option<*mut u8> {
        #[cfg(target_os = "linux")]
        if let Some(file) = self.region.foreign_pages() {
            return self.region.map_received(file, self.shard, _extent);
        }
        None
    }

    /// Gives the whole pages of a free block back to the system, where that can be done.
    pub(crate) fn discard(self, at: Offset, bytes: usize) {
        let _block = self.slice::<Number<u64>>(at, bytes / 8).map(ptr::from_ref);
        #[cfg(target_os = "linux")]
        if let Some(block) = _block {
            file::discard(block.cast(), bytes, self.region.is_shared());
        }
    }
}

#[cfg(target_os = "linux")]
impl Region {
    fn foreign_pages(&self) -> Option<&dyn file::Pages> {
        match &self.backing {
            Backing::Received(file) => Some(file),
            Backing::Found(found) => Some(&found.memory),
            Backing::Private | Backing::Shared(_) => None,
        }
    }

    fn map_received(&self, file: &dyn file::Pages, shard: usize, extent: usize) -> Option<*mut u8> {
        let bytes = extent_bytes(extent);
        let new =
            self.within_limit(bytes, || file::map(file, file::position(shard, bytes), bytes).ok())?;
        let start = &self.extents[shard][extent];
        match start.compare_exchange(ptr::null_mut(), new, Ordering::AcqRel, Ordering::Acquire) {
            Ok(_) => Some(new),
            Err(earlier) => {
                // SAFETY: another thread mapped the extent first, so nothing refers to this mapping.
                let _ = unsafe { rustix::mm::munmap(new.cast(), bytes) };
                self.mapped_bytes.fetch_sub(bytes, Ordering::Relaxed);
                Some(earlier)
            }
        }
    }
}

#[cfg(target_os = "linux")]
impl Drop for Region {
    fn drop(&mut self) {
        if !self.is_foreign() {
            return;
        }
        let extents = self.extents.iter_mut().flat_map(|arena| arena.iter_mut().enumerate());
        let extents = extents.map(|(extent, start)| (*start.get_mut(), extent_bytes(extent)));
        for (start, bytes) in extents.chain([(self.header.as_ptr().cast(), size_of::<Header>())]) {
            if !start.is_null() {
                // SAFETY: the mapping is this region's, and all references into it borrow from that.
                let _ = unsafe { rustix::mm::munmap(start.cast(), bytes) };
            }
        }
    }
}
