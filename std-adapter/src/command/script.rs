//! Linux: records this process from another, and waits for that recorder at `exit`.

use std::fs::File;
use std::io::{self, PipeWriter, Read, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::sync::Arc;

use super::{Command, Outcome, Report, detach, flush_standard_output, run_beside_exit};
use crate::error::Error;
use crate::handover::{Listener, SCRIPT_RECORDER};
use crate::options::Plan;
use crate::profiler::{GLOBAL, Profiler};
use crate::recorder::server::{Newcomer, Reception, close_standard_error};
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
pub(super) unsafe fn record(
    command: &Command,
    plan: Plan,
    file: &File,
    report: Report,
) -> Result<bool, Error> {
    let (Ok(memory), Ok((listener, door)), Ok((mut ready, signal))) =
        (region::file::create(), Listener::open(), io::pipe())
    else {
        return Ok(false);
    };
    let (wants, began, region) = (plan.wants(), plan.began, memory.as_fd());
    let run = move || {
        run_recorder(
            (command, report),
            plan,
            file.try_clone()?,
            listener,
            region.try_clone_to_owned()?,
            signal,
        )
    };
    // SAFETY: the caller vouches that this is the only thread.
    if unsafe { detach::start(run) }.is_err() {
        return Ok(false);
    }

    let registry = Registry::new(Region::shared(&memory).map_err(Error::Spawn)?, false);
    let mut control = hold(&registry.control);
    registry.begin(wants, began);
    if ready.read_exact(&mut [0]).is_err() {
        registry.end();
        return Ok(false);
    }
    // SAFETY: the caller vouches that this is the only thread.
    unsafe { std::env::set_var(SCRIPT_RECORDER, door.to_text()) };
    control.door = Some(door);
    control.at_exit = Some(Arc::new(exit_hook(registry, command, report)));
    Registry::watch_exit();
    GLOBAL.get_or_init(|| Profiler::with_registry(registry));
    Ok(true)
}

/// The recorder's process, from start to end. It writes a byte to `ready` once it samples.
fn run_recorder(
    (command, report): (&Command, Report),
    plan: Plan,
    file: File,
    listener: Listener,
    region: OwnedFd,
    mut ready: PipeWriter,
) -> io::Result<()> {
    detach::leave_the_program(&[
        file.as_raw_fd(),
        listener.as_fd().as_raw_fd(),
        region.as_raw_fd(),
        ready.as_raw_fd(),
    ])?;
    // The script may move the file, or change directory.
    let whole_path = std::path::absolute(&command.path)?;
    let summarised =
        command.open_for_summary(&whole_path).filter(|_| command.options.keep.is_none());
    let (pid, region) = (plan.process, Region::received(region)?);
    let (mut server, mut reception) =
        (detach::start_server(command, plan, file)?, Reception::new(listener));
    let script = server.follow(Newcomer { parent: None, pid, region, awaits_summary: true })?;
    ready.write_all(&[1])?;
    drop(ready);

    while server.follows(script.number) && !server.is_interrupted() {
        reception.serve(&mut server, None);
    }
    reception.catch_up(&mut server);
    let goes_on = reception.has_work(&server) && !server.is_interrupted();
    let written = match goes_on {
        true => server.flush(Some(&script)),
        false => reception.finish(&mut server, Some(&script)),
    };
    let header = script.region.header();
    // A bounded file is replaced from time to time.
    let summarised = summarised.or_else(|| command.open_for_summary(&whole_path));
    let mut summarised = summarised.map(|file| Watched(file, || header.progress.increment()));
    let recording =
        written.map(|()| summarised.as_mut().map(|file| file as _)).map_err(Error::Write);
    report(Outcome { path: &command.path, recording, running: server.running() });
    close_standard_error();
    header.may_exit.set(Header::YES);
    header.reply.ring();

    while goes_on && reception.has_work(&server) && !server.is_interrupted() {
        reception.serve(&mut server, None);
    }
    // Nobody is left to tell of a failure. A reader sees that the recording is incomplete.
    reception.finish(&mut server, None)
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
fn exit_hook(
    registry: &'static Registry,
    command: &Command,
    report: Report,
) -> impl Fn() + Send + Sync + use<> {
    let (first, path, summarise) = (std::process::id(), command.path.clone(), command.summarise);
    let standard_error =
        || rustix::fs::fstat(io::stderr()).map(|file| (file.st_dev, file.st_ino)).ok();
    let original = standard_error();
    move || {
        let (header, is_first) = (registry.header(), std::process::id() == first);
        if is_first && summarise {
            flush_standard_output();
        }
        registry.announce_exit();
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
