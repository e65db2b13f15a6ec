//! Files that a recorder may be writing. It locks its file, adds to it, and under `--keep` renames a
//! new one over it, which it has locked first.

use std::fs::{self, File, Metadata, TryLockError};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::rc::Rc;
use std::thread;
use std::time::{Duration, Instant, SystemTime};

/// Waits for a recorder that is finishing the file at `path` alone, as after a fatal signal.
///
/// One whose program runs on adds to the file or touches it four times a second, which ends the wait
/// too.
pub fn wait_for_recorder(path: &Path) {
    const LIMIT: Duration = Duration::from_secs(5);
    /// A recorder that is finishing may flush once more as usual. A write this long after that one is
    /// its last, and it then unlocks the file at once.
    const APART: Duration = Duration::from_millis(150);
    const UNLOCKED: Duration = Duration::from_millis(30);
    let (start, mut known, mut first_change, mut end) = (Instant::now(), None, None, LIMIT);
    while start.elapsed() < end
        && let Some(file) = locked(path)
    {
        let now = stamp(file.metadata());
        if known.replace(now).is_some_and(|known| known != now)
            && first_change.get_or_insert_with(Instant::now).elapsed() > APART
        {
            end = end.min(start.elapsed() + UNLOCKED);
        }
        thread::sleep(Duration::from_millis(2));
    }
}

/// What changes when a file is added to, touched or replaced.
fn stamp(metadata: io::Result<Metadata>) -> Option<(u64, Option<SystemTime>)> {
    metadata.ok().map(|it| (it.len(), it.modified().ok()))
}

/// The file at `path`, if a recorder has locked it.
pub fn locked(path: &Path) -> Option<File> {
    let (file, is_locked) = path.is_file().then(|| open(path).ok())??;
    is_locked.then_some(file)
}

/// Opens the file at `path`, and tells whether a recorder has locked it.
pub fn open(path: &Path) -> io::Result<(File, bool)> {
    let mut tries = 3;
    loop {
        let file = File::open(path)?;
        if matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)) {
            return Ok((file, true));
        }
        // Holding the lock would keep the next recorder from starting.
        let _ = file.unlock();
        // A recorder unlocks a file that it has just replaced, and is not finished.
        tries -= 1;
        if tries == 0 || stamp(file.metadata()) == stamp(fs::metadata(path)) {
            return Ok((file, false));
        }
    }
}

/// The bytes that a file had at one moment. Each clone has its own position.
#[derive(Clone)]
pub struct Snapshot {
    file: Rc<File>,
    pub length: u64,
    position: u64,
}

impl Snapshot {
    pub fn new(file: File) -> io::Result<Self> {
        Ok(Self { length: file.metadata()?.len(), file: file.into(), position: 0 })
    }
}

impl Read for Snapshot {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut file = &*self.file;
        file.seek(SeekFrom::Start(self.position))?;
        let length = file.take(self.length.saturating_sub(self.position)).read(buffer)?;
        self.position += length as u64;
        Ok(length)
    }
}

impl Seek for Snapshot {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::Current(step) => self.position.checked_add_signed(step),
            SeekFrom::End(step) => self.length.checked_add_signed(step),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_snapshot_has_the_same_bytes_after_the_file_has_grown_and_been_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let [path, next] = ["live", "next"].map(|name| folder.path().join(name));
        let mut recorder = File::create(&path).unwrap();
        recorder.lock().and_then(|()| recorder.write_all(b"first")).unwrap();
        let (file, is_live) = open(&path).unwrap();
        let snapshot = Snapshot::new(file).unwrap();
        recorder.write_all(b" and more").unwrap();
        fs::write(&next, "other").and_then(|()| fs::rename(&next, &path)).unwrap();
        let readings = [(); 2].map(|()| io::read_to_string(snapshot.clone()).unwrap());
        assert_eq!((is_live, readings), (true, ["first"; 2].map(String::from)));

        let (_held, is_live) = open(&path).unwrap();
        assert!(!is_live && File::open(&path).unwrap().try_lock().is_ok());
    }
}
