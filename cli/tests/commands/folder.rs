//! A folder of recordings to run the command in.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use opscope_format::State::Interpreter;
use opscope_report::synthetic::Recording;
use serde_json::Value;
use tempfile::TempDir;

pub struct Folder(TempDir);

/// A recording in which `main` calls `work` for `samples` milliseconds.
pub fn recording(samples: u64) -> Vec<u8> {
    let mut recording = Recording::new(1000);
    let main =
        recording.add_source("work()\nreturn 1 + 1").function("main", "a.lua", 1, &[("CALL", 1)]);
    let work = recording.function("work", "a.lua", 2, &[("ADD", 2)]);
    recording.sample(samples, Interpreter, &[main.at(0), work.at(0)]).flush().finish()
}

impl Folder {
    /// A folder whose default recording has 100 samples.
    pub fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        folder.write("profile.opscope", recording(100));
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_opscope"));
        command
            .args(line.split(' '))
            .current_dir(&self.0)
            .env_remove("CLICOLOR_FORCE")
            .env_remove("NO_COLOR");
        command
    }

    /// What a command that succeeds prints.
    pub fn run(&self, line: &str) -> String {
        let output = self.command(line).output().unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into()
    }

    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.run(line)).unwrap()
    }

    /// The message of a command that fails.
    pub fn refusal(&self, line: &str) -> String {
        let output = self.command(line).output().unwrap();
        assert_eq!((output.status.code(), &output.stdout[..]), (Some(1), &b""[..]), "{line}");
        String::from_utf8(output.stderr).unwrap()
    }
}
