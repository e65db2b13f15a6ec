//! What the profiler asks of the system's threads.

#[cfg_attr(target_os = "linux", path = "thread/linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "thread/other.rs")]
mod system;

use std::thread::{Builder, JoinHandle};

pub(crate) use system::{Binding, TELLS_WAITING, Watch, cpu_time, make_punctual};

use crate::Error;

/// Starts a thread that takes none of the host's signals.
pub(crate) fn spawn<T: Send + 'static>(
    name: &str,
    run: impl FnOnce() -> T + Send + 'static,
) -> Result<JoinHandle<T>, Error> {
    without_signals(|| Builder::new().name(name.into()).spawn(run)).map_err(Error::Spawn)
}

#[cfg(unix)]
fn without_signals<T>(work: impl FnOnce() -> T) -> T {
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
