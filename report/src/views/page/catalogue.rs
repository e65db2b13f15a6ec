//! The functions and source texts that the page refers to, each once for all its VMs.

use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::model::tables::{Block, FunctionId, Kind, SourceId, Tables, Text};

#[derive(Serialize)]
pub(super) struct Catalogue<'a> {
    functions: Vec<Function<'a>>,
    sources: Vec<Vec<String>>,
    #[serde(skip)]
    tables: &'a Tables,
    #[serde(skip)]
    function_numbers: FxHashMap<FunctionId, usize>,
    #[serde(skip)]
    source_numbers: FxHashMap<SourceId, usize>,
    #[serde(skip)]
    text_numbers: FxHashMap<Text<'a>, usize>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Function<'a> {
    name: &'a str,
    kind: Kind,
    file: Option<&'a str>,
    line: u32,
    last_line: u32,
    /// The same for all functions whose lines are in one text, whether or not that is recorded.
    text: usize,
    source: Option<usize>,
    /// Why its source was left out, if it was.
    omission: Option<&'static str>,
    /// Offset, line, opcode and operands.
    instructions: Vec<(u32, u32, String, Box<str>)>,
}

impl<'a> Catalogue<'a> {
    pub(super) fn new(tables: &'a Tables) -> Self {
        let (functions, sources, function_numbers, source_numbers, text_numbers) =
            Default::default();
        Self { functions, sources, tables, function_numbers, source_numbers, text_numbers }
    }

    /// The function's number in the page.
    pub(super) fn function(&mut self, id: FunctionId) -> usize {
        let (tables, number) = (self.tables, self.functions.len());
        let known = *self.function_numbers.entry(id).or_insert(number);
        if known != number {
            return known;
        }
        let function = &tables[id];
        let block = function.block.map(|block| &tables[block]);
        let source = function.source.map(|source| self.source(source));
        self.functions.push(Function {
            name: &function.name,
            kind: function.kind,
            file: function.file.as_deref(),
            line: function.line,
            last_line: function.last_line,
            text: *self.text_numbers.entry(tables.text_of(id)).or_insert(number),
            source,
            omission: block.and_then(Block::omission),
            instructions: block.map(|block| disassembly(tables, block)).unwrap_or_default(),
        });
        number
    }

    fn source(&mut self, id: SourceId) -> usize {
        *self.source_numbers.entry(id).or_insert_with(|| {
            self.sources.push((1..).map_while(|line| self.tables[id].line(line)).collect());
            self.sources.len() - 1
        })
    }
}

fn disassembly(tables: &Tables, block: &Block) -> Vec<(u32, u32, String, Box<str>)> {
    let rows = block
        .instructions
        .iter()
        .map(|it| (it.offset, it.line, block.mnemonic(it, &tables[block.space]), it.text.clone()));
    rows.collect()
}
