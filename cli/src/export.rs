//! `opscope export`

use std::path::PathBuf;

use anyhow::{Result, bail};
use opscope_report::export::{firefox, folded, html, pccount, pprof};
use opscope_report::{Filter, Options, Topic};

use crate::input::Input;
use crate::output::{Content, Output};
use crate::{coverage, gc};

/// Write a recording in a format that another program opens
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// What to write
    #[arg(long, short)]
    format: Format,
    /// Where to write it, or - for standard output; %p is the process id
    #[arg(long, short, value_name = "OUT")]
    output: PathBuf,
    /// Leave out all source text, operands and machine code
    #[arg(long)]
    no_source: bool,
    #[command(flatten)]
    files: coverage::Files,
    #[command(flatten)]
    input: Input,
}

const EXAMPLES: &str = "\
Examples:
  opscope export --format html -o profile.html
  opscope export --format pprof -o profile.pb.gz && go tool pprof -top profile.pb.gz
  opscope export --format firefox --from 60 --to 90 -o stall.json
  opscope export tests.opscope --format lcov --exclude spec --unloaded src -o lcov.info";

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    /// One page that works offline, with a flame graph, tables and source
    Html,
    /// Folded stacks, for flame graph tools and speedscope
    Folded,
    /// A timeline for the Firefox Profiler
    Firefox,
    /// A profile for pprof, Pyroscope or Parca
    Pprof,
    /// A pprof profile of the GC trace alone, which Pyroscope files as memory
    PprofHeap,
    /// Line, function and branch coverage, from a run with counts
    Lcov,
    /// Each script's instruction counts as JSON, from a run with counts
    Pccount,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let Arguments { input, format, .. } = arguments;
    if *format != Format::Lcov && arguments.files.are_chosen() {
        bail!("--include, --exclude and --unloaded are for --format lcov");
    }
    let filter = Filter::from(&input.filters);
    if matches!(format, Format::Lcov | Format::Pccount) && filter.divides_running() {
        bail!("counts are totals for a whole VM, so they cannot answer {filter}");
    }
    let output = Output::new(&arguments.output, Content::Export, &input.files)?;
    let options = Options {
        timeline: *format == Format::Firefox,
        slices: *format == Format::Html,
        stack_lines: *format == Format::Pprof,
        heap: matches!(format, Format::Html | Format::Firefox | Format::Pprof),
        // An lcov file holds no source, and needs it to tell the versions of a file apart.
        no_source: arguments.no_source && *format != Format::Lcov,
        ..Options::default()
    };
    let profile = match format {
        Format::PprofHeap => gc::read(input)?,
        _ => input.read(options)?,
    };
    let topics: &[_] = match format {
        Format::Html => &[Topic::Samples, Topic::Tree, Topic::Counters, Topic::Counts, Topic::Heap],
        Format::Folded => &[Topic::Samples, Topic::Tree],
        Format::Firefox | Format::Pprof => &[Topic::Samples, Topic::Tree, Topic::Heap],
        Format::PprofHeap => &[Topic::Heap],
        Format::Lcov | Format::Pccount => &[Topic::Counts],
    };
    crate::output::warn(&input.files, &profile, topics);
    output.write(|out| match format {
        Format::Html => Ok(html::write(&profile, out)?),
        Format::Folded => Ok(folded::write(&profile, out)?),
        Format::Firefox => Ok(firefox::write(&profile, out)?),
        Format::Pprof => Ok(pprof::write(&profile, out)?),
        Format::PprofHeap if profile.heap.as_ref().is_some_and(|it| it.total.is_none()) => {
            bail!("a heap profile needs objects, and this trace has only pauses")
        }
        Format::PprofHeap => Ok(pprof::write_heap(&profile, out)?),
        Format::Lcov | Format::Pccount if profile.counts.is_none() => {
            bail!("the recording has no counts; record them with `opscope lua --counts`")
        }
        Format::Lcov => arguments.files.write(&profile, out),
        Format::Pccount => Ok(pccount::write(&profile, out)?),
    })
}
