//! Linux: the two sides of a region that is in a [file](super::file) or in
//! [System V memory](super::system_v).

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::atomic::Ordering;

use rustix::fs::{self, FlockOperation, Mode, OFlags, SealFlags};
use rustix::mm::{self, MapFlags};
use rustix::param::page_size;

use super::arena::{Backing, Region};
use super::file::{FILE_BYTES, HEADER_BYTES, Pages, READ_WRITE, Seeds, map, map_header, position};
use super::layout::FIRST_EXTENT;
use super::system_v::Found;

impl Region {
    /// The program's side of the empty region in `file`.
    pub(crate) fn shared(file: &dyn Pages) -> io::Result<Self> {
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
    pub(crate) fn replace_pages(&self, file: Option<&dyn Pages>) -> bool {
        let Backing::Shared(seeds) = &self.backing else { return false };
        let replace = |start: *mut u8, bytes, position| {
            let private = MapFlags::FIXED | MapFlags::PRIVATE;
            // SAFETY: the range is this region's own, where any change of contents is allowed.
            unsafe {
                match file {
                    Some(file) => file.map(position, bytes, Some(start)).is_ok(),
                    None => mm::mmap_anonymous(start.cast(), bytes, READ_WRITE, private).is_ok(),
                }
            }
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

    /// The recorder's side of the region that the process `pid` has made for attaching to, if any.
    pub(crate) fn of_process(pid: u32) -> io::Result<Option<Self>> {
        let Some(found) = Found::of(pid)? else { return Ok(None) };
        Ok(Some(Self::new(map_header(&found.memory)?, Backing::Found(found))))
    }

    /// For the recorder: whether the program has the region no more, or with `wait` once that is so.
    pub(crate) fn is_abandoned(&self, wait: bool) -> bool {
        let file = match &self.backing {
            Backing::Received(file) => file,
            Backing::Found(found) => return found.is_abandoned(wait),
            Backing::Private | Backing::Shared(_) => return false,
        };
        let how =
            if wait { FlockOperation::LockShared } else { FlockOperation::NonBlockingLockShared };
        rustix::io::retry_on_intr(|| fs::flock(file, how)).is_ok()
    }
}
