//! Linux: starts the recorder's process, and waits for it at `exit`.

use std::fs::File;
use std::io::{self, PipeWriter, Read, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use rustix::process::{self, Pid, Resource, WaitOptions};

use super::{Command, Outcome, flush_standard_output, run_beside_exit};
use crate::error::Error;
use crate::handover::Listener;
use crate::options::Plan;
use crate::perf::{PerfEvents, PerfMeasurement};
use crate::profiler::{GLOBAL, Profiler};
use crate::recorder::file::FileSink;
use crate::recorder::server::Server;
use crate::recorder::{Recorder, thread};
use crate::region::layout::Header;
use crate::region::{self, Region};
use crate::system::hold;
use crate::vm::registry::Registry;

/// Gives the global profiler a shared region, which a new process records to `file`. Returns `false`
/// if that cannot be done here; nothing has then been written, and there is no such process.
///
/// # Safety
///
/// The process has no other thread.
pub(super) unsafe fn record(command: &Command, plan: Plan, file: &File) -> Result<bool, Error> {
    let (Ok(memory), Ok((listener, door)), Ok((mut ready, signal))) =
        (region::file::create(), Listener::open(), io::pipe())
    else {
        return Ok(false);
    };
    let (wants, began, region) = (plan.wants(), plan.began, memory.as_fd());
    let run = move || {
        run_recorder(
            command,
            plan,
            file.try_clone()?,
            listener,
            region.try_clone_to_owned()?,
            signal,
        )
    };
    // SAFETY: the caller vouches that this is the only thread.
    if thread::without_signals(|| unsafe { start_orphan(run) }).is_err() {
        return Ok(false);
    }

    let registry = Registry::new(Region::shared(memory.as_fd()).map_err(Error::Spawn)?);
    let mut control = hold(&registry.control);
    registry.begin(wants, began);
    if ready.read_exact(&mut [0]).is_err() {
        registry.end();
        return Ok(false);
    }
    control.door = Some(door);
    control.at_exit = Some(Arc::new(exit_hook(registry, command)));
    Registry::watch_exit();
    GLOBAL.get_or_init(|| Profiler::with_registry(registry));
    Ok(true)
}

/// Runs `work` in a process that is no child for the program to wait for.
///
/// That is a grandchild, unless orphans come back to this process, as they do to the first of a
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

/// The recorder's process, from start to end. It writes a byte to `ready` once it samples.
fn run_recorder(
    command: &Command,
    plan: Plan,
    file: File,
    listener: Listener,
    region: OwnedFd,
    mut ready: PipeWriter,
) -> io::Result<()> {
    leave_the_program(&[
        file.as_raw_fd(),
        listener.as_fd().as_raw_fd(),
        region.as_raw_fd(),
        ready.as_raw_fd(),
    ])?;
    // The script may move the file, or change directory.
    let summarised = command.open_for_summary(&command.path);
    let _ = std::env::set_current_dir("/");
    let (pid, region) = (plan.process, Region::received(region)?);
    let measurement =
        command.counters.then(|| PerfMeasurement::of_thread(PerfEvents::ALL, Some(pid)));
    let recorder = Recorder::new(plan, Box::new(FileSink::new(file)));
    let mut server = Server::start(recorder.clone(), listener, command.forms, pid, region)?;
    measurement.iter().for_each(PerfMeasurement::start);
    ready.write_all(&[1])?;
    drop(ready);

    server.serve_until_first_ends();
    measurement.iter().for_each(|measurement| measurement.records(|record| recorder.put(record)));
    let (running, written) = server.catch_up();
    let mut summarised = summarised.map(|file| Watched(file, || server.show_progress()));
    let recording =
        written.map(|()| summarised.as_mut().map(|file| file as _)).map_err(Error::Write);
    (command.report)(Outcome { path: &command.path, recording, running });
    server.release_first();
    server.serve_the_rest();
    Ok(())
}

/// Leaves the program's session, and closes all its descriptors but standard error and `kept`.
fn leave_the_program(kept: &[RawFd]) -> io::Result<()> {
    process::setsid()?;
    rustix::thread::set_name(c"opscope-record")?;
    let names = std::fs::read_dir("/proc/self/fd")?
        .filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    let open: Vec<RawFd> = names.filter_map(|name| name.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|it| *it != libc::STDERR_FILENO && !kept.contains(it))
    {
        // SAFETY: this process never returns to the code that owns these descriptors.
        unsafe { libc::close(descriptor) };
    }
    // The program's soft limits are not meant for the recorder.
    for resource in [Resource::Nofile, Resource::As, Resource::Data] {
        let limit = process::getrlimit(resource);
        let _ = process::setrlimit(resource, process::Rlimit { current: limit.maximum, ..limit });
    }
    #[cfg(target_env = "gnu")]
    if process::getrlimit(Resource::As).current.is_some() {
        // SAFETY: the call only sets an option. Each thread's own arena would take 64 MiB of addresses.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, 1) };
    }
    Ok(())
}

/// A file whose reading counts as the recorder's progress.
struct Watched<F>(File, F);

impl<F: Fn()> Read for Watched<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.1();
        self.0.read(buffer)
    }
}

/// What a recorded process does at `exit`. Only the first waits: a forked one leaves its region behind.
fn exit_hook(registry: &'static Registry, command: &Command) -> impl Fn() + Send + Sync + use<> {
    let (first, path, report, summarise) =
        (std::process::id(), command.path.clone(), command.report, command.summarise);
    let standard_error =
        || rustix::fs::fstat(io::stderr()).map(|file| (file.st_dev, file.st_ino)).ok();
    let original = standard_error();
    move || {
        let (header, is_first) = (registry.header(), std::process::id() == first);
        if is_first && summarise {
            flush_standard_output();
        }
        registry.stamp_leaving();
        header.exiting.set(Header::YES);
        header.bell.ring();
        if !is_first || registry.wait_for_recorder(|| header.may_exit.get() == Header::YES) {
            return;
        }
        // The program may have put a file of its own in the place of standard error.
        if summarise && standard_error() == original {
            let error =
                if header.recorder_is_gone() { Error::RecorderGone } else { Error::Stalled };
            let path = path.clone();
            let tell = move || report(Outcome { path: &path, recording: Err(error), running: 0 });
            run_beside_exit(tell);
        }
    }
}
