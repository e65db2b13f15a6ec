//! Undoes what Rust's runtime does to a process before `main`.

use std::ffi::c_int;
use std::sync::{Once, OnceLock};
use std::{mem, ptr};

/// The signals that Rust's runtime handles, to report a stack overflow.
const FAULTS: [c_int; 2] = [libc::SIGSEGV, libc::SIGBUS];

/// The process as it was before Rust's runtime started.
struct Start {
    sigpipe_ignored: bool,
    /// For each of [`FAULTS`], whether it had its default action. The runtime replaces no other.
    default_faults: [bool; 2],
    has_signal_stack: bool,
    /// For descriptors 0 to 2. The runtime opens `/dev/null` on those that are closed.
    closed: [bool; 3],
}

static START: OnceLock<Start> = OnceLock::new();

#[used]
#[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__mod_init_func"))]
#[cfg_attr(not(target_vendor = "apple"), unsafe(link_section = ".init_array"))]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn note_start() {
        START.get_or_init(|| Start {
            sigpipe_ignored: action(libc::SIGPIPE).sa_sigaction == libc::SIG_IGN,
            default_faults: FAULTS.map(|signal| action(signal).sa_sigaction == libc::SIG_DFL),
            has_signal_stack: signal_stack().ss_flags & libc::SS_DISABLE == 0,
            // SAFETY: the call only reads a descriptor's flags.
            closed: [0, 1, 2].map(|number| unsafe { libc::fcntl(number, libc::F_GETFD) } == -1),
        });
    }
    note_start
};

/// Undoes what Rust's runtime did before `main`, so that a script finds the process as it would
/// under `lua`:
///
/// - SIGPIPE is no longer ignored, unless the process started that way.
/// - SIGSEGV and SIGBUS lose their handlers, and this thread its alternate signal stack.
/// - Those of descriptors 0 to 2 that were closed at the start are closed again.
///
/// Call it on the main thread of a program that stands in for `lua`, just before
/// [`CommandLine::run`](super::CommandLine::run). Only the first call has an effect.
pub fn restore_process() {
    static RESTORE: Once = Once::new();
    RESTORE.call_once(|| START.get().into_iter().for_each(Start::restore));
}

impl Start {
    fn restore(&self) {
        // SAFETY: default actions run no code and need no stack. The runtime opened the descriptors
        // only to fill their numbers, and Rust's standard streams tolerate closed ones.
        unsafe {
            if !self.sigpipe_ignored && action(libc::SIGPIPE).sa_sigaction == libc::SIG_IGN {
                libc::signal(libc::SIGPIPE, libc::SIG_DFL);
            }
            for (signal, _) in FAULTS.into_iter().zip(self.default_faults).filter(|it| it.1) {
                libc::signal(signal, libc::SIG_DFL);
            }
            if !self.has_signal_stack {
                let disabled = libc::stack_t { ss_flags: libc::SS_DISABLE, ..signal_stack() };
                libc::sigaltstack(&disabled, ptr::null_mut());
            }
            for (number, _) in (0..).zip(self.closed).filter(|it| it.1) {
                libc::close(number);
            }
        }
    }
}

/// The present action of a signal.
pub(super) fn action(signal: c_int) -> libc::sigaction {
    // SAFETY: all zeros is a valid action, and the call only fills it in.
    unsafe {
        let mut action = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        action
    }
}

/// This thread's alternate signal stack.
fn signal_stack() -> libc::stack_t {
    // SAFETY: all zeros is a valid `stack_t`, and the call only fills it in.
    unsafe {
        let mut stack = mem::zeroed();
        libc::sigaltstack(ptr::null(), &mut stack);
        stack
    }
}
