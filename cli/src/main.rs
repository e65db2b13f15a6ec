//! A profiler for Lua 5.4 and for any VM that embeds it.

mod annotate;
#[cfg(target_os = "linux")]
mod attach;
mod completions;
mod coverage;
#[cfg(target_os = "linux")]
mod diagnosis;
mod diff;
#[cfg(target_os = "linux")]
mod drop_in;
mod export;
mod filter;
mod gc;
mod input;
#[cfg(unix)]
mod lua;
mod merge;
mod output;
#[cfg(unix)]
mod record;
mod report;
#[cfg(target_os = "linux")]
mod run;
mod top;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// A profiler for Lua 5.4 and for any VM that embeds it
#[derive(Parser)]
#[command(name = "opscope", version, after_help = EXAMPLES)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

const EXAMPLES: &str = "\
Examples:
  opscope lua script.lua                      Profile a script into profile.opscope
  opscope run -- make test                    Profile all Lua that a command runs
  opscope report                              See where the time went
  opscope annotate parse                      See it by line and instruction
  opscope export --format html -o page.html   Make a page with a flame graph";

#[derive(Subcommand)]
enum Command {
    #[cfg(unix)]
    Lua(lua::Arguments),
    #[cfg(target_os = "linux")]
    Run(run::Arguments),
    #[cfg(target_os = "linux")]
    Attach(attach::Arguments),
    Top(top::Arguments),
    Report(report::Arguments),
    Annotate(annotate::Arguments),
    Gc(gc::Arguments),
    Export(export::Arguments),
    Diff(diff::Arguments),
    Merge(merge::Arguments),
    Completions(completions::Arguments),
}

fn main() -> ExitCode {
    let outcome = match Arguments::parse().command {
        #[cfg(unix)]
        Command::Lua(arguments) => match lua::run(&arguments) {
            Ok(status) => return status,
            Err(error) => Err(error),
        },
        #[cfg(target_os = "linux")]
        Command::Run(arguments) => match run::run(&arguments) {
            Ok(status) => return status,
            Err(error) => Err(error),
        },
        #[cfg(target_os = "linux")]
        Command::Attach(arguments) => attach::run(&arguments),
        Command::Top(arguments) => top::run(&arguments),
        Command::Report(arguments) => report::run(&arguments),
        Command::Annotate(arguments) => annotate::run(&arguments),
        Command::Gc(arguments) => gc::run(&arguments),
        Command::Export(arguments) => export::run(&arguments),
        Command::Diff(arguments) => diff::run(&arguments),
        Command::Merge(arguments) => merge::run(&arguments),
        Command::Completions(arguments) => completions::run(&arguments),
    };
    match outcome {
        Err(error) if !output::is_closed_pipe(&error) => {
            let _ = writeln!(io::stderr(), "opscope: {error:#}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}
