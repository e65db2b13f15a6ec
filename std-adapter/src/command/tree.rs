//! Linux: records all descendants of one process, for a command that is their ancestor.
//!
//! The command and the recorder talk over a pair of sockets, the *link*:
//!
//! 1. The recorder sends its process id once it is ready.
//! 2. The command sends the id of the root, whose descendants may join.
//! 3. When the program has ended, the command tells whether the root has other descendants.
//! 4. The recorder writes what it has, and sends a [`TreeOutcome`].
//! 5. It goes on until the root, which holds the command's end too, has closed that.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::path::PathBuf;

use rustix::io::{Errno, retry_on_intr};
use rustix::net::sockopt::{self, Timeout};
use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Command, detach};
use crate::error::{Error, STALL_LIMIT};
use crate::handover::{Door, Listener, SCRIPT_RECORDER, TREE_RECORDER};
use crate::options::Plan;
use crate::recorder::server::{Reception, close_standard_error};

/// The command's handle to the recorder of a tree of processes.
pub struct Tree {
    link: OwnedFd,
    door: Door,
    /// The file, with `%p` filled in.
    pub path: PathBuf,
    /// The recorder's process id. SIGTERM makes it end the recording.
    pub recorder: u32,
}

/// The state of a recording once its program has ended.
pub struct TreeOutcome {
    /// How many VMs it has.
    pub vms: u32,
    /// Whether it goes on, for processes that have outlived the program.
    pub goes_on: bool,
    /// Whether a signal to the recorder ended it before the program.
    pub is_cut_short: bool,
}

impl Command {
    /// Starts a recorder for a tree of processes.
    ///
    /// # Safety
    ///
    /// The process has no other thread, since this forks.
    pub unsafe fn record_tree(mut self) -> Result<Tree, Error> {
        let (plan, file) = self.prepare()?;
        let start = || {
            let (listener, door) = Listener::open()?;
            let (kind, flags) = (SocketType::SEQPACKET, SocketFlags::CLOEXEC);
            let (link, other_end) = net::socketpair(AddressFamily::UNIX, kind, flags, None)?;
            let plan = Plan { follows_tree: true, ..plan };
            // SAFETY: the caller vouches that this is the only thread.
            unsafe { detach::start(|| run_recorder(&self, plan, file, listener, other_end)) }?;
            let recorder = receive::<Result<u32, String>>(&link)?.map_err(io::Error::other)?;
            Ok(Tree { link, door, path: self.path.clone(), recorder })
        };
        start().map_err(Error::Spawn)
    }
}

impl Tree {
    /// Gives a program the environment in which it and its descendants join the recording.
    pub fn invite(&self, program: &mut std::process::Command) {
        program.env(TREE_RECORDER, self.door.to_text()).env_remove(SCRIPT_RECORDER);
    }

    /// Admits the descendants of `root`, which must adopt their orphans, and must keep its copy of
    /// this handle's descriptor until the last has ended.
    pub fn admit_descendants_of(&self, root: u32) {
        // A recorder that is gone shows in `finish`.
        let _ = send(&self.link, root);
    }

    /// Says that the program has ended, and waits until all that it did is written.
    pub fn finish(&self, others_run: bool) -> Result<TreeOutcome, Error> {
        let _ = send(&self.link, others_run);
        let _ = sockopt::set_socket_timeout(&self.link, Timeout::Recv, Some(STALL_LIMIT));
        let length = || fs::metadata(&self.path).map_or(0, |file| file.len());
        loop {
            let before = length();
            return match receive::<Result<(u32, bool, bool), String>>(&self.link) {
                Ok(Ok((vms, goes_on, is_cut_short))) => {
                    Ok(TreeOutcome { vms, goes_on, is_cut_short })
                }
                Ok(Err(cause)) => Err(Error::Write(io::Error::other(cause))),
                Err(error) if error.kind() != io::ErrorKind::WouldBlock => Err(Error::RecorderGone),
                Err(_) if length() != before => continue,
                Err(_) => Err(Error::Stalled),
            };
        }
    }
}

/// The command's end of the link. It hangs up when the recorder has ended.
impl AsFd for Tree {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.link.as_fd()
    }
}

fn send(link: &OwnedFd, message: impl Serialize) -> io::Result<()> {
    let bytes = postcard::to_allocvec(&message).map_err(io::Error::other)?;
    retry_on_intr(|| net::send(link, &bytes, SendFlags::NOSIGNAL))?;
    Ok(())
}

fn receive<T: DeserializeOwned>(link: &OwnedFd) -> io::Result<T> {
    let mut bytes = [0; 8192];
    let length = loop {
        match net::recv(link, &mut bytes, RecvFlags::empty()) {
            // An end that was closed with a message unread gives this once, before its own messages.
            Err(Errno::INTR | Errno::CONNRESET) => {}
            received => break received?.0,
        }
    };
    postcard::from_bytes(&bytes[..length]).map_err(|_| io::ErrorKind::UnexpectedEof.into())
}

/// The recorder's process, from start to end.
fn run_recorder(
    command: &Command,
    plan: Plan,
    file: File,
    listener: Listener,
    link: OwnedFd,
) -> io::Result<()> {
    let kept = [file.as_raw_fd(), listener.as_fd().as_raw_fd(), link.as_raw_fd()];
    let server = detach::leave_the_program(&kept).and_then(|()| {
        close_standard_error();
        detach::start_server(command, plan, file)
    });
    send(&link, server.as_ref().map(|_| std::process::id()).map_err(ToString::to_string))?;
    let (mut server, mut reception) = (server?, Reception::new(listener));
    reception.root = receive(&link).ok();

    while !server.is_interrupted() && !reception.serve(&mut server, Some(link.as_fd())) {}
    let is_cut_short = server.is_interrupted();
    let others_run = !is_cut_short && receive(&link).unwrap_or(false);
    reception.catch_up(&mut server);
    let goes_on = (others_run || reception.has_work(&server)) && !server.is_interrupted();
    let written = if goes_on { server.flush(None) } else { reception.finish(&mut server, None) };
    let outcome = written.map(|()| (server.recorder.vms(), goes_on, is_cut_short));
    let _ = send(&link, outcome.map_err(|error| error.to_string()));

    let mut root = Some(link.as_fd()).filter(|_| others_run);
    while goes_on && (root.is_some() || reception.has_work(&server)) && !server.is_interrupted() {
        if reception.serve(&mut server, root) {
            // Another process can get its id now.
            (root, reception.root) = (None, None);
        }
    }
    reception.finish(&mut server, None)
}
