//! Linux: the recorder as a process of its own, which follows a program and all that it forks.
//!
//! Each process gets two threads. One follows it. The other only waits for the process to let go of
//! its region, so that sampling stops at once even while the sink is stuck.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::{FromRawFd, OwnedFd};
use std::sync::{Arc, OnceLock, mpsc};

use opscope_format::record::{self, Ending};
use rustix::event::{EventfdFlags, PollFd, PollFlags, eventfd, poll};

use super::{Recorder, Target, thread};
use crate::describing::Form;
use crate::error::STALL_LIMIT;
use crate::handover::{Arrival, Listener};
use crate::region::Region;
use crate::region::layout::Header;

/// The most processes that are followed at a time. Further ones are counted as not recorded.
const MOST_PROCESSES: usize = 1024;

pub(crate) struct Server {
    recorder: Arc<Recorder>,
    listener: Listener,
    forms: &'static [&'static Form],
    /// The process that started the recording.
    first: Arc<Target>,
    followed: BTreeMap<u32, Arc<Target>>,
    last_number: u32,
    /// A follower sends its process's number when it is done, and then writes to `wake`.
    done: (mpsc::Sender<u32>, mpsc::Receiver<u32>),
    wake: Arc<OwnedFd>,
    /// Becomes readable when someone asks the recorder to end.
    signals: OwnedFd,
    is_interrupted: bool,
}

impl Server {
    /// Starts following the process `pid`. All signals must be blocked.
    pub(crate) fn start(
        recorder: Arc<Recorder>,
        listener: Listener,
        forms: &'static [&'static Form],
        pid: u32,
        region: Region,
    ) -> io::Result<Self> {
        let first = Arc::new(Target {
            number: 0,
            parent: None,
            pid,
            region: Arc::new(region),
            describers: Arc::new(forms),
        });
        let (wake, signals) = (Arc::new(eventfd(0, EventfdFlags::NONBLOCK)?), ending_signals()?);
        let (followed, done) = (BTreeMap::new(), mpsc::channel());
        let mut server = Self {
            recorder,
            listener,
            forms,
            first,
            followed,
            last_number: 0,
            done,
            wake,
            signals,
            is_interrupted: false,
        };
        server.recorder.start_sampling()?;
        server.follow(server.first.clone())?;
        Ok(server)
    }

    /// Serves until the first process has ended, or the recorder is asked to.
    pub(crate) fn serve_until_first_ends(&mut self) {
        while self.followed.contains_key(&self.first.number) && !self.is_interrupted {
            self.serve();
        }
    }

    /// Writes all that has ended by now, and ends the recording unless forked processes go on.
    /// Returns how many those are, and the recording's first failure.
    pub(crate) fn catch_up(&mut self) -> (usize, io::Result<()>) {
        let has_ended =
            |target: &Arc<Target>| is_exiting(target) || target.region.is_abandoned(false);
        self.admit_arrivals();
        while self.followed.values().any(has_ended) && !self.is_interrupted {
            self.serve();
        }
        if self.followed.is_empty() || self.is_interrupted {
            return (0, self.finish());
        }
        self.recorder.flush();
        self.recorder.write_out(&self.first);
        (self.followed.len(), self.recorder.failure().map_or(Ok(()), Err))
    }

    /// Shows the first process, which is waiting at `exit`, that the recorder is moving.
    pub(crate) fn show_progress(&self) {
        self.first.region.header().progress.increment();
    }

    /// Lets the first process exit.
    pub(crate) fn release_first(&self) {
        close_standard_error();
        self.first.region.header().may_exit.set(Header::YES);
        self.first.region.header().reply.ring();
    }

    /// Serves until the last process has ended, and ends the recording.
    pub(crate) fn serve_the_rest(mut self) {
        while !self.followed.is_empty() && !self.is_interrupted {
            self.serve();
        }
        // Nobody is left to tell. A reader sees that the recording is incomplete.
        let _ = self.finish();
    }

    fn finish(&self) -> io::Result<()> {
        if self.is_interrupted {
            self.turn_away_arrivals();
        }
        self.recorder.stop();
        self.recorder.finish();
        self.recorder.write_out(&self.first);
        self.recorder.close()
    }

    /// Waits for something to happen, and deals with it.
    fn serve(&mut self) {
        let mut sources = [
            PollFd::new(&self.signals, PollFlags::IN),
            PollFd::new(&self.wake, PollFlags::IN),
            PollFd::new(&self.listener, PollFlags::IN),
        ];
        let _ = poll(&mut sources, None);
        self.is_interrupted |= !sources[0].revents().is_empty();
        let _ = rustix::io::read(&self.wake, &mut [0; 8]);
        let done: Vec<_> = self.done.1.try_iter().collect();
        // A process may have forked just before it ended, and is known until that child is in.
        self.admit_arrivals();
        done.iter().for_each(|number| drop(self.followed.remove(number)));
    }

    fn admit_arrivals(&mut self) {
        let number_of = |server: &Self, pid| {
            server.followed.values().rfind(|it| it.pid == pid).map(|it| it.number)
        };
        while let Some(Arrival { parent, child }) =
            self.listener.next(|pid| number_of(self, pid).is_some())
        {
            let parent = number_of(self, parent).unwrap_or_default();
            if child.is_none_or(|(pid, file)| self.admit(parent, pid, file).is_err()) {
                self.recorder.put(record::Unrecorded { process: parent, children: 1 });
            }
        }
    }

    /// Tells each process that is forked from now on that nothing records it.
    fn turn_away_arrivals(&self) {
        self.listener.shut();
        let is_followed = |pid| self.followed.values().any(|it| it.pid == pid);
        for arrival in std::iter::from_fn(|| self.listener.next(is_followed)) {
            if let Some(Ok(region)) = arrival.child.map(|(_, file)| Region::received(file)) {
                region.header().recorder.set(Header::RECORDER_GONE);
            }
        }
    }

    fn admit(&mut self, parent: u32, pid: u32, file: OwnedFd) -> io::Result<()> {
        let region = Arc::new(Region::received(file)?);
        self.last_number += 1;
        let (number, parent, describers) = (self.last_number, Some(parent), Arc::new(self.forms));
        let target = Arc::new(Target { number, parent, pid, region: region.clone(), describers });
        let has_room = self.followed.len() < MOST_PROCESSES;
        let followed =
            if has_room { self.follow(target) } else { Err(io::ErrorKind::QuotaExceeded.into()) };
        followed.inspect_err(|_| region.header().recorder.set(Header::RECORDER_GONE))
    }

    fn follow(&mut self, target: Arc<Target>) -> io::Result<()> {
        let ending = Arc::new(OnceLock::new());
        let (recorder, mourned, told) = (self.recorder.clone(), target.clone(), ending.clone());
        self.recorder.add(&target);
        let waiter = thread::spawn("opscope-waiter", move || {
            standing_for_recorder(mourned.region.header(), || mourned.region.is_abandoned(true));
            let how = if is_running(mourned.pid) { Ending::Replaced } else { Ending::Vanished };
            recorder.stop_sampling(&mourned);
            told.get_or_init(|| how);
            mourned.region.header().bell.ring();
            if mourned.parent.is_none() {
                drop(thread::spawn("opscope-waiter", move || {
                    close_standard_error_on_a_stall(&mourned)
                }));
            }
        });
        let (recorder, followed, done, wake) =
            (self.recorder.clone(), target.clone(), self.done.0.clone(), self.wake.clone());
        let follower = waiter.and_then(|waiter| {
            thread::spawn("opscope-writer", move || {
                let ended = || {
                    if is_exiting(&followed) { Some(Ending::Exited) } else { ending.get().copied() }
                };
                recorder.follow(&followed, || ended().is_some());
                recorder.remove(&followed, ended());
                // If it exits now, the first process waits for its summary.
                let is_served = followed.parent.is_none() && recorder.is_finished();
                if ended().is_none() && !is_served {
                    // Its region is damaged, or the recording is over. It must not wait for the recorder.
                    followed.region.header().recorder.set(Header::RECORDER_GONE);
                    recorder.flush();
                    recorder.write_out(&followed);
                    let _ = waiter.join();
                }
                let _ = (done.send(followed.number), rustix::io::write(&wake, &1u64.to_ne_bytes()));
            })
        });
        follower.inspect_err(|_| self.recorder.remove(&target, None))?;
        self.followed.insert(target.number, target);
        Ok(())
    }
}

/// Whoever reads the program's standard error must see it end with the program.
fn close_standard_error() {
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
    let stat = std::fs::read(format!("/proc/{pid}/stat")).unwrap_or_default();
    let flags = crate::system::stat_field(&String::from_utf8_lossy(&stat), 9);
    flags.is_some_and(|flags| flags & PF_EXITING == 0)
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

/// Runs `work`. If the recorder dies meanwhile, the kernel marks that in `header`, so that the
/// program never waits for a recorder that is gone.
///
/// This is a robust futex whose list is in the recorder's own memory. A robust `pthread` mutex would
/// keep its list in the region, where the program could overwrite it.
fn standing_for_recorder<T>(header: &Header, work: impl FnOnce() -> T) -> T {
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
    header.recorder.set(crate::system::thread_id());
    let result = work();
    register(0);
    result
}
