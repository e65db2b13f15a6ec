//! The `lua` command and nothing more. Built with `--no-default-features` it has no hooks, and is
//! the baseline of the benchmarks.

use std::process::ExitCode;

fn main() -> ExitCode {
    opscope_lua::standalone::main()
}
