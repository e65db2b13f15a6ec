//! Decides, in the keeper, which of the stand-in's signals the command has yet to get.
//!
//! A signal to the process group, such as Ctrl-C's, reaches the command by itself, and one to the
//! stand-in alone does not. The stand-in cannot tell the two apart. The keeper is in the same group,
//! and so passes on only the signals of which it has not got a *twin* itself.

use std::time::{Duration, Instant};

use libc::{SIGCHLD, SIGCONT, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU};
use rustix::process::{self, Pid};

use super::signals::{Signal, kill};

/// How long a reported signal waits for its twin. A service manager signals each process in turn.
const TWIN_WAIT: Duration = Duration::from_millis(25);
/// How long the stand-in may take to act on a signal.
const LONGEST_DELAY: Duration = Duration::from_secs(2);

pub struct Relay {
    command: i32,
    stand_in: i32,
    /// The signals without a twin so far: the keeper's own, and those of the stand-in.
    received: Vec<(Signal, Instant)>,
    reported: Vec<(Signal, Instant)>,
    /// When the command went on after a stop, while the stand-in may yet have to follow.
    continued: Option<Instant>,
}

impl Relay {
    pub fn new(command: i32, stand_in: i32) -> Self {
        Self { command, stand_in, received: Vec::new(), reported: Vec::new(), continued: None }
    }

    pub fn received(&mut self, signal: Signal) {
        if signal.number != SIGCHLD {
            self.received.push((signal, Instant::now()));
        }
    }

    pub fn reported(&mut self, signal: Signal) {
        self.reported.push((signal, Instant::now()));
    }

    /// Makes the stand-in stop and go on with the command, since that is the process that a shell watches.
    pub fn command_is_stopped(&mut self, is_stopped: bool) {
        // Stopping and going on discard the pending signals of the other kind, which then go unreported.
        let discarded: &[_] = if is_stopped { &[SIGCONT] } else { &[SIGTSTP, SIGTTIN, SIGTTOU] };
        self.received.retain(|(signal, _)| !discarded.contains(&signal.number));
        self.continued = (!is_stopped).then(Instant::now);
        if is_stopped {
            kill(self.stand_in, SIGSTOP);
        }
    }

    /// The time until [`Relay::act`] may have something to do.
    pub fn next_due(&self) -> Option<Duration> {
        let oldest = self.reported.first().map(|(_, at)| TWIN_WAIT.saturating_sub(at.elapsed()));
        oldest.or(self.continued.map(|_| TWIN_WAIT))
    }

    /// Sends the signals that are due.
    pub fn act(&mut self) {
        let Self { command, received, .. } = self;
        received.retain(|(_, at)| at.elapsed() < LONGEST_DELAY);
        self.reported.retain(|&(signal, at)| {
            let twin = received.iter().position(|it| it.0 == signal).map(|at| received.remove(at));
            let is_settled = twin.is_some() || at.elapsed() >= TWIN_WAIT;
            let group = process::getpgid(Pid::from_raw(*command)).map_or(0, Pid::as_raw_pid);
            match twin {
                None if is_settled => kill(*command, signal.number),
                // In a plain run, the group that the command has made would be the job's.
                Some(_) if group == *command => kill(-group, signal.number),
                Some(_) if group != process::getpgrp().as_raw_pid() => {
                    kill(*command, signal.number)
                }
                _ => {}
            }
            !is_settled
        });
        // A SIGCONT that the stand-in does not need could discard the next SIGTSTP that it gets.
        self.continued = self.continued.filter(|at| at.elapsed() < LONGEST_DELAY);
        if self.continued.take_if(|_| is_stopped(self.stand_in)).is_some() {
            kill(self.stand_in, SIGCONT);
        }
    }
}

fn is_stopped(process: i32) -> bool {
    let stat = std::fs::read_to_string(format!("/proc/{process}/stat")).unwrap_or_default();
    stat.rsplit_once(") ").is_some_and(|(_, rest)| rest.starts_with('T'))
}
