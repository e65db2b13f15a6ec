//! The reasons why a program's Lua is not recorded, each with its remedy.

use std::collections::HashMap;
use std::fmt::{self, Display, Formatter};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use opscope_lua::standalone::{CommandLine, init};
use opscope_std::TREE_RECORDER;

use super::Program;
use super::binary::{Binary, Lua};
use crate::drop_in::{LIBRARY_PATH, SONAMES};
use crate::input::name;

/// Each holds the name of the program or library that it is about.
#[derive(PartialEq)]
pub enum Cause {
    OtherVersion(String, char),
    Jit(String),
    LinkedIn(String),
    CompiledAsCpp(String),
    /// With the library that it takes instead of ours.
    OwnLibrary(String, String),
    IgnoresEnvironment(String),
    Interactive(String),
    NotReplaced(String),
    Privileged(String),
    /// With the variable.
    Lost(String, &'static str),
    NoState(String),
    NoLua,
}

impl Cause {
    /// The different causes, in the order of their programs.
    pub fn find(programs: &[Program]) -> Vec<Self> {
        let mut binaries = HashMap::new();
        for path in programs.iter().flat_map(|it| it.libraries.iter().chain([&it.executable])) {
            binaries.entry(path.as_path()).or_insert_with(|| Binary::read(path));
        }
        let mut causes = Vec::new();
        for cause in programs.iter().filter_map(|program| Self::of(program, &binaries)) {
            if !causes.contains(&cause) {
                causes.push(cause);
            }
        }
        // An interpreter that was seen just before its replacement is no cause.
        let is_replacement = |program: &Program| {
            init::is_interpreter(&program.executable)
                && program.libraries.contains(&program.executable.with_file_name(SONAMES[0]))
        };
        if programs.iter().any(is_replacement) {
            causes.retain(|cause| !matches!(cause, Self::NotReplaced(_)));
        }
        causes
    }

    fn of(program: &Program, binaries: &HashMap<&Path, Binary>) -> Option<Self> {
        let path = program.executable.as_path();
        let (binary, subject) = (&binaries[path], name(path));
        let loaded = program.libraries.iter().find_map(|library| {
            binaries[library.as_path()].lua.map(|lua| (lua, Some(library.clone())))
        });
        let needed = binary.needed.iter().find_map(|soname| {
            let mut own = binary.rpath.iter().map(|folder| folder.join(soname));
            match (Lua::named(soname)?, own.find(|library| library.exists())) {
                (_, None) if SONAMES.contains(&&**soname) => Some((Lua::Hooked, None)),
                (lua, own) => Some((lua, Some(own.unwrap_or(soname.into())))),
            }
        });
        let Some((lua, library)) = binary.lua.map(|lua| (lua, None)).or(loaded).or(needed) else {
            return is_privileged(path).then_some(Self::Privileged(subject));
        };
        let lost = |names: &[&str]| {
            let variable = program.lost.iter().find(|variable| names.contains(variable))?;
            Some(Self::Lost(name(path), variable))
        };
        Some(match (lua, library) {
            (Lua::Jit, _) => Self::Jit(subject),
            (Lua::Puc(minor), _) if minor != '4' => Self::OtherVersion(subject, minor),
            _ if is_privileged(path) => Self::Privileged(subject),
            (Lua::Hooked, _) => {
                lost(&[TREE_RECORDER, LIBRARY_PATH]).unwrap_or(Self::NoState(subject))
            }
            _ if init::is_interpreter(path) => match CommandLine::parse(program.words.clone()) {
                Ok(words) if words.ignores_environment() => Self::IgnoresEnvironment(subject),
                Ok(words) if words.is_interactive() => Self::Interactive(subject),
                _ => lost(&[init::VARIABLE, init::LIBRARY, TREE_RECORDER])
                    .unwrap_or(Self::NotReplaced(subject)),
            },
            (_, None) => Self::LinkedIn(subject),
            (_, Some(library)) => {
                let file = library.file_name().unwrap_or_default().to_string_lossy();
                if Lua::named(&file).is_none() && !file.starts_with("liblua.") {
                    Self::LinkedIn(name(&library))
                } else if file.contains("c++") {
                    Self::CompiledAsCpp(subject)
                } else {
                    lost(&[LIBRARY_PATH]).unwrap_or(Self::OwnLibrary(subject, name(&library)))
                }
            }
        })
    }
}

/// Whether running it would give this user other ids or capabilities.
fn is_privileged(path: &Path) -> bool {
    let (user, group) = (rustix::process::getuid(), rustix::process::getgid());
    let changes_ids = path.metadata().is_ok_and(|file| {
        file.mode() & libc::S_ISUID != 0 && file.uid() != user.as_raw()
            || file.mode() & libc::S_ISGID != 0 && file.gid() != group.as_raw()
    });
    let has_capabilities =
        rustix::fs::getxattr(path, "security.capability", &mut [0_u8; 64]).is_ok();
    changes_ids || has_capabilities && !user.is_root()
}

const RELINK: &str =
    "Link it with the system's shared Lua 5.4, or with ours: see docs/lua-in-c.md.";

impl Display for Cause {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        let (cause, remedy) = match self {
            Self::OtherVersion(program, minor) => (
                format!("{program} uses Lua 5.{minor}, and opscope records only Lua 5.4."),
                "Run the code with lua5.4, or use a build of the program for Lua 5.4.",
            ),
            Self::Jit(program) => (
                format!("{program} uses LuaJIT, and opscope records only Lua 5.4."),
                "Run the code with lua5.4, or use LuaJIT's own profiler: luajit -jp SCRIPT",
            ),
            Self::LinkedIn(file) => (format!("{file} has Lua 5.4 linked in statically."), RELINK),
            Self::CompiledAsCpp(program) => (
                format!("{program} uses Lua 5.4 compiled as C++, whose errors are exceptions."),
                "If it needs no destructor to run on a Lua error, link it with Lua compiled as C.",
            ),
            Self::OwnLibrary(program, library) => (
                format!("{program} loads {library}, by an RPATH, a path or a name of its own."),
                "Link it with the system's shared Lua 5.4, and with no RPATH for that library.",
            ),
            Self::IgnoresEnvironment(program) => (
                format!(
                    "{program} ran with -E, which ignores the variable that brings opscope in."
                ),
                "Leave out -E, or use: opscope lua -E SCRIPT",
            ),
            Self::Interactive(program) => (
                format!("{program} ran an interactive session, which keeps the system's Lua."),
                "To record one, without line editing, use: opscope lua -i",
            ),
            Self::NotReplaced(program) => (
                format!(
                    "{program} is Lua 5.4, but may have modules built in or load no C modules."
                ),
                "Run the script with a plain lua5.4, or use: opscope lua SCRIPT",
            ),
            Self::Privileged(program) => (
                format!("{program} is setuid or has capabilities, so opscope cannot enter it."),
                "Start opscope as the user that the program is to be: sudo opscope run -- COMMAND",
            ),
            Self::Lost(program, variable) => (
                format!("{program} started with {variable} cleared or overwritten."),
                "Pass the environment on, or put `opscope run --` after the step that changes it.",
            ),
            Self::NoState(program) => (
                format!(
                    "{program} can use our Lua 5.4, but no Lua state of it reached the recorder."
                ),
                "Check that it runs Lua code, and in no container or sandbox of its own.",
            ),
            Self::NoLua => (
                "No Lua was seen in the command or in the processes that it started.".into(),
                "A short-lived one can be missed: give it to `opscope run` itself, to learn more.",
            ),
        };
        write!(formatter, "{cause}\n    {remedy}")
    }
}
