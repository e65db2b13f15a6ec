//! `opscope run`
//!
//! ```text
//! opscope run ── keeper ── the command ── its descendants
//! opscope-record
//! ```
//!
//! The first process is the one that the shell started. It stands in for the command, and prints the
//! summary when that ends. The [keeper](keeper) lives as long as any descendant does.

mod keeper;
mod relay;
mod signals;
mod stand_in;
mod terminal;

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use opscope_report::text;
use opscope_std::{Tree, TreeOutcome};

use crate::diagnosis::{self, Watch};
use crate::drop_in::DropIn;
use crate::input::name;
use crate::record::{self, Record};
use stand_in::{End, StandIn};

/// Run any command, and record all Lua 5.4 in it and in the processes that it starts
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    #[command(flatten)]
    record: Record,
    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true, value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

const EXAMPLES: &str = "\
Examples:
  opscope run -- make test
  opscope run --counts -- busted
  opscope run -o web.opscope -- lighttpd -D -f lighttpd.conf";

/// The statuses with which a shell says that a command is missing, and that it cannot be run.
const NOT_FOUND: u8 = 127;
const NOT_EXECUTABLE: u8 = 126;

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let (program, rest) = arguments.command.split_first().context("there is no command")?;
    let cannot_run = |cause: &dyn std::fmt::Display, status| {
        eprintln!("opscope: cannot run {}: {cause}", text::name(program.as_encoded_bytes()));
        Ok(ExitCode::from(status))
    };
    // A mistyped name leaves the earlier recording in its place.
    if which::which(program).is_err() && !Path::new(program).exists() {
        return cannot_run(&"no such command", NOT_FOUND);
    }
    let recording = arguments.record.command(program.clone())?;
    let mut command = Command::new(program);
    command.args(rest);
    let drop_in = DropIn::unpack();
    match &drop_in {
        Ok(drop_in) => drop_in.apply(&mut command),
        Err(error) => eprintln!("opscope: recording only programs that embed opscope: {error:#}"),
    }
    // SAFETY: nothing so far has started a thread.
    let tree = unsafe { recording.record_tree() }.map_err(record::failure)?;
    tree.invite(&mut command);
    // SAFETY: there is still no other thread.
    let stand_in = unsafe { StandIn::start(command, &tree) }.context("cannot start the command")?;
    // Without the drop-in Lua, the cause of an empty recording has been told already.
    let watch = drop_in.is_ok().then(|| Watch::start(stand_in.keeper));

    let End { status, others_run } = match stand_in.wait() {
        Ok(end) => end,
        Err(error) => {
            let _ = tree.finish(false);
            let is_missing = error.kind() == std::io::ErrorKind::NotFound;
            return cannot_run(&error, if is_missing { NOT_FOUND } else { NOT_EXECUTABLE });
        }
    };
    stand_in::end_after(status, || {
        let outcome = tree.finish(others_run).map_err(record::failure);
        record::tell(&tree.path, outcome.and_then(|it| summarise(arguments, &tree, it, watch)));
    })
}

fn summarise(
    arguments: &Arguments,
    tree: &Tree,
    outcome: TreeOutcome,
    watch: Option<Watch>,
) -> Result<Vec<u8>> {
    let path = name(&tree.path);
    if outcome.goes_on {
        let recorder = tree.recorder;
        let text = format!(
            "opscope: the command has left processes running, so recording goes on in {path}\n\
             It ends with the last of them, or by: kill {recorder}\n"
        );
        return Ok(text.into());
    }
    if outcome.vms == 0 && !outcome.is_cut_short {
        let causes = watch.map(|watch| diagnosis::explain(&arguments.command, watch));
        return Ok(format!("opscope: nothing was recorded\n{}", causes.unwrap_or_default()).into());
    }
    let mut text = Vec::new();
    // What goes to a pipe or a device cannot be read back.
    if fs::metadata(&tree.path).context("the recording is gone")?.is_file()
        && !arguments.record.quiet
    {
        text = record::summarise(File::open(&tree.path)?, false, &format!("Recorded in {path}"))?;
    }
    if outcome.is_cut_short {
        writeln!(
            text,
            "opscope: a signal ended the recording, so it lacks what the command did after that"
        )?;
    }
    Ok(text)
}
