//! Runs part of a test in a process of its own, by running the test binary again.

use std::process::{Command, Stdio};

const ROLE: &str = "OPSCOPE_TEST_CHILD";

/// In the test's process, the command that runs `body`. In that command's process, runs it.
///
/// `body` must be a closure written in the test itself, whose name its type gives.
pub fn command<F: FnOnce()>(body: F) -> Command {
    if std::env::var_os(ROLE).is_some() {
        body();
        std::process::exit(DONE);
    }
    let path = std::any::type_name::<F>().trim_end_matches("::{{closure}}");
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", path.split_once("::").unwrap().1, "--nocapture", "--test-threads=1"]);
    for name in ["OPSCOPE", "OPSCOPE_HZ", "OPSCOPE_COUNTS", "OPSCOPE_GC"] {
        command.env_remove(name);
    }
    command.env(ROLE, "1").stdout(Stdio::null());
    command
}

/// The status of a child that ran its body to the end. A name that matches no test gives 0.
pub const DONE: i32 = 42;

/// Runs the command, which must get to the end of its body, and returns its standard error.
pub fn finish(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr).into_owned();
    assert_eq!(output.status.code(), Some(DONE), "{errors}");
    errors
}
