//! Linux: the recorder as a process of its own, which follows many others.
//!
//! Each process gets two threads. One follows it. The other only waits for the process to let go of
//! its region, so that sampling stops at once even while the sink is stuck.

mod reception;

use std::collections::BTreeMap;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, FromRawFd, OwnedFd};
use std::sync::{Arc, OnceLock, mpsc};
use std::time::Duration;

use opscope_format::record::Ending;
use rustix::event::{EventfdFlags, PollFd, PollFlags, eventfd, poll};

use super::{Recorder, Target, thread};
use crate::describing::Form;
use crate::error::STALL_LIMIT;
use crate::perf::{PerfEvents, PerfMeasurement};
use crate::region::Region;
use crate::region::layout::Header;
use crate::system::process_stat;
pub(crate) use reception::Reception;

/// The most processes that are followed at a time. Further ones are counted as not recorded.
const MOST_PROCESSES: usize = 1024;

pub(crate) struct Server {
    pub(crate) recorder: Arc<Recorder>,
    forms: &'static [&'static Form],
    /// Whether to add the hardware and kernel counters of each process's first thread.
    counters: bool,
    followed: BTreeMap<u32, Followed>,
    next_number: u32,
    /// A follower sends its process's number when it is done, and then writes to `wake`.
    done: (mpsc::Sender<u32>, mpsc::Receiver<u32>),
    wake: Arc<OwnedFd>,
    /// Becomes readable when someone asks the recorder to end.
    signals: OwnedFd,
    is_interrupted: bool,
}

struct Followed {
    target: Arc<Target>,
    measurement: Option<PerfMeasurement>,
}

/// A process that is to be followed.
pub(crate) struct Newcomer {
    /// The number of its nearest ancestor in the recording.
    pub(crate) parent: Option<u32>,
    pub(crate) pid: u32,
    pub(crate) region: Region,
    /// Whether it waits at `exit` for the recorder, which prints to its standard error.
    pub(crate) awaits_summary: bool,
}

impl Server {
    /// A server that follows nothing yet. All signals must be blocked.
    pub(crate) fn start(
        recorder: Arc<Recorder>,
        forms: &'static [&'static Form],
        counters: bool,
    ) -> io::Result<Self> {
        let (wake, signals) = (Arc::new(eventfd(0, EventfdFlags::NONBLOCK)?), ending_signals()?);
        recorder.start_sampling()?;
        recorder.start_tending()?;
        Ok(Self {
            recorder,
            forms,
            counters,
            followed: BTreeMap::new(),
            next_number: 0,
            done: mpsc::channel(),
            wake,
            signals,
            is_interrupted: false,
        })
    }

    /// How many processes it follows.
    pub(crate) fn running(&self) -> usize {
        self.followed.len()
    }

    /// Whether the process with this number is followed.
    pub(crate) fn follows(&self, number: u32) -> bool {
        self.followed.contains_key(&number)
    }

    /// The number and the id of each process that it follows.
    pub(crate) fn processes(&self) -> impl Iterator<Item = (u32, u32)> {
        self.followed.iter().map(|(&number, it)| (number, it.target.pid))
    }

    /// The number of the followed process with this id.
    pub(crate) fn number_of(&self, pid: u32) -> Option<u32> {
        self.processes().filter(|it| it.1 == pid).last().map(|it| it.0)
    }

    /// Whether a process has ended whose last data is yet to be taken.
    pub(crate) fn has_one_ending(&self) -> bool {
        let mut targets = self.followed.values().map(|it| &it.target);
        targets.any(|target| is_exiting(target) || target.region.is_abandoned(false))
    }

    /// Whether the recorder has been asked to end.
    pub(crate) fn is_interrupted(&self) -> bool {
        self.is_interrupted
    }

    /// Waits until a process has ended, the recorder is asked to, one of `sources` is readable or
    /// `limit` has passed. Returns the processes to [forget](Self::forget), and whether the first
    /// source is readable.
    pub(crate) fn wait<'a>(
        &mut self,
        sources: impl IntoIterator<Item = BorrowedFd<'a>>,
        limit: Option<Duration>,
    ) -> (Vec<u32>, bool) {
        let mut polled = vec![self.signals.as_fd(), self.wake.as_fd()];
        sources.into_iter().for_each(|source| polled.push(source));
        let mut polled = Vec::from_iter(polled.iter().map(|it| PollFd::new(it, PollFlags::IN)));
        let _ = poll(&mut polled, limit.and_then(|limit| limit.try_into().ok()).as_ref());
        let is_ready = |at| polled.get(at).is_some_and(|it: &PollFd<'_>| !it.revents().is_empty());
        if is_ready(0) {
            self.is_interrupted = true;
            // Left pending, a signal would end the process once it is unblocked.
            let _ =
                rustix::io::read(&self.signals, &mut [0; 3 * size_of::<libc::signalfd_siginfo>()]);
        }
        let _ = rustix::io::read(&self.wake, &mut [0; 8]);
        (self.done.1.try_iter().collect(), is_ready(2))
    }

    /// Lets go of processes, and records their counters.
    pub(crate) fn forget(&mut self, numbers: Vec<u32>) {
        let gone = numbers.iter().filter_map(|number| self.followed.remove(number));
        for measurement in gone.filter_map(|it| it.measurement) {
            measurement.records(|record| self.recorder.put(record));
        }
    }

    /// Writes out all that has been drained, and returns the recording's first failure so far.
    /// `waiting` is a process that wants to see progress meanwhile.
    pub(crate) fn flush(&self, waiting: Option<&Target>) -> io::Result<()> {
        self.recorder.flush();
        self.recorder.write_out(waiting);
        self.recorder.failure().map_or(Ok(()), Err)
    }

    /// Ends the recording, and returns its first failure.
    pub(crate) fn finish(&mut self, waiting: Option<&Target>) -> io::Result<()> {
        self.recorder.stop();
        self.forget(self.followed.keys().copied().collect());
        self.recorder.finish();
        self.recorder.write_out(waiting);
        self.recorder.close()
    }

    /// Follows a process from now on, or else makes sure that it never waits for this recorder.
    pub(crate) fn follow(&mut self, newcomer: Newcomer) -> io::Result<Arc<Target>> {
        let Newcomer { parent, pid, region, awaits_summary } = newcomer;
        let (number, region, describers) =
            (self.next_number, Arc::new(region), Arc::new(self.forms));
        let target = Arc::new(Target { number, parent, pid, region, describers });
        self.next_number += 1;
        let started = match self.followed.len() {
            MOST_PROCESSES => Err(io::ErrorKind::QuotaExceeded.into()),
            _ => self.start_threads(&target, awaits_summary),
        };
        // A region that was found may belong to another recorder.
        if started.is_err() && !target.region.is_attached() {
            target.region.header().recorder.set(Header::RECORDER_GONE);
        }
        started?;
        let measure = || PerfMeasurement::of_thread(PerfEvents::ALL, Some(pid));
        let measurement = self.counters.then(measure).inspect(PerfMeasurement::start);
        self.followed.insert(number, Followed { target: target.clone(), measurement });
        Ok(target)
    }

    fn start_threads(&self, target: &Arc<Target>, awaits_summary: bool) -> io::Result<()> {
        let ending = Arc::new(OnceLock::new());
        let (recorder, mourned, told) = (self.recorder.clone(), target.clone(), ending.clone());
        let (added, is_added) = mpsc::channel();
        let waiter = thread::spawn("opscope-waiter", move || {
            let was_followed = standing_for_recorder(mourned.region.header(), || {
                let outcome = recorder.add(&mourned);
                let is_followed = outcome.is_ok();
                let _ = added.send(outcome);
                is_followed && mourned.region.is_abandoned(true)
            });
            if was_followed != Some(true) {
                return;
            }
            let how = if is_running(mourned.pid) { Ending::Replaced } else { Ending::Vanished };
            recorder.stop_sampling(&mourned);
            told.get_or_init(|| how);
            mourned.region.header().bell.ring();
            if awaits_summary {
                drop(thread::spawn("opscope-waiter", move || {
                    close_standard_error_on_a_stall(&mourned)
                }));
            }
        })?;
        is_added.recv().map_err(|_| io::Error::other("another recorder has it"))??;
        let (recorder, followed, done, wake) =
            (self.recorder.clone(), target.clone(), self.done.0.clone(), self.wake.clone());
        let follower = thread::spawn("opscope-writer", move || {
            let ended =
                || if is_exiting(&followed) { Some(Ending::Exited) } else { ending.get().copied() };
            recorder.follow(&followed, || ended().is_some());
            recorder.remove(&followed, ended());
            if !awaits_summary || ended().is_none() && !recorder.is_finished() {
                // It may run on, and must not wait for the recorder.
                followed.region.header().recorder.set(Header::RECORDER_GONE);
            }
            // Its region is damaged. It stays known, so that its children can join.
            if ended().is_none() && !recorder.is_finished() {
                recorder.flush();
                recorder.write_out(Some(&followed));
                let _ = waiter.join();
            }
            let _ = (done.send(followed.number), rustix::io::write(&wake, &1u64.to_ne_bytes()));
        });
        follower.map(drop).inspect_err(|_| {
            self.recorder.remove(target, None);
            target.region.header().recorder.set(Header::RECORDER_GONE);
        })
    }
}

/// Whoever reads the program's standard error must see it end with the program.
pub(crate) fn close_standard_error() {
    let _ = std::fs::File::options().write(true).open("/dev/null").map(rustix::stdio::dup2_stderr);
}

/// Gives up on the summary of a first process that is gone, if the sink holds that summary up.
fn close_standard_error_on_a_stall(first: &Target) {
    let progress = || first.region.header().progress.get();
    // A process that is gone after `exit` has given up already, unless it was released.
    if !is_exiting(first) {
        let mut before = None;
        while before.replace(progress()) != before {
            std::thread::sleep(STALL_LIMIT);
        }
    }
    close_standard_error();
}

fn is_exiting(target: &Target) -> bool {
    target.region.header().exiting.get() == Header::YES
}

/// Whether a process exists, and has not begun to end.
fn is_running(pid: u32) -> bool {
    const PF_EXITING: u64 = 4;
    process_stat(pid, 9).is_some_and(|flags| flags & PF_EXITING == 0)
}

/// A descriptor that becomes readable on SIGHUP, SIGINT or SIGTERM.
fn ending_signals() -> io::Result<OwnedFd> {
    // SAFETY: all bits zero is an empty set, and the call returns a new descriptor or -1.
    unsafe {
        let mut signals = std::mem::zeroed();
        for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGTERM] {
            libc::sigaddset(&mut signals, signal);
        }
        match libc::signalfd(-1, &signals, libc::SFD_CLOEXEC) {
            -1 => Err(io::Error::last_os_error()),
            descriptor => Ok(OwnedFd::from_raw_fd(descriptor)),
        }
    }
}

/// Ends the recording of a program whose attached recorder has been killed.
pub(crate) fn release_if_deserted(region: &Region) {
    if region.header().settings.read().1 != 0 {
        standing_for_recorder(region.header(), || {
            super::attachment::ask(region, Default::default())
        });
    }
}

/// Claims `header` for as long as `work` runs, unless another recorder has it. If this one dies meanwhile, the kernel marks that in `header`, so that the
/// program never waits for a recorder that is gone.
///
/// This is a robust futex whose list is in the recorder's own memory. A robust `pthread` mutex would
/// keep its list in the region, where the program could overwrite it.
fn standing_for_recorder<T>(header: &Header, work: impl FnOnce() -> T) -> Option<T> {
    // The kernel's `robust_list_head` (next, offset to the word, pending), and then the one entry.
    let list = [const { std::cell::Cell::new(0usize) }; 4];
    let [head, entry] = [0, 3].map(|index| list[index].as_ptr().expose_provenance());
    list[0].set(entry);
    list[1].set(std::ptr::from_ref(&header.recorder).addr().wrapping_sub(entry));
    list[3].set(head);
    // SAFETY: the kernel reads the list only while it is registered, which ends before it goes out of
    // scope. This thread locks no robust mutex, so the C library does not miss its own list.
    let register = |head: usize| unsafe {
        libc::syscall(libc::SYS_set_robust_list, head, 3 * size_of::<usize>())
    };
    register(head);
    let result = header.claim(crate::system::thread_id()).then(work);
    result.iter().for_each(|_| header.recorder.set(Header::RECORDER_GONE));
    register(0);
    result
}
