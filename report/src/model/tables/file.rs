//! The files that code was loaded from, and what the recording has of their text.

use std::sync::Arc;

use opscope_format::record::{self, Omitted};
use rustc_hash::FxHashMap;

use super::{FileId, Instruction, Source, SourceId, Tables};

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

/// Tells apart the contents that files of one name have had: the XXH3-128 hash of the text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Revision(pub(super) [u8; 16]);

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

    /// Which contents a file had, if the recording tells.
    pub(super) fn revision(&self, file: FileId) -> Option<Revision> {
        self[file].hash.map(Revision).or_else(|| self[self[file].text?].revision())
    }

    /// Makes the files, blocks and functions of the run being read refer to the first of equal texts,
    /// and to none that is lost. The other texts are dropped.
    pub(super) fn share_sources(&mut self) {
        let start = self.before_run.sources;
        let first_of = |(at, source): (usize, &mut Source)| {
            let id = SourceId::at(start + at);
            let first = *self.known_sources.entry(source.revision()?).or_insert(id);
            if first != id {
                *source = Source::default();
            }
            Some(first)
        };
        let firsts: Vec<_> = self.sources[start..].iter_mut().enumerate().map(first_of).collect();
        for file in &mut self.files[self.before_run.files..] {
            file.text = file.text.and_then(|text| firsts[text.index() - start]);
        }
        for at in self.before_run.blocks..self.blocks.len() {
            let block = &mut self.blocks[at];
            let Some(file) = block.loaded_from.map(|id| &self.files[id.index()]) else { continue };
            (block.source, block.omitted) = (file.text, file.omitted);
            let function = &mut self.functions[block.function.index()];
            function.source = function.source.or(file.text);
        }
    }

    /// Drops all source text and operands. Functions that differed in them stay apart.
    pub(crate) fn remove_source(&mut self) {
        // Lua labels a chunk that has no name with the start of its text.
        let (quoting, plain) = ("[string \"", "[string]");
        self.sources.fill_with(Source::default);
        for file in &mut self.files {
            (file.text, file.omitted) = (None, Some(Omitted::NoSource));
        }
        let mut stripped = FxHashMap::default();
        for block in self.blocks.stored_mut() {
            (block.source, block.omitted) = (None, Some(Omitted::NoSource));
            // Holding the original keeps its address from being used again.
            let (_, instructions) =
                stripped.entry(Arc::as_ptr(&block.instructions)).or_insert_with(|| {
                    let bare =
                        |it: &Instruction| Instruction { text: Box::default(), ..it.clone() };
                    (
                        block.instructions.clone(),
                        Arc::new(block.instructions.iter().map(bare).collect()),
                    )
                });
            block.instructions = Arc::clone(instructions);
            if block.file.as_ref().is_some_and(|label| label.starts_with(quoting.as_bytes())) {
                block.file = Some(plain.as_bytes().into());
                self.functions[block.function.index()].file = Some(plain.into());
            }
        }
        self.functions.iter_mut().for_each(|function| function.source = None);
    }
}
