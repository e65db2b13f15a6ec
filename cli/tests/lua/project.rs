//! A folder in which the command runs, and what it leaves there.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::Once;
use std::thread;
use std::time::{Duration, Instant};
use std::{env, fs};

use serde_json::Value;
use tempfile::TempDir;

pub const OPSCOPE: &str = env!("CARGO_BIN_EXE_opscope");

/// Defines `spin(seconds)`, which uses that much CPU time in Lua code, on one line.
pub const SPIN: &str = "function spin(seconds) local stop = os.clock() + seconds \
                        repeat for _ = 1, 1e5 do end until os.clock() > stop end ";

pub struct Project(TempDir);

/// How a command ended, and what it printed.
#[derive(Debug, PartialEq)]
pub struct Outcome {
    /// The exit status, or minus the signal.
    pub end: i32,
    pub stdout: String,
    pub stderr: String,
}

/// A command that is still running.
pub struct Running {
    child: Child,
    stdout: Option<BufReader<ChildStdout>>,
}

impl Project {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// A project in which `require "native"` finds `native.c`, and `require "native.linux"` finds
    /// `linux.c`.
    pub fn with_native_module() -> Self {
        static COMPILE: Once = Once::new();
        let library = concat!(env!("CARGO_TARGET_TMPDIR"), "/native.so");
        COMPILE.call_once(|| {
            let mut compiler = Command::new(env::var_os("CC").unwrap_or("cc".into()));
            compiler.args(["-shared", "-fPIC", "-Wall", "-Wextra", "-Werror", "-o", library]);
            if cfg!(target_os = "linux") {
                compiler
                    .args(["-pthread", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/lua/linux.c")]);
            }
            if cfg!(target_os = "macos") {
                compiler.args(["-undefined", "dynamic_lookup"]);
            }
            compiler.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/lua/native.c"));
            assert!(compiler.status().unwrap().success());
        });
        let project = Self::new();
        std::os::unix::fs::symlink(library, project.path("native.so")).unwrap();
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        fs::write(self.path(name), contents).unwrap();
        self
    }

    /// A command that runs here, whatever the settings of whoever runs the tests.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        let prepare = || {
            // SAFETY: both calls are allowed between `fork` and `exec`.
            unsafe {
                // Tests that run in the background would pass these on as ignored.
                for signal in [libc::SIGHUP, libc::SIGINT] {
                    libc::signal(signal, libc::SIG_DFL);
                }
                // A script that never ends fails its test, and does not hang it.
                libc::alarm(600);
            }
            Ok(())
        };
        // SAFETY: as above.
        unsafe { std::os::unix::process::CommandExt::pre_exec(&mut command, prepare) };
        command
            .current_dir(&self.0)
            .env_clear()
            .envs(env::var_os("PATH").map(|path| ("PATH", path)));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// `opscope lua --quiet` with these arguments.
    pub fn lua(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(OPSCOPE);
        command.args(["lua", "--quiet"]).args(arguments);
        command
    }

    /// A shell command, in which `$0` is `opscope`.
    pub fn shell(&self, line: &str) -> Command {
        let mut command = self.command("sh");
        command.args(["-c", line, OPSCOPE]);
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Outcome {
        run(&mut self.lua(arguments), "")
    }

    /// Writes `main.lua`, with `spin` at the start of its first line.
    pub fn script(&self, source: &str) -> &Self {
        self.write("main.lua", format!("{SPIN}{source}"))
    }

    /// Runs another command of `opscope`, which must succeed, and gives what it printed.
    pub fn opscope(&self, arguments: &[&str]) -> String {
        let outcome = run(self.command(OPSCOPE).args(arguments), "");
        assert_eq!(outcome.end, 0, "{arguments:?}: {outcome:?}");
        outcome.stdout
    }

    pub fn report(&self) -> Value {
        self.report_of("profile.opscope")
    }

    pub fn heap(&self) -> Value {
        serde_json::from_str(&self.opscope(&["gc", "--json"])).unwrap()
    }

    pub fn report_of(&self, file: &str) -> Value {
        serde_json::from_str(&self.opscope(&["report", file, "--json"])).unwrap()
    }

    /// Asserts that the recording is complete, and has samples in `spin`.
    pub fn assert_recorded(&self, case: &str) {
        let report = self.report();
        assert_eq!(report["complete"], true, "{case}");
        assert!(figure(row(&report["functions"], "name", "spin"), "self") > 0, "{case}");
    }
}

pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(300), "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(10));
    }
}

pub fn run(command: &mut Command, input: &str) -> Outcome {
    let mut running = Running::start(command);
    // A command may end without reading.
    let _ = running.child.stdin.take().unwrap().write_all(input.as_bytes());
    running.finish()
}

impl Outcome {
    pub fn success(stdout: &str) -> Self {
        Self { end: 0, stdout: stdout.to_owned(), stderr: String::new() }
    }
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.spawn().unwrap();
        let stdout = child.stdout.take().map(BufReader::new);
        Self { child, stdout }
    }

    /// Starts a script, and waits for it to print `ready`.
    pub fn ready(command: &mut Command) -> Self {
        let mut running = Self::start(command);
        assert_eq!(running.line(), "ready\n");
        running
    }

    pub fn line(&mut self) -> String {
        let mut line = String::new();
        self.stdout.as_mut().unwrap().read_line(&mut line).unwrap();
        line
    }

    pub fn send(&mut self, text: &str) {
        self.child.stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn close_stdout(&mut self) {
        self.stdout = None;
    }

    pub fn signal(&self, signal: i32) {
        // SAFETY: the child has not been waited for, so the id is still its own.
        assert_eq!(unsafe { libc::kill(self.child.id() as i32, signal) }, 0);
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Waits for the end, with standard input still open.
    pub fn finish(mut self) -> Outcome {
        let (stdout, stderr) = (self.stdout.take(), self.child.stderr.take());
        let (stdout, stderr) = std::thread::scope(|scope| {
            let stderr = scope.spawn(|| read_all(stderr));
            (read_all(stdout), stderr.join().unwrap())
        });
        Outcome { end: end(self.child.wait().unwrap()), stdout, stderr }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn read_all(pipe: Option<impl std::io::Read>) -> String {
    let mut bytes = Vec::new();
    if let Some(mut pipe) = pipe {
        pipe.read_to_end(&mut bytes).unwrap();
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

fn end(status: ExitStatus) -> i32 {
    status.code().unwrap_or_else(|| -status.signal().unwrap())
}

/// The row of a table of the report whose `key` is `value`.
pub fn row<'a>(table: &'a Value, key: &str, value: impl Into<Value>) -> &'a Value {
    let value = value.into();
    let found = table.as_array().unwrap().iter().find(|row| row[key] == value);
    found.unwrap_or_else(|| panic!("no row with {key} {value} in {table}"))
}

pub fn figure(object: &Value, key: &str) -> u64 {
    object[key].as_u64().unwrap_or_else(|| panic!("no figure {key} in {object}"))
}
