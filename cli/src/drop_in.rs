//! Our Lua for programs that we did not build: a shared library under the names of the system's,
//! and an interpreter that runs on it. The executable carries both.

mod cache;

use std::env;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use opscope_lua::standalone::init;
use opscope_std::TREE_RECORDER;

/// The sonames of Lua 5.4. All are links to one file, so a process that asks for two loads one.
pub const SONAMES: [&str; 6] = [
    "liblua5.4.so.0",   // Debian, Ubuntu
    "liblua-5.4.so",    // Fedora, RHEL
    "liblua.so.5.4",    // Arch, while 5.4 is its main version
    "liblua5.4.so.5.4", // Arch's lua54
    "liblua5.4.so.5",   // openSUSE
    "liblua-5.4.so.0",  // Alpine
];

/// The variable with the folders that the loader searches first.
pub const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";
/// The variables that a program must inherit to be recorded.
pub const VARIABLES: [&str; 4] = [TREE_RECORDER, LIBRARY_PATH, init::VARIABLE, init::LIBRARY];

/// The drop-in Lua on disk.
pub struct DropIn {
    folder: PathBuf,
}

impl DropIn {
    /// Finds this build's files, or else writes them. No other build removes them for as long as
    /// this process, or a fork of it, lives.
    pub fn unpack() -> Result<Self> {
        Ok(Self { folder: cache::unpack()? })
    }

    /// Makes the command and its descendants use our Lua in place of the system's Lua 5.4.
    pub fn apply(&self, command: &mut Command) {
        let mut folders = OsString::from(&self.folder);
        // An empty entry would mean the current folder.
        if let Some(others) = env::var_os(LIBRARY_PATH).filter(|others| !others.is_empty()) {
            folders.extend([":".into(), others]);
        }
        command.env(LIBRARY_PATH, folders).env(init::LIBRARY, self.folder.join(SONAMES[0]));
        match env::var_os(init::VARIABLE) {
            // An outer `opscope run` has saved the user's value already.
            Some(value) if init::replaces(value.as_bytes()) => command,
            Some(value) => command.env(init::VARIABLE, init::REPLACE).env(init::SAVED, value),
            None => command.env(init::VARIABLE, init::REPLACE).env_remove(init::SAVED),
        };
    }

    /// The interpreter, by a path that needs no quoting in a shell.
    pub fn interpreter(&self) -> PathBuf {
        self.folder.join(init::INTERPRETER)
    }
}

/// Those of [`VARIABLES`] that no longer lead to us in `environment`, whose entries each end in a zero.
pub fn lost_variables(environment: &[u8]) -> Vec<&'static str> {
    let value = |name: &str| {
        let mut entries = environment.split(|&byte| byte == 0);
        entries.find_map(|entry| entry.strip_prefix(name.as_bytes())?.strip_prefix(b"="))
    };
    let is_ours = |folder: &[u8]| folder.ends_with(cache::BUILD.as_bytes());
    let is_kept = |name, value: &[u8]| match name {
        LIBRARY_PATH => value.split(|&byte| byte == b':').any(is_ours),
        init::VARIABLE => value.starts_with(init::REPLACE.as_bytes()),
        _ => true,
    };
    VARIABLES.into_iter().filter(|name| !value(name).is_some_and(|it| is_kept(name, it))).collect()
}
