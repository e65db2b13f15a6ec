//! The coverage of a recording: which files it has, and which code belongs to each.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::file::File;
use super::{Selection, flow};
use crate::Profile;
use crate::model::tables::{Instruction, Source, SourceId};

/// The coverage of the selected files of a recording.
#[derive(Debug, Default)]
pub struct Coverage {
    pub(crate) files: BTreeMap<PathBuf, File>,
    /// The files that are left out because they are not on this machine, while others are.
    pub missing: Vec<PathBuf>,
    /// The files that ran with more than one text. Lines of different texts cannot be added up, so
    /// only one is covered: that on this machine, or else the last.
    pub changed: Vec<PathBuf>,
}

/// A function that never ran, in a file that the recording does not have.
#[derive(Clone, Debug)]
pub struct Outline {
    /// Its name, or `None` for the top level of a script.
    pub name: Option<Vec<u8>>,
    /// The first line of its definition.
    pub line: u32,
    /// Its instructions.
    pub instructions: Vec<Instruction>,
}

/// The coverage of a file under each text that it had, in the order that they were loaded.
type Versions = Vec<(Option<SourceId>, File)>;

impl Coverage {
    /// The coverage of the files that `selection` chooses.
    pub fn new(profile: &Profile, selection: &Selection) -> Self {
        let tables = &profile.tables;
        let mut paths = BTreeMap::new();
        let mut spellings = BTreeMap::<_, (usize, File)>::new();
        for counts in profile.counts.iter().flat_map(|counts| &counts.functions) {
            let Some(block) = tables[counts.function].block.map(|it| &tables[it]) else { continue };
            let Some(label) = block.file.as_deref() else { continue };
            let path = paths.entry(label).or_insert_with(|| path_of(label, selection));
            if path.is_some() {
                let order = spellings.len();
                let (_, file) = spellings
                    .entry((label, block.source, block.revision))
                    .or_insert((order, File::default()));
                file.add(block.name.as_deref(), block.line, &block.instructions, counts);
            }
        }
        let mut spellings: Vec<_> = spellings.into_iter().collect();
        spellings.sort_by_key(|&(_, (order, _))| order);
        let mut files = BTreeMap::<_, Versions>::new();
        for ((label, source, _), (_, mut file)) in spellings {
            if let Some(source) = source {
                file.keep_within(tables[source].line_count());
            }
            files.entry(&paths[label]).or_default().push((source, file));
        }

        let mut coverage = Self::default();
        for (path, versions) in files {
            let Some(path) = path else { continue };
            let text = |source: SourceId| &tables[source];
            let (file, whole) = choose(versions, &selection.absolute(path), text);
            coverage.changed.extend((!whole).then(|| path.clone()));
            coverage.files.insert(path.clone(), file);
        }
        // With none of them here, the recording is from another machine.
        let is_here = |path: &PathBuf| selection.absolute(path).is_file();
        if coverage.files.keys().any(is_here) {
            let missing = coverage.files.extract_if(.., |path, _| !is_here(path));
            coverage.missing = missing.map(|(path, _)| path).collect();
        }
        coverage
    }

    /// Its files, as [`Selection::path`] calls them.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.keys().map(PathBuf::as_path)
    }

    /// Adds a file with the text `source` that was never loaded, with all its counts at zero.
    pub fn add_unloaded(&mut self, path: PathBuf, source: &[u8], functions: &[Outline]) {
        let mut file = File::default();
        for Outline { name, line, instructions } in functions {
            file.add(name.as_deref(), *line, instructions, &flow::derive(instructions, |_| 0));
        }
        let mut text = Source::default();
        text.add(0, source);
        file.keep_within(text.line_count());
        self.files.entry(path).or_insert(file);
    }
}

/// The selected path that a VM's label stands for. A label such as `stdin` or `[string "x = 1"]`
/// names no file.
fn path_of(label: &[u8], selection: &Selection) -> Option<PathBuf> {
    #[cfg(unix)]
    let file = Path::new(<std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(label));
    #[cfg(not(unix))]
    let file = Path::new(str::from_utf8(label).ok()?);
    let bracketed = matches!(label, [b'[', .., b']'] | [b'(', .., b')'] | [b'<', .., b'>']);
    let is_path = !bracketed && (label.contains(&b'/') || label.contains(&b'.'));
    selection.path(file).filter(|path| is_path || selection.absolute(path).is_file())
}

/// Adds up the versions of a file that have the code of the best one, and tells if that is all.
fn choose<'a>(
    mut versions: Versions,
    place: &Path,
    text: impl Fn(SourceId) -> &'a Source,
) -> (File, bool) {
    let here = (versions.len() > 1 && place.is_file()).then(|| fs::read(place).ok()).flatten();
    // A VM may drop a first line such as `#!`, and keep its line ending.
    let is_here = |(source, _): &(Option<SourceId>, File)| {
        here.as_ref().zip(*source).is_some_and(|(here, source)| {
            let source = text(source).bytes();
            let dropped = here.strip_suffix(source);
            dropped.is_some_and(|dropped| !dropped.contains(&b'\n'))
        })
    };
    let has_text = || versions.iter().rposition(|(source, _)| source.is_some());
    let best = versions.iter().rposition(is_here).or_else(has_text).unwrap_or(versions.len() - 1);
    let (_, mut file) = versions.swap_remove(best);
    let mut whole = true;
    for (source, other) in versions {
        // Code without text may be a compiled copy of just one function.
        let same = file.contains(&other) && (source.is_none() || other.contains(&file));
        if same {
            file.absorb(other);
        }
        whole &= same;
    }
    (file, whole)
}
