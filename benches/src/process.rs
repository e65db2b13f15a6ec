//! What a whole process takes: time, CPU and memory.

use std::ffi::OsString;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Command, ExitStatus};
use std::time::Instant;
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

/// Times are in seconds.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
pub struct Usage {
    pub wall: f64,
    /// Of all its threads, and the children that it waited for.
    pub cpu: f64,
    /// Its peak resident memory in MiB. This is its own only if [`launch`] started it.
    pub peak: f64,
}

/// Runs `command` to its end, which must be a success.
pub fn measure(command: &mut Command) -> Result<Usage> {
    let start = Instant::now();
    let program = command.get_program().display().to_string();
    let id = command.spawn().with_context(|| format!("cannot start {program}"))?.id();
    let mut status = 0;
    // SAFETY: all bits zero is a valid `rusage`, and the call writes only to its arguments.
    let (waited, usage) = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        (libc::wait4(id as libc::pid_t, &mut status, 0, &mut usage), usage)
    };
    let wall = start.elapsed().as_secs_f64();
    ensure!(waited > 0, io::Error::last_os_error());
    ensure!(status == 0, "{program} ended with {}", ExitStatus::from_raw(status));
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    let cpu = seconds(usage.ru_utime) + seconds(usage.ru_stime);
    Ok(Usage { wall, cpu, peak: usage.ru_maxrss as f64 / 1024.0 })
}

#[derive(clap::Args)]
pub struct Launch {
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
    let usage = measure(&mut command)?;
    Ok(fs::write(&launch.usage, serde_json::to_vec(&usage)?)?)
}
