//! Profilers and their recordings.

use std::ffi::{c_char, c_int, c_void};
use std::io::{self, Write};
use std::mem::MaybeUninit;
use std::path::Path;

use opscope_std::{Error, Profiler, Recording, Source};

use crate::arguments::{given, string, unused};
use crate::status::{Failure, Outcome, Status, bad, failed, free, guard, make};

/// As a rate: 10,000 for ten seconds and 1,000 after, or 1,000 throughout when the process has a single CPU.
pub const OPSCOPE_DEFAULT_HZ: u32 = 0xffff_ffff;

/// The source text and operands of all code but what is marked as data are recorded.
pub const OPSCOPE_SOURCE_CODE: usize = 0;
/// None are recorded.
pub const OPSCOPE_SOURCE_NONE: usize = 1;
/// Those of all code are recorded.
pub const OPSCOPE_SOURCE_ALL: usize = 2;

const SOURCES: [(usize, Source); 3] = [
    (OPSCOPE_SOURCE_CODE, Source::Code),
    (OPSCOPE_SOURCE_NONE, Source::None),
    (OPSCOPE_SOURCE_ALL, Source::All),
];

/// What to record. Start from `opscope_default_options`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Options {
    /// Ticks a second, up to 100,000, or 0 for no sampling.
    pub hz: u32,
    /// Whether ticks ask VMs for their stacks.
    pub stacks: bool,
    /// Whether VMs count their instructions.
    pub counts: bool,
    /// Whether VMs trace their collectors.
    pub gc: bool,
    /// Whether ticks come from `opscope_tick` alone, and not from a thread. `hz` then declares the
    /// rate of those calls; with `OPSCOPE_DEFAULT_HZ` their mean rate is measured.
    pub by_hand: bool,
    /// Whose source text and operands are recorded: one of the `OPSCOPE_SOURCE_` constants.
    pub source: usize,
    /// The most bytes that the file may take, from 1 MiB up, or 0 for no limit. Its oldest samples are
    /// dropped to stay within that. It needs a regular file, and cannot go with `gc`.
    pub keep: usize,
    /// Room for later members. Leave it zero.
    pub reserved: [usize; 6],
}

impl From<opscope_std::Options> for Options {
    fn from(options: opscope_std::Options) -> Self {
        let opscope_std::Options { hz, stacks, counts, gc, by_hand, .. } = options;
        let source = SOURCES.iter().find(|it| it.1 == options.source).map_or(0, |it| it.0);
        Self {
            hz: hz.unwrap_or(OPSCOPE_DEFAULT_HZ),
            stacks,
            counts,
            gc,
            by_hand,
            source,
            keep: options.keep.map_or(0, |bytes| bytes.try_into().unwrap_or(usize::MAX)),
            reserved: [0; _],
        }
    }
}

fn or_default(options: Option<&Options>) -> Outcome<opscope_std::Options> {
    let Some(&Options { hz, stacks, counts, gc, by_hand, source, keep, reserved }) = options else {
        return Ok(opscope_std::Options::default());
    };
    unused(&reserved, "opscope_options")?;
    let hz = (hz != OPSCOPE_DEFAULT_HZ).then_some(hz);
    let &(_, source) = SOURCES
        .iter()
        .find(|it| it.0 == source)
        .ok_or_else(|| bad("source is none of the OPSCOPE_SOURCE_ constants"))?;
    let keep = (keep != 0).then_some(keep as u64);
    Ok(opscope_std::Options { hz, stacks, counts, gc, by_hand, source, keep, ..Default::default() })
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        if let Error::Rate(_) | Error::Keep(_) = error { bad(error) } else { failed(error) }
    }
}

/// The process's own profiler, which `opscope_from_env` records.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_global_profiler() -> &'static Profiler {
    Profiler::global()
}

/// A profiler apart from all others.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_profiler_new() -> Option<Box<Profiler>> {
    make(|| Ok(Profiler::new()))
}

/// Frees what `opscope_profiler_new` made.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_profiler_free(profiler: Option<Box<Profiler>>) {
    free(profiler);
}

/// Samples with stacks, at the default rate.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_default_options() -> Options {
    opscope_std::Options::default().into()
}

/// Gives the defaults, changed by `OPSCOPE_HZ`, `OPSCOPE_COUNTS`, `OPSCOPE_GC`, `OPSCOPE_SOURCE` and
/// `OPSCOPE_KEEP`.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_options_from_env(options: Option<&mut MaybeUninit<Options>>) -> Status {
    guard(|| {
        given(options, "options")?.write(opscope_std::Options::from_env()?.into());
        Ok(())
    })
}

/// Records the global profiler to the file that `OPSCOPE` names, with `opscope_options_from_env`.
/// `*recording` is null if that variable is unset or empty, and after a failure.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_from_env(
    recording: Option<&mut MaybeUninit<Option<Box<Recording>>>>,
) -> Status {
    guard(|| {
        let recording = given(recording, "recording")?.write(None);
        *recording = opscope_std::from_env()?.map(Box::new);
        Ok(())
    })
}

#[cfg(unix)]
fn to_path(bytes: &[u8]) -> Outcome<&Path> {
    Ok(Path::new(<std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes)))
}

#[cfg(not(unix))]
fn to_path(bytes: &[u8]) -> Outcome<&Path> {
    str::from_utf8(bytes).map(Path::new).map_err(|_| bad("path is not UTF-8"))
}

/// Gives later recordings a title, such as a script's name, in place of the executable's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opscope_name_program(
    profiler: Option<&Profiler>,
    name: *const c_char,
) -> Status {
    guard(|| {
        // SAFETY: the caller vouches for the string.
        given(profiler, "profiler")?.name_program(to_path(unsafe { string(name, "name") }?)?);
        Ok(())
    })
}

/// Starts recording to a file that only its owner can read. `options` may be null.
///
/// `%p` in `path` is the process id. An earlier recording there is kept with `.old` added to its
/// name; any other file is refused. If the process calls `exit` first, the recording stops then.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opscope_record_to_file(
    profiler: Option<&Profiler>,
    path: *const c_char,
    options: Option<&Options>,
) -> Option<Box<Recording>> {
    make(|| {
        // SAFETY: the caller vouches for the string.
        let path = to_path(unsafe { string(path, "path") }?)?;
        Ok(given(profiler, "profiler")?.record_to_file(path, or_default(options)?)?)
    })
}

struct Sink {
    write: unsafe extern "C" fn(*mut c_void, *const u8, usize) -> c_int,
    context: *mut c_void,
}

// SAFETY: `opscope_record` says that the callback is called from other threads.
unsafe impl Send for Sink {}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // SAFETY: the embedder vouches for the callback and its context.
        match unsafe { (self.write)(self.context, bytes.as_ptr(), bytes.len()) } {
            0 => Ok(bytes.len()),
            // Wrapped, so that `EINTR` does not have the bytes written twice.
            errno => Err(io::Error::other(io::Error::from_raw_os_error(errno))),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Starts recording to `write`, which takes all the bytes and returns 0, or returns an `errno`.
///
/// It is called from any thread, one at a time, until `opscope_stop` succeeds or the recording is
/// freed. A call that is stuck by then is not waited for. `options` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opscope_record(
    profiler: Option<&Profiler>,
    write: Option<
        unsafe extern "C" fn(context: *mut c_void, bytes: *const u8, length: usize) -> c_int,
    >,
    context: *mut c_void,
    options: Option<&Options>,
) -> Option<Box<Recording>> {
    make(|| {
        let sink = Sink { write: given(write, "write")?, context };
        Ok(given(profiler, "profiler")?.record(sink, or_default(options)?)?)
    })
}

/// Takes one tick of every VM now, if the recording is `by_hand`. It is not for a signal handler.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_tick(recording: Option<&Recording>) -> Status {
    guard(|| given(recording, "recording").map(Recording::tick))
}

/// Stops the recording, and waits until all of it is written. The VMs may still be running.
///
/// If it fails because the output has stalled, a later call waits again.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_stop(recording: Option<&Recording>) -> Status {
    guard(|| Ok(given(recording, "recording")?.stop()?))
}

/// Frees a recording. One in progress is stopped, and a failure of that goes to standard error.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_recording_free(recording: Option<Box<Recording>>) {
    free(recording);
}
