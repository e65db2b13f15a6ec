//! Linux: a region in System V shared memory, which a recorder can find without the program's help.
//!
//! A memory file cannot be opened again once the program has closed its descriptor. System V memory
//! shows its number in `/proc/PID/maps`, and its own user and root can map it by that. It is marked
//! for removal at once, so it goes with its last mapping, however the processes end.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::ptr;
use std::sync::LazyLock;
use std::time::Duration;

use rustix::mm::{self, MremapFlags};

use super::file::{FILE_BYTES, Pages};

/// The whole of a region's memory, mapped while parts of it are.
pub(crate) struct Memory(*mut u8);

// SAFETY: the pointer is only passed to the kernel.
unsafe impl Send for Memory {}
// SAFETY: as for `Send`.
unsafe impl Sync for Memory {}

impl Memory {
    /// The memory of an empty region.
    pub(crate) fn create() -> io::Result<Self> {
        if !addresses_are_free() {
            return Err(io::ErrorKind::OutOfMemory.into());
        }
        let bytes = usize::try_from(FILE_BYTES).map_err(io::Error::other)?;
        // SAFETY: the call takes no pointer.
        let id = unsafe { libc::shmget(libc::IPC_PRIVATE, bytes, libc::SHM_NORESERVE | 0o600) };
        let memory = if id < 0 { Err(io::Error::last_os_error()) } else { Self::open(id) };
        // SAFETY: this command reads nothing through the pointer.
        unsafe { libc::shmctl(id, libc::IPC_RMID, ptr::null_mut()) };
        memory
    }

    fn open(id: i32) -> io::Result<Self> {
        // SAFETY: a new mapping at no fixed address disturbs no other.
        let start = unsafe { libc::shmat(id, ptr::null(), 0) };
        if start as isize == -1 {
            return Err(io::Error::last_os_error());
        }
        super::file::leave_out_of_core_dumps(start.cast(), FILE_BYTES as usize);
        Ok(Self(start.cast()))
    }
}

/// Whether a mapping costs nothing until it is used. With strict accounting it counts in full, and after
/// `mlockall` it is filled at once.
fn addresses_are_free() -> bool {
    // A forked child may no longer be able to read this.
    static IS_STRICT: LazyLock<bool> = LazyLock::new(|| {
        fs::read("/proc/sys/vm/overcommit_memory").is_ok_and(|mode| mode == b"2\n")
    });
    let (Ok(mut page), mut resident) = (memmap2::MmapMut::map_anon(1), 0) else { return false };
    // SAFETY: the call writes one byte for the one page.
    unsafe { libc::mincore(page.as_mut_ptr().cast(), 1, &mut resident) };
    !*IS_STRICT && resident & 1 == 0
}

impl Pages for Memory {
    unsafe fn map(&self, position: u64, bytes: usize, at: Option<*mut u8>) -> io::Result<*mut u8> {
        let (from, flags) = (self.0.wrapping_add(position as usize).cast(), MremapFlags::MAYMOVE);
        // SAFETY: with an old size of 0 this leaves the first mapping alone. The caller vouches for `at`.
        let start = unsafe {
            match at {
                Some(at) => mm::mremap_fixed(from, 0, bytes, flags, at.cast()),
                None => mm::mremap(from, 0, bytes, flags),
            }
        };
        Ok(start?.cast())
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: nothing refers to this mapping, only to those that were made from it.
        let _ = unsafe { mm::munmap(self.0.cast(), FILE_BYTES as usize) };
    }
}

/// The memory of another process's region.
pub(crate) struct Found {
    pub(super) memory: Memory,
    /// That process's `maps`, which stays tied to its address space, and so is empty after `exec` too.
    maps: File,
}

impl Found {
    /// The region that the process has made, if it has one of this kind.
    pub(crate) fn of(pid: u32) -> io::Result<Option<Self>> {
        let (mut maps, mut text) = (File::open(format!("/proc/{pid}/maps"))?, Vec::new());
        maps.read_to_end(&mut text)?;
        let text = String::from_utf8_lossy(&text);
        let lines = text.lines().filter(|line| line.ends_with(" /SYSV00000000 (deleted)"));
        let mut ids: Vec<i32> =
            lines.filter_map(|line| line.split_whitespace().nth(4)?.parse().ok()).collect();
        ids.dedup();
        let namespace = |process: &str| fs::read_link(format!("/proc/{process}/ns/ipc")).ok();
        if !ids.is_empty() && namespace(&pid.to_string()) != namespace("self") {
            return Err(io::ErrorKind::CrossesDevices.into());
        }
        for id in ids {
            // SAFETY: the structure holds only integers, and the call writes no more than one.
            let facts = unsafe {
                let mut facts: libc::shmid_ds = std::mem::zeroed();
                (libc::shmctl(id, libc::IPC_STAT, &mut facts) == 0).then_some(facts)
            };
            let facts = facts.ok_or_else(io::Error::last_os_error)?;
            if facts.shm_segsz as u64 == FILE_BYTES && facts.shm_cpid as u32 == pid {
                return Ok(Some(Self { memory: Memory::open(id)?, maps }));
            }
        }
        Ok(None)
    }

    /// Whether the process has the region no more, or with `wait` once that is so.
    pub(super) fn is_abandoned(&self, wait: bool) -> bool {
        while self.maps.read_at(&mut [0], 0).is_ok_and(|length| length != 0) {
            if !wait {
                return false;
            }
            std::thread::sleep(Duration::from_millis(200));
        }
        true
    }
}
