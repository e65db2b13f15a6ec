//! Says why `opscope run` recorded nothing, as far as that can be seen from outside.

mod binary;
mod cause;
mod command;
mod descendants;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::PathBuf;

use cause::Cause;
pub use descendants::Watch;

/// More causes than this would bury the first, which is the command's own.
const MOST_CAUSES: usize = 5;

/// A program that the command ran.
#[derive(Default)]
struct Program {
    executable: PathBuf,
    /// Its arguments, from its name on.
    words: Vec<OsString>,
    /// The shared libraries that it was seen to have loaded.
    libraries: BTreeSet<PathBuf>,
    /// Those variables that `opscope run` sets and that it did not get.
    lost: Vec<&'static str>,
}

/// The message for a run of `command` in which no VM was recorded.
pub fn explain(command: &[OsString], watch: Watch) -> String {
    let mut programs = watch.finish();
    // A short command can end before it is seen.
    let seen = |named: &Program| programs.iter().any(|it| it.executable == named.executable);
    if let Some(named) = command::resolve(command).filter(|named| !seen(named)) {
        programs.insert(0, named);
    }
    let mut causes = Vec::new();
    for cause in Cause::find(&programs) {
        if !causes.contains(&cause) {
            causes.push(cause);
        }
    }
    if causes.is_empty() {
        causes.push(Cause::NoLua);
    }
    let lines = causes.iter().take(MOST_CAUSES).map(|cause| format!("  {cause}\n"));
    format!("opscope: nothing was recorded\n{}", lines.collect::<String>())
}
