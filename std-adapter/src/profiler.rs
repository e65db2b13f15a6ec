//! The root of everything: code spaces, their VMs, and a recording of them.

use std::ffi::OsString;
use std::io::Write;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use crate::registry::Registry;
use crate::{CodeSpace, Error, Options, Recording, file};

/// A set of VMs that are recorded together, by one sampling thread. Clones are the same profiler.
///
/// It has no thread and no ring until a recording starts.
#[derive(Clone)]
pub struct Profiler(pub(crate) Arc<Registry>);

impl Profiler {
    /// A profiler apart from all others, as a test wants.
    pub fn new() -> Self {
        Self(Arc::new(Registry::new()))
    }

    /// The process's own profiler, which [`from_env`] records.
    pub fn global() -> &'static Self {
        static GLOBAL: LazyLock<Profiler> = LazyLock::new(Profiler::new);
        &GLOBAL
    }

    /// Gives later recordings a title, such as a script's name, in place of the executable's.
    pub fn name_program(&self, name: impl Into<OsString>) {
        let name = Some(name.into());
        self.0.lock().program = name;
    }

    /// A space for code whose opcodes have these names, from opcode 0 up.
    pub fn code_space(&self, opcodes: impl IntoIterator<Item: AsRef<[u8]>>) -> CodeSpace {
        CodeSpace::new(self.0.clone(), opcodes)
    }

    /// Starts recording to `sink`, such as a [`MemorySink`](crate::MemorySink).
    ///
    /// VMs may be running already. The sink is written from a thread of the recording's own.
    pub fn record(
        &self,
        sink: impl Write + Send + 'static,
        options: Options,
    ) -> Result<Recording, Error> {
        Recording::start(&self.0, options, || Ok((Box::new(sink), None)))
    }

    /// Starts recording to a file that only its owner can read, since it holds source.
    ///
    /// `%p` in `path` is the process id. An earlier recording there is kept with `.old` added to its
    /// name; any other file, or a recording in progress, is refused. If the process calls `exit`
    /// first, the recording is stopped then.
    pub fn record_to_file(
        &self,
        path: impl AsRef<Path>,
        options: Options,
    ) -> Result<Recording, Error> {
        let path = file::expand(path.as_ref());
        let open = || Ok((Box::new(file::create(&path)?) as _, Some(path.clone())));
        Recording::start(&self.0, options, open).inspect(Recording::stop_at_exit)
    }
}

impl Default for Profiler {
    fn default() -> Self {
        Self::new()
    }
}

/// Records the [global](Profiler::global) profiler to the file that `OPSCOPE` names, with
/// [`Options::from_env`]. If that is unset or empty, it does nothing and returns `None`.
///
/// A child process inherits the variable. If the file is being recorded to, this says so on standard
/// error and returns `None`, so that the child runs on; with `%p` each process has its own file.
pub fn from_env() -> Result<Option<Recording>, Error> {
    let path = std::env::var_os("OPSCOPE").filter(|path| !path.is_empty());
    match path.map(|path| Profiler::global().record_to_file(path, Options::from_env()?)) {
        Some(Err(busy @ Error::Busy(_))) => {
            let _ = writeln!(std::io::stderr(), "opscope: not recording: {busy}");
            Ok(None)
        }
        result => result.transpose(),
    }
}
