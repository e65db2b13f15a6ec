//! A chunk's copy, and the descriptions that are made from it.

use std::sync::{Arc, OnceLock};

use opscope_std::{Description, Instruction};

use super::copy::{self, Function};
use super::opcode::Opcode;
use super::proto::Proto;
use super::{control_flow, disassembly, names, origin};

/// The longest source line that is searched for how a method was declared.
const LONGEST_LINE: usize = 1000;

/// All that is needed to describe a chunk's functions, on any thread, after Lua has freed them.
pub struct Snapshot {
    /// The chunk's name, its source and its functions.
    bytes: Box<[u8]>,
    name_length: usize,
    source_length: Option<usize>,
    functions: u32,
    index: OnceLock<Box<Index>>,
}

/// What the descriptions of one chunk share.
struct Index {
    file: Vec<u8>,
    source: Option<Arc<[u8]>>,
    entries: Vec<Entry>,
}

struct Entry {
    /// Where the function starts in the snapshot's bytes.
    start: usize,
    name: Option<Vec<u8>>,
    children: Vec<usize>,
}

impl Snapshot {
    /// Copies a chunk, in one allocation.
    ///
    /// `name` is the one given to `lua_load`, which serves when the code is stripped of its own.
    /// `source` is the text that was compiled; a binary chunk has none.
    ///
    /// # Safety
    ///
    /// `main` is the fully loaded main function of a chunk, and its state is not running elsewhere.
    pub unsafe fn new(main: *mut Proto, name: &[u8], source: Option<&[u8]>) -> Self {
        // SAFETY: as the caller promises; the walks only read.
        unsafe {
            let name = origin::significant((*main).chunk_name().unwrap_or(name));
            let text = source.unwrap_or_default();
            let (mut size, mut functions) = (name.len() + text.len(), 0);
            Proto::walk(main, |proto, _| {
                functions += 1;
                copy::write(&*proto, |part| size += part.len());
            });
            let mut bytes = Vec::with_capacity(size);
            bytes.extend_from_slice(name);
            bytes.extend_from_slice(text);
            Proto::walk(main, |proto, _| {
                copy::write(&*proto, |part| bytes.extend_from_slice(part))
            });
            Self {
                bytes: bytes.into_boxed_slice(),
                name_length: name.len(),
                source_length: source.map(<[u8]>::len),
                functions,
                index: OnceLock::new(),
            }
        }
    }

    /// How many functions the chunk has, its main function included.
    pub fn functions(&self) -> u32 {
        self.functions
    }

    /// Describes the function that [`Proto::walk`] gives this index.
    ///
    /// The first call names all of the chunk's functions; after that the time follows the size of
    /// the one function.
    ///
    /// # Panics
    ///
    /// If the chunk has no such function.
    pub fn describe(&self, function: u32) -> Description {
        let index = self.index.get_or_init(|| Box::new(self.build_index()));
        let entry = &index.entries[function as usize];
        let function = Function::read(&mut &self.bytes[entry.start..]);
        let children: Vec<_> = entry
            .children
            .iter()
            .map(|&child| index.entries[child].name.as_deref().unwrap_or_default())
            .collect();
        let length = function.length();
        let mut lines = function.lines().fuse().peekable();
        let instructions = function.instructions().map(|(pc, instruction)| {
            let (line, next_line) = (lines.next().unwrap_or(0), lines.peek().copied().unwrap_or(0));
            let opcode = instruction.opcode();
            Instruction {
                offset: pc,
                opcode: opcode as u32,
                // Its own line is the script's first, often a comment, which no line hook reports.
                line: if opcode == Opcode::VARARGPREP { next_line } else { line },
                text: disassembly::text(&function, pc, instruction, &children),
                successors: control_flow::successors(instruction, pc, length),
                branch: control_flow::is_branch(instruction),
                counter: Some(control_flow::executions(pc)),
                throws: Some(control_flow::throws(pc, length)),
                ..Instruction::default()
            }
        });
        let mut all = Vec::with_capacity(length as usize);
        all.extend(instructions);
        Description {
            name: entry.name.clone(),
            file: Some(index.file.clone()),
            line: function.line,
            last_line: function.last_line,
            source: index.source.clone(),
            instructions: all,
            ..Description::default()
        }
    }

    fn build_index(&self) -> Index {
        let (name, rest) = self.bytes.split_at(self.name_length);
        let (text, mut rest) = rest.split_at(self.source_length.unwrap_or(0));
        let source = self.source_length.map(|_| origin::with_plain_line_ends(text));
        let lines: Vec<_> =
            source.iter().flat_map(|text| text.split(|&byte| byte == b'\n')).collect();

        let mut entries: Vec<Entry> = Vec::new();
        // The functions still to come, each with its parent and its name, the next one last.
        let mut expected: Vec<(Option<usize>, _)> = vec![(None, Vec::new())];
        while let Some((parent, name)) = expected.pop() {
            let (this, start) = (entries.len(), self.bytes.len() - rest.len());
            let function = Function::read(&mut rest);
            expected.extend(
                names::of_children(&function).into_iter().rev().map(|name| (Some(this), name)),
            );
            if let Some(parent) = parent {
                entries[parent].children.push(this);
            }
            // The main function of a binary chunk may have been dumped from inside another.
            let is_top_level = parent.is_none() && function.line == 0;
            let name = (!is_top_level).then(|| finish_name(name, &function, &lines));
            entries.push(Entry { start, name, children: Vec::new() });
        }
        Index { file: origin::label(name), source, entries }
    }
}

/// Gives a method its colon, and a function without a name one from its line.
fn finish_name(mut name: Vec<u8>, function: &Function, lines: &[&[u8]]) -> Vec<u8> {
    if name.is_empty() {
        return format!("<anonymous:{}>", function.line).into_bytes();
    }
    let takes_self = function.parameters > 0
        && function.locals.first().is_some_and(|local| local.name == b"self");
    let dot = name
        .iter()
        .rposition(|&byte| byte == b'.')
        .filter(|&dot| names::is_identifier(&name[dot + 1..]));
    if let Some(dot) = dot.filter(|_| takes_self) {
        name[dot] = b':';
        // `function a.b(self)` compiles to the same code as `function a:b()`.
        let line = lines
            .get((function.line as usize).wrapping_sub(1))
            .filter(|line| line.len() <= LONGEST_LINE);
        if line.is_some_and(|line| !line.windows(name.len() - dot).any(|part| part == &name[dot..]))
        {
            name[dot] = b'.';
        }
    }
    name
}
