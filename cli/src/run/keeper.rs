//! The command's parent, which adopts its orphans and passes signals on to it.
//!
//! As their ancestor, it is how the recorder tells the processes that may join, and when the last has
//! ended.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use rustix::process::{self, WaitOptions};

use super::relay::Relay;
use super::signals::{Channel, Signal, Signals, kill};
use super::terminal::Terminal;

// The first number of a message to the stand-in. The second is a wait status, or for the last an error.
pub const ENDED_LAST: i32 = 0;
pub const ENDED_BEFORE_OTHERS: i32 = 1;
pub const NOT_STARTED: i32 = 2;

/// How long the command's last children get to end too, as when one signal has ended them all.
const STRAGGLERS: Duration = Duration::from_millis(200);

/// Variables by which systemd tells a service which process they are meant for.
const ADDRESSED: [&str; 3] = ["LISTEN_PID", "WATCHDOG_PID", "SYSTEMD_EXEC_PID"];

pub struct Keeper<'a> {
    pub stand_in: i32,
    pub channel: Channel,
    pub signals: Signals,
    /// Stays open until the last descendant has ended, and hangs up when the recorder has.
    pub recorder: BorrowedFd<'a>,
}

impl Keeper<'_> {
    /// Does all the keeper's work.
    ///
    /// # Safety
    ///
    /// The process has no other thread, and never returns to the code that it was forked from.
    pub unsafe fn run(self, command: Command) {
        let _ = process::set_child_subreaper(Some(process::getpid()));
        // SAFETY: with no other thread, the child may run any code.
        let child = match unsafe { libc::fork() } {
            -1 => return self.not_started(io::Error::last_os_error()),
            0 => return self.not_started(self.become_command(command)),
            child => child,
        };
        // The command has not got the signals that came before it existed, so these are no twins.
        while self.signals.next().is_some() {}
        let wants_terminal = Terminal::is_wanted(self.stand_in);
        let _ = rustix::thread::set_name(c"opscope-keeper");
        let _ = std::env::set_current_dir("/");
        let kept = [self.channel.as_fd(), self.signals.as_fd(), self.recorder];
        // SAFETY: the caller vouches that the owners of the others never run again.
        let _ = unsafe { opscope_std::close_descriptors_except(&kept.map(|it| it.as_raw_fd())) };

        let status = self.tend(child, wants_terminal.then(|| Terminal::open(child)).flatten());
        let others_run = self.reap_all(Some(STRAGGLERS));
        let _ = process::setsid();
        self.channel.send([if others_run { ENDED_BEFORE_OTHERS } else { ENDED_LAST }, status]);
        self.reap_all(None);
    }

    fn not_started(&self, error: io::Error) {
        self.channel.send([NOT_STARTED, error.raw_os_error().unwrap_or(libc::EINVAL)]);
    }

    /// Gives the process what the stand-in started with, and replaces it by the command.
    fn become_command(&self, mut command: Command) -> io::Error {
        let is_ours = |name: &&str| std::env::var(name) == Ok(self.stand_in.to_string());
        let own_id = std::process::id().to_string();
        command.envs(ADDRESSED.into_iter().filter(is_ours).map(|name| (name, &own_id)));
        opscope_lua::standalone::restore_process();
        // SAFETY: the process has no other thread.
        unsafe { command.pre_exec(self.signals.restorer()) }.exec()
    }

    /// Passes signals on until the command ends, and returns its wait status.
    fn tend(&self, command: i32, terminal: Option<Terminal>) -> i32 {
        let (mut relay, mut channel) = (Relay::new(command, self.stand_in), Some(&self.channel));
        loop {
            terminal.iter().for_each(Terminal::follow);
            let changes = WaitOptions::NOHANG | WaitOptions::UNTRACED | WaitOptions::CONTINUED;
            while let Ok(Some((child, status))) = process::wait(changes) {
                if child.as_raw_pid() != command {
                    continue;
                }
                if status.exited() || status.signaled() {
                    // Someone may have killed a command that was stopped.
                    channel.inspect(|_| kill(self.stand_in, libc::SIGCONT));
                    return status.as_raw();
                }
                channel.inspect(|_| relay.command_is_stopped(status.stopped()));
            }
            relay.act();
            let due =
                relay.next_due().into_iter().chain(terminal.iter().map(Terminal::next_due)).min();
            if self.wait(channel.map(|it| (it.as_fd(), PollFlags::IN)), due) {
                match self.channel.receive() {
                    Some([number, sender]) => relay.reported(Signal { number, sender }),
                    // Only SIGKILL ends the stand-in before the command, and it was meant for that.
                    None => {
                        kill(command, libc::SIGKILL);
                        channel = None;
                    }
                }
            }
            std::iter::from_fn(|| self.signals.next()).for_each(|signal| relay.received(signal));
        }
    }

    /// Waits for all descendants to end, and returns `true` if `limit` passes or the recorder ends first.
    fn reap_all(&self, limit: Option<Duration>) -> bool {
        let start = Instant::now();
        loop {
            while self.signals.next().is_some() {}
            match process::wait(WaitOptions::NOHANG) {
                Ok(Some(_)) | Err(Errno::INTR) => continue,
                Ok(None) => {}
                Err(_) => return false,
            }
            let left = limit.map(|limit| limit.saturating_sub(start.elapsed()));
            if left == Some(Duration::ZERO)
                || self.wait(Some((self.recorder, PollFlags::empty())), left)
            {
                return true;
            }
        }
    }

    /// Waits for a signal, for `limit` at most, or for an event of `other`. Returns whether it had one.
    fn wait(&self, other: Option<(BorrowedFd<'_>, PollFlags)>, limit: Option<Duration>) -> bool {
        let mut sources = vec![PollFd::new(&self.signals, PollFlags::IN)];
        sources.extend(other.map(|(source, events)| PollFd::from_borrowed_fd(source, events)));
        let _ = poll(&mut sources, limit.and_then(|limit| limit.try_into().ok()).as_ref());
        sources.get(1).is_some_and(|other| !other.revents().is_empty())
    }
}
