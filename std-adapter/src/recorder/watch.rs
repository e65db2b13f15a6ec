//! What the kernel says of the threads that run a process's VMs.
//!
//! Linux's `schedstat` has a thread's time on a CPU and in the run queue, and is cheap to read.
//! `stat` has its state, and costs several times as much. A thread cannot block or get a CPU without
//! a change in `schedstat`, so `stat` is read only after one.

use std::fs::File;

use opscope_format::record;
use rustc_hash::FxHashMap;

use super::descriptor::Descriptor;
use crate::region::layout::Stamp;
use crate::system;

/// The most threads whose files are open: in the program's own process, and in another.
const MOST_OPEN: [usize; 2] = [100, 4096];
/// The nanoseconds before a file that is lost or refused is opened again. A program that closes all
/// descriptors is about to open its own, and must find the lowest ones free.
const RETRY_AFTER: u64 = 1_000_000_000;
/// The fewest nanoseconds between two readings of a thread. At the highest rates, a reading at each
/// tick would take most of the period.
const BETWEEN_READINGS: u64 = 40_000;

/// A thread can show as blocked for an instant without leaving its CPU, as in `waitpid` with
/// `WNOHANG`. So that state is believed to last only after this many reads in a row.
const CONFIRMATIONS: u8 = 4;
/// The `schedstat` of a thread that is on a CPU changes within this many nanoseconds.
const SCHEDULER_TICK: u64 = 20_000_000;

/// What a thread is doing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Activity {
    /// On a CPU, or waiting for one.
    Runnable,
    Blocked,
    /// Stopped by a signal or a debugger.
    Stopped,
}

/// A thread's `schedstat`. Times are nanoseconds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Reading {
    cpu: u64,
    /// It grows by the whole of a wait in the run queue when that wait ends.
    pub(super) queued: u64,
    slices: u64,
}

/// The threads of one process.
pub(super) struct Threads {
    pid: u32,
    /// Whether the recorder runs in that process.
    is_guest: bool,
    /// The thread that started a recorder in its own process. Its files stay open.
    starter: Option<u32>,
    watches: FxHashMap<u32, Watch>,
}

#[derive(Default)]
pub(super) struct Watch {
    /// `schedstat` and `stat`.
    files: Option<[Descriptor; 2]>,
    /// The pair of which the program has closed one. It may be about to close the other and use its
    /// number again, so that one is left alone until the retry.
    lost: Option<[Descriptor; 2]>,
    retry_at: u64,
    /// The time of the latest look, and what it read.
    looked_at: Option<u64>,
    reading: Option<Reading>,
    last_state: Option<State>,
    /// Whether a VM that is bound to it has run while it did not, and so has moved without saying so.
    is_wrong: bool,
    /// Its time on a CPU and in the run queue: as last recorded, and the latest that is known.
    cpu: Span,
    queued: Span,
    /// Whether a VM has been on it since its times were last taken.
    in_use: bool,
}

/// What `stat` last said. It holds for as long as `schedstat` stays the same.
#[derive(Clone, Copy)]
struct State {
    reading: Option<Reading>,
    activity: Activity,
    /// When it first said so, and how many times in a row.
    since: u64,
    times: u8,
}

#[derive(Clone, Copy, Default)]
struct Span {
    recorded: Option<u64>,
    latest: Option<u64>,
}

impl Span {
    fn observe(&mut self, total: u64) {
        match self.recorded {
            None => self.recorded = Some(total),
            Some(recorded) => self.latest = self.latest.max(Some(total.max(recorded))),
        }
    }

    fn take(&mut self) -> Option<u64> {
        let latest = self.latest.take()?;
        Some(latest - self.recorded.replace(latest)?)
    }
}

impl Threads {
    pub(super) fn new(pid: u32, is_guest: bool) -> Self {
        let starter = is_guest.then(system::thread_id);
        let mut threads = Self { pid, is_guest, starter, watches: FxHashMap::default() };
        // Opened later by the sampler, its files could take a descriptor just as the program wants it.
        if let Some(thread) = starter {
            let watch = threads.look(thread, 0);
            (watch.in_use, watch.cpu.recorded) = (false, system::cpu_time());
        }
        threads
    }

    /// The watch of `thread`, which has been read at `now` or just before.
    pub(super) fn look(&mut self, thread: u32, now: u64) -> &mut Watch {
        let may_open = self.watches.len() <= MOST_OPEN[usize::from(!self.is_guest)];
        // Threads past the limit share the watch of no thread, whose times are never known.
        let is_watched = self.watches.len() < MOST_OPEN[1] || self.watches.contains_key(&thread);
        let thread = if is_watched { thread } else { 0 };
        let watch = self.watches.entry(thread).or_default();
        (watch.in_use, watch.is_wrong) = (true, watch.is_wrong || !is_watched);
        if watch.looked_at.is_some_and(|then| now.abs_diff(then) < BETWEEN_READINGS) {
            return watch;
        }
        watch.looked_at = Some(now);
        if watch.files.is_none() && now >= watch.retry_at && may_open {
            let open = |name| {
                let file = File::open(format!("/proc/{}/task/{thread}/{name}", self.pid)).ok()?;
                Some(Descriptor::new(file, self.is_guest))
            };
            watch.lost = None;
            watch.files = open("schedstat").zip(open("stat")).map(Into::into);
            watch.retry_at = now + RETRY_AFTER;
        }
        watch.read(now);
        watch
    }

    /// Takes in a CPU time that a VM has noted on its own thread. Unlike a reading it is exact, and
    /// outlasts the thread. A stamp from before `since`, or a blank one, is left out.
    pub(super) fn note(&mut self, stamp: &Stamp, since: u64) {
        if stamp.time.get() >= since && stamp.thread.get() != 0 && self.watches.len() < MOST_OPEN[1]
        {
            let watch = self.watches.entry(stamp.thread.get()).or_default();
            watch.in_use = true;
            watch.cpu.observe(stamp.cpu.get());
        }
    }

    /// The times of each thread since the last call, for the process with this number.
    pub(super) fn take_times(&mut self, process: u32, time: u64) -> Vec<record::ThreadTime> {
        let mut times = Vec::new();
        self.watches.retain(|&thread, watch| {
            if !std::mem::take(&mut watch.in_use) {
                (watch.cpu, watch.queued) = Default::default();
                return Some(thread) == self.starter;
            }
            let (cpu, preempted) = (watch.cpu.take(), watch.queued.take());
            if std::mem::take(&mut watch.is_wrong) {
                times.push(record::ThreadTime {
                    process,
                    thread,
                    time,
                    cpu: None,
                    preempted: None,
                });
                return true;
            }
            // A first reading has nothing to compare with, and a thread that has ended adds nothing.
            if cpu.is_some() || watch.reading.is_none() && !has_ended(thread) {
                times.push(record::ThreadTime { process, thread, time, cpu, preempted });
            }
            true
        });
        times
    }
}

impl Watch {
    fn read(&mut self, now: u64) {
        let mut text = [0; 64];
        self.reading = self.read_file(0, now, &mut text).and_then(|text| {
            let mut numbers =
                str::from_utf8(text).ok()?.split_whitespace().map(|word| word.parse().ok());
            let reading = Reading {
                cpu: numbers.next()??,
                queued: numbers.next()??,
                slices: numbers.next()??,
            };
            // A kernel that keeps no such figures shows zeros.
            (reading.slices != 0).then_some(reading)
        });
        if let Some(Reading { cpu, queued, .. }) = self.reading {
            self.cpu.observe(cpu);
            self.queued.observe(queued);
        }
    }

    /// Whether it has surely been off the CPU from before `time` until this call.
    pub(super) fn has_been_off_since(&mut self, time: u64, now: u64) -> bool {
        let is_off = |state: &State| {
            state.activity != Activity::Runnable && state.since + SCHEDULER_TICK < time
        };
        let Some(State { reading: reading @ Some(_), .. }) = self.last_state.filter(is_off) else {
            return false;
        };
        // This round's reading may be older than what the caller has seen of its VM.
        if reading == self.reading {
            self.read(now);
        }
        reading == self.reading
    }

    /// Says that a VM which is bound to it runs on another thread, whose CPU time is not known.
    pub(super) fn mark_as_wrong(&mut self) {
        self.is_wrong = true;
    }

    /// Its latest `schedstat`, if that is known.
    pub(super) fn reading(&self) -> Option<Reading> {
        self.reading
    }

    /// What it is doing, if that is known. One that has been woken and has no CPU yet may still
    /// show as blocked.
    pub(super) fn activity(&mut self, now: u64) -> Option<Activity> {
        let known = self
            .last_state
            .filter(|state| state.reading.is_some() && state.reading == self.reading);
        if let Some(State { activity, times, .. }) = known
            && (activity == Activity::Runnable || times >= CONFIRMATIONS)
        {
            return Some(activity);
        }
        // The line starts "pid (name) state", and a name has at most 15 bytes.
        let mut text = [0; 32];
        let text = self.read_file(1, now, &mut text)?;
        let activity = match text.get(text.iter().rposition(|&byte| byte == b')')? + 2)? {
            b'R' => Activity::Runnable,
            b'T' | b't' | b'Z' | b'X' => Activity::Stopped,
            _ => Activity::Blocked,
        };
        let same = known.filter(|state| state.activity == activity);
        let (since, times) = same.map_or((now, 1), |state| (state.since, state.times + 1));
        self.last_state = Some(State { reading: self.reading, activity, since, times });
        Some(activity)
    }

    fn read_file<'a>(&mut self, which: usize, now: u64, text: &'a mut [u8]) -> Option<&'a [u8]> {
        let length = self.files.as_ref()?[which].get().and_then(|file| read_start(file, text));
        if length.is_none() {
            (self.lost, self.retry_at) = (self.files.take(), now + RETRY_AFTER);
        }
        text.get(..length?)
    }
}

#[cfg(target_os = "linux")]
fn read_start(file: &File, text: &mut [u8]) -> Option<usize> {
    std::os::unix::fs::FileExt::read_at(file, text, 0).ok()
}

#[cfg(target_os = "linux")]
fn has_ended(thread: u32) -> bool {
    let thread = i32::try_from(thread).ok().and_then(rustix::process::Pid::from_raw);
    thread
        .is_none_or(|thread| rustix::process::getpgid(Some(thread)) == Err(rustix::io::Errno::SRCH))
}

#[cfg(not(target_os = "linux"))]
fn read_start(_: &File, _: &mut [u8]) -> Option<usize> {
    None
}

#[cfg(not(target_os = "linux"))]
fn has_ended(_: u32) -> bool {
    false
}
