//! What the VMs, the sampler and the writer of one recording share.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use crossbeam_utils::Backoff;
use opscope_core::Switch;

use crate::registry::Change;
use crate::{Options, lock};

/// How long anyone waits for a writer that gets nothing done.
pub(crate) const STALL_LIMIT: Duration = Duration::from_secs(if cfg!(test) { 2 } else { 10 });

pub(crate) struct Session {
    pub(crate) options: Options,
    pub(crate) hz: u32,
    pub(crate) started: Instant,
    pub(crate) switch: Switch,
    pub(crate) sampler: OnceLock<Thread>,
    pub(crate) writer: OnceLock<Thread>,
    /// Set, under the registry's lock, once the sampler has stopped.
    closed: AtomicBool,
    /// The changes that the writer had not taken by then.
    last_changes: Mutex<Vec<Change>>,
    /// Grows whenever the writer gets something done.
    progress: AtomicUsize,
    stalled: AtomicBool,
    forks: u32,
}

impl Session {
    pub(crate) fn new(options: Options, hz: u32) -> Self {
        Self {
            options,
            hz,
            started: Instant::now(),
            switch: Switch::new(),
            sampler: OnceLock::new(),
            writer: OnceLock::new(),
            closed: AtomicBool::new(false),
            last_changes: Mutex::default(),
            progress: AtomicUsize::new(0),
            stalled: AtomicBool::new(false),
            forks: lock::forks(),
        }
    }

    /// Nanoseconds since the recording began.
    #[inline]
    pub(crate) fn now(&self) -> u64 {
        nanoseconds(self.started.elapsed())
    }

    /// Sampling periods since the recording began.
    pub(crate) fn period(&self) -> u64 {
        self.now() / (1_000_000_000 / u64::from(self.hz.max(1)))
    }

    /// Whether this is a forked child's copy of its parent's session.
    pub(crate) fn is_inherited(&self) -> bool {
        self.forks != lock::forks()
    }

    /// Tells the writer to make its last rounds.
    pub(crate) fn close(&self, last_changes: Vec<Change>) {
        *lock::hold(&self.last_changes) = last_changes;
        self.closed.store(true, Ordering::Release);
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.closed.load(Ordering::Acquire)
    }

    pub(crate) fn take_last_changes(&self) -> Vec<Change> {
        std::mem::take(&mut lock::hold(&self.last_changes))
    }

    pub(crate) fn is_stalled(&self) -> bool {
        self.stalled.load(Ordering::Relaxed)
    }

    pub(crate) fn wake_sampler(&self) {
        self.sampler.get().inspect(|thread| thread.unpark());
    }

    pub(crate) fn wake_writer(&self) {
        self.writer.get().inspect(|thread| thread.unpark());
    }

    pub(crate) fn note_progress(&self) {
        self.progress.fetch_add(1, Ordering::Relaxed);
        self.stalled.store(false, Ordering::Relaxed);
    }

    /// Waits for `done`, and returns `false` if the writer is gone or has stalled instead.
    pub(crate) fn wait_for_writer(&self, mut done: impl FnMut() -> bool) -> bool {
        let backoff = Backoff::new();
        let mut last = (self.progress.load(Ordering::Relaxed), Instant::now());
        // Counting naps, not reading the clock, keeps a stopped process from passing for a stall.
        let mut napped = Duration::ZERO;
        while !done() {
            if self.is_inherited() || self.is_stalled() {
                return false;
            }
            self.wake_writer();
            if !backoff.is_completed() {
                backoff.snooze();
                continue;
            }
            let nap = (last.1.elapsed() / 8).clamp(Duration::from_micros(20), STALL_LIMIT / 1000);
            thread::sleep(nap);
            napped += nap;
            let progress = self.progress.load(Ordering::Relaxed);
            if progress != last.0 {
                (last, napped) = ((progress, Instant::now()), Duration::ZERO);
            } else if napped > STALL_LIMIT {
                self.stalled.store(true, Ordering::Relaxed);
            }
        }
        true
    }
}

#[inline]
pub(crate) fn nanoseconds(duration: Duration) -> u64 {
    duration.as_nanos() as u64
}

#[cfg(test)]
mod tests;
