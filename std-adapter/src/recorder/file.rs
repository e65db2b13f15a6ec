//! Creates a recording's file, without harm to whatever is at its path.

use std::ffi::OsString;
use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use opscope_format::packet::MAGIC;

use super::bound::Bound;
use super::descriptor::Descriptor;
use crate::error::Error;

/// How long the writer waits before it opens its file again. A program that has closed all its
/// descriptors is about to open its own, and must find the lowest ones free.
const REOPEN_AFTER: Duration = Duration::from_millis(50);

/// A file that does not grow gets a new time of modification this often, for readers to see that its
/// recorder is neither gone nor finishing.
const TOUCH_INTERVAL: Duration = Duration::from_millis(200);

/// A recording's file, which stays locked until this is dropped.
pub(crate) struct FileSink {
    descriptor: Descriptor,
    /// Where to find the file again if the program closes its descriptor, unless it is no regular file.
    path: Option<PathBuf>,
    is_guest: bool,
    bound: Option<Bound>,
    /// When it last showed readers that it is alive.
    touched: Instant,
}

impl FileSink {
    /// A sink for `file`, which is at `path` and may take `keep` bytes. With `is_guest`, the recorder
    /// shares its descriptors with the program.
    pub(crate) fn new(file: File, path: &Path, keep: Option<u64>, is_guest: bool) -> Self {
        let path = path.canonicalize().ok().filter(|path| path.is_file());
        let (descriptor, bound) = (Descriptor::new(file, is_guest), keep.map(Bound::new));
        Self { descriptor, path, is_guest, bound, touched: Instant::now() }
    }

    /// Calls `work` on the file, which is opened again if the program has closed its descriptor.
    fn with_file<T>(&mut self, work: impl Fn(&File) -> io::Result<T>) -> io::Result<T> {
        if let Some(file) = self.descriptor.get() {
            match work(file) {
                // The program may have closed it since the check.
                Err(_) if self.descriptor.get().is_none() => {}
                outcome => return outcome,
            }
        }
        let lost =
            || io::Error::other("the program closed its descriptor, and it cannot be opened again");
        work(self.reopen().and_then(|()| self.descriptor.get()).ok_or_else(lost)?)
    }

    /// Replaces the file by one without its oldest segments, if it has no room for `more` bytes.
    ///
    /// A reader that has the old file open reads on in that, and sees no change.
    fn make_room(&mut self, more: usize) -> io::Result<()> {
        let Some((mut bound, path)) =
            self.bound.filter(|it| it.is_reached(more)).zip(self.path.clone())
        else {
            return Ok(());
        };
        let Some(kept) = self.with_file(|file| bound.choose(file))? else {
            bound.postpone();
            self.bound = Some(bound);
            return Ok(());
        };
        // A recorder that was killed here has left one.
        let beside = path.with_added_extension("being-trimmed");
        let _ = fs::remove_file(&beside);
        let new =
            Descriptor::new(for_owner().read(true).create_new(true).open(&beside)?, self.is_guest);
        let replace = |old: &File| {
            let mut new = new.get().ok_or(io::ErrorKind::BrokenPipe)?;
            let _ = (new.try_lock(), new.set_permissions(old.metadata()?.permissions()));
            new.rewind()?;
            let length = kept.copy(old, &mut new)?;
            // A file that someone has moved away is theirs, and the recording goes on at its own path.
            if path.exists() && !is_still_at(old, &path) {
                return Err(io::Error::other("another file has taken its path"));
            }
            fs::rename(&beside, &path).map(|()| length)
        };
        let length = self.with_file(replace).inspect_err(|_| _ = fs::remove_file(&beside))?;
        self.descriptor.get().map(File::unlock);
        (self.descriptor, self.bound) = (new, Some(bound.restarted(length)));
        Ok(())
    }

    fn reopen(&mut self) -> Option<()> {
        let path = self.path.as_ref().filter(|_| self.is_guest)?;
        std::thread::sleep(REOPEN_AFTER);
        let file = path
            .is_file()
            .then(|| OpenOptions::new().read(true).append(true).open(path).ok())??;
        self.descriptor.replace(file)?;
        let _ = self.descriptor.get()?.try_lock();
        Some(())
    }
}

impl Write for FileSink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.make_room(bytes.len())?;
        let written = self.with_file(|mut file| file.write(bytes))?;
        self.bound.iter_mut().for_each(|bound| bound.grow(written));
        self.touched = Instant::now();
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        if self.path.is_some() && self.touched.elapsed() >= TOUCH_INTERVAL {
            self.touched = Instant::now();
            self.descriptor.get().map(|file| file.set_modified(SystemTime::now()));
        }
        Ok(())
    }
}

impl Drop for FileSink {
    fn drop(&mut self) {
        // Closing is not enough while a forked child has the descriptor too.
        self.descriptor.get().map(File::unlock);
    }
}

/// `path` with the process id in place of each `%p`.
pub fn expand(path: &Path) -> PathBuf {
    let mut expanded = OsString::new();
    let mut rest = path.as_os_str().as_encoded_bytes();
    loop {
        let at = rest.windows(2).position(|pair| pair == b"%p");
        // SAFETY: the bytes come from an `OsStr`, and are cut only beside ASCII.
        expanded.push(unsafe {
            std::ffi::OsStr::from_encoded_bytes_unchecked(&rest[..at.unwrap_or(rest.len())])
        });
        let Some(at) = at else { return expanded.into() };
        expanded.push(std::process::id().to_string());
        rest = &rest[at + 2..];
    }
}

/// Creates the file for a recording, for its owner alone, and locks it. An earlier recording there
/// is kept as `.old`; one that is being written, or any other file, is refused.
pub fn create(path: &Path) -> Result<File, Error> {
    let failed = |error| Error::Create(path.to_owned(), error);
    let mut options = for_owner();
    let (path, _earlier) = match fs::metadata(path) {
        Err(_) => (path.to_owned(), None),
        // A pipe or a device holds nothing to lose, and opening a folder fails.
        Ok(found) if !found.is_file() => return options.open(path).map_err(failed),
        Ok(_) => {
            let path = path.canonicalize().map_err(failed)?;
            let earlier = move_aside(&path)?;
            (path, Some(earlier))
        }
    };
    let file =
        options.read(true).create_new(true).open(&path).map_err(|error| match error.kind() {
            io::ErrorKind::AlreadyExists if path.exists() => Error::Busy(path.clone()),
            _ => failed(error),
        })?;
    lock(&file, &path)?;
    Ok(file)
}

/// [`create`], for a recording that may take `keep` bytes.
pub(crate) fn create_bounded(path: &Path, keep: Option<u64>) -> Result<File, Error> {
    if keep.is_some() && path.exists() && !path.is_file() {
        return Err(Error::Keep(NO_REGULAR_FILE));
    }
    create(path)
}

/// Why a pipe, a device or an embedder's sink cannot be bounded.
pub(crate) const NO_REGULAR_FILE: &str = "its output is not a regular file";

/// Opens for writing, and lets only the owner read a new file, since it holds source.
fn for_owner() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.write(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}

/// Clears `path`, and returns its file, locked, so that a rival cannot move the new one aside too.
fn move_aside(path: &Path) -> Result<File, Error> {
    let failed = |error| Error::Create(path.to_owned(), error);
    let (file, is_empty) = claim_recording(path)?;
    if is_empty {
        return fs::remove_file(path).map(|()| file).map_err(failed);
    }
    let old = path.with_added_extension("old");
    if old.exists() {
        claim_recording(&old)?;
        // Renaming over a file would make ext4 write this one out first.
        fs::remove_file(&old).map_err(failed)?;
    }
    fs::rename(path, old).map(|()| file).map_err(failed)
}

/// Locks the recording or empty file at `path`, and tells whether it is empty.
fn claim_recording(path: &Path) -> Result<(File, bool), Error> {
    if !path.is_file() {
        return Err(Error::NotARecording(path.to_owned()));
    }
    let failed = |error| Error::Create(path.to_owned(), error);
    let file = File::open(path).map_err(failed)?;
    lock(&file, path)?;
    let mut start = Vec::new();
    (&file).take(MAGIC.len() as u64).read_to_end(&mut start).map_err(failed)?;
    if !MAGIC.starts_with(&start) {
        return Err(Error::NotARecording(path.to_owned()));
    }
    Ok((file, start.is_empty()))
}

fn lock(file: &File, path: &Path) -> Result<(), Error> {
    // A reader holds the lock for a moment, and so does another thread's child until it calls `exec`.
    for _ in 0..30 {
        // A file system without locks is no reason not to record.
        if !matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
            return is_still_at(file, path)
                .then_some(())
                .ok_or_else(|| Error::Busy(path.to_owned()));
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    Err(Error::Busy(path.to_owned()))
}

#[cfg(unix)]
fn is_still_at(file: &File, path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    matches!((file.metadata(), fs::metadata(path)), (Ok(ours), Ok(there)) if ours.ino() == there.ino())
}

#[cfg(not(unix))]
fn is_still_at(_: &File, _: &Path) -> bool {
    true
}
