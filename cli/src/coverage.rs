//! `opscope export --format lcov`

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{env, fmt};

use anyhow::{Context, Result, bail};
use opscope_report::counts::{Coverage, Outline, Selection};
use opscope_report::export::lcov;
use opscope_report::{Profile, text};
use opscope_std::Description;
use walkdir::{DirEntry, WalkDir};

use crate::input::name;

/// The folders that LuaRocks installs into, in a home or a project.
const LIBRARIES: &[&str] = &[".luarocks", "lua_modules"];

/// The most files that a note names.
const NAMED: usize = 5;

/// Which files the coverage is about.
#[derive(clap::Args)]
#[command(next_help_heading = "Coverage, for lcov")]
pub struct Files {
    /// Only the files or folders that match, where * also matches / [default: all but installed
    /// libraries]
    #[arg(long, value_name = "GLOB")]
    include: Vec<String>,
    /// Leave out the files or folders that match
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,
    /// Also list, at zero, the Lua files under DIR that were never loaded
    #[arg(long, value_name = "DIR")]
    unloaded: Vec<PathBuf>,
}

impl Files {
    /// Whether any of these options is given.
    pub fn are_chosen(&self) -> bool {
        !(self.include.is_empty() && self.exclude.is_empty() && self.unloaded.is_empty())
    }

    /// Writes the coverage of the chosen files, and tells of any that are left out.
    pub fn write(&self, profile: &Profile, out: &mut dyn Write) -> Result<()> {
        let project = env::current_dir().context("cannot tell the current folder")?;
        let selection = Selection::new(&project, &self.include, &self.exclude, LIBRARIES)?;
        let mut coverage = Coverage::new(profile, &selection);
        note_files("left out, as not found from this folder", &coverage.missing);
        note_files(
            "loaded with different code, of which one version is covered",
            &coverage.changed,
        );
        let loaded = coverage.paths().filter_map(|path| path.canonicalize().ok()).collect();
        for folder in &self.unloaded {
            add_unloaded(&mut coverage, &selection, &loaded, folder)?;
        }
        if coverage.paths().next().is_none() {
            bail!(
                "no file that was counted is selected; choose files with --include and --exclude"
            );
        }
        Ok(lcov::write(&coverage, out)?)
    }
}

fn add_unloaded(
    coverage: &mut Coverage,
    selection: &Selection,
    loaded: &HashSet<PathBuf>,
    folder: &Path,
) -> Result<()> {
    let is_shown = |entry: &DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    for entry in WalkDir::new(folder).sort_by_file_name().into_iter().filter_entry(is_shown) {
        let entry = entry.with_context(|| format!("cannot list {}", name(folder)))?;
        let file = entry.path();
        let is_lua = entry.file_type().is_file() && file.extension().is_some_and(|it| it == "lua");
        let Some(path) = is_lua.then(|| selection.path(file)).flatten() else { continue };
        if file.canonicalize().is_ok_and(|real| loaded.contains(&real)) {
            continue;
        }
        match opscope_lua::describe_file(file) {
            Ok(functions) => {
                let source =
                    functions.first().and_then(|main| main.source.clone()).unwrap_or_default();
                let outlines: Vec<_> = functions.into_iter().map(outline).collect();
                coverage.add_unloaded(path, &source, &outlines);
            }
            Err(error) => {
                let error = text::name(error.to_string().as_bytes());
                note(format_args!("{} is left out, as it does not load: {error}", name(&path)));
            }
        }
    }
    Ok(())
}

fn outline(function: Description) -> Outline {
    let instructions = function.instructions.into_iter();
    let instructions = instructions.map(|it| it.map(|_| Box::default(), FromIterator::from_iter));
    Outline { name: function.name, line: function.line, instructions: instructions.collect() }
}

fn note_files(what: &str, files: &[PathBuf]) {
    if !files.is_empty() {
        let names: Vec<_> = files.iter().take(NAMED).map(|file| name(file)).collect();
        let more = if files.len() > NAMED { ", ..." } else { "" };
        let count = text::counted(files.len() as u64, "file");
        note(format_args!("{count} {what}: {}{more}", names.join(", ")));
    }
}

fn note(message: fmt::Arguments<'_>) {
    let _ = writeln!(io::stderr(), "opscope: {message}");
}
