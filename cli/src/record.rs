//! What the commands that record have in common: their options, and the summary that they print.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use opscope_report::page::Page;
use opscope_report::{Profile, summary};
use opscope_std::{Command, Form, Options, Source};

use crate::input::{self, DEFAULT_FILE, name};
use crate::output;

/// The options of a command that records.
#[derive(clap::Args)]
pub struct Record {
    /// Where to record; %p is the process id
    #[arg(long, short, value_name = "FILE", default_value = DEFAULT_FILE)]
    pub output: PathBuf,
    /// Samples a second, up to 100000; 0 for none [default: 10000 for ten seconds, then 1000]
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
    /// Keep the file within SIZE, such as 64M, by dropping its oldest samples
    #[arg(long, value_name = "SIZE", value_parser = opscope_std::parse_size)]
    keep: Option<u64>,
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
    pub quiet: bool,
}

impl Record {
    /// What to record of `program`. It waits for an earlier recorder that is finishing the same file.
    pub fn command(&self, program: OsString) -> Result<Command> {
        ensure!(self.output != Path::new("-"), "standard output is the program's; give -o a file");
        let &Self { hz, counts, gc, counters, keep, .. } = self;
        let source = match self {
            Self { no_source: true, .. } => Source::None,
            Self { all_source: true, .. } => Source::All,
            _ => Source::Code,
        };
        static FORMS: [&Form; 1] = [&opscope_lua::FORM];
        input::wait_for_recorder(&opscope_std::expand_path(&self.output));
        Ok(Command {
            path: self.output.clone(),
            program,
            options: Options {
                hz,
                counts,
                gc,
                stacks: !self.no_stacks,
                source,
                keep,
                ..Options::DEFAULT
            },
            counters,
            forms: &FORMS,
            summarise: !self.quiet,
        })
    }
}

/// A recorder's error, whose text has its cause already.
pub fn failure(error: opscope_std::Error) -> anyhow::Error {
    anyhow::anyhow!("{error}")
}

/// The summary of a recording, and after it `last_line`.
pub fn summarise(recording: impl Read, is_live: bool, last_line: &str) -> Result<Vec<u8>> {
    let live = Vec::from_iter(is_live.then_some(0));
    let profile =
        Profile::read(recording, &opscope_report::Options { live, ..Default::default() })?;
    let (mut text, has_color) = (Vec::new(), output::has_color(&io::stderr()));
    summary::write(&profile, summary::TOP, &mut Page::new(&mut text, has_color))?;
    writeln!(text, "\n{last_line}")?;
    Ok(text)
}

/// Prints a summary, or why the recording at `path` failed. The exit status stays the program's.
pub fn tell(path: &Path, summary: Result<Vec<u8>>) {
    let text =
        summary.unwrap_or_else(|error| format!("opscope: {}: {error:#}\n", name(path)).into());
    // Nobody may be reading any more, which is no failure of the run.
    let _ = io::stderr().write_all(&text);
}
