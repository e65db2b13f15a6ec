//! Decides which of the processes that connect to the recorder may join the recording.
//!
//! Anyone on the machine can connect. A process may join only if, by the kernel's word, it descends
//! from one that is followed, or from the root of a tree that is being recorded.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Instant;

use opscope_format::record;

use super::{Newcomer, Server};
use crate::handover::{Listener, Message, Origin, PATIENCE, Visitor, Welcome};
use crate::recorder::Target;
use crate::region::Region;
use crate::region::layout::Header;
use crate::system::process_stat;

/// The most ancestors that are looked at, since ids that are used again could form a cycle.
const MOST_ANCESTORS: usize = 1024;

pub(crate) struct Reception {
    listener: Listener,
    /// The process whose descendants may all join. It adopts their orphans.
    pub(crate) root: Option<u32>,
    /// The connections that are accepted, and whose message has yet to come.
    expected: Vec<Expected>,
}

struct Expected {
    visitor: Visitor,
    descent: Descent,
    since: Instant,
}

/// How a process descends from the recording.
#[derive(Clone, Copy)]
struct Descent {
    /// The number of the nearest process that is followed: the process itself, or an ancestor.
    parent: Option<u32>,
    /// The child of that ancestor from which it descends.
    through: Option<u32>,
}

impl Reception {
    pub(crate) fn new(listener: Listener) -> Self {
        Self { listener, root: None, expected: Vec::new() }
    }

    /// Whether any process is followed, or is about to be.
    pub(crate) fn has_work(&self, server: &Server) -> bool {
        server.running() != 0 || !self.expected.is_empty()
    }

    /// Waits for something to happen, and deals with it. Returns whether `other` has become readable.
    pub(crate) fn serve(&mut self, server: &mut Server, other: Option<BorrowedFd<'_>>) -> bool {
        let visitors = self.expected.iter().map(|it| it.visitor.as_fd());
        let sources = other.into_iter().chain([self.listener.as_fd()]).chain(visitors);
        let limit = self.expected.first().map(|it| PATIENCE.saturating_sub(it.since.elapsed()));
        let (ended, is_first_ready) = server.wait(sources, limit);
        // A process may have forked just before it ended, and is known until that child is in.
        self.admit_arrivals(server);
        server.forget(ended);
        is_first_ready && other.is_some()
    }

    /// Serves until all that has been forked or has ended by now is dealt with.
    pub(crate) fn catch_up(&mut self, server: &mut Server) {
        self.admit_arrivals(server);
        let now = Instant::now();
        while (server.has_one_ending() || self.expected.first().is_some_and(|it| it.since <= now))
            && !server.is_interrupted()
        {
            self.serve(server, None);
        }
    }

    /// [`Server::finish`], after which no process waits to be recorded.
    pub(crate) fn finish(
        &mut self,
        server: &mut Server,
        waiting: Option<&Target>,
    ) -> io::Result<()> {
        self.turn_away_arrivals();
        server.finish(waiting)
    }

    /// Tells each process that is forked from now on that nothing records it.
    fn turn_away_arrivals(&mut self) {
        self.listener.shut();
        let waiting = std::iter::from_fn(|| self.listener.accept()).map(|(visitor, _)| visitor);
        for visitor in self.expected.drain(..).map(|it| it.visitor).chain(waiting) {
            // A message that has not come yet now fails, which tells its sender the same.
            let _ = rustix::net::shutdown(&visitor, rustix::net::Shutdown::Read);
            if let Message::Region { origin: Origin::Forked, file, .. } = visitor.message()
                && let Ok(region) = Region::received(file)
            {
                region.header().recorder.set(Header::RECORDER_GONE);
            }
        }
    }

    fn admit_arrivals(&mut self, server: &mut Server) {
        loop {
            let arrival = self.listener.accept();
            // A child sends its region before it can fork, so it is in before its own fork is judged.
            self.expected = self.expected.drain(..).filter_map(|it| it.hear(server)).collect();
            let Some((visitor, pid)) = arrival else { return };
            let (descent, since) = (self.descent(server, pid), Instant::now());
            self.expected.extend(descent.map(|descent| Expected { visitor, descent, since }));
        }
    }

    fn descent(&self, server: &Server, mut pid: u32) -> Option<Descent> {
        let mut through = None;
        for _ in 0..MOST_ANCESTORS {
            let parent = server.number_of(pid);
            if parent.is_some() || self.root == Some(pid) && through.is_some() {
                return Some(Descent { parent, through });
            }
            through = Some(pid);
            pid = process_stat(pid, 4)?.try_into().ok()?;
        }
        None
    }
}

impl Expected {
    /// Acts on the message, or gives the connection back if that is still to come.
    fn hear(self, server: &mut Server) -> Option<Self> {
        let parent = self.descent.parent;
        let admitted = match self.visitor.message() {
            Message::NothingYet if self.since.elapsed() < PATIENCE => return Some(self),
            Message::Closed => Ok(()),
            Message::NothingYet | Message::Unusable => Err(io::ErrorKind::InvalidData.into()),
            Message::Region { origin, pid, file } => {
                Region::received(file).and_then(|region| self.admit(server, origin, pid, region))
            }
        };
        if admitted.is_err() {
            let process = parent.unwrap_or_default();
            server.recorder.put(record::Unrecorded { process, children: 1 });
        }
        None
    }

    fn admit(
        self,
        server: &mut Server,
        origin: Origin,
        pid: u32,
        region: Region,
    ) -> io::Result<()> {
        let Descent { parent, through } = self.descent;
        server.follow(Newcomer { parent, pid, region, awaits_summary: false })?;
        if origin == Origin::Forked {
            return Ok(());
        }
        parent.zip(through).inspect(|&(parent, child)| server.recorder.found_child(parent, child));
        let plan = &server.recorder.plan;
        self.visitor.welcome(Welcome { wants: plan.wants(), began: plan.began })
    }
}
