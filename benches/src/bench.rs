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
        let harness = env::current_exe()?;
        let target = harness.ancestors().nth(2).context("this is not in a target folder")?;
        let baseline = target.join("baseline");
        cargo(target, "-p opscope --bin opscope -p opscope-lua --example lua")?;
        cargo(&baseline, "-p opscope-lua --example lua --no-default-features")?;
        // Recordings go to the disk that the build is on, as a user's would.
        let scratch = tempfile::tempdir_in(target)?;
        let names = vec![
            ("{opscope}", target.join("release/opscope")),
            ("{hooked}", target.join("release/examples/lua")),
            ("{baseline}", baseline.join("release/examples/lua")),
            ("{recording}", scratch.path().join("output/recording")),
            ("{scratch}", scratch.path().into()),
            ("{harness}", harness),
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

    /// Runs a command line, whose words are split at spaces.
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
        let mut words = launcher
            .split_whitespace()
            .chain(line.split_whitespace())
            .map(|word| self.expand(word));
        let mut command = Command::new(words.next().context("a command line is empty")?);
        // Cargo's library path would slow every start, and Lua's and opscope's variables change runs.
        command.args(words).current_dir(ROOT).env_clear();
        command.envs(env::var_os("PATH").map(|path| ("PATH", path)));
        command.stdin(Stdio::null()).stdout(File::create(&stdout)?).stderr(File::create(&stderr)?);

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

fn cargo(target: &Path, what: &str) -> Result<()> {
    let mut command = Command::new(env!("CARGO"));
    command.args(["build", "--release", "--target-dir"]).arg(target).args(what.split(' '));
    ensure!(command.current_dir(ROOT).status()?.success(), "cannot build {what}");
    Ok(())
}

/// Shows on a terminal what is running. The next line of output overwrites it.
pub fn progress(what: &str) {
    if io::stderr().is_terminal() {
        eprint!("\x1b[K{what}\r");
    }
}
