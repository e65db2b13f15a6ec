//! `opscope completions`

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::{Generator, Shell};

use crate::output;

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The shell
    shell: Shell,
}

const EXAMPLES: &str = "\
Examples:
  source <(opscope completions bash)
  opscope completions fish > ~/.config/fish/completions/opscope.fish";

pub fn run(arguments: &Arguments) -> Result<()> {
    let mut command = crate::Arguments::command().bin_name("opscope");
    command.build();
    // Some generators panic when a write fails, so they write to memory.
    let mut script = Vec::new();
    arguments.shell.generate(&command, &mut script);
    output::print(|out| out.write_all(&script))
}
