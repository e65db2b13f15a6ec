//! A word by which one thread wakes another, also in another process.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

/// Wakes a waiting thread early.
///
/// It carries no data and orders none. Every wait has a time limit, after which the waiter looks
/// for itself, so a wake-up that is lost or forged costs only time.
#[repr(transparent)]
pub(crate) struct Bell(AtomicU32);

impl Bell {
    /// Ends the wait in progress, or else the next one. Only the first of several calls in a row
    /// makes a system call.
    pub(crate) fn ring(&self) {
        if self.0.load(Ordering::Relaxed) == 0 && self.0.swap(1, Ordering::Relaxed) == 0 {
            #[cfg(target_os = "linux")]
            let _ = rustix::thread::futex::wake(&self.0, rustix::thread::futex::Flags::empty(), 1);
        }
    }

    /// Waits until the bell rings, for `limit` at most, and returns whether it has.
    pub(crate) fn wait(&self, limit: Duration) -> bool {
        if self.0.load(Ordering::Relaxed) == 0 {
            self.sleep(limit);
        }
        self.0.swap(0, Ordering::Relaxed) != 0
    }

    #[cfg(target_os = "linux")]
    fn sleep(&self, limit: Duration) {
        use rustix::thread::futex;
        let limit = futex::Timespec::try_from(limit).unwrap_or_default();
        let _ = futex::wait(&self.0, futex::Flags::empty(), 0, Some(&limit));
    }

    #[cfg(not(target_os = "linux"))]
    fn sleep(&self, limit: Duration) {
        let start = std::time::Instant::now();
        while self.0.load(Ordering::Relaxed) == 0 && start.elapsed() < limit {
            std::thread::sleep(limit.min(Duration::from_millis(2)));
        }
    }
}
