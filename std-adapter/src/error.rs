//! Why a recording did not start, or did not end well.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

/// The highest sampling rate.
pub(crate) const MAX_HZ: u32 = 100_000;
/// How long the program waits for a recorder that gets nothing done.
pub(crate) const STALL_LIMIT: Duration = Duration::from_secs(if cfg!(test) { 2 } else { 10 });

/// Why a recording did not start, or did not end well.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The profiler has a recording in progress.
    #[error("a recording is already in progress")]
    AlreadyRecording,
    /// The rate is out of range.
    #[error("the sampling rate is {0} Hz; it can be from 1 to {MAX_HZ}, or 0 for no sampling")]
    Rate(u32),
    /// [`Options::keep`](crate::Options::keep) does not fit the other options, or the output.
    #[error("the recording's size cannot be bounded: {0}")]
    Keep(&'static str),
    /// An environment variable has a value that means nothing.
    #[error("{name} is {value:?}; it must be {expected}")]
    Variable {
        /// The variable.
        name: &'static str,
        /// Its value.
        value: std::ffi::OsString,
        /// What it can be.
        expected: &'static str,
    },
    /// Another recording is being written to the file.
    #[error("{0:?} is being recorded to; choose another path, or put %p in it for the process id")]
    Busy(PathBuf),
    /// The path holds something else, which is left alone.
    #[error("{0:?} exists and is not a recording; move it, or choose another path")]
    NotARecording(PathBuf),
    /// The file could not be created.
    #[error("cannot create {0:?}: {1}")]
    Create(PathBuf, #[source] io::Error),
    /// The recorder could not be started, for want of a thread or of memory.
    #[error("cannot start the recorder: {0}")]
    Spawn(#[source] io::Error),
    /// The sink failed. What it took until then is a readable, incomplete recording.
    #[error("the recording is incomplete, as it could not be written: {0}")]
    Write(#[source] io::Error),
    /// The sink stopped taking data.
    #[error("the recording is incomplete, as its output took nothing for {STALL_LIMIT:?}")]
    Stalled,
    /// The recorder's process has ended before the program.
    #[error("the recording stops early, as its recorder was ended")]
    RecorderGone,
    /// A running process cannot be recorded.
    #[error("cannot attach to process {pid}: {cause}")]
    Attach {
        /// Its id.
        pid: u32,
        /// Why not, and what would help.
        cause: String,
    },
    /// The program was built with the `off` feature, so its VMs publish nothing.
    #[error("this program was built with opscope's hooks compiled out")]
    CompiledOut,
}
