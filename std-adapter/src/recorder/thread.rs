//! The recorder's own threads.

use std::io;
use std::thread::{Builder, JoinHandle};

/// Starts a thread that takes none of the program's signals.
pub(crate) fn spawn<T: Send + 'static>(
    name: &str,
    run: impl FnOnce() -> T + Send + 'static,
) -> io::Result<JoinHandle<T>> {
    without_signals(|| Builder::new().name(name.into()).spawn(run))
}

/// Runs `work` with all signals blocked, which the threads and processes that it starts inherit.
#[cfg(unix)]
pub(crate) fn without_signals<T>(work: impl FnOnce() -> T) -> T {
    let mut all = std::mem::MaybeUninit::uninit();
    let mut before = std::mem::MaybeUninit::uninit();
    // SAFETY: each set is filled by one call before the next reads it.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
        let result = work();
        libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut());
        result
    }
}

#[cfg(not(unix))]
fn without_signals<T>(work: impl FnOnce() -> T) -> T {
    work()
}

/// Asks that this thread wake on time. Either request may be refused, which costs only accuracy.
pub(super) fn make_punctual() {
    // SAFETY: all bits zero is a valid `sched_attr`, and the calls get its true size.
    #[cfg(target_os = "linux")]
    unsafe {
        // The default slack of 50 µs loses a fifth of the ticks at 10 kHz.
        libc::prctl(libc::PR_SET_TIMERSLACK, 1 as libc::c_ulong);
        // A seccomp filter may kill for the calls below, and cannot be asked whether it would.
        if libc::prctl(libc::PR_GET_SECCOMP) > 0 {
            return;
        }
        // With the shortest slice it gets a shared CPU at once, and not only when the VM sleeps.
        let mut attributes: libc::sched_attr = std::mem::zeroed();
        let size = size_of::<libc::sched_attr>();
        if libc::syscall(libc::SYS_sched_getattr, 0, &raw mut attributes, size, 0) == 0 {
            attributes.sched_runtime = 100_000;
            libc::syscall(libc::SYS_sched_setattr, 0, &raw const attributes, 0);
        }
    }
}
