//! Linux: starts the recorder's process, apart from the program.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::panic::{AssertUnwindSafe, catch_unwind};

use rustix::process::{self, Pid, Resource, WaitOptions};

use super::Command;
use crate::options::Plan;
use crate::recorder::file::FileSink;
use crate::recorder::server::Server;
use crate::recorder::{Recorder, thread};

/// Runs `work` with all signals blocked, in a process that is no child for the program to wait for.
///
/// # Safety
///
/// The process has no other thread.
pub(super) unsafe fn start(work: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    // SAFETY: the caller vouches that this is the only thread.
    thread::without_signals(|| unsafe { start_orphan(work) })
}

/// In the recorder's process, starts recording to `file`, and lets go of the program's folder.
pub(super) fn start_server(command: &Command, plan: Plan, file: File) -> io::Result<Server> {
    let sink = FileSink::new(file, &command.path, command.options.keep, false);
    let recorder = Recorder::new(plan, Box::new(sink));
    let _ = std::env::set_current_dir("/");
    Server::start(recorder, command.forms, command.counters)
}

/// Runs `work` in a grandchild, unless orphans come back to this process, as they do to the first of a
/// container. It is then a child that ends without a signal, which `wait` does not see.
///
/// # Safety
///
/// The process has no other thread, and all signals are blocked.
unsafe fn start_orphan(work: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    // SAFETY: all bits zero is an empty set, which the first call fills in.
    let child_signal_was_pending = unsafe {
        let mut pending = std::mem::zeroed();
        libc::sigpending(&mut pending) == 0 && libc::sigismember(&pending, libc::SIGCHLD) == 1
    };
    let adopts_orphans =
        std::process::id() == 1 || process::child_subreaper().is_ok_and(|it| it.is_some());
    // SAFETY: with no other thread, no lock is held in a child, which may therefore run any code. It
    // leaves by `_exit`, so the program's exit handlers and buffers stay the program's. A `clone`
    // whose arguments are all zero is a `fork` without the signal.
    let child = unsafe {
        let none: libc::c_long = 0;
        match if adopts_orphans {
            libc::syscall(libc::SYS_clone, none, none, none, none, none) as _
        } else {
            libc::fork()
        } {
            -1 => return Err(io::Error::last_os_error()),
            0 => {
                if adopts_orphans || libc::fork() == 0 {
                    let _ = catch_unwind(AssertUnwindSafe(work));
                }
                libc::_exit(0)
            }
            _ if adopts_orphans => return Ok(()),
            child => child,
        }
    };
    let _ = process::waitpid(Pid::from_raw(child), WaitOptions::empty());
    if child_signal_was_pending {
        return Ok(());
    }
    // SAFETY: all bits zero is an empty set and no time to wait. This takes the child's SIGCHLD, which
    // would stay pending in a program that started with it blocked.
    unsafe {
        let mut signals = std::mem::zeroed();
        libc::sigaddset(&mut signals, libc::SIGCHLD);
        libc::sigtimedwait(&signals, std::ptr::null_mut(), &std::mem::zeroed());
    }
    Ok(())
}

/// Leaves the program's session, and closes all its descriptors but standard error and `kept`.
pub(super) fn leave_the_program(kept: &[RawFd]) -> io::Result<()> {
    process::setsid()?;
    rustix::thread::set_name(c"opscope-record")?;
    // SAFETY: this process never returns to the code that owns the other descriptors.
    unsafe { close_descriptors_except(&[kept, &[libc::STDERR_FILENO]].concat()) }?;
    raise_limits();
    Ok(())
}

/// The program's soft limits are not meant for the recorder.
pub(super) fn raise_limits() {
    for resource in [Resource::Nofile, Resource::As, Resource::Data] {
        let limit = process::getrlimit(resource);
        let _ = process::setrlimit(resource, process::Rlimit { current: limit.maximum, ..limit });
    }
    #[cfg(target_env = "gnu")]
    if process::getrlimit(Resource::As).current.is_some() {
        // SAFETY: the call only sets an option. Each thread's own arena would take 64 MiB of addresses.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, 1) };
    }
}

/// Closes all descriptors but `kept`. A standard one gets `/dev/null`, so that no file takes its number.
///
/// # Safety
///
/// Nothing uses or closes the others afterwards.
pub unsafe fn close_descriptors_except(kept: &[RawFd]) -> io::Result<()> {
    let names = std::fs::read_dir("/proc/self/fd")?
        .filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    let open: Vec<RawFd> = names.filter_map(|name| name.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|it| !kept.contains(it)) {
        // SAFETY: the caller vouches for it.
        unsafe { libc::close(descriptor) };
    }
    while let Ok(null) = File::options().read(true).write(true).open("/dev/null")
        && null.as_raw_fd() <= libc::STDERR_FILENO
    {
        std::mem::forget(null);
    }
    Ok(())
}
