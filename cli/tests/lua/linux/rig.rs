//! The ways to run a script, and the recorder that a run leaves behind.

use std::fs;
use std::path::Path;
use std::process::Command;

use opscope_report::{Options, Profile};
use serde_json::Value;

use crate::project::{OPSCOPE, Outcome, Project, run, wait_until};

// Each of these is the start of a shell command that runs a script; see `Project::under`.
pub const LUA: &str = "lua5.4";
pub const SAMPLING: &str = "$0 lua --quiet";
pub const EXACT: &str = "$0 lua --quiet --counts --gc";
pub const HOST: &str = "env OPSCOPE=profile.opscope $1";
pub const EXACT_HOST: &str = "env OPSCOPE=profile.opscope OPSCOPE_COUNTS=1 OPSCOPE_GC=1 $1";
pub const IDLE_HOST: &str = "$1";

pub const RECORDING: [&str; 4] = [SAMPLING, EXACT, HOST, EXACT_HOST];

impl Project {
    /// A project whose script has the two C modules as `native` and `linux`.
    pub fn with_script(source: &str) -> Self {
        let project = Self::with_native_module();
        project
            .script(&format!("native, linux = require 'native', require 'native.linux' {source}"));
        project
    }

    /// Runs the shell commands in `setup`, and then `main.lua` under `runner` in the same process.
    /// `$0` is `opscope`, and `$1` is `host.rs`.
    pub fn under(&self, runner: &str, setup: &str) -> Command {
        // `cargo test` builds the examples too, unless it is asked for one test program.
        let host = Path::new(OPSCOPE).with_file_name("examples/lua-host");
        assert!(host.exists(), "run `cargo build -p opscope --example lua-host` first");
        let mut command = self.shell(&format!("{setup}\nexec {runner} main.lua"));
        command.arg(host);
        command
    }

    /// Asserts that the script prints `expected` and succeeds under `lua5.4` and under each runner,
    /// and that each runner records it.
    pub fn assert_as_under_lua(&self, runners: &[&str], setup: &str, expected: &str) {
        assert_eq!(run(&mut self.under(LUA, setup), ""), Outcome::success(expected));
        for runner in runners {
            let outcome = run(&mut self.under(runner, setup), "");
            assert_eq!(outcome, Outcome::success(expected), "{runner}");
            self.assert_recorded(runner);
        }
    }

    /// The recorder that has this project's recording open.
    pub fn recorder(&self) -> Option<i32> {
        let recording = self.path("profile.opscope").canonicalize().unwrap();
        let is_ours = |process: &Path| {
            let mut files = fs::read_dir(process.join("fd")).into_iter().flatten().flatten();
            fs::read(process.join("comm")).is_ok_and(|name| name == b"opscope-record\n")
                && files.any(|file| fs::read_link(file.path()).is_ok_and(|to| to == recording))
        };
        let found = fs::read_dir("/proc").unwrap().flatten().find(|entry| is_ours(&entry.path()));
        found.map(|entry| entry.file_name().to_str().unwrap().parse().unwrap())
    }

    pub fn wait_until_recorder_is_gone(&self) {
        wait_until("the recorder has ended", || self.recorder().is_none());
    }

    /// The recording as the reading library gives it.
    pub fn profile(&self) -> Profile {
        Profile::read(fs::File::open(self.path("profile.opscope")).unwrap(), &Options::default())
            .unwrap()
    }
}

/// Whether one of a report's caveats has these words.
pub fn notes(report: &Value, words: &str) -> bool {
    report["caveats"].as_array().unwrap().iter().any(|it| it.as_str().unwrap().contains(words))
}

/// One key of each of a report's processes.
pub fn of_processes(report: &Value, key: &str) -> Vec<Value> {
    report["processes"].as_array().unwrap().iter().map(|process| process[key].clone()).collect()
}
