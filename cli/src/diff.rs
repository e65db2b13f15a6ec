//! `opscope diff`

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use opscope_report::diff::{self, Diff, Measure};
use opscope_report::{Filter, Options, Profile, Topic, text};

use crate::filter::Filters;
use crate::{input, output};

/// Show what got slower or faster, by function and opcode
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(override_usage = "opscope diff [OPTIONS] <OLD> <NEW>
       opscope diff [OPTIONS] --old <FILE>... --new <FILE>...")]
pub struct Arguments {
    /// The recording from before, of one run or several
    #[arg(required_unless_present = "old_files", conflicts_with_all = ["old_files", "new_files"])]
    old: Option<PathBuf>,
    /// The recording from after
    #[arg(required_unless_present = "new_files")]
    new: Option<PathBuf>,
    /// Several recordings from before
    #[arg(long = "old", value_name = "FILE", num_args = 1.., requires = "new_files")]
    old_files: Vec<PathBuf>,
    /// Several recordings from after
    #[arg(long = "new", value_name = "FILE", num_args = 1.., requires = "old_files")]
    new_files: Vec<PathBuf>,
    /// Include the time spent waiting or preempted
    #[arg(long, conflicts_with_all = ["cpu", "counts"])]
    wall: bool,
    /// Compare exact instruction counts, of runs recorded with --counts
    #[arg(long)]
    counts: bool,
    /// Exit with status 1 if the whole has grown by more than this, and not by noise
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    fail_over: Option<f64>,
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
  opscope diff --old before-*.opscope --new after-*.opscope
  opscope diff main.opscope branch.opscope --counts --fail-over 2";

fn percent(word: &str) -> Result<f64, &'static str> {
    let number = word.strip_suffix('%').unwrap_or(word).parse().ok();
    number.filter(|it: &f64| it.is_finite() && *it >= 0.0).ok_or("give a percentage, such as 5")
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let filter = Filter::from(&arguments.filters);
    let measure = match (arguments.counts, arguments.wall) {
        (true, _) => Measure::Counts,
        (_, true) => Measure::Wall,
        _ => Measure::Cpu,
    };
    ensure!(
        measure != Measure::Counts || !filter.divides_running(),
        "exact counts are totals for a whole VM, so --counts takes no filter but --vm"
    );
    let options = Options { filter, ..Options::default() };
    let side = |file: &Option<PathBuf>, files: &[PathBuf]| {
        let paths = Vec::from_iter(file.iter().chain(files).cloned());
        read(&paths, &options, measure, arguments.fail_over.is_some())
    };
    let old = side(&arguments.old, &arguments.old_files)?;
    let new = side(&arguments.new, &arguments.new_files)?;
    let diff = Diff::new(&old, &new, measure);
    let printed = if arguments.json {
        output::print(|out| diff::write_json(&diff, out))
    } else {
        output::show(|page| diff::write(&diff, arguments.top, page))
    };
    // The gate holds also if the reader of the output has gone.
    if let Some(limit) = arguments.fail_over.filter(|limit| diff.has_grown_over(limit / 100.0)) {
        let what = if arguments.counts { "the instruction count" } else { "the time" };
        let growth = match diff.whole.old {
            0.0 => "from nothing".into(),
            old => format!("by {}", text::percent(diff.whole.amount() / old)),
        };
        bail!("{what} has grown {growth}, which is over the limit of {limit}%");
    }
    printed
}

/// Reads one side, which must have the measure.
fn read(paths: &[PathBuf], options: &Options, measure: Measure, is_gate: bool) -> Result<Profile> {
    let (profile, name) = (input::read(paths, options)?, input::names(paths));
    if measure == Measure::Counts {
        output::warn(paths, &profile, &[Topic::Counts]);
        ensure!(profile.counts.is_some(), "no exact counts in {name}; record with --counts");
    } else {
        output::warn(paths, &profile, &[Topic::Samples]);
        ensure!(
            profile.heading.period.is_some(),
            "{name} has no sampling rate, so no time to compare"
        );
    }
    ensure!(
        !is_gate || profile.tables.complete() || options.filter.has_window(),
        "--fail-over needs complete recordings, since a run that was cut short would pass: {name}"
    );
    Ok(profile)
}
