//! The soak: 64 Lua VMs that load and drop code, trace and count while they are sampled.
//!
//! The VMs run in a child process, so that its memory is theirs and the recorder's alone. Their one
//! recording goes through a pipe to the analysis in this process, and never reaches the disk.

mod audit;
mod ledger;
mod lua;
mod workers;

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use opscope_report::{Options, Profile};

/// Runs 64 Lua VMs under the profiler, and checks that totals are exact and memory is flat
#[derive(Parser)]
struct Arguments {
    /// How long to run
    #[arg(default_value_t = 600, value_parser = clap::value_parser!(u64).range(8..=3600))]
    seconds: u64,
    /// Run the VMs, record them to standard output, and write what they did to this file
    #[arg(long, hide = true)]
    ledger: Option<PathBuf>,
}

fn main() -> Result<()> {
    let Arguments { seconds, ledger } = Arguments::parse();
    if let Some(path) = ledger {
        let ledger = workers::run(Duration::from_secs(seconds))?;
        return Ok(std::fs::write(path, serde_json::to_vec(&ledger)?)?);
    }
    let ledger = tempfile::NamedTempFile::new()?;
    let mut child = Command::new(std::env::current_exe()?)
        .args([&seconds.to_string(), "--ledger"])
        .arg(ledger.path())
        .stdout(Stdio::piped())
        .spawn()?;
    let recording = child.stdout.take().context("the child has no pipe")?;
    let profile = Profile::read(recording, &Options { heap: true, ..Options::default() });
    let status = child.wait()?;
    let profile = profile?;
    ensure!(status.success(), "the VMs' process ended with {status}");
    audit::run(&serde_json::from_reader(ledger)?, &profile)
}
