//! Opens and reads the recordings that a command is given.

mod live;

use std::fs::File;
use std::io::{self, Cursor, IsTerminal, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use opscope_report::{Error, Options, Profile, text};

use crate::filter::Filters;
use live::Snapshot;
pub use live::wait_for_recorder;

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
    let recordings = Recordings::new(paths, options.read_twice())?;
    let options = Options { live: recordings.live.clone(), ..options.clone() };
    Profile::read_files(paths.len(), |index| recordings.open(index), &options)
        .map_err(|error| recordings.explain(error))
}

/// Recordings that give the same bytes each time that they are read.
pub struct Recordings<'a> {
    paths: &'a [PathBuf],
    held: Vec<Held>,
    /// The indexes of those that a recorder is writing.
    pub live: Vec<usize>,
}

/// What is kept of a recording between two readings.
enum Held {
    /// Nothing, since there may be more files than can be open at once.
    Nothing,
    /// The bytes of a pipe.
    Copy(Rc<[u8]>),
    /// A file that a recorder may add to or replace.
    Open(Snapshot),
}

impl<'a> Recordings<'a> {
    /// So many of the first files are held open, beside those that are being written.
    const HELD: usize = 16;

    /// Checks that all can be opened. Pipes are copied if they will be `read_twice`.
    pub fn new(paths: &'a [PathBuf], read_twice: bool) -> Result<Self> {
        // The wait for a program that runs on is long enough to share.
        thread::scope(|scope| {
            for path in paths.iter().filter(|path| live::locked(path).is_some()) {
                scope.spawn(|| wait_for_recorder(path));
            }
        });
        let mut live = Vec::new();
        let hold = |(index, path): (usize, &PathBuf)| -> Result<Held> {
            if path == "-" || path.exists() && !path.is_file() {
                if !read_twice {
                    return Ok(Held::Nothing);
                }
                let mut bytes = Vec::new();
                open(path)?.read_to_end(&mut bytes).with_context(|| name(path))?;
                return Ok(Held::Copy(bytes.into()));
            }
            let (file, is_live) = live::open(path).with_context(|| cannot_open(path))?;
            live.extend(is_live.then_some(index));
            if !is_live && index >= Self::HELD {
                return Ok(Held::Nothing);
            }
            Snapshot::new(file).map(Held::Open).with_context(|| cannot_open(path))
        };
        let held = paths.iter().enumerate().map(hold).collect::<Result<_>>()?;
        Ok(Self { paths, held, live })
    }

    /// The recording with this index, from its start.
    pub fn open(&self, index: usize) -> io::Result<Progress> {
        match &self.held[index] {
            Held::Nothing => open_now(&self.paths[index]),
            Held::Copy(bytes) => {
                Ok(Progress::new(Box::new(Cursor::new(bytes.clone())), bytes.len() as u64))
            }
            Held::Open(file) => Ok(Progress::new(Box::new(file.clone()), file.length)),
        }
    }

    /// An error in reading them, with the name of the one at fault.
    pub fn explain(&self, error: Error) -> anyhow::Error {
        match error {
            Error::InFile { index, cause } => {
                anyhow::Error::new(cause).context(name(&self.paths[index]))
            }
            error => anyhow::Error::new(error).context(names(self.paths)),
        }
    }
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
fn open(path: &Path) -> Result<Progress> {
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
