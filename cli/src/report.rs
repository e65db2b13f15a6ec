//! `opscope report`

use anyhow::Result;
use opscope_report::{Options, json, summary};

use crate::input::Input;
use crate::output;

/// Show where the time went: by state, function, line, opcode and flag
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    #[command(flatten)]
    input: Input,
    /// Print all figures as JSON
    #[arg(long)]
    json: bool,
    /// The most rows in each table
    #[arg(long, value_name = "N", default_value_t = summary::TOP, conflicts_with = "json")]
    top: usize,
}

const EXAMPLES: &str = "\
Examples:
  opscope report
  opscope report server.opscope --vm worker --top 30
  opscope report --json > profile.json
  opscope report - < capture.bin";

pub fn run(arguments: &Arguments) -> Result<()> {
    let profile = arguments.input.read(Options::default())?;
    if arguments.json {
        output::print(|out| json::write(&profile, out))
    } else {
        output::show(|page| summary::write(&profile, arguments.top, page))
    }
}
