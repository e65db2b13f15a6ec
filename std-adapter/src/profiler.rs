//! The root of everything: code spaces, their VMs, and a recording of them.

use std::ffi::OsString;
use std::io::Write;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use crate::error::Error;
#[cfg(target_os = "linux")]
use crate::handover::TREE_RECORDER;
use crate::options::Options;
use crate::recorder::file::{self, FileSink};
use crate::recording::{Progress, Recording};
use crate::system::hold;
use crate::vm::CodeSpace;
#[cfg(target_os = "linux")]
use crate::vm::joining;
use crate::vm::registry::Registry;

pub(crate) static GLOBAL: OnceLock<Profiler> = OnceLock::new();

/// A set of VMs that are recorded together, by one sampling thread. Clones are the same profiler.
///
/// It has no thread and no descriptor until a recording starts.
#[derive(Clone)]
pub struct Profiler(Arc<Lease>);

/// Keeps a registry from being given to another profiler.
struct Lease(&'static Registry);

impl Drop for Lease {
    fn drop(&mut self) {
        hold(&self.0.control).in_use = false;
    }
}

impl Profiler {
    /// A profiler apart from all others, as a test wants.
    pub fn new() -> Self {
        Self::with_registry(Registry::private())
    }

    pub(crate) fn with_registry(registry: &'static Registry) -> Self {
        #[cfg(unix)]
        crate::vm::fork::watch();
        Self(Arc::new(Lease(registry)))
    }

    pub(crate) fn registry(&self) -> &'static Registry {
        self.0.0
    }

    /// The process's own profiler, which [`from_env`] records.
    ///
    /// Under `opscope run` the first call joins that recording, and so does not need [`from_env`].
    /// Otherwise, with `OPSCOPE_ATTACH=1`, it lets `opscope attach` record this profiler from then on.
    pub fn global() -> &'static Self {
        GLOBAL.get_or_init(|| {
            #[cfg(target_os = "linux")]
            if let Some(registry) = joining::join(TREE_RECORDER).or_else(joining::attachable) {
                return Self::with_registry(registry);
            }
            Self::new()
        })
    }

    /// Gives later recordings a title, such as a script's name, in place of the executable's.
    pub fn name_program(&self, name: impl Into<OsString>) {
        let name = Some(name.into());
        hold(&self.registry().control).program = name;
    }

    /// A space for code whose opcodes have these names, from opcode 0 up.
    pub fn code_space(&self, opcodes: impl IntoIterator<Item: AsRef<[u8]>>) -> CodeSpace {
        CodeSpace::new(self.registry(), opcodes)
    }

    /// Starts recording to `sink`, such as a [`MemorySink`](crate::MemorySink).
    ///
    /// VMs may be running already. The sink is written from a thread of the recording's own.
    pub fn record(
        &self,
        sink: impl Write + Send + 'static,
        options: Options,
    ) -> Result<Recording, Error> {
        if options.keep.is_some() {
            return Err(Error::Keep(file::NO_REGULAR_FILE));
        }
        Recording::start(self.registry(), options, || Ok((Box::new(sink), None)))
    }

    /// Starts recording to a file that only its owner can read, since it holds source.
    ///
    /// `%p` in `path` is the process id. An earlier recording there is kept with `.old` added to its
    /// name; any other file, or a recording in progress, is refused. If the process calls `exit`
    /// first, the recording is stopped then.
    ///
    /// The file's descriptor has a high number. If the program closes it, the file is opened again.
    pub fn record_to_file(
        &self,
        path: impl AsRef<Path>,
        options: Options,
    ) -> Result<Recording, Error> {
        let path = file::expand(path.as_ref());
        let open = || {
            let file = file::create_bounded(&path, options.keep)?;
            Ok((Box::new(FileSink::new(file, &path, options.keep, true)) as _, Some(path.clone())))
        };
        Recording::start(self.registry(), options, open)
    }
}

impl Default for Profiler {
    fn default() -> Self {
        Self::new()
    }
}

/// Makes the global profiler, unless it exists, as a part of the recording that `variable` names.
#[cfg(target_os = "linux")]
#[doc(hidden)]
pub fn join_from(variable: &str) {
    if GLOBAL.get().is_none()
        && let Some(registry) = joining::join(variable)
    {
        GLOBAL.get_or_init(|| Profiler::with_registry(registry));
    }
}

/// Records the [global](Profiler::global) profiler to the file that `OPSCOPE` names, with
/// [`Options::from_env`]. If that is unset or empty, it does nothing and returns `None`.
///
/// The recording ends when the result is dropped, or at `exit`. A result that is dropped at once, as
/// in `from_env()?;`, leaves it running until `exit`.
///
/// A child process inherits the variable. If the file is being recorded to, this says so on standard
/// error and returns `None`, so that the child runs on; with `%p` each process has its own file.
/// The same goes for a program whose hooks are compiled out. Under `opscope lua` and `opscope run`
/// the profiler is being recorded already, and this returns `None`.
pub fn from_env() -> Result<Option<Recording>, Error> {
    let path = std::env::var_os("OPSCOPE").filter(|path| !path.is_empty());
    let registry = Profiler::global().registry();
    let Some(path) = path.filter(|_| !registry.region.is_shared() || registry.is_attachable) else {
        return Ok(None);
    };
    match Profiler::global().record_to_file(path, Options::from_env()?) {
        Ok(mut recording) => {
            recording.returned_at = Some(Progress::now(registry));
            Ok(Some(recording))
        }
        Err(cause @ (Error::Busy(_) | Error::CompiledOut)) => {
            let _ = writeln!(std::io::stderr(), "opscope: not recording: {cause}");
            Ok(None)
        }
        Err(error) => Err(error),
    }
}
