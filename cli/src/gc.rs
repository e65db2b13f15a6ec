//! `opscope gc`

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use opscope_report::heap::HeapProfile;
use opscope_report::{Options, Topic};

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
  opscope lua --gc script.lua   Trace a script's collector into profile.opscope
  opscope gc                    See who allocates, and what is still alive
  opscope gc --csv tables       Write the tables for a spreadsheet";

pub fn run(arguments: &Arguments) -> Result<()> {
    let files = &arguments.input.files;
    let profile = arguments.input.read(Options { heap: true, ..Options::default() })?;
    let heap = profile.heap.as_ref().with_context(|| {
        format!(
            "{} has no GC trace; record one with `lua --gc` or OPSCOPE_GC=1",
            arguments.input.name()
        )
    })?;
    if let Some(folder) = &arguments.csv {
        write_sheets(heap, folder, files)?;
    }
    if arguments.json {
        output::print(|out| heap.write_json(out, &profile.tables))
    } else if arguments.csv.is_some() {
        output::warn(files, &profile, &[Topic::Heap]);
        Ok(())
    } else {
        output::show(|page| heap.show(page, &profile, arguments.top))
    }
}

fn write_sheets(heap: &HeapProfile, folder: &Path, inputs: &[PathBuf]) -> Result<()> {
    let sheets = heap.sheets();
    ensure!(!sheets.is_empty(), "the CSV tables need objects, and this trace has only pauses");
    let folder = opscope_std::expand_path(folder);
    let outputs =
        sheets.iter().map(|it| Output::new(&folder.join(it.name), Content::Export, inputs));
    let outputs: Vec<Output> = outputs.collect::<Result<_>>()?;
    fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", name(&folder)))?;
    let mut files = sheets.iter().zip(outputs);
    files.try_for_each(|(sheet, output)| output.write(|out| Ok(sheet.write(out)?)))
}
