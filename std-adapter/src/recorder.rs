//! The recorder, which reads the VMs of one process or many through their regions alone.
//!
//! ```text
//!            roster, probes                ticks
//! region  ------------------>  sampler  ---------->  writer  -- packets -->  sink
//!    \                                                 ^
//!     `------------- journal, rings, counters --------'
//! ```
//!
//! One thread samples all processes. Each process has a thread that [follows](Recorder::follow) it:
//! that thread runs the writer for it, and passes the packets to the sink. The same code runs on
//! threads of the program and in a process of its own.
//!
//! All that it reads in a region is untrusted. A process whose region makes no sense is marked as
//! damaged, and followed no further.
//!
//! Locks are taken in this order: the sink's, the writer's, the sampler's.

#[cfg(target_os = "linux")]
mod attachment;
mod balance;
mod bound;
mod descriptor;
pub(crate) mod file;
mod headroom;
mod journal;
mod ledger;
mod sampler;
#[cfg(target_os = "linux")]
pub(crate) mod server;
mod sink;
mod subject;
mod target;
pub(crate) mod thread;
mod timer;
mod watch;
mod writer;

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, mpsc};
use std::thread::{JoinHandle, Thread};
use std::time::Duration;

use opscope_format::record::Encode;

use crate::options::Plan;
use crate::region::layout::HeapRing;
use crate::system::hold;
use sampler::Sampler;
use sink::Sink;
pub(crate) use target::Target;
use writer::Writer;

/// The longest time between two drains of a region, while any VM is at work.
const DRAIN_INTERVAL: Duration = Duration::from_millis(70);
/// How often [`Recorder::tend`] is to be called.
const TENDING_INTERVAL: Duration = Duration::from_millis(250);
/// The longest wait of a follower at rest, in case its program has overwritten the bell.
const LONGEST_NAP: Duration = Duration::from_secs(5);

pub(crate) struct Recorder {
    pub(crate) plan: Plan,
    sampler: Mutex<Sampler>,
    writer: Mutex<Writer>,
    sink: Sink,
    /// The thread that tends a recorder in a process of its own.
    tender: OnceLock<Thread>,
    /// Whether sampling is over.
    stopping: AtomicBool,
    /// The sampling thread, until it is joined. It returns its CPU time.
    sampling: Mutex<Option<JoinHandle<Option<u64>>>>,
}

impl Recorder {
    /// A recorder that follows nothing yet, and has no thread.
    pub(crate) fn new(plan: Plan, sink: Box<dyn Write + Send>) -> Arc<Self> {
        Arc::new(Self {
            sampler: Mutex::new(Sampler::new(&plan)),
            writer: Mutex::new(Writer::new(&plan)),
            sink: Sink::new(sink),
            tender: OnceLock::new(),
            plan,
            stopping: AtomicBool::new(false),
            sampling: Mutex::new(None),
        })
    }

    /// Starts the sampling thread, unless there are no ticks or they come by hand.
    pub(crate) fn start_sampling(self: &Arc<Self>) -> io::Result<()> {
        if self.plan.is_timed() {
            let recorder = self.clone();
            let (started, has_started) = mpsc::channel::<()>();
            let handle = thread::spawn("opscope-sampler", move || {
                thread::make_punctual();
                drop(started);
                timer::run(&recorder.plan, &recorder.sampler, &recorder.stopping)
            })?;
            // The program must not go on to forbid system calls that the thread is about to make.
            let _ = has_started.recv();
            *hold(&self.sampling) = Some(handle);
        }
        Ok(())
    }

    /// Samples `target` from now on. Someone must then [follow](Self::follow) it.
    pub(crate) fn add(&self, target: &Arc<Target>) -> io::Result<()> {
        hold(&self.writer).add(target.clone())?;
        hold(&self.sampler).add(target);
        Ok(())
    }

    /// Drains `target` and writes to the sink, until `is_over` or until its region turns out damaged.
    pub(crate) fn follow(&self, target: &Target, is_over: impl Fn() -> bool) {
        let header = target.region.header();
        // Even a process that is killed at once leaves the beginning of a recording.
        self.write_out(Some(target));
        let mut interval = DRAIN_INTERVAL;
        while !is_over() {
            let Some(drained) = hold(&self.writer).drain(target.number, &self.sampler) else {
                return;
            };
            self.pass_on(target);
            // Aims to find the fullest ring of GC events an eighth full.
            let factor =
                (HeapRing::MOST_WORDS as f32 / 8.0 / drained.heap_words.max(1) as f32).min(2.0);
            interval = interval.mul_f32(factor).clamp(Duration::from_micros(100), DRAIN_INTERVAL);
            if drained.is_resting {
                let is_tended = self.tender.get().is_some();
                while !header.bell.wait(if is_tended { LONGEST_NAP } else { TENDING_INTERVAL })
                    && !is_tended
                    && !is_over()
                {
                    self.tend();
                }
            } else if drained.heap_words < HeapRing::MOST_WORDS / 4 && !is_over() {
                header.bell.wait(interval.min(drained.until_flush));
            }
            if header.woke.get() != 0 && header.sampler_rests.get() != 0 {
                self.wake_sampler();
            }
        }
    }

    /// Gets the packets so far to the sink. That is left to a tending thread until it is far behind, so
    /// that no ring fills while the sink is slow, as when it drops old segments.
    fn pass_on(&self, target: &Target) {
        let writer = hold(&self.writer);
        let (tender, has_packets) =
            (self.tender.get().filter(|_| !writer.is_backed_up()), writer.has_packets());
        drop(writer);
        let Some(tender) = tender else { return self.write_out(Some(target)) };
        if has_packets {
            tender.unpark();
        }
        target.region.header().progress.increment();
        target.region.header().reply.ring();
    }

    /// Starts a thread that tends the recorder until it is finished.
    #[cfg(target_os = "linux")]
    pub(crate) fn start_tending(self: &Arc<Self>) -> io::Result<()> {
        let recorder = self.clone();
        let tender = thread::spawn("opscope-writer", move || {
            while !recorder.is_finished() {
                recorder.tend();
                std::thread::park_timeout(TENDING_INTERVAL);
            }
        })?;
        self.tender.get_or_init(|| tender.thread().clone());
        Ok(())
    }

    /// Does the work that is due while all VMs rest, and their followers with them, and writes out.
    fn tend(&self) {
        hold(&self.writer).tend(&self.sampler);
        self.write_out(None);
    }

    /// Takes one tick of every VM, for a recording that is ticked by hand. Returns how many calls
    /// there have been.
    pub(crate) fn tick(&self) -> u64 {
        hold(&self.sampler).round_by_hand()
    }

    /// Makes a round of the sampler on the calling thread.
    #[cfg(any(test, feature = "fuzzing"))]
    pub(crate) fn round(&self) {
        hold(&self.sampler).round(self.plan.now(), 1, 0);
    }

    /// Drains `target` on the calling thread, unless the sink is far behind. Returns whether it did.
    pub(crate) fn drain(&self, target: &Target) -> bool {
        let mut writer = hold(&self.writer);
        !writer.is_backed_up() && (writer.drain(target.number, &self.sampler), true).1
    }

    /// Adds a record, unless the recording is finished.
    pub(crate) fn put(&self, record: impl Encode) {
        hold(&self.writer).put(record);
    }

    /// Takes no more ticks of `target`. This never waits for the sink.
    #[cfg(target_os = "linux")]
    pub(crate) fn stop_sampling(&self, target: &Target) {
        hold(&self.sampler).stop(target.number);
    }

    /// Takes what is left of `target`, and reads its region no more.
    #[cfg(target_os = "linux")]
    pub(crate) fn remove(&self, target: &Target, ending: Option<opscope_format::record::Ending>) {
        hold(&self.writer).remove(target.number, ending, &self.sampler);
    }

    /// Makes packets of all that has been drained so far.
    #[cfg(target_os = "linux")]
    pub(crate) fn flush(&self) {
        hold(&self.writer).flush(&self.sampler);
    }

    /// Ends the sampling of all processes.
    pub(crate) fn stop(&self) {
        self.stopping.store(true, Ordering::Relaxed);
        self.wake_sampler();
        let mut sampling = hold(&self.sampling);
        let cpu = sampling.take().and_then(|thread| thread.join().ok().flatten());
        hold(&self.sampler).stop_all(cpu);
    }

    /// After [`Recorder::stop`], takes what is left of all processes and ends the recording. A
    /// second call does nothing.
    pub(crate) fn finish(&self) {
        hold(&self.writer).finish(&self.sampler);
    }

    /// [`Recorder::finish`], unless the writer is stuck in one of the embedder's descriptions.
    /// Returns whether it could.
    pub(crate) fn try_finish(&self) -> bool {
        self.writer.try_lock().map(|mut writer| writer.finish(&self.sampler)).is_ok()
    }

    /// Whether the recording has ended.
    #[cfg(target_os = "linux")]
    pub(crate) fn is_finished(&self) -> bool {
        hold(&self.writer).is_finished()
    }

    /// Passes the packets so far to the sink, and shows `target` that the recorder is moving.
    pub(crate) fn write_out(&self, target: Option<&Target>) {
        let header = target.map(|target| target.region.header());
        let progress = || header.iter().for_each(|header| header.progress.increment());
        self.sink.write(|| hold(&self.writer).take_packets(), progress);
        progress();
        header.inspect(|header| header.reply.ring());
    }

    /// Says that a program which the process `parent` started as its `child` has joined after all.
    #[cfg(target_os = "linux")]
    pub(crate) fn found_child(&self, parent: u32, child: u32) {
        hold(&self.writer).found_child(parent, child);
    }

    /// How many VMs the recording has had.
    #[cfg(target_os = "linux")]
    pub(crate) fn vms(&self) -> u32 {
        hold(&self.writer).vms()
    }

    /// Drops the sink, and returns the first failure of the recording.
    pub(crate) fn close(&self) -> io::Result<()> {
        self.sink.close()?;
        hold(&self.writer).failure().map_or(Ok(()), |cause| Err(io::Error::other(cause)))
    }

    /// The first failure of the sink so far.
    #[cfg(target_os = "linux")]
    pub(crate) fn failure(&self) -> Option<io::Error> {
        self.sink.failure()
    }

    /// Lets no further call of the sink begin, without waiting for one that is stuck.
    pub(crate) fn abandon(&self) {
        self.sink.abandon();
    }

    fn wake_sampler(&self) {
        hold(&self.sampler).timer.iter().for_each(Thread::unpark);
    }
}
