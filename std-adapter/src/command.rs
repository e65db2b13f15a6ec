//! What the `opscope` command records: its own process, a tree of processes, or one that is running.
//!
//! The process of `opscope lua` keeps its id, and gains no thread, descriptor, child or signal handler.
//! At `exit` it waits for the file and the summary. After any other end the recorder finishes alone.

#[cfg(target_os = "linux")]
mod attach;
#[cfg(target_os = "linux")]
mod detach;
#[cfg(target_os = "linux")]
mod script;
#[cfg(target_os = "linux")]
mod tree;

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use crate::describing::Form;
use crate::error::Error;
use crate::options::{Options, Plan};
use crate::perf::{PerfEvents, PerfMeasurement};
use crate::profiler::Profiler;
use crate::recorder::file::{self, FileSink};
use crate::recorder::thread;
use crate::recording::Recording;
use crate::system::hold;
#[cfg(target_os = "linux")]
pub use {detach::close_descriptors_except, tree::Tree, tree::TreeOutcome};

/// What a command asks for.
pub struct Command {
    /// The file, in which `%p` is the process id.
    pub path: PathBuf,
    /// The recording's title.
    pub program: OsString,
    /// What to record.
    pub options: Options,
    /// Whether to add the hardware and kernel counters of each process's first thread.
    pub counters: bool,
    /// The forms of code that the recorder can expand.
    pub forms: &'static [&'static Form],
    /// Whether a summary is wanted.
    pub summarise: bool,
}

/// Is called once when the program has ended, maybe in another process.
type Report = fn(Outcome<'_>);

/// How a command's recording went.
pub struct Outcome<'a> {
    /// The file, with `%p` filled in.
    pub path: &'a Path,
    /// The recording, if a summary is wanted and it can be read back; or why it is incomplete.
    pub recording: Result<Option<&'a mut dyn Read>, Error>,
    /// How many other processes are still being recorded.
    pub running: usize,
}

impl Command {
    /// Records the global profiler until the process ends.
    ///
    /// # Safety
    ///
    /// The process has no other thread, since this forks, and has not used the global profiler.
    pub unsafe fn record(mut self, report: Report) -> Result<(), Error> {
        let (_plan, file) = self.prepare()?;
        // SAFETY: the caller vouches that this is the only thread.
        #[cfg(target_os = "linux")]
        if unsafe { script::record(&self, _plan, &file, report) }? {
            return Ok(());
        }
        self.record_on_threads(file, report)
    }

    /// Checks the options, and creates the file.
    fn prepare(&mut self) -> Result<(Plan, File), Error> {
        let mut plan = Plan::new(self.options, Some(self.program.clone()))?;
        self.path = file::expand(&self.path);
        let file = file::create_bounded(&self.path, self.options.keep)?;
        plan.begin_now();
        Ok((plan, file))
    }

    /// Where memory cannot be shared, as on other systems or under a limit on the size of files.
    fn record_on_threads(self, file: File, report: Report) -> Result<(), Error> {
        let (profiler, whole_path) = (Profiler::global(), std::path::absolute(&self.path));
        profiler.name_program(&self.program);
        let sink = FileSink::new(file, &self.path, self.options.keep, true);
        let open = || Ok((Box::new(sink) as _, Some(self.path.clone())));
        let recording = Recording::start(profiler.registry(), self.options, open)?;
        let measurement = self.counters.then(|| PerfMeasurement::new(PerfEvents::ALL));
        measurement.iter().for_each(PerfMeasurement::start);
        let finish = move || {
            measurement.iter().for_each(|measurement| recording.add_measurement(measurement));
            let stopped = recording.threads.stop_for_good();
            let mut file = whole_path.ok().and_then(|path| self.open_for_summary(&path));
            let recording = stopped.map(|()| file.as_mut().map(|file| file as _));
            report(Outcome { path: &self.path, recording, running: 0 });
        };
        let finish = Mutex::new(Some(finish));
        hold(&profiler.registry().control).at_exit = Some(Arc::new(move || {
            flush_standard_output();
            let finish = hold(&finish).take();
            if let Some(finish) = finish {
                run_beside_exit(finish);
            }
        }));
        Ok(())
    }

    /// What goes to a pipe or a device cannot be read back.
    fn open_for_summary(&self, path: &Path) -> Option<File> {
        (self.summarise && path.is_file()).then(|| File::open(path).ok())?
    }
}

/// Runs `work` on a thread of its own, and waits for it. The exiting thread's locals are gone by now,
/// and a failed write must raise no signal on it.
fn run_beside_exit(work: impl FnOnce() + Send + 'static) {
    drop(thread::spawn("opscope-summary", work).map(|worker| worker.join()));
}

/// Writes out what the program has buffered in C's `stdout`, so that it comes before the summary.
/// It never waits for a stream's lock, which a blocked thread may hold for ever.
fn flush_standard_output() {
    unsafe extern "C" {
        #[cfg_attr(target_vendor = "apple", link_name = "__stdoutp")]
        static stdout: *mut libc::FILE;
        fn ftrylockfile(stream: *mut libc::FILE) -> libc::c_int;
        fn funlockfile(stream: *mut libc::FILE);
    }
    // SAFETY: the standard streams last as long as the process, and the lock is taken and given back.
    unsafe {
        if ftrylockfile(stdout) == 0 {
            libc::fflush(stdout);
            funlockfile(stdout);
        }
    }
}
