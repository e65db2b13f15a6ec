//! The functions and source texts that the page refers to, each once for all its VMs.

use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::model::tables::{Block, BlockId, FunctionId, Kind, SourceId, Tables};

#[derive(Default, Serialize)]
pub(super) struct Catalogue {
    functions: Vec<Function>,
    sources: Vec<Vec<String>>,
    #[serde(skip)]
    function_numbers: FxHashMap<Identity, usize>,
    #[serde(skip)]
    source_numbers: FxHashMap<SourceId, usize>,
}

/// What is the same about a function in each reading of a recording, as its handle is not.
#[derive(PartialEq, Eq, Hash)]
enum Identity {
    Code(BlockId),
    Named(Kind, String),
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Function {
    name: String,
    kind: &'static str,
    file: Option<String>,
    line: u32,
    last_line: u32,
    source: Option<usize>,
    /// Why its source was left out, if it was.
    omission: Option<&'static str>,
    /// Offset, line, opcode and operands.
    instructions: Vec<(u32, u32, String, Box<str>)>,
}

impl Catalogue {
    /// The function's number in the page.
    pub(super) fn function(&mut self, tables: &Tables, id: FunctionId) -> usize {
        let function = &tables[id];
        let named = || Identity::Named(function.kind, function.name.clone());
        let identity = function.block.map_or_else(named, Identity::Code);
        if let Some(&number) = self.function_numbers.get(&identity) {
            return number;
        }
        let block = function.block.map(|block| &tables[block]);
        let source = function.source.map(|source| self.source(tables, source));
        self.function_numbers.insert(identity, self.functions.len());
        self.functions.push(Function {
            name: function.name.clone(),
            kind: match function.kind {
                Kind::Code => "code",
                Kind::Native => "native",
                Kind::Helper => "helper",
                Kind::Placeholder => "placeholder",
            },
            file: function.file.clone(),
            line: function.line,
            last_line: block.map_or(0, |block| block.last_line),
            source,
            omission: block.and_then(Block::omission),
            instructions: block.map(|block| disassembly(tables, block)).unwrap_or_default(),
        });
        self.functions.len() - 1
    }

    fn source(&mut self, tables: &Tables, id: SourceId) -> usize {
        *self.source_numbers.entry(id).or_insert_with(|| {
            self.sources.push((1..).map_while(|line| tables[id].line(line)).collect());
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
