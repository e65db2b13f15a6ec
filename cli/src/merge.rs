//! `opscope merge`

use std::path::PathBuf;

use anyhow::{Context, Result};
use opscope_report::merge;

use crate::input;
use crate::output::{Content, Output};

/// Join recordings into one, in which each sample weighs its own period
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The recordings
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Where to write the result, or - for standard output; %p is the process id
    #[arg(long, short, value_name = "OUT")]
    output: PathBuf,
}

const EXAMPLES: &str = "\
Examples:
  opscope merge worker-*.opscope -o all.opscope
  opscope merge a.opscope b.opscope -o - | opscope report -";

pub fn run(arguments: &Arguments) -> Result<()> {
    Output::new(&arguments.output, Content::Recording, &arguments.files)?.write(|out| {
        for path in &arguments.files {
            merge::append(input::open(path)?, out).with_context(|| input::name(path))?;
        }
        Ok(())
    })
}
