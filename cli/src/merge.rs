//! `opscope merge`

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use opscope_report::{Filter, merge, text};

use crate::filter::Window;
use crate::input::{self, Recordings};
use crate::output::{Content, Output};

/// Join recordings into one, or save a window of time from them
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The recordings
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Where to write the result, or - for standard output; %p is the process id
    #[arg(long, short, value_name = "OUT")]
    output: PathBuf,
    #[command(flatten)]
    window: Window,
}

const EXAMPLES: &str = "\
Examples:
  opscope merge worker-*.opscope -o all.opscope
  opscope merge server.opscope --last 5m -o incident.opscope
  opscope merge a.opscope b.opscope -o - | opscope report -";

pub fn run(arguments: &Arguments) -> Result<()> {
    let (files, filter) = (&arguments.files, Filter::from(&arguments.window));
    let output = Output::new(&arguments.output, Content::Recording, files)?;
    let recordings = Recordings::new(files, filter.has_window())?;
    output.write(|out| {
        if !filter.has_window() {
            return files.iter().enumerate().try_for_each(|(index, path)| {
                let mut append = || merge::append(recordings.open(index)?, out);
                append().with_context(|| input::name(path))
            });
        }
        let left_out = merge::save_window(files.len(), |index| recordings.open(index), &filter, out)
            .map_err(|error| recordings.explain(error))?;
        if !left_out.is_empty() {
            let (files, left_out) = (input::names(files), text::list(left_out.into_iter().map(Into::into)));
            let _ = writeln!(
                io::stderr(),
                "opscope: {files}: The window leaves out what needs a whole run: {left_out}. To keep \
                 that, merge without a window."
            );
        }
        Ok(())
    })
}
