//! Linux: a region in a sealed memory file, which the program and a recorder both map.
//!
//! The file is sparse: the header, and then each arena at a multiple of [`ARENA_END`]. The program
//! keeps no descriptor of it. It keeps one page of each arena's next extent mapped, and grows that
//! mapping when it needs the extent.
//!
//! The program locks the file before it maps it. Such a lock lasts until the last mapping is gone,
//! so by waiting for the lock the recorder learns of any end: an exit, a kill or an `exec`.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicPtr, Ordering};

use rustix::fs::{self, FlockOperation, MemfdFlags, Mode, OFlags, SealFlags};
use rustix::mm::{self, Advice, MapFlags, MremapFlags, ProtFlags};
use rustix::param::page_size;
use rustix::process::{Resource, getrlimit};

use super::layout::Header;
use super::{ARENA_END, Backing, FIRST_EXTENT, Region, SHARDS, extent_bytes};

const FILE_BYTES: u64 = SHARDS as u64 * ARENA_END as u64;
const HEADER_BYTES: usize = size_of::<Header>();
const READ_WRITE: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);

const _: () = assert!(HEADER_BYTES <= FIRST_EXTENT as usize);

/// For each arena, the mapping of the first page that no extent has yet.
pub(super) struct Seeds([AtomicPtr<u8>; SHARDS]);

impl Seeds {
    /// Maps an arena's next extent, of `bytes`, and the seed after it.
    pub(super) fn grow(&self, shard: usize, bytes: usize) -> Option<*mut u8> {
        let (seed, page) = (&self.0[shard], page_size());
        let old = seed.load(Ordering::Relaxed).cast();
        // SAFETY: nothing refers to the seed's page, so it may move. The shard's lock keeps other
        // threads from it.
        let start = unsafe { mm::mremap(old, page, bytes + page, MremapFlags::MAYMOVE) }.ok()?;
        seed.store(start.cast::<u8>().wrapping_add(bytes), Ordering::Relaxed);
        Some(start.cast())
    }
}

/// Makes the file of an empty region, sealed at its size and locked.
pub(crate) fn create_file() -> io::Result<OwnedFd> {
    // Passing this limit would raise SIGXFSZ, although the file takes no room.
    if getrlimit(Resource::Fsize).current.is_some_and(|limit| limit < FILE_BYTES) {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    let file = fs::memfd_create(c"opscope", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?;
    fs::ftruncate(&file, FILE_BYTES)?;
    fs::fcntl_add_seals(&file, SealFlags::SHRINK | SealFlags::GROW | SealFlags::SEAL)?;
    fs::flock(&file, FlockOperation::NonBlockingLockExclusive)?;
    Ok(file)
}

/// The position in the file of an arena's offset.
fn position(shard: usize, offset: usize) -> u64 {
    shard as u64 * u64::from(ARENA_END) + offset as u64
}

/// Maps part of `file` at an address of the system's choice.
fn map(file: impl AsFd, position: u64, bytes: usize) -> io::Result<*mut u8> {
    // SAFETY: a new mapping at no fixed address disturbs no other.
    let start =
        unsafe { mm::mmap(ptr::null_mut(), bytes, READ_WRITE, MapFlags::SHARED, file, position) }?;
    leave_out_of_core_dumps(start.cast(), bytes);
    Ok(start.cast())
}

fn map_header(file: impl AsFd) -> io::Result<NonNull<Header>> {
    NonNull::new(map(file, 0, HEADER_BYTES)?.cast()).ok_or(io::ErrorKind::OutOfMemory.into())
}

/// A core dump would otherwise fill in every hole of the mapping.
fn leave_out_of_core_dumps(start: *mut u8, bytes: usize) {
    // SAFETY: this advice changes no contents.
    let _ = unsafe { mm::madvise(start.cast(), bytes, Advice::LinuxDontDump) };
}

/// Frees the whole pages among `bytes` from `start`, which then read as zeros.
pub(super) fn discard(start: *const u8, bytes: usize, is_shared: bool) {
    let skipped = start.align_offset(page_size());
    let whole = bytes.saturating_sub(skipped) / page_size() * page_size();
    let advice = if is_shared { Advice::LinuxRemove } else { Advice::LinuxDontNeed };
    // SAFETY: the pages are a region's, where any change of contents is allowed.
    let _ = unsafe { mm::madvise(start.wrapping_add(skipped).cast_mut().cast(), whole, advice) };
}

impl Region {
    /// The program's side of the region in `file`, which [`create_file`] made.
    pub(crate) fn shared(file: BorrowedFd<'_>) -> io::Result<Self> {
        let seeds = Seeds(Default::default());
        for (shard, seed) in seeds.0.iter().enumerate() {
            let start = map(file, position(shard, FIRST_EXTENT as usize), page_size())?;
            seed.store(start, Ordering::Relaxed);
        }
        Ok(Self::new(map_header(file)?, Backing::Shared(seeds)))
    }

    /// In a forked child, puts empty pages in place of all that it shares with its parent, at the
    /// same addresses: those of `file`, or without one private pages. Returns whether they are the
    /// file's.
    pub(crate) fn replace_pages(&self, file: Option<BorrowedFd<'_>>) -> bool {
        let Backing::Shared(seeds) = &self.backing else { return false };
        let replace = |start: *mut u8, bytes, position| {
            let (start, fixed) = (start.cast(), MapFlags::FIXED);
            // SAFETY: the range is this region's own, where any change of contents is allowed.
            let replaced = unsafe {
                match file {
                    Some(file) => {
                        mm::mmap(start, bytes, READ_WRITE, fixed | MapFlags::SHARED, file, position)
                    }
                    None => mm::mmap_anonymous(start, bytes, READ_WRITE, fixed | MapFlags::PRIVATE),
                }
            };
            leave_out_of_core_dumps(start.cast(), bytes);
            replaced.is_ok()
        };
        let mut replaced = replace(self.header.as_ptr().cast(), HEADER_BYTES, 0);
        for (shard, (extents, seed)) in self.extents.iter().zip(&seeds.0).enumerate() {
            let starts = extents.iter().map(|start| start.load(Ordering::Relaxed));
            let mut offset = FIRST_EXTENT as usize;
            for start in starts.take_while(|start| !start.is_null()) {
                replaced &= replace(start, offset, position(shard, offset));
                offset *= 2;
            }
            replaced &= replace(seed.load(Ordering::Relaxed), page_size(), position(shard, offset));
        }
        match file {
            Some(_) => replaced || self.replace_pages(None),
            None => false,
        }
    }

    /// The recorder's side of the region in `file`, which may be any file at all.
    pub(crate) fn received(file: OwnedFd) -> io::Result<Self> {
        // A file that could shrink would end the recorder with SIGBUS.
        let sealed = fs::fcntl_get_seals(&file)?.contains(SealFlags::SHRINK);
        let in_small_pages = fs::fstatfs(&file)?.f_type == libc::TMPFS_MAGIC as fs::FsWord;
        if !sealed || !in_small_pages || fs::fstat(&file)?.st_size as u64 != FILE_BYTES {
            return Err(io::ErrorKind::InvalidData.into());
        }
        // The descriptor that came shares the program's lock, and would keep it for ever.
        let path = format!("/proc/self/fd/{}", file.as_raw_fd());
        let own = fs::open(path, OFlags::RDWR | OFlags::CLOEXEC | OFlags::NONBLOCK, Mode::empty())?;
        Ok(Self::new(map_header(&own)?, Backing::Received(own)))
    }

    /// For the recorder: whether the program has the region no more, or with `wait` once that is so.
    pub(crate) fn is_abandoned(&self, wait: bool) -> bool {
        let Backing::Received(file) = &self.backing else { return false };
        let how =
            if wait { FlockOperation::LockShared } else { FlockOperation::NonBlockingLockShared };
        rustix::io::retry_on_intr(|| fs::flock(file, how)).is_ok()
    }

    pub(super) fn map_received(
        &self,
        file: &OwnedFd,
        shard: usize,
        extent: usize,
    ) -> Option<*mut u8> {
        let bytes = extent_bytes(extent);
        let new = self.within_limit(bytes, || map(file, position(shard, bytes), bytes).ok())?;
        let start = &self.extents[shard][extent];
        match start.compare_exchange(ptr::null_mut(), new, Ordering::AcqRel, Ordering::Acquire) {
            Ok(_) => Some(new),
            Err(earlier) => {
                // SAFETY: another thread mapped the extent first, so nothing refers to this mapping.
                let _ = unsafe { mm::munmap(new.cast(), bytes) };
                self.mapped_bytes.fetch_sub(bytes, Ordering::Relaxed);
                Some(earlier)
            }
        }
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        let Backing::Received(_) = self.backing else { return };
        let extents = self.extents.iter_mut().flat_map(|arena| arena.iter_mut().enumerate());
        let extents = extents.map(|(extent, start)| (*start.get_mut(), extent_bytes(extent)));
        for (start, bytes) in extents.chain([(self.header.as_ptr().cast(), HEADER_BYTES)]) {
            if !start.is_null() {
                // SAFETY: the mapping is this region's, and all references into it borrow from that.
                let _ = unsafe { mm::munmap(start.cast(), bytes) };
            }
        }
    }
}
