//! A folder and a port for one daemon, and its recording.

use std::fs::{self, File, Permissions};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use opscope_format::Scanner;
use opscope_report::tables::ProcessId;
use opscope_report::{Filter, Options, Profile, Time};
use tempfile::TempDir;

/// By this time a daemon's start is long past, and the sampling rate has dropped.
const LATE: Duration = Duration::from_secs(11);
const PATIENCE: Duration = Duration::from_secs(120);

pub struct Site {
    folder: TempDir,
    port: u16,
}

pub fn is_root() -> bool {
    // SAFETY: the call takes no arguments.
    unsafe { libc::geteuid() == 0 }
}

/// Tries until `attempt` gives a value.
#[track_caller]
pub fn wait_for<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        match attempt() {
            Some(value) => return value,
            None => assert!(start.elapsed() < PATIENCE, "waited in vain for {what}"),
        }
        thread::sleep(Duration::from_millis(20));
    }
}

impl Site {
    /// A folder that any user can read, with these files.
    pub fn new(files: &[(&str, &str)]) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let site = Self { folder: TempDir::new().unwrap(), port };
        fs::set_permissions(&site.folder, Permissions::from_mode(0o755)).unwrap();
        for (name, text) in files {
            fs::write(site.path(name), text).unwrap();
            fs::set_permissions(site.path(name), Permissions::from_mode(0o644)).unwrap();
        }
        site
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// A command in a process group of its own, since a server may signal its whole group.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.folder).process_group(0).stdin(Stdio::null());
        command.env("PATH", env::var("PATH").unwrap() + ":/usr/sbin");
        command.env("ROOT", self.folder.path()).env("PORT", self.port.to_string());
        command
    }

    /// `opscope run --`, for the caller to add a server's command.
    pub fn opscope_run(&self) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_opscope"));
        command.args(["run", "--"]);
        command
    }

    /// Runs a command that leaves a daemon, and waits for that to listen.
    pub fn start(&self, command: &mut Command) {
        // A daemon would hold a pipe open.
        let output = File::create(self.path("output")).unwrap();
        let status = command.stdout(output.try_clone().unwrap()).stderr(output).status().unwrap();
        assert!(status.success(), "{status}: {}", self.output());
        wait_for("the server to listen", || self.try_connect().and(self.daemon()));
    }

    fn output(&self) -> String {
        fs::read_to_string(self.path("output")).unwrap()
    }

    fn try_connect(&self) -> Option<TcpStream> {
        TcpStream::connect(("127.0.0.1", self.port)).ok()
    }

    pub fn connect(&self) -> TcpStream {
        let stream = self.try_connect().expect("the server listens");
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.set_nodelay(true).unwrap();
        stream
    }

    /// The process id in the server's own file.
    pub fn daemon(&self) -> Option<u32> {
        fs::read_to_string(self.path("pid")).ok()?.trim().parse().ok()
    }

    fn read(&self, from: Option<Duration>) -> Option<Profile> {
        let filter = Filter { from: from.map(Time::SinceStart), ..Filter::default() };
        let options = Options { filter, ..Options::default() };
        Profile::read_files(1, |_| File::open(self.path("profile.opscope")), &options).ok()
    }

    /// Repeats `load` until `is_enough` holds for the part of the recording that is [`LATE`].
    pub fn load_until(&self, load: impl Fn(), is_enough: impl Fn(&Profile) -> bool) -> Profile {
        wait_for("samples long after the start", || {
            load();
            self.read(Some(LATE)).filter(&is_enough)
        })
    }

    /// Ends the recording in the way that `opscope run` has told, and returns all of it.
    pub fn end_recording_as_told(&self) -> Profile {
        let output = self.output();
        assert!(output.contains("recording goes on"), "{output}");
        let told = output.find("kill ").and_then(|at| output[at..].lines().next()).expect(&output);
        assert!(self.command("sh").args(["-c", told]).status().unwrap().success());
        self.ended_recording()
    }

    pub fn ended_recording(&self) -> Profile {
        wait_for("the recording's end", || self.read(None).filter(|it| it.tables.complete()))
    }

    /// Whether any record has this text.
    pub fn has_recorded(&self, text: &str) -> bool {
        let mut packets = Scanner::new(File::open(self.path("profile.opscope")).unwrap());
        let (mut scratch, mut records) = (Vec::new(), Vec::new());
        while let Some(packet) = packets.next_packet().unwrap() {
            records.extend(packet.payload(&mut scratch).unwrap().unwrap());
        }
        memchr::memmem::find(&records, text.as_bytes()).is_some()
    }

    /// Ends the daemon, and waits until it no longer listens.
    pub fn stop(&self) {
        let Some(pid) = self.daemon().filter(|_| self.try_connect().is_some()) else { return };
        // SAFETY: the call takes no pointers.
        unsafe { libc::kill(pid as i32, libc::SIGTERM) };
        if !thread::panicking() {
            wait_for("the server to stop", || self.try_connect().is_none().then_some(()));
        }
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        self.stop();
    }
}

/// The ids of the processes that have samples under a function of this name, in a file with this in
/// its name. The function's recorded source must be the file's own.
pub fn running(profile: &Profile, name: &str, file: &str, text: &str) -> Vec<u32> {
    let tables = &profile.tables;
    let runs_it = |&process: &ProcessId| {
        let vms = profile.vms.iter().map(|it| it.vm);
        let vms = Vec::from_iter(vms.filter(|&vm| tables[vm].process == Some(process)));
        profile.of_vms(&vms).functions.iter().any(|it| {
            let function = &tables[it.function];
            let is_it = function.name == name && function.place().contains(file);
            if is_it {
                let source = &tables[function.source.expect("the function has source")];
                let line = text.lines().nth(function.line as usize - 1);
                assert_eq!(source.line_bytes(function.line), line.map(str::as_bytes));
            }
            is_it
        })
    };
    let processes = (0..tables.processes.len()).map(ProcessId::at);
    processes.filter(runs_it).map(|it| tables[it].pid).collect()
}

/// A field of a process's status, such as `Uid`.
pub fn status(pid: u32, field: &str) -> u32 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let value = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
    value.unwrap().split_whitespace().next().unwrap().parse().unwrap()
}
