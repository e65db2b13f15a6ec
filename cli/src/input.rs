//! Opens and reads the recordings that a command is given.

use std::fs::{File, TryLockError};
use std::io::{self, Cursor, IsTerminal, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use opscope_report::{Error, Options, Profile, text};

use crate::filter::Filters;

/// The recording that commands write and read unless told otherwise.
pub const DEFAULT_FILE: &str = "profile.opscope";

/// The arguments of a command that reads recordings as one.
#[derive(clap::Args)]
pub struct Input {
    /// The recordings, or - for standard input
    #[arg(default_value = DEFAULT_FILE, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    #[command(flatten)]
    pub filters: Filters,
}

impl Input {
    /// Reads the part of the recordings that the filters select.
    pub fn read(&self, options: Options) -> Result<Profile> {
        read(&self.files, &Options { filter: (&self.filters).into(), ..options })
    }

    /// The recordings, for a message.
    pub fn name(&self) -> String {
        names(&self.files)
    }
}

/// Reads the recordings at `paths` as one.
pub fn read(paths: &[PathBuf], options: &Options) -> Result<Profile> {
    // The wait for a program that runs on is long enough to share.
    thread::scope(|scope| {
        for path in paths.iter().filter(|path| locked(path).is_some()) {
            scope.spawn(|| wait_for_recorder(path));
        }
    });
    // A file is opened for each reading, since there may be more than can be open at once.
    let prepare = |path: &PathBuf| -> Result<Option<Rc<[u8]>>> {
        let is_pipe = path == "-" || path.exists() && !path.is_file();
        if !is_pipe {
            return File::open(path).map(|_| None).with_context(|| cannot_open(path));
        }
        let copy = || {
            let mut bytes = Vec::new();
            open(path)?.read_to_end(&mut bytes).with_context(|| name(path))?;
            Ok(bytes.into())
        };
        options.read_twice().then(copy).transpose()
    };
    let copies: Vec<_> = paths.iter().map(prepare).collect::<Result<_>>()?;
    let open = |index: usize| match &copies[index] {
        Some(bytes) => Ok(Progress::new(Box::new(Cursor::new(bytes.clone())), bytes.len() as u64)),
        None => open_now(&paths[index]),
    };
    Profile::read_files(paths.len(), open, options).map_err(|error| match error {
        Error::InFile { index, cause } => anyhow::Error::new(cause).context(name(&paths[index])),
        error => anyhow::Error::new(error).context(names(paths)),
    })
}

/// Some paths, for a message.
pub fn names(paths: &[PathBuf]) -> String {
    match paths {
        [path] => name(path),
        _ => text::counted(paths.len() as u64, "recording"),
    }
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
pub fn open(path: &Path) -> Result<Progress> {
    wait_for_recorder(path);
    open_now(path).with_context(|| cannot_open(path))
}

fn cannot_open(path: &Path) -> String {
    format!("cannot open {}", name(path))
}

fn open_now(path: &Path) -> io::Result<Progress> {
    if path == "-" {
        return Ok(Progress::new(Box::new(Stdin), 0));
    }
    let file = File::open(path)?;
    let size = file.metadata().map_or(0, |metadata| metadata.len());
    Ok(Progress::new(Box::new(file), size))
}

trait Source: Read + Seek {}

impl<S: Read + Seek> Source for S {}

struct Stdin;

impl Read for Stdin {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        io::stdin().read(buffer)
    }
}

impl Seek for Stdin {
    fn seek(&mut self, _: SeekFrom) -> io::Result<u64> {
        Err(io::ErrorKind::NotSeekable.into())
    }
}

/// Waits for a recorder that is finishing the file at `path` alone, as after a fatal signal.
///
/// A recorder locks its file. One whose program runs on adds to it five times a second, which ends
/// the wait too.
pub fn wait_for_recorder(path: &Path) {
    const LIMIT: Duration = Duration::from_secs(5);
    const STILL_RUNNING: Duration = Duration::from_millis(300);
    let Some(file) = locked(path) else { return };
    let length = || file.metadata().map_or(0, |metadata| metadata.len());
    let (start, mut known, mut first_growth) = (Instant::now(), length(), None);
    while is_locked(&file) && start.elapsed() < LIMIT {
        let has_grown = std::mem::replace(&mut known, length()) != known;
        if has_grown && first_growth.get_or_insert_with(Instant::now).elapsed() > STILL_RUNNING {
            return;
        }
        thread::sleep(Duration::from_millis(2));
    }
}

/// The file at `path`, if a recorder has locked it.
fn locked(path: &Path) -> Option<File> {
    path.is_file().then(|| File::open(path).ok()).flatten().filter(is_locked)
}

fn is_locked(file: &File) -> bool {
    matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock))
}

/// A reader that tells how far it has come.
pub struct Progress {
    source: Box<dyn Source>,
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

    fn new(source: Box<dyn Source>, size: u64) -> Self {
        let due = io::stderr().is_terminal().then(|| Instant::now() + Self::FIRST_AFTER);
        Self { source, size, done: 0, due, shown: false }
    }
}

impl Seek for Progress {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.source.seek(to).inspect(|&position| self.done = position)
    }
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
