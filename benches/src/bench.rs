//! The programs under test, and running commands with them.

use std::env;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::cpus::Cpus;
use crate::process::{self, Usage};

/// The folder of this crate, in which every command runs.
pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

const BASELINE: &str = "-p opscope-lua --example lua --no-default-features";
const LUA_ARCHIVE: &str = "liblua.a";

pub struct Bench {
    /// The words in braces that a command line may have, and what they stand for.
    names: Vec<(&'static str, PathBuf)>,
    scratch: TempDir,
}

/// A command that has run.
pub struct Run {
    pub usage: Usage,
    pub stdout: String,
    pub stderr: String,
}

/// How a command is started.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Start {
    /// In the quickest way, which leaves its peak memory unknown.
    Directly,
    /// By [`process::launch`], which adds a fork to its time.
    Launched,
    /// The same, and its memory is read as it runs. That disturbs its time, and gives a peak of 0
    /// for a run of a few milliseconds.
    Watched,
}

impl Bench {
    /// Builds the programs, beside this one.
    pub fn build() -> Result<Self> {
        let target = target()?;
        cargo(&target, "-p opscope --bin opscope -p opscope-lua --example lua")?;
        cargo(&target.join("baseline"), BASELINE)?;
        Self::of_command(Some(&target.join("release/opscope")))
    }

    /// With this `opscope` command, or else one that it builds. It builds no other program.
    pub fn of_command(opscope: Option<&Path>) -> Result<Self> {
        let target = target()?;
        let opscope = match opscope {
            Some(path) => fs::canonicalize(path).with_context(|| path.display().to_string())?,
            None => cargo(&target, "-p opscope").map(|_| target.join("release/opscope"))?,
        };
        // Recordings go to the disk that the build is on, as a user's would.
        let scratch = tempfile::tempdir_in(&target)?;
        let names = vec![
            ("{opscope}", opscope),
            ("{hooked}", target.join("release/examples/lua")),
            ("{baseline}", target.join("baseline/release/examples/lua")),
            ("{recording}", scratch.path().join("output/recording")),
            ("{scratch}", scratch.path().into()),
            ("{harness}", env::current_exe()?),
        ];
        Ok(Self { names, scratch })
    }

    /// The path that one word of a command line stands for.
    pub fn expand(&self, word: &str) -> PathBuf {
        let expand = |(name, path): &(&str, PathBuf)| {
            let mut expanded = OsString::from(path);
            expanded.push(word.strip_prefix(name)?);
            Some(expanded.into())
        };
        self.names.iter().find_map(expand).unwrap_or_else(|| word.into())
    }

    /// The command of a line, whose words are split at spaces.
    pub fn command(&self, line: &str) -> Result<Command> {
        let mut words = line.split_whitespace().map(|word| self.expand(word));
        let mut command = Command::new(words.next().context("a command line is empty")?);
        // Cargo's library path would slow every start, and Lua's and opscope's variables change runs.
        command.args(words).current_dir(ROOT).env_clear().stdin(Stdio::null());
        command.envs(env::var_os("PATH").map(|path| ("PATH", path)));
        Ok(command)
    }

    /// Runs a command line, and waits for all children of this process.
    pub fn run(&self, line: &str, cpus: Cpus, start: Start) -> Result<Run> {
        // Putting an earlier recording aside is no part of what is timed.
        if line.contains("-o {recording}") {
            let folder = self.expand("{scratch}/output");
            if folder.exists() {
                fs::remove_dir_all(&folder)?;
            }
            fs::create_dir(&folder)?;
        }
        let [usage, stdout, stderr] =
            ["usage", "stdout", "stderr"].map(|name| self.scratch.path().join(name));
        let launcher = match start {
            Start::Directly => "",
            Start::Launched => "{harness} launch {scratch}/usage --",
            Start::Watched => "{harness} launch --watch {scratch}/usage --",
        };
        let mut command = self.command(&format!("{launcher} {line}"))?;
        command.stdout(File::create(&stdout)?).stderr(File::create(&stderr)?);

        let measured = cpus.confine(|| process::measure(&mut command));
        let text = |path| fs::read(path).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        let (stdout, stderr) = (text(stdout)?, text(stderr)?);
        let measured = measured.with_context(|| format!("`{line}` failed\n{stderr}"))?;
        let usage = match start {
            Start::Directly => measured,
            Start::Launched | Start::Watched => serde_json::from_slice(&fs::read(usage)?)?,
        };
        Ok(Run { usage, stdout, stderr })
    }

    /// What a command line prints, while other children of this process run on.
    pub fn meanwhile(&self, line: &str) -> Result<String> {
        let output =
            self.command(line)?.output().with_context(|| format!("cannot run `{line}`"))?;
        ensure!(
            output.status.success(),
            "`{line}` failed\n{}",
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(String::from_utf8(output.stdout)?)
    }

    /// Links the baseline's Lua as the command links its drop-in library, and returns the folder.
    pub fn baseline_library(&self) -> Result<PathBuf> {
        let folder = self.expand("{scratch}/library");
        // Only Cargo knows which of its folders has the archive of this build.
        let messages =
            cargo(&target()?.join("baseline"), &format!("{BASELINE} --message-format json"))?;
        let out = messages.lines().find_map(|line| {
            let message: serde_json::Value = serde_json::from_str(line).ok()?;
            let out = message["out_dir"].as_str().map(PathBuf::from);
            out.filter(|_| {
                message["package_id"].as_str().is_some_and(|it| it.contains("opscope-lua"))
            })
        });
        fs::create_dir_all(&folder)?;
        let mut link = Command::new("cc");
        link.current_dir(Path::new(ROOT).join("../cli")).arg("@build/library.flags");
        link.arg("-Wl,--whole-archive")
            .arg(out.context("Cargo did not build Lua")?.join(LUA_ARCHIVE));
        link.args(["-Wl,--no-whole-archive,-z,relro,-z,now", "-lm", "-ldl", "-o"]);
        ensure!(link.arg(folder.join("liblua5.4.so.0")).status()?.success(), "cannot link Lua");
        Ok(folder)
    }

    /// What a command line prints.
    pub fn output(&self, line: &str) -> Result<String> {
        Ok(self.run(line, Cpus::All, Start::Directly)?.stdout)
    }
}

impl Run {
    /// The number after the first `label` in what it printed.
    pub fn number_after(&self, label: &str) -> Result<f64> {
        let rest = [&self.stdout, &self.stderr].into_iter().find_map(|it| it.split_once(label));
        let number = rest.and_then(|(_, rest)| rest.split_whitespace().next()?.parse().ok());
        number.with_context(|| {
            format!("no number follows {label:?} in\n{}{}", self.stdout, self.stderr)
        })
    }
}

/// The target folder that this program is in.
fn target() -> Result<PathBuf> {
    Ok(env::current_exe()?.ancestors().nth(2).context("this is not in a target folder")?.into())
}

/// Builds something, and returns what Cargo prints on standard output.
fn cargo(target: &Path, what: &str) -> Result<String> {
    let mut command = Command::new(env!("CARGO"));
    command.args(["build", "--release", "--target-dir"]).arg(target).args(what.split(' '));
    let output = command.current_dir(ROOT).stderr(Stdio::inherit()).output()?;
    ensure!(output.status.success(), "cannot build {what}");
    Ok(String::from_utf8(output.stdout)?)
}

/// Shows on a terminal what is running. The next line of output overwrites it.
pub fn progress(what: &str) {
    if io::stderr().is_terminal() {
        eprint!("\x1b[K{what}\r");
    }
}
