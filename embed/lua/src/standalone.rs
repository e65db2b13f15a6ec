//! A stand-in for the `lua` command.
//!
//! Lua raises errors by `longjmp`, which runs no destructor. So everything that owns memory is made
//! before Lua starts, and the code that runs under Lua only borrows it.

mod command_line;
#[doc(hidden)]
pub mod init;
mod interpreter;
mod interrupt;
mod process;
mod repl;
mod streams;

use std::env;
use std::process::ExitCode;

pub use command_line::{CommandLine, UsageError};
pub use process::restore_process;

/// Does what `lua` does with the arguments of this process.
pub fn main() -> ExitCode {
    restore_process();
    match CommandLine::parse(env::args_os()) {
        Ok(command_line) => command_line.run(),
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

impl CommandLine {
    /// Runs it in a new Lua state, prints any error as `lua` does, and closes the state.
    ///
    /// While Lua code runs, the first SIGINT raises an error in it and brings back the earlier
    /// action for that signal. Of runs that overlap on several threads, only the first is
    /// interrupted. No other signal is touched; see [`restore_process`].
    ///
    /// The C modules that the script loads stay loaded, since their threads may outlive the state.
    pub fn run(&self) -> ExitCode {
        if interpreter::run(self) { ExitCode::SUCCESS } else { ExitCode::FAILURE }
    }
}
