//! `opscope report`

use std::convert::Infallible;

use anyhow::{Context, Result, ensure};
use opscope_report::time::Order;
use opscope_report::{Options, calls, json, labels, stalls, summary, text, tree};

use crate::input::Input;
use crate::{filter, output};

/// Show where the time went: by state, function, line, opcode and flag
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// Print all figures as JSON
    #[arg(long)]
    json: bool,
    /// The most rows in each table [default: 8, or 25 with --callers and --by]
    #[arg(long, value_name = "N", conflicts_with = "json")]
    top: Option<usize>,
    /// The time that functions are ranked by
    #[arg(long, default_value = "self")]
    sort: Sort,
    /// Show who calls a function, and what it calls: a name or part of it, FILE:LINE or FILE
    #[arg(long, value_name = "F", group = "view")]
    callers: Option<String>,
    /// Show the call tree
    #[arg(long, group = "view")]
    tree: bool,
    /// Show the longest stretches in which a VM never waited
    #[arg(long, group = "view")]
    stalls: bool,
    /// Show the time by the values of a label, with how often each was set
    #[arg(long, value_name = "KEY", group = "view", value_parser = key)]
    by: Option<String>,
    #[command(flatten)]
    input: Input,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Sort {
    /// In the function itself
    #[value(name = "self")]
    Own,
    /// With all that it calls
    Total,
}

impl From<Sort> for Order {
    fn from(sort: Sort) -> Self {
        match sort {
            Sort::Own => Self::Own,
            Sort::Total => Self::Total,
        }
    }
}

/// The most rows of a view that has the screen to itself.
const ROWS: usize = 25;

fn key(word: &str) -> Result<String, Infallible> {
    Ok(filter::safe_text(word))
}

const EXAMPLES: &str = "\
Examples:
  opscope report
  opscope report --cpu --last 60              What used the CPU in the last minute
  opscope report --callers string.format      Who calls it
  opscope report --by route                   What each value of a label costs
  opscope report --stalls                     When a server did not get back to waiting
  opscope report --tree --from 12.5 --to 16   What it ran then
  opscope report worker-*.opscope --json > profile.json";

pub fn run(arguments: &Arguments) -> Result<()> {
    let &Arguments { top, sort, ref callers, ref input, .. } = arguments;
    let mut profile = input.read(Options::default())?;
    profile.sort(sort.into());
    let functions = callers.as_deref().map(|wanted| {
        let (functions, wanted) = (calls::select(&profile, wanted), text::name(wanted.as_bytes()));
        ensure!(!functions.is_empty(), "{}: no sample has a function {wanted}", input.name());
        Ok(functions)
    });
    let functions = functions.transpose()?;
    let by = arguments.by.as_deref().map(|key| profile.by_label(key));
    let by = by.transpose().with_context(|| input.name())?;
    if arguments.json {
        let extras =
            json::Extras { calls: functions.as_deref(), tree: arguments.tree, by: by.as_ref() };
        return output::print(|out| json::write_with(&profile, extras, out));
    }
    output::show(|page| match (&functions, &by) {
        (Some(functions), _) => calls::write(&profile, functions, top.unwrap_or(ROWS), page),
        (_, Some(by)) => labels::write(&profile, by, top.unwrap_or(ROWS), page),
        _ if arguments.tree => tree::write(&profile, top, page),
        _ if arguments.stalls => stalls::write(&profile, top.unwrap_or(summary::TOP), page),
        _ => summary::write(&profile, top.unwrap_or(summary::TOP), page),
    })
}
