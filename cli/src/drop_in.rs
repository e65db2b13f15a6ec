//! Our Lua for programs that we did not build: a shared library under the names of the system's,
//! and an interpreter that runs on it. The executable carries both.

mod cache;

use std::env;
use std::ffi::OsString;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use opscope_lua::standalone::init;

/// The sonames of Lua 5.4. All are links to one file, so a process that asks for two loads one.
pub const SONAMES: [&str; 6] = [
    "liblua5.4.so.0",   // Debian, Ubuntu
    "liblua-5.4.so",    // Fedora, RHEL
    "liblua.so.5.4",    // Arch, while 5.4 is its main version
    "liblua5.4.so.5.4", // Arch's lua54
    "liblua5.4.so.5",   // openSUSE
    "liblua-5.4.so.0",  // Alpine
];

/// The drop-in Lua on disk.
pub struct DropIn {
    folder: PathBuf,
    /// systemd-tmpfiles passes over a folder that is locked.
    _lock: File,
}

impl DropIn {
    /// Finds this build's files, or else writes them. No other build removes them for as long as
    /// this process, or a fork of it, lives.
    pub fn unpack() -> Result<Self> {
        let (folder, _lock) = cache::unpack()?;
        Ok(Self { folder, _lock })
    }

    /// Makes the command and its descendants use our Lua in place of the system's Lua 5.4.
    #[allow(dead_code)]
    pub fn apply(&self, command: &mut Command) {
        let mut folders = OsString::from(&self.folder);
        // An empty entry would mean the current folder.
        if let Some(others) = env::var_os("LD_LIBRARY_PATH").filter(|others| !others.is_empty()) {
            folders.extend([":".into(), others]);
        }
        command.env("LD_LIBRARY_PATH", folders).env(init::LIBRARY, self.folder.join(SONAMES[0]));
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
