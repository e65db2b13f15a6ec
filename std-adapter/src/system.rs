//! What both sides ask of the operating system: clocks, and the identity of threads.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

static FORKS: AtomicU32 = AtomicU32::new(0);

/// A number that differs between a process and its forked child.
#[inline]
pub(crate) fn forks() -> u32 {
    FORKS.load(Ordering::Relaxed)
}

/// Call this first in a forked child.
#[cfg(unix)]
pub(crate) fn count_fork() {
    FORKS.fetch_add(1, Ordering::Relaxed);
}

/// Locks `mutex`, whatever became of the last holder: a profiler must not spread a panic.
#[inline]
pub(crate) fn hold<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Nanoseconds on a monotonic clock, which on Unix is the same in every process.
#[inline]
pub(crate) fn now() -> u64 {
    #[cfg(unix)]
    return read_clock(libc::CLOCK_MONOTONIC).unwrap_or(0);
    #[cfg(not(unix))]
    {
        static START: std::sync::LazyLock<std::time::Instant> =
            std::sync::LazyLock::new(std::time::Instant::now);
        START.elapsed().as_nanos() as u64 + 1
    }
}

/// The nanoseconds that the calling thread has run, where that can be read.
pub(crate) fn cpu_time() -> Option<u64> {
    #[cfg(unix)]
    return read_clock(libc::CLOCK_THREAD_CPUTIME_ID);
    #[cfg(not(unix))]
    None
}

#[cfg(unix)]
#[inline]
fn read_clock(clock: libc::clockid_t) -> Option<u64> {
    // SAFETY: all bits zero is a valid `timespec`, and the call writes nothing else.
    let (status, time) = unsafe {
        let mut time: libc::timespec = std::mem::zeroed();
        (libc::clock_gettime(clock, &mut time), time)
    };
    (status == 0).then(|| time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
}

/// Linux's number for the calling thread. On other systems it is 0, which is no thread.
#[inline]
pub(crate) fn thread_id() -> u32 {
    #[cfg(target_os = "linux")]
    {
        thread_local! {
            /// The value of `forks` at the last look, and the number then.
            static KNOWN: std::cell::Cell<(u32, u32)> = const { std::cell::Cell::new((u32::MAX, 0)) };
        }
        if KNOWN.get().0 != forks() {
            KNOWN.set((forks(), rustix::thread::gettid().as_raw_pid() as u32));
        }
        KNOWN.get().1
    }
    #[cfg(not(target_os = "linux"))]
    0
}

/// A field of `/proc`'s `stat`, by its number in proc(5). The second is the thread's name, which can hold
/// spaces and brackets.
#[cfg(target_os = "linux")]
pub(crate) fn stat_field(text: &str, number: usize) -> Option<u64> {
    text.rsplit_once(')')?.1.split_whitespace().nth(number - 3)?.parse().ok()
}

/// A [field](stat_field) of a process's `stat`, unless the process is gone or hidden.
#[cfg(target_os = "linux")]
pub(crate) fn process_stat(pid: u32, number: usize) -> Option<u64> {
    stat_field(&String::from_utf8_lossy(&std::fs::read(format!("/proc/{pid}/stat")).ok()?), number)
}

/// The ids of a process's children.
#[cfg(target_os = "linux")]
pub fn children_of(pid: u32) -> Vec<u32> {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists = threads.filter_map(|it| std::fs::read_to_string(it.path().join("children")).ok());
    lists.collect::<String>().split_whitespace().filter_map(|id| id.parse().ok()).collect()
}

/// The kernel's accounts of the calling thread.
#[cfg(target_os = "linux")]
pub(crate) fn own_usage() -> std::io::Result<libc::rusage> {
    // SAFETY: `rusage` holds only integers, and the call writes no more than one.
    unsafe {
        let mut usage = std::mem::zeroed();
        match libc::getrusage(libc::RUSAGE_THREAD, &mut usage) {
            0 => Ok(usage),
            _ => Err(std::io::Error::last_os_error()),
        }
    }
}

/// How often the calling thread has blocked, or 0 where that is not known.
pub(crate) fn times_blocked() -> u64 {
    #[cfg(target_os = "linux")]
    return own_usage().map_or(0, |usage| usage.ru_nvcsw as u64);
    #[cfg(not(target_os = "linux"))]
    0
}
