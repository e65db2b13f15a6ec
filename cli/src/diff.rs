//! `opscope diff`

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use opscope_report::diff::Diff;
use opscope_report::{Options, Profile, Topic};

use crate::filter::Filters;
use crate::{input, output};

/// Show what got slower or faster, by function and opcode
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The recording from before
    old: PathBuf,
    /// The recording from after
    new: PathBuf,
    /// Print all changes as JSON
    #[arg(long)]
    json: bool,
    /// The most rows in each table
    #[arg(long, value_name = "N", default_value_t = 15, conflicts_with = "json")]
    top: usize,
    #[command(flatten)]
    filters: Filters,
}

const EXAMPLES: &str = "\
Examples:
  opscope diff profile.opscope.old profile.opscope
  opscope diff before.opscope after.opscope --json";

pub fn run(arguments: &Arguments) -> Result<()> {
    let options = Options { filter: (&arguments.filters).into(), ..Options::default() };
    let (old, new) = (read(&arguments.old, &options)?, read(&arguments.new, &options)?);
    let diff = Diff::new(&old, &new);
    if arguments.json {
        output::print(|out| diff.write_json(out))
    } else {
        output::show(|page| diff.write(arguments.top, page))
    }
}

fn read(path: &Path, options: &Options) -> Result<Profile> {
    let profile = input::read(&[path.into()], options)?;
    output::warn(&[path.into()], &profile, &[Topic::Samples]);
    ensure!(
        profile.heading.period.is_some(),
        "{} has no sampling rate, so no time to compare",
        input::name(path)
    );
    Ok(profile)
}
