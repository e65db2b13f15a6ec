//! `opscope lua`

mod words;

use std::fs;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use opscope_lua::standalone::{self, CommandLine};
use opscope_std::Outcome;

use crate::input::name;
use crate::record::{self, Record};

/// Run a Lua 5.4 script as `lua` does, and record where its time goes
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    #[command(flatten)]
    record: Record,
    #[command(flatten)]
    words: words::Words,
}

const EXAMPLES: &str = "\
Examples:
  opscope lua script.lua input.txt
  opscope lua --gc -o leak.opscope server.lua
  opscope lua --counts --hz 0 /usr/bin/busted spec
  opscope lua -l lpeg -e 'print(lpeg.match(lpeg.R\"az\"^1, \"abc\"))'";

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let command_line = CommandLine::parse(arguments.words.0.iter().cloned())?;
    let output = &arguments.record.output;
    if let Some(script) = command_line.script() {
        if !script.exists() && !command_line.has_steps() {
            // Lua tells of the mistyped name, and the earlier recording stays in its place.
            return Ok(command_line.run());
        }
        let real = [script, output].map(|path| fs::canonicalize(path).ok());
        let is_script = real[0].is_some() && real[0] == real[1];
        ensure!(!is_script, "will not write to {}: it is the script", name(output));
    }
    let program = command_line.script().unwrap_or(Path::new("lua"));
    let command = arguments.record.command(program.into())?;
    // Without the drop-in interpreter, a script that starts `arg[-1]` gets the system's `lua`.
    #[cfg(target_os = "linux")]
    let command_line = match crate::drop_in::DropIn::unpack() {
        Ok(drop_in) => command_line.with_interpreter(&drop_in.interpreter()),
        Err(_) => command_line,
    };
    // SAFETY: nothing so far has started a thread or made a Lua state.
    unsafe { command.record(report) }.map_err(record::failure)?;
    standalone::restore_process();
    Ok(command_line.run())
}

fn report(Outcome { path, recording, running }: Outcome<'_>) {
    let last_line = match running {
        0 => format!("Recorded in {}", name(path)),
        1 => format!("Recording in {} until a child process ends", name(path)),
        _ => format!("Recording in {} until {running} child processes end", name(path)),
    };
    let summary = recording.map_err(record::failure).and_then(|recording| {
        recording.map_or(Ok(Vec::new()), |recording| {
            record::summarise(recording, running != 0, &last_line)
        })
    });
    record::tell(path, summary);
}
