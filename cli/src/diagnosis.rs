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

/// The causes and their remedies, as indented lines, for a run of `command` that recorded no VM.
pub fn explain(command: &[OsString], watch: Watch) -> String {
    let mut programs = watch.finish();
    // A short command can end before it is seen, and so can an interpreter that a shell starts.
    let resolved = command::resolve(command);
    let in_shell = resolved.as_ref().map(command::named_by_shell).unwrap_or_default();
    let seen = |named: &Program| programs.iter().any(|it| it.executable == named.executable);
    if let Some(resolved) = resolved.filter(|resolved| !seen(resolved)) {
        programs.insert(0, resolved);
    }
    let mut causes = Cause::find(&programs);
    if causes.is_empty() {
        // The shell may never have come to these, so only what is sure of them counts.
        causes = Cause::find(&in_shell);
        causes.retain(|cause| {
            matches!(cause, Cause::OtherVersion(..) | Cause::Jit(_) | Cause::IgnoresEnvironment(_))
        });
    }
    if causes.is_empty() {
        causes.push(Cause::NoLua);
    }
    causes.iter().take(MOST_CAUSES).map(|cause| format!("  {cause}\n")).collect()
}
