//! A stand-in for the `lua` command.
//!
//! Lua raises errors by `longjmp`, which runs no destructor. So everything that owns memory is made
//! before Lua starts, and the code that runs under Lua only borrows it.

mod allocator;
mod command_line;
mod interpreter;
mod repl;
mod signals;

use std::env;
use std::process::ExitCode;

pub use command_line::{CommandLine, UsageError};

/// Does what `lua` does with the arguments of this process.
pub fn main() -> ExitCode {
    match CommandLine::parse(env::args_os()) {
        Ok(command_line) => command_line.run(),
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

/// Gives SIGPIPE the action that the process started with, as under `lua`. Rust ignores it.
///
/// [`CommandLine::run`] does this too, but leaves alone a handler that was installed in between.
pub fn restore_sigpipe() {
    signals::restore_sigpipe();
}

/// Whether `function` is the one from which every script is called.
#[cfg(feature = "hooks")]
pub(crate) fn is_outermost(function: *const std::ffi::c_void) -> bool {
    function == interpreter::OUTERMOST as *const _
}

impl CommandLine {
    /// Runs it in a new Lua state, prints any error as `lua` does, and closes the state.
    ///
    /// While Lua code runs, the first SIGINT raises an error in it and brings back the earlier
    /// action for that signal. Call this on the main thread, which is the one that gets signals.
    pub fn run(&self) -> ExitCode {
        signals::restore_sigpipe();
        if interpreter::run(self) { ExitCode::SUCCESS } else { ExitCode::FAILURE }
    }
}
