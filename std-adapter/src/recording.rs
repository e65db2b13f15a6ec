//! A recording whose recorder runs on threads of the program.

use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use crate::error::Error;
use crate::options::{Options, Plan};
use crate::perf::PerfMeasurement;
use crate::recorder::{Recorder, Target, thread};
use crate::region::layout::Header;
use crate::system::{self, hold};
use crate::vm::registry::Registry;

/// Ticks by hand come at any speed, so after this many the region is drained on the spot.
const TICKS_BETWEEN_DRAINS: u64 = 32;
/// A recording from the environment that is dropped within this many nanoseconds of its thread's
/// own time, before that thread has blocked or made any entry, was never given a name.
const AT_ONCE: u64 = 1_000_000;

/// A recording in progress. Dropping it stops it, and reports a failure on standard error.
///
/// In a forked child it does nothing: the file is the parent's.
#[must_use = "dropping a recording stops it"]
pub struct Recording {
    pub(crate) threads: Arc<Threads>,
    path: Option<PathBuf>,
    /// For one that [`from_env`](crate::from_env) made, how far its thread had come by then.
    pub(crate) returned_at: Option<Progress>,
}

/// How far a thread has come, in ways that do not move while it is preempted.
pub(crate) struct Progress {
    /// Its CPU time, or where that is not known the clock.
    time: u64,
    /// The thread, how often it has blocked, and how many entries its shard has made.
    counts: (u32, u64, u64),
}

impl Progress {
    pub(crate) fn now(registry: &'static Registry) -> Self {
        let counts = (system::thread_id(), system::times_blocked(), registry.entries_made());
        Self { time: system::cpu_time().unwrap_or_else(system::now), counts }
    }
}

/// The recorder, and the thread that follows the program for it.
pub(crate) struct Threads {
    registry: &'static Registry,
    recorder: Arc<Recorder>,
    target: Arc<Target>,
    /// The value of [`system::forks`] in the process that has these threads.
    forks: u32,
    /// Whether the writing thread is to finish, and whether it has.
    signals: Arc<[AtomicBool; 2]>,
    stage: Mutex<Stage>,
}

const FINISH: usize = 0;
const FINISHED: usize = 1;

struct Stage {
    /// The writing thread, until it is joined.
    writer: Option<JoinHandle<io::Result<()>>>,
    /// Whether the profiler is still being recorded.
    is_recording: bool,
}

/// A sink, and the path of its file if it has one.
pub(crate) type Opened = (Box<dyn Write + Send>, Option<PathBuf>);

impl Recording {
    /// Starts recording to the sink that `open` gives. One with a path is finished at `exit`.
    pub(crate) fn start(
        registry: &'static Registry,
        options: Options,
        open: impl FnOnce() -> Result<Opened, Error>,
    ) -> Result<Self, Error> {
        let mut plan = Plan::new(options, hold(&registry.control).program.clone())?;
        // Checked before `open` as well, which moves an earlier recording aside.
        if registry.is_recorded() {
            return Err(Error::AlreadyRecording);
        }
        let (sink, path) = open()?;
        plan.begin_now();
        let (region, describers) = (registry.region.clone(), Arc::new(registry));
        let target =
            Arc::new(Target { number: 0, parent: None, pid: plan.process, region, describers });
        let threads = Arc::new(Threads {
            registry,
            recorder: Recorder::new(plan, sink),
            target,
            forks: system::forks(),
            signals: Arc::default(),
            stage: Mutex::new(Stage { writer: None, is_recording: true }),
        });
        let mut control = hold(&registry.control);
        if registry.is_recorded() || !registry.header().claim(Header::RECORDER_INSIDE) {
            return Err(Error::AlreadyRecording);
        }
        registry.begin(threads.recorder.plan.wants(), threads.recorder.plan.began);
        if path.is_some() {
            let threads = threads.clone();
            control.at_exit = Some(Arc::new(move || threads.stop_and_complain()));
            Registry::watch_exit();
        }
        drop(control);
        let recording = Self { threads, path, returned_at: None };
        recording.threads.spawn().map_err(Error::Spawn)?;
        Ok(recording)
    }

    /// The file being written, with `%p` filled in, or `None` for another sink.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// Takes one tick of every VM now, from any thread. Without [`Options::by_hand`] it does nothing.
    ///
    /// Now and then it does the writer's work too, so that no tick is lost however fast they come.
    pub fn tick(&self) {
        let Threads { registry, recorder, target, .. } = &*self.threads;
        if recorder.plan.options.by_hand
            && recorder.plan.hz != 0
            && !self.threads.is_inherited()
            && recorder.tick().is_multiple_of(TICKS_BETWEEN_DRAINS)
        {
            registry.wait_for_recorder(|| recorder.drain(target));
        }
    }

    /// Adds the totals of `measurement` to the recording, whose report sums all that are added. An
    /// event that was asked for and not measured appears with its reason.
    pub fn add_measurement(&self, measurement: &PerfMeasurement) {
        if !self.threads.is_inherited() {
            measurement.records(|record| self.threads.recorder.put(record));
        }
    }

    /// Stops the recording, and waits until all of it is written. Any thread may call this, with the
    /// VMs still running.
    ///
    /// If the sink has stalled, this gives up with [`Error::Stalled`], and a later call waits again.
    /// Once a call has ended in any other way, the sink has been dropped, and later calls return `Ok`.
    pub fn stop(&self) -> Result<(), Error> {
        self.threads.stop()
    }

    /// Whether this is the result of `from_env()?;`, whose author meant the recording to last.
    fn was_never_named(&self) -> bool {
        self.returned_at.as_ref().is_some_and(|then| {
            let now = Progress::now(self.threads.registry);
            now.counts == then.counts && now.time.wrapping_sub(then.time) < AT_ONCE
        })
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        if self.threads.is_inherited() {
            // Dropping the sink would unlock the parent's file.
            std::mem::forget(self.threads.clone());
        } else if !self.was_never_named() {
            self.threads.stop_and_complain();
        }
    }
}

impl Threads {
    fn is_inherited(&self) -> bool {
        self.forks != system::forks()
    }

    fn spawn(&self) -> io::Result<()> {
        let mut stage = hold(&self.stage);
        let (recorder, target, signals) =
            (self.recorder.clone(), self.target.clone(), self.signals.clone());
        recorder.add(&target)?;
        recorder.start_sampling()?;
        let write = move || {
            let outcome = catch_unwind(AssertUnwindSafe(|| {
                recorder.follow(&target, || signals[FINISH].load(Ordering::Acquire));
                recorder.stop();
                recorder.finish();
                recorder.write_out(Some(&target));
                recorder.close()
            }));
            signals[FINISHED].store(true, Ordering::Release);
            if !signals[FINISH].load(Ordering::Acquire) {
                // It has given up, so no VM must wait for it.
                target.region.header().recorder.set(Header::RECORDER_GONE);
            }
            target.region.header().reply.ring();
            outcome.unwrap_or_else(|_| Err(io::Error::other("the recorder panicked")))
        };
        stage.writer = Some(thread::spawn("opscope-writer", write)?);
        Ok(())
    }

    pub(crate) fn stop(&self) -> Result<(), Error> {
        if self.is_inherited() {
            return Ok(());
        }
        let mut stage = hold(&self.stage);
        self.recorder.stop();
        self.signals[FINISH].store(true, Ordering::Release);
        // A sink that stalled earlier may have just recovered.
        self.registry.renew_patience();
        let finished = stage.writer.is_none() || self.wait_for_writer();
        let outcome = stage.writer.take_if(|_| finished).and_then(|writer| writer.join().ok());
        if std::mem::take(&mut stage.is_recording) {
            drop(hold(&self.registry.control).at_exit.take());
            let (registry, recorder) = (self.registry, self.recorder.clone());
            // With the sink stuck, the rest waits in memory, and the profiler is free again. A writer
            // that is stuck in a description keeps the profiler until it has finished.
            if recorder.try_finish() || finished {
                registry.end();
            } else {
                drop(thread::spawn("opscope-writer", move || {
                    recorder.finish();
                    registry.end();
                }));
            }
        }
        if !finished {
            return Err(Error::Stalled);
        }
        outcome.unwrap_or(Ok(())).map_err(Error::Write)
    }

    fn wait_for_writer(&self) -> bool {
        self.registry.wait_for_recorder(|| self.signals[FINISHED].load(Ordering::Acquire))
    }

    /// Stops for good. A sink that has stalled is not called again.
    pub(crate) fn stop_for_good(&self) -> Result<(), Error> {
        let has_stalled =
            hold(&self.stage).writer.is_some() && self.signals[FINISH].load(Ordering::Acquire);
        // An earlier stop has told of that stall.
        let outcome = if has_stalled && !self.wait_for_writer() { Ok(()) } else { self.stop() };
        if hold(&self.stage).writer.take().is_some() {
            self.recorder.abandon();
            // This returns at once unless the sink has just moved, and may have been called again.
            self.wait_for_writer();
        }
        outcome
    }

    fn stop_and_complain(&self) {
        if let Err(error) = self.stop_for_good() {
            // There is nobody to return it to, and nothing to do if this fails as well.
            let _ = writeln!(io::stderr(), "opscope: {error}");
        }
    }
}

#[cfg(test)]
mod tests;
