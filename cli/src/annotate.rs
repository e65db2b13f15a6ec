//! `opscope annotate`

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use opscope_report::page::Tone;
use opscope_report::{Options, Topic, annotate, text};

use crate::filter::Filters;
use crate::input::{self, DEFAULT_FILE};
use crate::output;

/// Show source and disassembly with the samples beside them
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, override_usage = "opscope annotate [OPTIONS] [FILE]... [FUNCTION]")]
pub struct Arguments {
    /// The recordings [default: profile.opscope], and then a function: its name or part of it,
    /// FILE:LINE or FILE [default: the hottest functions]
    #[arg(value_name = "FILE... FUNCTION")]
    words: Vec<PathBuf>,
    /// The most functions to show [default: 5, or all that FUNCTION names]
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    #[command(flatten)]
    filters: Filters,
}

const HOTTEST: usize = 5;

const EXAMPLES: &str = "\
Examples:
  opscope annotate
  opscope annotate parse
  opscope annotate server.opscope lexer.lua:120 --cpu";

impl Arguments {
    /// The recordings and the function. The last word is the function unless it is a recording, or is
    /// alone and has no recording to refer to.
    fn subject(&self) -> (Vec<PathBuf>, Option<&str>) {
        let default = Path::new(DEFAULT_FILE);
        let Some((last, before)) = self.words.split_last() else {
            return (vec![default.into()], None);
        };
        let is_recording = last == "-"
            || last.extension() == default.extension()
            || last.is_file() && output::is_recording(last).unwrap_or(false)
            || last.exists() && !last.is_file() && !last.is_dir();
        // A capture of a serial line may start with anything, but is not all text.
        let may_be_one = last.is_file() && fs::read_to_string(last).is_err();
        match before {
            _ if is_recording => (self.words.clone(), None),
            [] if default.exists() && !may_be_one => (vec![default.into()], last.to_str()),
            [] => (self.words.clone(), None),
            _ => (before.into(), last.to_str()),
        }
    }
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let (files, wanted) = arguments.subject();
    let options = Options { filter: (&arguments.filters).into(), ..Options::default() };
    let profile = input::read(&files, &options)?;
    output::warn(&files, &profile, &[Topic::Samples, Topic::Counts]);
    let mut functions = annotate::select(&profile, wanted);
    if let (Some(wanted), []) = (wanted, &functions[..]) {
        let (files, wanted) = (input::names(&files), text::name(wanted.as_bytes()));
        bail!("{files} has the code of no function {wanted}");
    }
    functions.truncate(arguments.top.unwrap_or(if wanted.is_some() {
        usize::MAX
    } else {
        HOTTEST
    }));
    output::show(|page| match functions[..] {
        [] => page.line(Tone::Plain, "No function has samples."),
        _ => annotate::write(&profile, &functions, page),
    })
}
