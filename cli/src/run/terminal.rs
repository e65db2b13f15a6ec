//! Gives the terminal to a command that moves to a process group of its own, as `timeout` does.
//!
//! A shell makes the first process of a job the leader of its group, so in a plain run such a move
//! changes nothing. Here the stand-in is that leader, and the move would put the command in the background.

use std::fs::File;
use std::os::unix::fs::FileTypeExt;
use std::time::{Duration, Instant};

use rustix::process::{self, Pid};
use rustix::termios::{tcgetpgrp, tcsetpgrp};

use super::signals::kill;

/// The controlling terminal of a job that has it to itself. It goes back to the job when dropped.
pub struct Terminal {
    device: File,
    job: Pid,
    command: Pid,
    opened: Instant,
}

impl Terminal {
    /// Whether the stand-in leads a job in which no other process, such as a pager, may need the terminal.
    pub fn is_wanted(stand_in: i32) -> bool {
        let is_pipe = |path| std::fs::metadata(path).is_ok_and(|it| it.file_type().is_fifo());
        let is_piped = is_pipe("/proc/self/fd/1") || is_pipe("/proc/self/fd/2");
        process::getpgrp().as_raw_pid() == stand_in && !is_piped
    }

    pub fn open(command: i32) -> Option<Self> {
        let (device, command) = (File::open("/dev/tty").ok()?, Pid::from_raw(command)?);
        Some(Self { device, job: process::getpgrp(), command, opened: Instant::now() })
    }

    /// The time until the next [`Terminal::follow`]. A command that moves nearly always does so at once.
    pub fn next_due(&self) -> Duration {
        (self.opened.elapsed() / 8).clamp(Duration::from_millis(2), Duration::from_secs(1))
    }

    /// Passes the terminal on if the job has it and the command has moved.
    pub fn follow(&self) {
        if tcgetpgrp(&self.device) == Ok(self.job)
            && process::getpgid(Some(self.command)) == Ok(self.command)
            && tcsetpgrp(&self.device, self.command).is_ok()
        {
            // A process that has used the terminal in the meantime was stopped for it.
            kill(-self.command.as_raw_pid(), libc::SIGCONT);
        }
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if tcgetpgrp(&self.device) == Ok(self.command) {
            let _ = tcsetpgrp(&self.device, self.job);
        }
    }
}
