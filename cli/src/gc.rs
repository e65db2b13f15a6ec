//! `opscope gc`

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use opscope_report::export::csv;
use opscope_report::{Filter, Options, Profile, Topic, gc, json};

use crate::input::{Input, name};
use crate::output::{self, Content, Output};

/// Show who allocates, what survives, and how long the collector pauses
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// Print every row, as JSON
    #[arg(long)]
    json: bool,
    /// Write the tables to CSV files in this folder
    #[arg(long, value_name = "DIR")]
    csv: Option<PathBuf>,
    /// The most rows in each table
    #[arg(long, value_name = "N", default_value_t = 6, conflicts_with_all = ["json", "csv"])]
    top: usize,
    #[command(flatten)]
    input: Input,
}

const EXAMPLES: &str = "\
Examples:
  opscope lua --gc script.lua     Trace a script's collector into profile.opscope
  opscope gc                      See who allocates, and what is still alive
  opscope gc --from 60 --to 120   See what that minute allocated, and kept
  opscope gc --csv tables         Write the tables for a spreadsheet";

pub fn run(arguments: &Arguments) -> Result<()> {
    let files = &arguments.input.files;
    let profile = read(&arguments.input)?;
    if let Some(folder) = &arguments.csv {
        write_sheets(&profile, folder, files)?;
    }
    if arguments.json {
        output::print(|out| json::gc::write(&profile, out))
    } else if arguments.csv.is_some() {
        output::warn(files, &profile, &[Topic::Heap]);
        Ok(())
    } else {
        output::show(|page| gc::write(&profile, arguments.top, page))
    }
}

/// Reads recordings for their GC trace, or tells why there is none to show.
pub fn read(input: &Input) -> Result<Profile> {
    let filter = Filter::from(&input.filters);
    ensure!(
        !filter.picks_samples(),
        "a GC trace cannot answer {}: its events have no stacks, flags, labels or CPU time; \
         filter it by --vm, --from, --to or --last",
        Filter { vm: None, from: None, to: None, last: None, ..filter }
    );
    let (profile, name) = (input.read(Options { heap: true, ..Options::default() })?, input.name());
    if profile.heap.is_some() {
        return Ok(profile);
    }
    match profile.caveats().iter().find(|it| it.topic == Topic::Heap) {
        Some(caveat) => bail!("{name}: {caveat}"),
        None if filter.vm.is_some() => bail!("{name} has no GC trace of that VM"),
        None if profile.tables.runs.iter().any(|run| run.bounded || run.is_part()) => bail!(
            "{name} has no GC trace: one needs its whole history, which --keep and a saved window \
             drop; record with --gc and without --keep"
        ),
        None => bail!("{name} has no GC trace; record one with `lua --gc` or OPSCOPE_GC=1"),
    }
}

fn write_sheets(profile: &Profile, folder: &Path, inputs: &[PathBuf]) -> Result<()> {
    let sheets = csv::sheets(profile);
    ensure!(!sheets.is_empty(), "the CSV tables need objects, and this trace has only pauses");
    let folder = opscope_std::expand_path(folder);
    let outputs =
        sheets.iter().map(|it| Output::new(&folder.join(it.name), Content::Export, inputs));
    let outputs: Vec<Output> = outputs.collect::<Result<_>>()?;
    fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", name(&folder)))?;
    let mut files = sheets.iter().zip(outputs);
    files.try_for_each(|(sheet, output)| output.write(|out| Ok(sheet.write(out)?)))
}
