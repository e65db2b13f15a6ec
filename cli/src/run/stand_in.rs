//! Makes the process that the shell started look like the command: it hands its signals on, and ends
//! as the command does.

use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::process::ExitStatusExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::{Command, ExitStatus};
use std::{mem, ptr, thread};

use opscope_std::Tree;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{self, DumpableBehavior, Pid, WaitOptions};

use super::keeper::{ENDED_BEFORE_OTHERS, Keeper, NOT_STARTED};
use super::signals::{Channel, Signals};

pub struct StandIn {
    /// The keeper's process id.
    pub keeper: i32,
    channel: Channel,
    signals: Signals,
}

/// How the command has ended.
pub struct End {
    pub status: ExitStatus,
    /// Whether processes that it started are still running.
    pub others_run: bool,
}

impl StandIn {
    /// Starts the keeper, which starts `command`. From here on all signals are blocked.
    ///
    /// # Safety
    ///
    /// The process has no other thread. Of its descriptors it uses only standard error and the tree's
    /// from now on: the command must be alone in having the others.
    pub unsafe fn start(command: Command, tree: &Tree) -> io::Result<Self> {
        let (signals, (channel, keepers)) = (Signals::take_over()?, Channel::pair()?);
        let stand_in = process::getpid().as_raw_pid();
        // SAFETY: with no other thread the child may run any code, and it leaves by `_exit`.
        let keeper = unsafe {
            match libc::fork() {
                -1 => return Err(io::Error::last_os_error()),
                0 => {
                    drop(channel);
                    let keeper =
                        Keeper { stand_in, channel: keepers, signals, recorder: tree.as_fd() };
                    tree.admit_descendants_of(std::process::id());
                    let _ = catch_unwind(AssertUnwindSafe(|| keeper.run(command)));
                    libc::_exit(0)
                }
                keeper => keeper,
            }
        };
        drop(keepers);
        let stderr = rustix::stdio::stderr();
        let kept =
            [channel.as_fd(), signals.as_fd(), tree.as_fd(), stderr].map(|it| it.as_raw_fd());
        // SAFETY: the caller vouches that nothing uses the others.
        let _ = unsafe { opscope_std::close_descriptors_except(&kept) };
        Ok(Self { keeper, channel, signals })
    }

    /// Hands signals on until the command has ended, or has failed to start.
    pub fn wait(&self) -> io::Result<End> {
        loop {
            let mut sources = [
                PollFd::new(&self.channel, PollFlags::IN),
                PollFd::new(&self.signals, PollFlags::IN),
            ];
            let _ = poll(&mut sources, None);
            while let Some(signal) = self.signals.next() {
                if signal.sender != self.keeper && signal.number != libc::SIGCHLD {
                    self.channel.send([signal.number, signal.sender]);
                }
            }
            if !sources[0].revents().is_empty() {
                break;
            }
        }
        let (kind, status) = match self.channel.receive() {
            Some([NOT_STARTED, error]) => return Err(io::Error::from_raw_os_error(error)),
            Some([kind, status]) => (kind, status),
            // The keeper was killed, and the command's status is lost with it.
            None => {
                let ended = process::waitpid(Pid::from_raw(self.keeper), WaitOptions::empty())?;
                (ENDED_BEFORE_OTHERS, ended.map_or(libc::SIGKILL, |(_, status)| status.as_raw()))
            }
        };
        Ok(End { status: ExitStatus::from_raw(status), others_run: kind == ENDED_BEFORE_OTHERS })
    }
}

/// Does `work`, unless someone loses patience with it, and ends the process with `status`.
pub fn end_after(status: ExitStatus, work: impl FnOnce()) -> ! {
    let _ = thread::Builder::new().spawn(move || {
        // SAFETY: the set is filled before it is read.
        while unsafe { libc::sigwaitinfo(&set_of(&[libc::SIGINT, libc::SIGQUIT]), ptr::null_mut()) }
            < 0
        {}
        end(status)
    });
    work();
    end(status)
}

fn end(status: ExitStatus) -> ! {
    if let Some(signal) = status.signal() {
        // The command's own core dump is the one that is wanted.
        let _ = process::set_dumpable_behavior(DumpableBehavior::NotDumpable);
        // SAFETY: the default action runs no code, and the set is a valid one.
        unsafe {
            libc::signal(signal, libc::SIG_DFL);
            libc::pthread_sigmask(libc::SIG_UNBLOCK, &set_of(&[signal]), ptr::null_mut());
            libc::raise(signal);
        }
        // The first process of a container is immune to its own signals.
        std::process::exit(128 + signal);
    }
    std::process::exit(status.code().unwrap_or(1))
}

fn set_of(signals: &[i32]) -> libc::sigset_t {
    // SAFETY: all bits zero is an empty set.
    unsafe {
        let mut set = mem::zeroed();
        signals.iter().for_each(|&signal| _ = libc::sigaddset(&mut set, signal));
        set
    }
}
