//! What a whole process takes: time, CPU and memory.

use std::ffi::OsString;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};
use std::time::Instant;
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::footprint;

const ANY_CHILD: libc::pid_t = -1;

/// Times are in seconds.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
pub struct Usage {
    pub wall: f64,
    /// Of all its threads, and of the processes that it started, such as a recorder.
    pub cpu: f64,
    /// Its peak resident memory in MiB, plus that of each process that it detached. This is right
    /// only if [`launch`] started it, and counts a shared page twice unless that watched it.
    pub peak: f64,
}

/// Runs `command` to its end, which must be a success, and then waits for the processes that it
/// detached. The wall time is that of the command alone. The caller has no other children.
pub fn measure(command: &mut Command) -> Result<Usage> {
    adopt_orphans()?;
    let start = Instant::now();
    let program = command.get_program().display().to_string();
    let id = command.spawn().with_context(|| format!("cannot start {program}"))?.id();
    let mut usage = Usage::default();
    let status = usage.add_child(id as libc::pid_t)?;
    usage.wall = start.elapsed().as_secs_f64();
    while usage.add_child(ANY_CHILD).is_ok() {}
    ensure!(status.success(), "{program} ended with {status}");
    Ok(usage)
}

/// Makes a detached process, as a recorder is, a child of this one.
pub fn adopt_orphans() -> Result<()> {
    #[cfg(target_os = "linux")]
    // SAFETY: the call takes no pointer.
    unsafe {
        ensure!(libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1) == 0, io::Error::last_os_error());
    }
    Ok(())
}

/// The CPU time so far of a process that is running, with all its threads, in seconds.
#[cfg(target_os = "linux")]
pub fn cpu_seconds(id: u32) -> Result<f64> {
    let (mut clock, mut time) = (0, libc::timespec::default());
    // SAFETY: the calls write only to their arguments.
    let is_read = unsafe {
        libc::clock_getcpuclockid(id as libc::pid_t, &mut clock) == 0
            && libc::clock_gettime(clock, &mut time) == 0
    };
    ensure!(is_read, "process {id} has ended");
    Ok(time.tv_sec as f64 + time.tv_nsec as f64 / 1e9)
}

#[cfg(not(target_os = "linux"))]
pub fn cpu_seconds(_: u32) -> Result<f64> {
    anyhow::bail!("reading another process's CPU time needs Linux")
}

/// A child that runs beside the benchmark, until it is dropped.
pub struct Background(Child);

impl Background {
    /// Starts it in a process group of its own, since a server may signal its whole group.
    pub fn start(command: &mut Command) -> Result<Self> {
        adopt_orphans()?;
        let program = command.get_program().display().to_string();
        command
            .process_group(0)
            .spawn()
            .map(Self)
            .with_context(|| format!("cannot start {program}"))
    }

    pub fn id(&self) -> u32 {
        self.0.id()
    }

    pub fn has_succeeded(&mut self) -> bool {
        self.0.wait().is_ok_and(|status| status.success())
    }

    pub fn is_running(&mut self) -> bool {
        matches!(self.0.try_wait(), Ok(None))
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        if self.is_running() {
            // SAFETY: the call takes no pointer, and the id is that of a child not yet waited for.
            unsafe { libc::kill(self.id() as libc::pid_t, libc::SIGTERM) };
            let _ = self.0.wait();
        }
    }
}

impl Usage {
    /// Waits for a child to end, and adds its CPU time and memory.
    fn add_child(&mut self, id: libc::pid_t) -> io::Result<ExitStatus> {
        let mut status = 0;
        // SAFETY: all bits zero is a valid `rusage`, and the call writes only to its arguments.
        let (waited, usage) = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            (libc::wait4(id, &mut status, 0, &mut usage), usage)
        };
        if waited < 0 {
            return Err(io::Error::last_os_error());
        }
        let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
        self.cpu += seconds(usage.ru_utime) + seconds(usage.ru_stime);
        self.peak += usage.ru_maxrss as f64 / 1024.0;
        Ok(ExitStatus::from_raw(status))
    }
}

#[derive(clap::Args)]
pub struct Launch {
    /// Take the peak memory from readings during the run, in which a shared page counts once
    #[arg(long)]
    watch: bool,
    /// Where to write what it took, as JSON
    usage: PathBuf,
    program: OsString,
    #[arg(allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

/// Measures a command from a process that has next to no memory, since Linux starts a child's peak
/// at its parent's size.
pub fn launch(launch: &Launch) -> Result<()> {
    let mut command = Command::new(&launch.program);
    // A hook makes it a real fork, whose child does not count this program's code as its own.
    // SAFETY: the hook does nothing.
    unsafe { command.args(&launch.arguments).pre_exec(|| Ok(())) };
    let usage = if launch.watch {
        let (usage, peak) = footprint::watch(|| measure(&mut command));
        Usage { peak, ..usage? }
    } else {
        measure(&mut command)?
    };
    Ok(fs::write(&launch.usage, serde_json::to_vec(&usage)?)?)
}
