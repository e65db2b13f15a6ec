//! Linux: punctual wake-ups, and telling whether another thread is blocked.

use std::cell::Cell;
use std::fs::File;
use std::io::Read;
use std::sync::atomic::{AtomicI32, Ordering};

use crate::lock;

pub(crate) const TELLS_WAITING: bool = true;

/// Asks that this thread wake on time. Either request may be refused, which costs only accuracy.
pub(crate) fn make_punctual() {
    // SAFETY: all bits zero is a valid `sched_attr`, and the calls get its true size.
    unsafe {
        // The default slack of 50 µs loses a fifth of the ticks at 10 kHz.
        libc::prctl(libc::PR_SET_TIMERSLACK, 1 as libc::c_ulong);
        // With the shortest slice it gets a shared CPU at once, and not only when the VM sleeps.
        let mut attributes: libc::sched_attr = std::mem::zeroed();
        let size = size_of::<libc::sched_attr>();
        if libc::syscall(libc::SYS_sched_getattr, 0, &raw mut attributes, size, 0) == 0 {
            attributes.sched_runtime = 100_000;
            libc::syscall(libc::SYS_sched_setattr, 0, &raw const attributes, 0);
        }
    }
}

/// The nanoseconds that this thread has run.
pub(crate) fn cpu_time() -> Option<u64> {
    read_clock(libc::CLOCK_THREAD_CPUTIME_ID)
}

fn read_clock(clock: libc::clockid_t) -> Option<u64> {
    // SAFETY: all bits zero is a valid `timespec`, and the call writes nothing else.
    let (status, time) = unsafe {
        let mut time: libc::timespec = std::mem::zeroed();
        (libc::clock_gettime(clock, &mut time), time)
    };
    (status == 0).then(|| time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
}

/// The thread that runs a VM.
///
/// It is looked at only while the VM is in host code, and so while that thread exists.
#[derive(Default)]
pub(crate) struct Binding(AtomicI32);

impl Binding {
    /// Makes it the calling thread.
    #[inline]
    pub(crate) fn bind(&self) {
        thread_local! {
            static KNOWN: Cell<(u32, libc::pid_t)> = const { Cell::new((u32::MAX, 0)) };
        }
        if KNOWN.get().0 != lock::forks() {
            // SAFETY: the call has no arguments, and cannot fail.
            KNOWN.set((lock::forks(), unsafe { libc::syscall(libc::SYS_gettid) } as libc::pid_t));
        }
        // A store only on a change keeps the line shared with the sampler.
        if self.0.load(Ordering::Relaxed) != KNOWN.get().1 {
            self.0.store(KNOWN.get().1, Ordering::Relaxed);
        }
    }
}

/// Tells whether a VM's thread is blocked, as cheaply as it can.
#[derive(Default)]
pub(crate) struct Watch {
    /// The thread and its CPU time when it was last found blocked.
    blocked_at: Option<(libc::pid_t, u64)>,
}

impl Watch {
    pub(crate) fn is_waiting(&mut self, binding: &Binding) -> bool {
        let thread = binding.0.load(Ordering::Relaxed);
        // The kernel's number for the scheduler clock of a thread.
        let clock = || read_clock(!thread << 3 | 6);
        let Some(time) = clock() else { return false };
        if self.blocked_at == Some((thread, time)) {
            return true;
        }
        // A clock that moves between two reads is running. One that stands may only have made way
        // for this very thread, which takes the slower look to rule out.
        let blocked = clock() == Some(time) && is_blocked(thread) == Some(true);
        self.blocked_at = blocked.then_some((thread, time));
        blocked
    }
}

fn is_blocked(thread: libc::pid_t) -> Option<bool> {
    // The line starts "pid (name) state", and a name has at most 15 bytes.
    let mut start = [0; 32];
    File::open(format!("/proc/self/task/{thread}/stat")).ok()?.read_exact(&mut start).ok()?;
    let name_end = start.iter().rposition(|&byte| byte == b')')?;
    Some(*start.get(name_end + 2)? != b'R')
}
