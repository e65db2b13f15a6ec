//! What happens to the process: exits, kills, stops, forks, and its threads and descriptors.

use std::fs;
use std::path::Path;
use std::process::{Child, Command};
use std::time::Duration;

use opscope_report::Profile;
use opscope_std::{Birth, Deaths, Event, Options, Profiler};

use crate::child;
use crate::rig::{BY_HAND, Rig, TRACING, eventually, figures, own, read, so_far};

const FILE: &str = "a.opscope";

fn profile(path: impl AsRef<Path>) -> Profile {
    so_far(&fs::read(path).unwrap_or_default())
}

/// The entries of a folder in `/proc/self`, by the text that `name` finds for each.
fn listed(folder: &str, name: fn(&Path) -> Option<String>) -> Vec<String> {
    let entries = fs::read_dir(Path::new("/proc/self").join(folder)).unwrap();
    entries.filter_map(|entry| name(&entry.ok()?.path())).collect()
}

fn threads(prefix: &str) -> usize {
    let names = listed("task", |task| fs::read_to_string(task.join("comm")).ok());
    names.iter().filter(|name| name.starts_with(prefix)).count()
}

fn status(key: &str) -> String {
    let status = fs::read_to_string("/proc/thread-self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix(key)).unwrap();
    line.split_whitespace().next().unwrap().into()
}

/// A child that ends with the test, however that ends.
struct Running(Child);

impl Running {
    fn signal(&self, signal: i32) {
        // SAFETY: the child has not been waited for, so the id is still its own.
        assert_eq!(unsafe { libc::kill(self.0.id() as i32, signal) }, 0);
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

fn run_until_killed(name: &str) {
    let rig = Rig::on(Profiler::global().clone());
    let (_recording, code) = (opscope_std::from_env().unwrap(), rig.function(name));
    rig.vm.publish(rig.vm.enter(&code).sample(1));
    std::thread::sleep(Duration::from_secs(120));
}

#[test]
fn an_exit_or_a_panic_leaves_a_complete_recording_and_the_usual_status() {
    let mut command = child::command(|| {
        let rig = Rig::new();
        let (recording, code) =
            (rig.profiler.record_to_file(FILE, BY_HAND).unwrap(), rig.function("f"));
        let call = rig.vm.call(&code);
        call.publish(0);
        (0..5).for_each(|_| recording.tick());
        match &*std::env::var("END").unwrap() {
            "exit" => std::process::exit(7),
            "exit on a thread" => std::thread::spawn(|| std::process::exit(8)).join().unwrap(),
            "leak" => std::mem::forget(recording),
            _ => {}
        }
        panic!("in the host");
    });
    for (end, status) in [("exit", 7), ("exit on a thread", 8), ("leak", 101), ("panic", 101)] {
        let folder = tempfile::tempdir().unwrap();
        let output = command.env("END", end).current_dir(&folder).output().unwrap();
        assert_eq!(output.status.code(), Some(status), "{end}");
        let profile = profile(folder.path().join(FILE));
        assert!(profile.tables.complete(), "{end}");
        assert_eq!(own(&profile), figures([("f", 5)]));
    }
}

#[test]
fn a_killed_process_leaves_its_samples_marked_incomplete() {
    let mut command = child::command(|| run_until_killed("f"));
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(FILE);
    let running = Running(command.env("OPSCOPE", &path).spawn().unwrap());
    eventually(|| profile(&path).states.interpreter.samples >= 100);
    drop(running);
    let profile = profile(&path);
    assert!(!profile.tables.complete() && own(&profile)["f"] >= 100);
}

#[test]
fn a_stopped_process_reports_missed_ticks_and_no_burst() {
    let mut command = child::command(|| run_until_killed("f"));
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(FILE);
    let running = Running(command.env("OPSCOPE", &path).env("OPSCOPE_HZ", "1000").spawn().unwrap());
    eventually(|| profile(&path).states.interpreter.samples > 0);
    running.signal(libc::SIGSTOP);
    let stat = format!("/proc/{}/stat", running.0.id());
    eventually(|| fs::read_to_string(&stat).unwrap().contains(") T "));
    std::thread::sleep(Duration::from_millis(600));
    running.signal(libc::SIGCONT);
    eventually(|| profile(&path).states.missed >= 500);
    let profile = profile(&path);
    let due = profile.heading.nanos / 1_000_000;
    assert!(profile.states.total().samples + 400 < due, "{:?} of {due}", profile.states);
}

#[test]
fn a_forked_child_never_waits_for_its_parents_recording_and_can_make_its_own() {
    let mut command = child::command(|| {
        let rig = Rig::new();
        let (recording, code) =
            (rig.profiler.record_to_file(FILE, TRACING).unwrap(), rig.function("f"));
        rig.vm.publish(rig.vm.enter(&code).sample(1));
        assert!(rig.vm.start_trace(Deaths::Explicit));
        // Keeps the lock busy, so that some forks come while it is held.
        let space = rig.space.clone();
        let (started, has_started) = std::sync::mpsc::channel();
        std::thread::spawn(move || {
            started.send(()).unwrap();
            (0..200_000).for_each(|_| _ = space.native("busy"))
        });
        // A thread that is starting holds a lock of the standard library, which a child would inherit.
        has_started.recv().unwrap();
        eventually(|| std::fs::metadata(FILE).unwrap().len() != 0);
        for round in 0..6 {
            recording.tick();
            // SAFETY: the child uses only the allocator and the profiler, which both allow that.
            let forked = unsafe { libc::fork() };
            if forked == 0 {
                let event =
                    Event::Allocate { address: 16, kind: 0, size: 8, birth: Birth::Tenured };
                (0..if round == 0 { 200_000 } else { 1 }).for_each(|_| rig.vm.trace(event));
                recording.tick();
                if round % 2 == 0 {
                    drop(recording);
                }
                let own = rig.profiler.record_to_file(format!("child{round}"), BY_HAND).unwrap();
                (0..2).for_each(|_| own.tick());
                std::process::exit(child::DONE);
            }
            let mut status = 0;
            // SAFETY: the status is a live integer.
            assert_eq!(unsafe { libc::waitpid(forked, &mut status, 0) }, forked);
            assert_eq!(libc::WEXITSTATUS(status), child::DONE);
        }
        let rival = Profiler::new().record_to_file(FILE, BY_HAND);
        assert!(matches!(rival, Err(opscope_std::Error::Busy(_))));
    });
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(child::finish(command.current_dir(&folder)), "");
    let children = (0..6).map(|round| (format!("child{round}"), 2));
    for (name, samples) in children.chain([(FILE.into(), 6)]) {
        let profile = read(&fs::read(folder.path().join(name)).unwrap());
        assert!(profile.tables.complete());
        assert_eq!(own(&profile), figures([("f", samples)]));
        let unrecorded = profile.tables.processes[0].unrecorded;
        assert_eq!(unrecorded, if samples == 6 { 6 } else { 0 });
        assert!(profile.heap.is_none_or(|heap| heap.sites.is_empty()));
    }
}

#[test]
fn a_program_that_is_started_gets_no_descriptor_and_cannot_take_the_file() {
    let mut command = child::command(|| assert!(opscope_std::from_env().unwrap().is_none()));
    let (folder, rig) = (tempfile::tempdir().unwrap(), Rig::new());
    let path = folder.path().join(FILE);
    let recording = rig.profiler.record_to_file(&path, BY_HAND).unwrap();
    let listing = Command::new("ls").args(["-l", "/proc/self/fd"]).output().unwrap().stdout;
    let listing = String::from_utf8(listing).unwrap();
    assert!(listing.contains("pipe:") && !listing.contains(FILE), "{listing}");
    assert!(child::finish(command.env("OPSCOPE", &path)).contains("put %p in it"));
    recording.stop().unwrap();
    assert!(profile(&path).tables.complete());
}

#[test]
fn ten_thousand_recordings_leave_no_thread_descriptor_or_memory() {
    let mut command = child::command(|| {
        let rig = Rig::new();
        let _code = rig.function("f");
        let cycle = |round: u32| {
            let options = Options { gc: round.is_multiple_of(50), ..Options::default() };
            let recording = match round % 20 {
                0 => rig.profiler.record_to_file(FILE, options).unwrap(),
                _ => rig.profiler.record(std::io::sink(), options).unwrap(),
            };
            rig.vm.start_trace(Deaths::Explicit);
            recording.stop().unwrap();
            recording.stop().unwrap();
        };
        let descriptors = || listed("fd", |_| Some(String::new())).len();
        let kibibytes = || status("VmRSS:").parse::<u64>().unwrap();
        (0..1000).for_each(cycle);
        let before = (descriptors(), kibibytes());
        (1000..10_000).for_each(cycle);
        eventually(|| threads("opscope") == 0);
        assert_eq!(descriptors(), before.0);
        assert!(kibibytes() < before.1 + 4096, "{} KiB, then {}", before.1, kibibytes());
    });
    let folder = tempfile::tempdir().unwrap();
    child::finish(command.current_dir(&folder));
}

#[test]
fn many_vms_share_one_sampling_thread_and_brief_ones_leave_no_memory() {
    child::finish(&mut child::command(|| {
        let rig = Rig::new();
        // At this rate the sampler sleeps through the lives of most of them.
        let options = Options { hz: Some(1), gc: true, ..Options::default() };
        let _recording = rig.profiler.record(std::io::sink(), options).unwrap();
        let vms: Vec<_> = (0..64).map(|_| rig.space.vm("worker")).collect();
        eventually(|| (threads("opscope-sampler"), threads("opscope")) == (1, 2));
        drop(vms);
        for _ in 0..2000 {
            rig.space.vm("brief").start_trace(Deaths::Explicit);
        }
        // Their rings alone would take 5 GiB.
        let peak = status("VmPeak:").parse::<u64>().unwrap();
        assert!(peak < 2 << 20, "{peak} KiB");
    }));
}

#[test]
fn recording_installs_no_signal_handler_and_blocks_no_signal() {
    child::finish(&mut child::command(|| {
        // The C library sets handlers of its own up with the first thread.
        std::thread::spawn(|| {}).join().unwrap();
        let signals = || ["SigCgt:", "SigIgn:", "SigBlk:"].map(status);
        let (before, folder) = (signals(), tempfile::tempdir().unwrap());
        let _recording =
            Profiler::new().record_to_file(folder.path().join(FILE), Options::default()).unwrap();
        assert_eq!(signals(), before);
    }));
}
