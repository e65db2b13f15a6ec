//! `opscope lua`

mod words;

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use opscope_lua::standalone::{self, CommandLine};
use opscope_report::page::Page;
use opscope_report::{Profile, summary};
use opscope_std::{Command, Form, Options, Outcome, Source};

use crate::input::{self, DEFAULT_FILE, name};
use crate::output;

/// Run a Lua 5.4 script as `lua` does, and record where its time goes
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// Where to record; %p is the process id
    #[arg(long, short, value_name = "FILE", default_value = DEFAULT_FILE)]
    output: PathBuf,
    /// Samples a second, up to 100000; 0 for none [default: 10000, or 1000 on a single CPU]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(..=100_000))]
    hz: Option<u32>,
    /// Count every instruction, for coverage and exact figures
    #[arg(long)]
    counts: bool,
    /// Trace allocations and collections, for `opscope gc`
    #[arg(long)]
    gc: bool,
    /// Add the totals of the processor's and the kernel's counters
    #[arg(long)]
    counters: bool,
    /// Record no call stacks
    #[arg(long)]
    no_stacks: bool,
    /// Record no source text and no constants
    #[arg(long)]
    no_source: bool,
    /// Record the text of data chunks and unnamed chunks too
    #[arg(long, conflicts_with = "no_source")]
    all_source: bool,
    /// Print no summary
    #[arg(long, short)]
    quiet: bool,
    #[command(flatten)]
    words: words::Words,
}

const EXAMPLES: &str = "\
Examples:
  opscope lua script.lua input.txt
  opscope lua --gc -o leak.opscope server.lua
  opscope lua --counts --hz 0 /usr/bin/busted spec
  opscope lua -l lpeg -e 'print(lpeg.match(lpeg.R\"az\"^1, \"abc\"))'";

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let command_line = CommandLine::parse(arguments.words.0.iter().cloned())?;
    ensure!(arguments.output != Path::new("-"), "standard output is the script's; give -o a file");
    if let Some(script) = command_line.script() {
        if !script.exists() && !command_line.has_steps() {
            // Lua tells of the mistyped name, and the earlier recording stays in its place.
            return Ok(command_line.run());
        }
        let [script, output] = [script, &arguments.output].map(|path| fs::canonicalize(path).ok());
        let is_script = script.is_some() && script == output;
        ensure!(!is_script, "will not write to {}: it is the script", name(&arguments.output));
    }
    let &Arguments { hz, counts, gc, counters, .. } = arguments;
    let source = match arguments {
        Arguments { no_source: true, .. } => Source::None,
        Arguments { all_source: true, .. } => Source::All,
        _ => Source::Code,
    };
    static FORMS: [&Form; 1] = [&opscope_lua::FORM];
    let command = Command {
        path: arguments.output.clone(),
        program: command_line.script().unwrap_or(Path::new("lua")).into(),
        options: Options {
            hz,
            counts,
            gc,
            stacks: !arguments.no_stacks,
            source,
            ..Options::default()
        },
        counters,
        forms: &FORMS,
        summarise: !arguments.quiet,
        report,
    };
    // Without the drop-in interpreter, a script that starts `arg[-1]` gets the system's `lua`.
    #[cfg(target_os = "linux")]
    let command_line = match crate::drop_in::DropIn::unpack() {
        Ok(drop_in) => command_line.with_interpreter(&drop_in.interpreter()),
        Err(_) => command_line,
    };
    input::wait_for_recorder(&opscope_std::expand_path(&command.path));
    // SAFETY: nothing so far has started a thread or made a Lua state. An error's text has its cause.
    unsafe { command.record() }.map_err(|error| anyhow::anyhow!("{error}"))?;
    standalone::restore_process();
    Ok(command_line.run())
}

/// Prints the summary, or tells of a failure. The exit status stays the script's.
fn report(outcome: Outcome<'_>) {
    let path = name(outcome.path);
    let text =
        summarise(outcome).unwrap_or_else(|error| format!("opscope: {path}: {error:#}\n").into());
    // Nobody may be reading any more, which is no failure of the run.
    let _ = io::stderr().write_all(&text);
}

fn summarise(Outcome { path, recording, running }: Outcome<'_>) -> Result<Vec<u8>> {
    let mut text = Vec::new();
    let Some(recording) = recording.map_err(|error| anyhow::anyhow!("{error}"))? else {
        return Ok(text);
    };
    let profile = Profile::read(recording, &opscope_report::Options::default())?;
    summary::write(
        &profile,
        summary::TOP,
        &mut Page::new(&mut text, output::has_color(&io::stderr())),
    )?;
    match running {
        0 => writeln!(text, "\nRecorded in {}", name(path))?,
        1 => writeln!(text, "\nRecording in {} until a forked process ends", name(path))?,
        _ => writeln!(text, "\nRecording in {} until {running} forked processes end", name(path))?,
    }
    Ok(text)
}
