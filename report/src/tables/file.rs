//! The files that code was loaded from, and what the recording has of their text.

use opscope_format::record::{self, Omitted};
use rustc_hash::FxHashMap;

use super::{FileId, Source, SourceId, Tables};

/// A file as it was when code was loaded from it.
#[derive(Debug, Default)]
pub struct File {
    /// Its text. After reading, all files with equal texts refer to the same one.
    pub text: Option<SourceId>,
    /// The XXH3-128 hash of its text.
    pub hash: Option<[u8; 16]>,
    /// Its real path.
    pub path: Option<Box<[u8]>>,
    /// Why its text and its instructions' operands were left out, if they were.
    pub omitted: Option<Omitted>,
}

/// Tells apart the contents that files of one name have had.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Revision {
    /// By their text.
    Text(SourceId),
    /// By its hash, where the text is not recorded.
    Hash([u8; 16]),
}

impl Tables {
    /// The file that has this number in the run being read. Until a record defines it, it is just
    /// the text with the same number.
    pub(super) fn file(&mut self, number: u32) -> FileId {
        if let Some(&known) = self.numbers.files.get(&number) {
            return known;
        }
        let (id, text) = (FileId::at(self.files.len()), Some(self.source(number)));
        self.files.push(File { text, ..File::default() });
        self.numbers.files.insert(number, id);
        id
    }

    pub(super) fn define_file(&mut self, file: &record::File<'_>) {
        let (id, text) = (self.file(file.source), file.text.map(|number| self.source(number)));
        let path = file.path.map(|path| path.0.into());
        self.files[id.index()] = File { text, hash: file.hash, path, omitted: file.omitted };
    }

    /// Makes files and their blocks refer to the first of equal texts, and to none that is lost.
    pub(super) fn merge_sources(&mut self) {
        let mut known = FxHashMap::default();
        let firsts: Vec<_> = (self.sources.iter().enumerate())
            .map(|(at, source)| {
                let first = *known.entry(source.bytes()).or_insert(SourceId::at(at));
                (!source.bytes().is_empty()).then_some(first)
            })
            .collect();
        for file in &mut self.files {
            file.text = file.text.and_then(|text| firsts[text.index()]);
        }
        for block in &mut self.blocks {
            let Some(file) = block.loaded_from.map(|id| &self.files[id.index()]) else { continue };
            (block.source, block.omitted) = (file.text, file.omitted);
            block.revision = file.text.map(Revision::Text).or(file.hash.map(Revision::Hash));
        }
    }

    /// Drops all source text and operands. Functions that differed in them stay apart.
    pub(super) fn remove_source(&mut self) {
        // Lua labels a chunk that has no name with the start of its text.
        let (quoting, plain) = ("[string \"", "[string]");
        self.source_removed = true;
        self.sources.fill_with(Source::default);
        for file in &mut self.files {
            (file.text, file.omitted) = (None, Some(Omitted::NoSource));
        }
        for block in &mut self.blocks {
            (block.source, block.omitted) = (None, Some(Omitted::NoSource));
            block.instructions.iter_mut().for_each(|instruction| instruction.text = Box::default());
            if block.file.as_ref().is_some_and(|label| label.starts_with(quoting.as_bytes())) {
                block.file = Some(plain.as_bytes().into());
                self.functions[block.function.index()].file = Some(plain.into());
            }
        }
        self.functions.iter_mut().for_each(|function| function.source = None);
    }
}
