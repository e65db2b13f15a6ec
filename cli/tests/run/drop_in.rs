//! Our Lua in programs that we did not build.

mod cache;
mod diagnosis;
mod interpreter;
mod library;
mod suites;

use std::path::PathBuf;

use crate::project::{Outcome, Project, figure, row, run};

/// Runs `MODK` 100 times, and prints whether the Lua is ours.
const WORK: &str = "for n = 1, 100 do local _ = n % 7 end print(package.preload.opscope ~= nil)";
/// The start of a shell command that records exact counts.
const RUN: &str = "$0 run --quiet --counts --";

impl Project {
    /// Runs a shell's `line`, in which `$0` is `opscope` and `$WORK` is [`WORK`].
    fn sh(&self, line: &str) -> Outcome {
        run(self.shell(line).env("WORK", WORK), "")
    }

    /// As [`Self::sh`], for a line that must succeed in silence but for standard output.
    fn printed(&self, line: &str) -> String {
        let outcome = self.sh(line);
        assert_eq!((outcome.end, &*outcome.stderr), (0, ""), "{line}");
        outcome.stdout
    }

    /// Compiles `host.c` to `name`, with the headers of the system's Lua 5.4.
    fn compile_host(&self, name: &str, options: &str) {
        self.write("host.c", include_str!("drop_in/host.c"));
        let flags = "-Wall -Wextra -Werror $(pkg-config --cflags lua5.4)";
        self.printed(&format!("cc {flags} host.c -o {name} {options}"));
    }

    /// Where the drop-in Lua is after the shell commands in `setup`.
    fn drop_in_folder(&self, setup: &str) -> PathBuf {
        let line = format!("{setup}\n$0 lua --quiet -o /dev/null -e 'io.write(arg[0])'");
        PathBuf::from(self.printed(&line)).parent().unwrap().into()
    }

    /// How many times the recording has [`WORK`].
    fn works(&self) -> u64 {
        let report = self.report();
        assert_eq!(report["complete"], true);
        let remainders = figure(row(&report["opcodes"], "name", "MODK"), "executed");
        assert_eq!(remainders % 100, 0);
        remainders / 100
    }
}
