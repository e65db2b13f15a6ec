//! Opens and reads the recording that a command is given.

use std::fs::{File, TryLockError};
use std::io::{self, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use opscope_report::{Options, Profile, text};

/// The recording that commands write and read unless told otherwise.
pub const DEFAULT_FILE: &str = "profile.opscope";

/// The arguments of every command that reads one recording.
#[derive(clap::Args)]
pub struct Input {
    /// The recording, or - for standard input
    #[arg(default_value = DEFAULT_FILE)]
    pub file: PathBuf,
    /// Only the VM with this name or number
    #[arg(long)]
    pub vm: Option<String>,
}

impl Input {
    /// Reads the recording, for the VM that was asked for.
    pub fn read(&self, options: Options) -> Result<Profile> {
        read(&self.file, &Options { vm: self.vm.clone(), ..options })
    }
}

/// Reads the recording at `path`.
pub fn read(path: &Path, options: &Options) -> Result<Profile> {
    Profile::read(open(path)?, options).with_context(|| name(path))
}

/// A path for a message.
pub fn name(path: &Path) -> String {
    if path == "-" {
        "standard input".into()
    } else {
        text::name(path.as_os_str().as_encoded_bytes())
    }
}

/// Opens `path`, or standard input for `-`. A long read shows its progress on a terminal.
pub fn open(path: &Path) -> Result<impl Read + use<>> {
    let (source, size): (Box<dyn Read>, _) = if path == "-" {
        (Box::new(io::stdin()), 0)
    } else {
        wait_for_recorder(path);
        let file = File::open(path).with_context(|| format!("cannot open {}", name(path)))?;
        let size = file.metadata().map_or(0, |metadata| metadata.len());
        (Box::new(file), size)
    };
    let due = io::stderr().is_terminal().then(|| Instant::now() + Progress::FIRST_AFTER);
    Ok(Progress { source, size, done: 0, due, shown: false })
}

/// Waits for a recorder that is finishing the file at `path` alone, as after a fatal signal.
///
/// A recorder locks its file. One whose program runs on adds to it five times a second, which ends
/// the wait too.
pub fn wait_for_recorder(path: &Path) {
    const LIMIT: Duration = Duration::from_secs(5);
    const STILL_RUNNING: Duration = Duration::from_millis(300);
    let Some(file) = path.is_file().then(|| File::open(path).ok()).flatten() else { return };
    let length = || file.metadata().map_or(0, |metadata| metadata.len());
    let (start, mut known, mut first_growth) = (Instant::now(), length(), None);
    while matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)) && start.elapsed() < LIMIT
    {
        let has_grown = std::mem::replace(&mut known, length()) != known;
        if has_grown && first_growth.get_or_insert_with(Instant::now).elapsed() > STILL_RUNNING {
            return;
        }
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// A reader that tells how far it has come.
struct Progress {
    source: Box<dyn Read>,
    /// The bytes in all, or 0 if that is not known.
    size: u64,
    done: u64,
    /// When to tell next, or `None` if nobody is watching.
    due: Option<Instant>,
    shown: bool,
}

impl Progress {
    const FIRST_AFTER: Duration = Duration::from_millis(500);
    const EVERY: Duration = Duration::from_millis(100);
    const CLEAR_LINE: &str = "\r\x1b[K";
}

impl Read for Progress {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.source.read(buffer)?;
        self.done += length as u64;
        if self.due.is_some_and(|due| due <= Instant::now()) {
            (self.due, self.shown) = (Some(Instant::now() + Self::EVERY), true);
            let done = match (self.done * 100).checked_div(self.size) {
                Some(percent) => format!("{}%", percent.min(100)),
                None => text::counted(self.done, "byte"),
            };
            let _ = write!(io::stderr(), "{}Reading: {done}", Self::CLEAR_LINE);
        }
        Ok(length)
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.shown {
            let _ = write!(io::stderr(), "{}", Self::CLEAR_LINE);
        }
    }
}
