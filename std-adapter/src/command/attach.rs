//! Linux: records a running program and its children, with this process for the recorder.

use std::fs;
use std::io::{self, PipeWriter, Read, Write};
use std::os::fd::AsRawFd;
use std::time::{Duration, Instant};

use super::{Command, detach};
use crate::error::Error;
use crate::options::Plan;
use crate::recorder::server::{Newcomer, Server, release_if_deserted};
use crate::recorder::thread;
use crate::region::Region;
use crate::region::layout::{Header, LAYOUT};
use crate::system::children_of;
use crate::vm::joining::ATTACH;

/// How often the recorder looks for new children, which cannot come to it.
const SEARCH_INTERVAL: Duration = Duration::from_millis(100);

impl Command {
    /// Records the process `pid` until it ends, `limit` has passed, or this process gets SIGINT, SIGTERM
    /// or SIGHUP. It calls `started` first. The program is left running.
    ///
    /// # Safety
    ///
    /// The process has no other thread, since this may fork. It ends soon after this returns.
    pub unsafe fn attach(
        &mut self,
        pid: u32,
        limit: Option<Duration>,
        started: impl FnOnce(),
    ) -> Result<(), Error> {
        let refused = |cause: String| Error::Attach { pid, cause };
        let region = find(pid).map_err(refused)?;
        let (plan, file) = self.prepare()?;
        let costs = self.options.counts || self.options.gc;
        // SAFETY: the caller vouches that this is the only thread.
        let mut guard =
            costs.then(|| unsafe { start_guard() }).transpose().map_err(Error::Spawn)?;
        thread::without_signals(|| {
            detach::raise_limits();
            let plan = Plan { process: pid, ..plan };
            let mut server = detach::start_server(self, plan, file).map_err(Error::Spawn)?;
            let mut follow = |server: &mut Server, parent, pid: u32, region| {
                guard.iter_mut().for_each(|guard| _ = guard.write_all(&pid.to_ne_bytes()));
                server.follow(Newcomer { parent, pid, region, awaits_summary: false })
            };
            follow(&mut server, None, pid, region).map_err(|cause| refused(cause.to_string()))?;
            let mut follow_children = |server: &mut Server| {
                let mut children = new_children(server);
                children.retain(|&(parent, child)| {
                    find(child)
                        .is_ok_and(|region| follow(server, Some(parent), child, region).is_ok())
                });
                children
            };
            while !follow_children(&mut server).is_empty() {}
            started();
            let start = Instant::now();
            let left =
                || limit.map_or(Duration::MAX, |limit| limit.saturating_sub(start.elapsed()));
            while server.running() != 0 && !server.is_interrupted() && !left().is_zero() {
                // Their parents have counted these as children that may be missing.
                for (parent, child) in follow_children(&mut server) {
                    server.recorder.found_child(parent, child);
                }
                let (ended, _) = server.wait([], Some(left().min(SEARCH_INTERVAL)));
                server.forget(ended);
            }
            server.finish(None).map_err(Error::Write)
        })
    }
}

/// The region of a process that can be attached to, or why it cannot.
fn find(pid: u32) -> Result<Region, String> {
    let has = |file, words: &str| {
        let text = fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default();
        text.windows(words.len()).any(|it| it == words.as_bytes())
    };
    let busy = "another recorder has it; `opscope top` shows a live recording";
    let cause = match Region::of_process(pid) {
        Ok(Some(region)) if region.header().layout.get() != LAYOUT => {
            "it embeds a release of opscope that this one cannot read"
        }
        Ok(Some(region)) if region.header().exiting.get() == Header::YES => "it is ending",
        Ok(Some(region)) if region.header().has_recorder() => busy,
        Ok(Some(region)) => return Ok(region),
        Ok(None) if has("maps", "/memfd:opscope ") => busy,
        Ok(None) if has("environ", &format!("{ATTACH}=1\0")) => {
            "it does not embed opscope, has made no VM yet, or may not have System V shared memory; \
             `opscope run` profiles a program that uses the system's Lua"
        }
        Ok(None) => {
            "it was not started with OPSCOPE_ATTACH=1; start a program that embeds opscope with that, \
             or any program under `opscope run`"
        }
        Err(error) => match error.kind() {
            io::ErrorKind::NotFound => "there is no such process",
            io::ErrorKind::PermissionDenied => "that needs its own user, or root",
            io::ErrorKind::CrossesDevices => "it is in another container; attach from inside that",
            _ => return Err(error.to_string()),
        },
    };
    Err(cause.into())
}

/// The children that are not followed of the processes that are, each after its parent's number.
fn new_children(server: &Server) -> Vec<(u32, u32)> {
    let children = |(number, pid)| children_of(pid).into_iter().map(move |child| (number, child));
    server.processes().flat_map(children).filter(|it| server.number_of(it.1).is_none()).collect()
}

/// Starts a process that outlasts this one, and then releases any of the processes whose ids it has been
/// sent. If the recorder were killed, they would otherwise go on counting and tracing for nobody.
///
/// # Safety
///
/// The process has no other thread.
unsafe fn start_guard() -> io::Result<PipeWriter> {
    let (mut ids, writer) = io::pipe()?;
    let guard = move || {
        detach::leave_the_program(&[ids.as_raw_fd()])?;
        crate::recorder::server::close_standard_error();
        let (mut known, mut id) = (Vec::new(), [0; 4]);
        while ids.read_exact(&mut id).is_ok() {
            known.retain(|pid| fs::exists(format!("/proc/{pid}")).unwrap_or(true));
            known.push(u32::from_ne_bytes(id));
        }
        known.into_iter().filter_map(|pid| find(pid).ok()).for_each(|it| release_if_deserted(&it));
        Ok(())
    };
    // SAFETY: the caller vouches that this is the only thread.
    unsafe { detach::start(guard) }.map(|()| writer)
}
