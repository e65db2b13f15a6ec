//! `opscope annotate`

use std::path::Path;

use anyhow::{Result, bail};
use opscope_report::page::Tone;
use opscope_report::{Options, annotate, text};

use crate::input::{self, DEFAULT_FILE, Input};
use crate::output;

/// Show source and disassembly with the samples beside them
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    #[command(flatten)]
    input: Input,
    /// A function's name or part of it, FILE:LINE or FILE [default: the hottest functions]
    function: Option<String>,
    /// The most functions to show [default: 5, or all that FUNCTION names]
    #[arg(long, value_name = "N")]
    top: Option<usize>,
}

const HOTTEST: usize = 5;

const EXAMPLES: &str = "\
Examples:
  opscope annotate
  opscope annotate parse
  opscope annotate server.opscope lexer.lua:120";

impl Arguments {
    /// The recording and the function. A lone argument that is no file is the function.
    fn subject(&self) -> (&Path, Option<&str>) {
        let (file, default) = (self.input.file.as_path(), Path::new(DEFAULT_FILE));
        let is_file = file == "-" || file.exists() || file.extension() == default.extension();
        match self.function.as_deref() {
            None if !is_file && default.exists() => (default, file.to_str()),
            function => (file, function),
        }
    }
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let (file, wanted) = arguments.subject();
    let profile =
        input::read(file, &Options { vm: arguments.input.vm.clone(), ..Options::default() })?;
    output::warn(file, &profile);
    let mut functions = annotate::select(&profile, wanted);
    if let (Some(wanted), []) = (wanted, &functions[..]) {
        bail!(
            "{} has the code of no function {}",
            input::name(file),
            text::name(wanted.as_bytes())
        );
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
