//! Linux: a region in a sealed memory file, which the program and a recorder both map.
//!
//! The file is sparse: the header, and then each arena at a multiple of [`ARENA_END`]. The program
//! keeps no descriptor of it. It keeps one page of each arena's next extent mapped, and grows that
//! mapping when it needs the extent.
//!
//! The program locks the file before it maps it. Such a lock lasts until the last mapping is gone,
//! so by waiting for the lock the recorder learns of any end: an exit, a kill or an `exec`.

use std::io;
use std::os::fd::OwnedFd;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicPtr, Ordering};

use rustix::fs::{self, FlockOperation, MemfdFlags, SealFlags};
use rustix::mm::{self, Advice, MapFlags, MremapFlags, ProtFlags};
use rustix::param::page_size;
use rustix::process::{Resource, getrlimit};

use super::layout::{ARENA_END, FIRST_EXTENT, Header, SHARDS};

pub(super) const FILE_BYTES: u64 = SHARDS as u64 * ARENA_END as u64;
pub(super) const HEADER_BYTES: usize = size_of::<Header>();
pub(super) const READ_WRITE: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);

const _: () = assert!(HEADER_BYTES <= FIRST_EXTENT as usize);

/// For each arena, the mapping of the first page that no extent has yet.
pub(super) struct Seeds(pub(super) [AtomicPtr<u8>; SHARDS]);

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
pub(crate) fn create() -> io::Result<OwnedFd> {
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
pub(super) fn position(shard: usize, offset: usize) -> u64 {
    shard as u64 * u64::from(ARENA_END) + offset as u64
}

/// Shared memory that holds a region.
pub(crate) trait Pages {
    /// Maps the part from `position`, at an address of the system's choice or else at `at`.
    ///
    /// # Safety
    ///
    /// Whatever is at `at` may be replaced.
    unsafe fn map(&self, position: u64, bytes: usize, at: Option<*mut u8>) -> io::Result<*mut u8>;
}

impl Pages for OwnedFd {
    unsafe fn map(&self, position: u64, bytes: usize, at: Option<*mut u8>) -> io::Result<*mut u8> {
        let flags =
            if at.is_some() { MapFlags::SHARED | MapFlags::FIXED } else { MapFlags::SHARED };
        // SAFETY: the caller vouches for `at`.
        let start = unsafe {
            mm::mmap(at.unwrap_or_default().cast(), bytes, READ_WRITE, flags, self, position)
        }?;
        leave_out_of_core_dumps(start.cast(), bytes);
        Ok(start.cast())
    }
}

/// Maps part of `pages` at an address of the system's choice.
pub(super) fn map(pages: &dyn Pages, position: u64, bytes: usize) -> io::Result<*mut u8> {
    // SAFETY: a new mapping at no fixed address disturbs no other.
    unsafe { pages.map(position, bytes, None) }
}

pub(super) fn map_header(pages: &dyn Pages) -> io::Result<NonNull<Header>> {
    NonNull::new(map(pages, 0, HEADER_BYTES)?.cast()).ok_or(io::ErrorKind::OutOfMemory.into())
}

/// A core dump would otherwise fill in every hole of the mapping.
pub(super) fn leave_out_of_core_dumps(start: *mut u8, bytes: usize) {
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
