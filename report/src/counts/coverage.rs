//! Which lines, functions and branches of each file ran.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::{FunctionCounts, Selection, add, flow, lines};
use crate::Profile;
use crate::tables::{Instruction, Source, SourceId};

/// The coverage of the selected files of a recording.
#[derive(Debug, Default)]
pub struct Coverage {
    pub(super) files: BTreeMap<PathBuf, File>,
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

#[derive(Debug, Default)]
pub(super) struct File {
    /// How often each line was entered.
    pub(super) lines: BTreeMap<u32, u64>,
    /// In the order that the VM defined them.
    pub(super) functions: Vec<Function>,
    pub(super) branches: Vec<Branch>,
}

#[derive(Debug)]
pub(super) struct Function {
    pub(super) name: Box<[u8]>,
    pub(super) line: u32,
    pub(super) calls: u64,
}

#[derive(Debug)]
pub(super) struct Branch {
    pub(super) line: u32,
    /// How often it went each way.
    pub(super) taken: Vec<u64>,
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
                let (_, file) =
                    spellings.entry((label, block.source)).or_insert((order, File::default()));
                file.add(block.name.as_deref(), block.line, &block.instructions, counts);
            }
        }
        let mut spellings: Vec<_> = spellings.into_iter().collect();
        spellings.sort_by_key(|&(_, (order, _))| order);
        let mut files = BTreeMap::<_, Versions>::new();
        for ((label, source), (_, mut file)) in spellings {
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
    let best = versions.iter().rposition(is_here).unwrap_or(versions.len() - 1);
    let (_, mut file) = versions.swap_remove(best);
    let mut whole = true;
    for (_, other) in versions {
        whole &= file.absorb(other);
    }
    (file, whole)
}

impl File {
    fn add(
        &mut self,
        name: Option<&[u8]>,
        line: u32,
        instructions: &[Instruction],
        counts: &FunctionCounts,
    ) {
        let entries = lines::entries(instructions, counts);
        let Some(&first) = entries.keys().next() else { return };
        for (line, entered) in entries {
            add(self.lines.entry(line).or_default(), entered);
        }
        if let Some(name) = name {
            let line = if line == 0 { first } else { line };
            self.functions.push(Function { name: name.into(), line, calls: counts.calls() });
        }
        let reachable = lines::reachable(counts);
        for ways in counts.edges.chunk_by(|a, b| a.from == b.from) {
            let at = ways[0].from as usize;
            let Instruction { branch, line, .. } = instructions[at];
            if branch
                && reachable[at]
                && line != 0
                && ways.len() > 1
                && let Some(taken) = ways.iter().map(|way| way.count).collect()
            {
                self.branches.push(Branch { line, taken });
            }
        }
    }

    /// Drops what lies past the text, such as the return that a VM gives an empty script.
    fn keep_within(&mut self, line_count: u32) {
        self.lines.retain(|&line, _| line <= line_count);
        self.functions.retain(|function| function.line <= line_count);
        self.branches.retain(|branch| branch.line <= line_count);
    }

    fn shape(&self) -> impl Iterator<Item = (u32, usize)> {
        let lines = self.lines.keys().map(|&line| (line, 0));
        let functions = self.functions.iter().map(|function| (function.line, 1));
        lines.chain(functions).chain(self.branches.iter().map(|it| (it.line, it.taken.len())))
    }

    /// Adds the counts of `other`, if it has the same lines, functions and branches.
    fn absorb(&mut self, other: Self) -> bool {
        if !self.shape().eq(other.shape()) {
            return false;
        }
        let more = (other.lines.into_values())
            .chain(other.functions.into_iter().map(|function| function.calls))
            .chain(other.branches.into_iter().flat_map(|branch| branch.taken));
        (self.lines.values_mut())
            .chain(self.functions.iter_mut().map(|function| &mut function.calls))
            .chain(self.branches.iter_mut().flat_map(|branch| &mut branch.taken))
            .zip(more)
            .for_each(|(total, more)| add(total, more));
        true
    }
}
