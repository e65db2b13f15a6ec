//! `opscope lua`

mod ending;
mod words;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};
use opscope_lua::standalone::{self, CommandLine};
use opscope_report::page::Page;
use opscope_report::{Profile, summary};
use opscope_std::{Options, PerfEvents, PerfMeasurement, Profiler, Recording};

use crate::input::{DEFAULT_FILE, name};
use crate::output;

/// Run a Lua 5.4 script as `lua` does, and record where its time goes
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// Where to record; %p is the process id
    #[arg(long, short, value_name = "FILE", default_value = DEFAULT_FILE)]
    output: PathBuf,
    /// Samples a second, up to 100000; 0 for none [default: 10000, or 1000 on a single CPU]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(..=100_000))]
    hz: Option<u32>,
    /// Count every instruction, for coverage and exact figures
    #[arg(long)]
    counts: bool,
    /// Trace allocations and collections, for `opscope gc`
    #[arg(long)]
    gc: bool,
    /// Add the totals of the processor's and the kernel's counters
    #[arg(long)]
    counters: bool,
    /// Record no call stacks
    #[arg(long)]
    no_stacks: bool,
    /// Print no summary
    #[arg(long, short)]
    quiet: bool,
    #[command(flatten)]
    words: words::Words,
}

const EXAMPLES: &str = "\
Examples:
  opscope lua script.lua input.txt
  opscope lua --gc -o leak.opscope server.lua
  opscope lua --counts --hz 0 /usr/bin/busted spec
  opscope lua -l lpeg -e 'print(lpeg.match(lpeg.R\"az\"^1, \"abc\"))'";

/// A recording in progress, and what finishing it needs.
struct Run {
    recording: Recording,
    path: PathBuf,
    measurement: Option<PerfMeasurement>,
    /// The file to summarise, opened early since the script may move it or change directory.
    summarised: Option<File>,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let command_line = CommandLine::parse(arguments.words.0.iter().cloned())?;
    ensure!(arguments.output != Path::new("-"), "standard output is the script's; give -o a file");
    if let Some(script) = command_line.script() {
        if !script.exists() && !command_line.has_steps() {
            // Lua tells of the mistyped name, and the earlier recording stays in its place.
            return Ok(command_line.run());
        }
        let [script, output] = [script, &arguments.output].map(|path| fs::canonicalize(path).ok());
        let is_script = script.is_some() && script == output;
        ensure!(!is_script, "will not write to {}: it is the script", name(&arguments.output));
    }
    Profiler::global().name_program(command_line.script().unwrap_or(Path::new("lua")));
    standalone::restore_process();
    ending::around(|| Run::start(arguments).map(|run| || run.finish()))?;
    Ok(command_line.run())
}

impl Run {
    fn start(arguments: &Arguments) -> Result<Self> {
        let &Arguments { hz, counts, gc, .. } = arguments;
        let options =
            Options { hz, counts, gc, stacks: !arguments.no_stacks, ..Options::default() };
        let measurement = arguments.counters.then(|| PerfMeasurement::new(PerfEvents::ALL));
        // Its text has its cause already.
        let recording = Profiler::global()
            .record_to_file(&arguments.output, options)
            .map_err(|error| anyhow::anyhow!("{error}"))?;
        let path = recording.path().unwrap_or(&arguments.output).to_owned();
        // What goes to a pipe or a device cannot be read back.
        let summarised =
            (!arguments.quiet && path.is_file()).then(|| File::open(&path)).transpose()?;
        measurement.as_ref().inspect(|measurement| measurement.start());
        Ok(Self { recording, path, measurement, summarised })
    }

    /// Tells of a failure, but leaves the exit status to the script.
    fn finish(self) {
        if let Err(error) = self.stop_and_summarise().with_context(|| name(&self.path)) {
            let _ = writeln!(io::stderr(), "opscope: {error:#}");
        }
        // The process is ending, and freeing could need a lock that the script stands still with.
        static FINISHED: OnceLock<Run> = OnceLock::new();
        FINISHED.get_or_init(|| self);
    }

    fn stop_and_summarise(&self) -> Result<()> {
        if let Some(measurement) = &self.measurement {
            measurement.stop();
            self.recording.add_measurement(measurement);
        }
        self.recording.stop().map_err(|error| anyhow::anyhow!("{error}"))?;
        let in_time = ending::keep_script_still();
        let Some(file) = self.summarised.as_ref().filter(|_| in_time) else { return Ok(()) };
        let profile = Profile::read(file, &opscope_report::Options::default())?;
        let mut text = Vec::new();
        summary::write(
            &profile,
            summary::TOP,
            &mut Page::new(&mut text, output::has_color(&io::stderr())),
        )?;
        writeln!(text, "\nRecorded in {}", name(&self.path))?;
        // Nobody may be reading any more, which is no failure of the run.
        let _ = io::stderr().write_all(&text);
        Ok(())
    }
}
