//! `opscope attach`

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStringExt;
use std::time::Duration;

use anyhow::Result;

use crate::input::name;
use crate::record::{self, Record};

/// Record a running program that embeds opscope and was started with OPSCOPE_ATTACH=1
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    #[command(flatten)]
    record: Record,
    /// Leave after this time [default: on Ctrl-C, or when the program ends]
    #[arg(long, value_name = "N", value_parser = seconds)]
    seconds: Option<Duration>,
    /// The program's process id. Its children are recorded too
    pid: u32,
}

const EXAMPLES: &str = "\
Examples:
  OPSCOPE_ATTACH=1 ./server &
  opscope attach --seconds 30 $!";

fn seconds(text: &str) -> Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let &Arguments { ref record, seconds, pid } = arguments;
    let mut program = fs::read(format!("/proc/{pid}/comm")).unwrap_or_default();
    program.pop();
    let mut command = record.command(OsStringExt::from_vec(program))?;
    // The recorder leaves the present folder.
    let shown = opscope_std::expand_path(&command.path);
    let path = std::path::absolute(&shown)?;
    let started = || {
        if !record.quiet {
            let _ = writeln!(
                io::stderr(),
                "Recording process {pid} in {}; Ctrl-C leaves it running",
                name(&shown)
            );
        }
    };
    // SAFETY: nothing so far has started a thread, and only the summary is left to do.
    unsafe { command.attach(pid, seconds, started) }.map_err(record::failure)?;
    if !record.quiet && path.is_file() {
        let last_line = format!("Recorded in {}", name(&shown));
        record::tell(&shown, record::summarise(File::open(path)?, false, &last_line));
    }
    Ok(())
}
