//! An open file that the program, which shares the recorder's descriptors, may close at any time.
//!
//! A daemon closes all descriptors that it does not know, and its next `open` gets the lowest free
//! number. So a recorder on the program's threads moves each of its files to a high number, and
//! checks before each use that the number still stands for that file.

use std::fs::File;
use std::io;
use std::mem::ManuallyDrop;

/// Which file a descriptor stands for.
pub(super) type Identity = (u64, u64);

pub(super) struct Descriptor {
    file: ManuallyDrop<File>,
    /// `None` where only the recorder can close it.
    identity: Option<Identity>,
}

impl Descriptor {
    /// Takes `file` over. With `is_guest`, the recorder runs in the program's process.
    pub(super) fn new(file: File, is_guest: bool) -> Self {
        let identity = is_guest.then(|| identity(&file).ok()).flatten();
        let file = if identity.is_some() { move_up(file) } else { file };
        Self { file: ManuallyDrop::new(file), identity }
    }

    /// The file, unless the program has closed its descriptor.
    pub(super) fn get(&self) -> Option<&File> {
        self.identity
            .is_none_or(|ours| identity(&self.file).is_ok_and(|now| now == ours))
            .then_some(&self.file)
    }

    /// Takes `file` in place of a descriptor that the program has closed, if it is the same file.
    pub(super) fn replace(&mut self, file: File) -> Option<()> {
        // The old number is not closed: it is the program's now, or it may become that of `file`.
        (identity(&file).ok()? == self.identity?)
            .then(|| self.file = ManuallyDrop::new(move_up(file)))
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        if self.get().is_some() {
            // SAFETY: this is the only place that takes the file, and it is not used afterwards.
            close(unsafe { ManuallyDrop::take(&mut self.file) });
        }
    }
}

/// Closes a file that the program may just have closed. Dropping it would then abort a debug build.
fn close(file: File) {
    // SAFETY: the call takes over the descriptor, which nothing else of ours uses.
    #[cfg(unix)]
    unsafe {
        libc::close(std::os::fd::IntoRawFd::into_raw_fd(file));
    }
    #[cfg(not(unix))]
    drop(file);
}

#[cfg(unix)]
pub(super) fn identity(file: &File) -> io::Result<Identity> {
    use std::os::unix::fs::MetadataExt;
    file.metadata().map(|metadata| (metadata.dev(), metadata.ino()))
}

#[cfg(not(unix))]
pub(super) fn identity(_: &File) -> io::Result<Identity> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Moves `file` to the last quarter of the first 1,024 descriptors, or of as many as are allowed.
#[cfg(unix)]
fn move_up(file: File) -> File {
    use std::os::fd::{AsRawFd, FromRawFd};
    let mut limit = libc::rlimit { rlim_cur: 1024, rlim_max: 0 };
    // SAFETY: the first call writes only `limit`. The second returns a new descriptor, which nothing
    // else owns, or a negative number.
    unsafe {
        libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit);
        let lowest = (limit.rlim_cur.min(1024) / 4 * 3) as libc::c_int;
        match libc::fcntl(file.as_raw_fd(), libc::F_DUPFD_CLOEXEC, lowest) {
            moved @ 0.. => {
                close(file);
                File::from_raw_fd(moved)
            }
            _ => file,
        }
    }
}

#[cfg(not(unix))]
fn move_up(file: File) -> File {
    file
}
