//! Makes descriptions from a packed chunk, in the recorder.
//!
//! The bytes come from memory that the profiled program can write to, so nothing here trusts them.
//! For any bytes nothing panics, and time and memory are linear in their length.

use opscope_std::{Describe, Description, Instruction};

use super::function::{Function, take, words};
use super::layout::{HEADER_WORDS, LONGEST_PATH, MAIN_SCRIPT, UNNAMED};
use super::opcode::Opcode;
use super::source::Source;
use super::{control_flow, disassembly, names};
use crate::identifier::is_identifier;

/// The longest source line that is searched for how a method was declared.
const LONGEST_LINE: usize = 1000;

/// Reads a packed chunk and its source text, or returns `None` if the bytes are no such chunk.
///
/// The result numbers the main function 0, and each function before those that it contains. Any
/// other index has an empty description.
#[doc(hidden)]
pub fn expand(bytes: Vec<u8>, text: Option<Vec<u8>>) -> Option<Box<dyn Describe>> {
    Some(Box::new(Chunk::read(bytes, text.as_deref())?))
}

/// A packed chunk, and what the descriptions of its functions share.
pub(super) struct Chunk {
    bytes: Vec<u8>,
    label: Vec<u8>,
    path: Option<Vec<u8>>,
    source: Option<Source>,
    data: bool,
    functions: Vec<Entry>,
}

struct Entry {
    /// Where the function starts in the chunk's bytes.
    start: usize,
    name: Option<Vec<u8>>,
    children: Vec<usize>,
}

impl Chunk {
    /// Checks the whole chunk, and names its functions.
    pub fn read(bytes: Vec<u8>, text: Option<&[u8]>) -> Option<Self> {
        let mut rest = &bytes[..];
        let [flags, line, name, path] = words(&mut rest)?;
        if name.max(path) as usize > LONGEST_PATH {
            return None;
        }
        let (name, path) = (take(&mut rest, name)?, take(&mut rest, path)?);
        let unnamed = flags & UNNAMED != 0;
        let mut data = unnamed;
        let source = text.map(Source::new);

        let mut functions: Vec<Entry> = Vec::new();
        // The functions still to come, each with its parent and its name, the next one last.
        let mut expected: Vec<(Option<usize>, _)> = vec![(None, Vec::new())];
        while let Some((parent, name)) = expected.pop() {
            let (this, start) = (functions.len(), bytes.len() - rest.len());
            let function = Function::read(&mut rest)?;
            // Each function to come needs a header, which bounds the sum of all claims.
            let room = (rest.len() / (4 * HEADER_WORDS)).checked_sub(expected.len())?;
            if function.children as usize > room {
                return None;
            }
            let children = names::of_children(&function, !unnamed);
            expected.extend(children.into_iter().rev().map(|name| (Some(this), name)));
            match parent {
                Some(parent) => functions[parent].children.push(this),
                None => {
                    data |=
                        flags & MAIN_SCRIPT == 0 && function.children == 0 && !function.has_loop();
                }
            }
            // The main function of a binary chunk may have been dumped from inside another.
            let is_top_level = parent.is_none() && function.line == 0;
            let name = (!is_top_level).then(|| finish_name(name, &function, source.as_ref()));
            functions.push(Entry { start, name, children: Vec::new() });
        }
        let label = match name {
            _ if unnamed => loader_label(name, line),
            [b'/', ..] if !path.is_empty() => name.to_vec(),
            _ => label(name),
        };
        let path = (!path.is_empty()).then(|| path.to_vec());
        rest.is_empty().then_some(Self { bytes, label, path, source, data, functions })
    }

    /// Describes the function with this index, if there is one. The time follows that one's size.
    pub fn function(&self, index: u32) -> Option<Description> {
        let entry = self.functions.get(index as usize)?;
        let function = Function::read(&mut &self.bytes[entry.start..])?;
        let name = |&child: &usize| self.functions[child].name.as_deref().unwrap_or_default();
        let children: Vec<_> = entry.children.iter().map(name).collect();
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
        Some(Description {
            name: entry.name.clone(),
            file: Some(self.label.clone()),
            path: self.path.clone(),
            line: function.line,
            last_line: function.last_line,
            source: self.source.as_ref().map(|source| source.text.clone()),
            data: self.data,
            instructions: all,
            ..Description::default()
        })
    }
}

impl Describe for Chunk {
    fn describe(&self, index: u32) -> Description {
        self.function(index).unwrap_or_default()
    }
}

/// The path of a file as it was given, or what Lua's messages call a chunk with another name.
fn label(name: &[u8]) -> Vec<u8> {
    /// The most bytes of such a name that Lua shows.
    const SHOWN: usize = 45;
    if let [b'@' | b'=', rest @ ..] = name {
        return rest.to_vec();
    }
    let shown = &name[..name.len().min(SHOWN)];
    let line = shown.split(|byte| b"\r\n".contains(byte)).next().unwrap_or_default();
    let whole = line.len() == name.len() && name.len() < SHOWN;
    let end: &[u8] = if whole { b"\"]" } else { b"...\"]" };
    [b"[string \"", line, end].concat()
}

/// The label of an unnamed chunk that this line of the chunk `loader` loaded.
fn loader_label(loader: &[u8], line: u32) -> Vec<u8> {
    match loader {
        [] => b"[string]".to_vec(),
        _ => [b"[load at ", &label(loader)[..], format!(":{line}]").as_bytes()].concat(),
    }
}

/// Gives a method its colon, and a function without a name one from its line.
fn finish_name(mut name: Vec<u8>, function: &Function, source: Option<&Source>) -> Vec<u8> {
    if name.is_empty() {
        return format!("<anonymous:{}>", function.line).into_bytes();
    }
    let takes_self = function.parameters > 0
        && function.locals.first().is_some_and(|local| local.name == b"self");
    let dot =
        name.iter().rposition(|&byte| byte == b'.').filter(|&dot| is_identifier(&name[dot + 1..]));
    if let Some(dot) = dot.filter(|_| takes_self) {
        name[dot] = b':';
        // `function a.b(self)` compiles to the same code as `function a:b()`.
        let line = source
            .and_then(|source| source.line(function.line))
            .filter(|line| line.len() <= LONGEST_LINE);
        if line.is_some_and(|line| !line.windows(name.len() - dot).any(|part| part == &name[dot..]))
        {
            name[dot] = b'.';
        }
    }
    name
}
