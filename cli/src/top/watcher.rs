//! Reads the end of a recording again whenever it has changed.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use opscope_report::{Error, Filter, Options, Profile};
use same_file::Handle;

use super::tail::Tail;

/// The least and the most time between two looks at the file.
const INTERVAL: Duration = Duration::from_secs(1);
const LONGEST_INTERVAL: Duration = Duration::from_secs(10);
/// A read is followed by a pause of so many times its CPU time, which caps its share of a CPU.
const PAUSE_PER_READ: u32 = 19;
/// A recorder touches its file several times in this time, even at rest.
const SILENCE: Duration = Duration::from_secs(3);

/// What the user wants to see.
#[derive(Clone)]
pub struct Request {
    pub filter: Filter,
    /// Whether to stay with the bytes that were read last.
    pub paused: bool,
}

/// What is being done to the file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Writing {
    /// It does not exist, or has not been looked at.
    #[default]
    Missing,
    Growing,
    /// Its recorder is alive, and holds back the few samples of VMs at rest.
    Resting,
    /// Nothing has touched it for a while.
    Stopped,
}

/// The rows to show, or why there are none.
pub type Reading = Result<Box<Profile>, String>;

pub struct Update {
    pub writing: Writing,
    /// `None` if the last one still holds.
    pub reading: Option<Reading>,
}

/// A recording as it was at one moment. It still reads after another file has taken its name.
struct Snapshot {
    file: Handle,
    length: u64,
    modified: SystemTime,
}

pub struct Watcher {
    path: PathBuf,
    request: Request,
    snapshot: Option<Snapshot>,
    writing: Writing,
    /// Whether the file had grown at the last look.
    was_growing: bool,
}

impl Watcher {
    /// Refuses a path that cannot become a recording to watch.
    pub fn new(path: &Path, request: Request) -> Result<Self> {
        Snapshot::take(path)?;
        let (snapshot, writing, was_growing) = Default::default();
        Ok(Self { path: path.into(), request, snapshot, writing, was_growing })
    }

    /// Sends updates until `requests` is closed. A new request is answered at once.
    pub fn run(mut self, requests: &Receiver<Request>, send: impl Fn(Update)) -> Result<()> {
        let mut request = Some(self.request.clone());
        loop {
            let start = work_done();
            self.look(request)?.into_iter().for_each(&send);
            let pause = (work_done().saturating_sub(start) * PAUSE_PER_READ)
                .clamp(INTERVAL, LONGEST_INTERVAL);
            request = match requests.recv_timeout(pause) {
                Ok(request) => requests.try_iter().last().or(Some(request)),
                Err(RecvTimeoutError::Timeout) => None,
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            };
        }
    }

    /// What has changed since the last look. For a new `request`, even the same bytes are read.
    pub fn look(&mut self, request: Option<Request>) -> Result<Option<Update>> {
        let is_asked = request.map(|it| self.request = it).is_some();
        let (before, mut is_new) = (self.writing, false);
        if !self.request.paused {
            let (old, new) = (self.snapshot.take(), Snapshot::take(&self.path)?);
            let has_grown = old.as_ref().map(|it| it.length) != new.as_ref().map(|it| it.length);
            is_new =
                has_grown || old.as_ref().map(|it| &it.file) != new.as_ref().map(|it| &it.file);
            self.writing = match &new {
                None => Writing::Missing,
                Some(it) if it.modified.elapsed().is_ok_and(|it| it > SILENCE) => Writing::Stopped,
                // A recorder at rest writes now and then too, but not twice in a row.
                Some(_) if has_grown && (self.was_growing || before != Writing::Resting) => {
                    Writing::Growing
                }
                // Two looks at the user's request can come between two writes.
                Some(_) if is_asked => before,
                Some(_) => Writing::Resting,
            };
            (self.snapshot, self.was_growing) = (new, has_grown);
        }
        let reading = (is_new || is_asked).then(|| self.read()).transpose()?;
        let is_news = reading.is_some() || self.writing != before;
        Ok(is_news.then_some(Update { writing: self.writing, reading }))
    }

    fn read(&self) -> Result<Reading> {
        let Some(Snapshot { file, length, .. }) = &self.snapshot else {
            return Ok(Err("Waiting for the file to appear.".into()));
        };
        let options = Options { filter: self.request.filter.clone(), ..Options::default() };
        let tail = Tail::find(file.as_file(), *length, options.filter.last.unwrap_or_default())?;
        let error = match Profile::read_files(1, |_| Ok(tail.clone()), &options) {
            Ok(profile) => return Ok(Ok(profile.into())),
            Err(Error::InFile { cause, .. }) => *cause,
            Err(error) => error,
        };
        match error {
            Error::Empty => Ok(Err("Waiting for samples.".into())),
            Error::NothingSelected { .. } => {
                Ok(Err(format!("Waiting for samples. So far, {error}.")))
            }
            Error::CannotAnswer { .. } | Error::NoSuchVm { .. } => {
                Ok(Err(format!("Nothing to show: {error}.")))
            }
            error => Err(error.into()),
        }
    }
}

/// This thread's CPU time. By the wall clock, a crowded machine would slow the view when it is needed most.
#[cfg(unix)]
fn work_done() -> Duration {
    let mut time = libc::timespec::default();
    // SAFETY: the call writes only to `time`.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

#[cfg(not(unix))]
fn work_done() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

impl Snapshot {
    fn take(path: &Path) -> Result<Option<Self>> {
        // Opening a pipe would block.
        let is_file = path != "-" && fs::metadata(path).map_or(true, |it| it.is_file());
        ensure!(is_file, "top needs a regular file");
        let file = match File::open(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            file => file?,
        };
        let metadata = file.metadata()?;
        let (length, modified) = (metadata.len(), metadata.modified()?);
        Ok(Some(Self { file: Handle::from_file(file)?, length, modified }))
    }
}
