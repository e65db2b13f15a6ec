//! Writes the description of a block of code once something refers to it.
//!
//! Most code is never sampled. Leaving it out keeps recordings small, and keeps a program that
//! loads much code from paying for descriptions that nobody reads.

use std::collections::BTreeMap;
use std::sync::Arc;

use opscope_core::Code;
use opscope_format::record::{self, Text};
use rustc_hash::FxHashMap;

use super::output::{Output, PACKET_BYTES};
use super::references::References;
use crate::registry::{Block, Opcodes};

pub(super) struct Definitions {
    /// Whether every block is written, and not only those referred to.
    all: bool,
    spaces: FxHashMap<u32, Space>,
    sources: Sources,
}

#[derive(Default)]
struct Space {
    /// Until they are written.
    opcodes: Option<Opcodes>,
    /// Live blocks that are not written, by start and number.
    unwritten: BTreeMap<(u64, usize), Block>,
    /// Such blocks that were retired in the last drain and in this one, with their last epoch.
    /// The rings can refer to them for one drain more.
    retired: [Vec<(Block, usize)>; 2],
    references: References,
    /// How many drains ago the space was dropped.
    gone: Option<u8>,
}

fn key(code: Code) -> (u64, usize) {
    (code.start() as u64, code.id())
}

impl Definitions {
    pub(super) fn new(all: bool) -> Self {
        Self { all, spaces: FxHashMap::default(), sources: Sources::default() }
    }

    pub(super) fn add_space(&mut self, space: u32, opcodes: Opcodes) {
        self.spaces.insert(space, Space { opcodes: Some(opcodes), ..Space::default() });
    }

    pub(super) fn remove_space(&mut self, space: u32) {
        self.spaces.entry(space).or_default().gone = Some(0);
    }

    pub(super) fn references(&mut self, space: u32) -> &mut References {
        let gone = || Space { gone: Some(0), ..Space::default() };
        &mut self.spaces.entry(space).or_insert_with(gone).references
    }

    pub(super) fn register(&mut self, out: &mut Output, block: Block) {
        let space = self.spaces.entry(block.space).or_default();
        if self.all {
            write_block(out, &mut space.opcodes, &mut self.sources, &block);
        } else {
            space.unwritten.insert(key(block.code), block);
        }
    }

    pub(super) fn retire(&mut self, out: &mut Output, space: u32, code: Code, epoch: usize) {
        let state = self.spaces.entry(space).or_default();
        match state.unwritten.remove(&key(code)) {
            Some(block) => state.retired[1].push((block, epoch)),
            None => write_retirement(out, space, code, epoch),
        }
    }

    /// Writes a live block, unless that has been done.
    pub(super) fn write(&mut self, out: &mut Output, space: u32, code: Code) {
        let space = self.spaces.entry(space).or_default();
        if let Some(block) = space.unwritten.remove(&key(code)) {
            write_block(out, &mut space.opcodes, &mut self.sources, &block);
        }
    }

    /// Writes all live blocks, and from now on each new one.
    pub(super) fn write_all(&mut self, out: &mut Output) {
        if std::mem::replace(&mut self.all, true) {
            return;
        }
        for space in self.spaces.values_mut() {
            for block in std::mem::take(&mut space.unwritten).values() {
                write_block(out, &mut space.opcodes, &mut self.sources, block);
            }
        }
    }

    /// Ends a drain: writes the blocks that it referred to, and forgets those that nothing can.
    pub(super) fn write_referenced(&mut self, out: &mut Output) {
        self.spaces.retain(|_, space| {
            space.write_referenced(out, &mut self.sources);
            space.gone = space.gone.map(|drains| drains + 1);
            space.gone.is_none_or(|drains| drains < 2)
        });
    }
}

impl Space {
    fn write_referenced(&mut self, out: &mut Output, sources: &mut Sources) {
        let references = self.references.take();
        let covers = |code: Code, location| location < (code.start() + code.length()) as u64;
        for &(location, epoch) in &references {
            if let Some((&key, block)) = self.unwritten.range(..=(location, usize::MAX)).next_back()
                && covers(block.code, location)
                && epoch >= block.code.id() as u64
            {
                write_block(out, &mut self.opcodes, sources, block);
                self.unwritten.remove(&key);
            }
        }
        for retired in &mut self.retired {
            retired.retain(|&(ref block, last)| {
                let code = block.code;
                let first = references.partition_point(|&(at, _)| at < code.start() as u64);
                let mut inside =
                    references[first..].iter().take_while(|&&(at, _)| covers(code, at));
                let life = code.id() as u64..=last as u64;
                let referenced = inside.any(|(_, epoch)| life.contains(epoch));
                if referenced {
                    write_block(out, &mut self.opcodes, sources, block);
                    write_retirement(out, block.space, code, last);
                }
                !referenced
            });
        }
        self.retired[0].clear();
        self.retired.swap(0, 1);
    }
}

fn write_retirement(out: &mut Output, space: u32, code: Code, epoch: usize) {
    out.put(record::Retire { space, code: code.id() as u64, epoch: epoch as u64 });
}

pub(super) fn write_block(
    out: &mut Output,
    opcodes: &mut Option<Opcodes>,
    sources: &mut Sources,
    block: &Block,
) {
    if out.has_failed() {
        return;
    }
    if let Some(opcodes) = opcodes.take() {
        out.put_encoded(&opcodes);
    }
    let description = block.describe.describe(block.index);
    let (space, code) = (block.space, block.code.id() as u64);
    let source = description.source.as_ref().map(|text| sources.number(out, text));
    let (start, length) = (block.code.start() as u64, block.code.length() as u64);
    let at = opscope_format::Placement { space, code, start, length, stride: block.stride };
    out.encode(|encoder| encoder.put_code(at, &description, source, true));
}

/// The source texts that have been written.
#[derive(Default)]
pub(super) struct Sources {
    numbers: FxHashMap<Arc<[u8]>, u32>,
    /// The latest, which the next block most often shares: comparing addresses saves hashing it.
    last: Option<(Arc<[u8]>, u32)>,
    next: u32,
    /// The bytes added since texts that nobody else holds were forgotten, and those kept then.
    added: usize,
    kept: usize,
}

impl Sources {
    fn number(&mut self, out: &mut Output, text: &Arc<[u8]>) -> u32 {
        if let Some((last, number)) = &self.last
            && Arc::ptr_eq(last, text)
        {
            return *number;
        }
        let number = self.numbers.get(text).copied().unwrap_or_else(|| self.write(out, text));
        self.last = Some((text.clone(), number));
        number
    }

    fn write(&mut self, out: &mut Output, text: &Arc<[u8]>) -> u32 {
        let weight = |text: &Arc<[u8]>| text.len() + 64;
        if self.added > self.kept + (1 << 20) {
            self.numbers.retain(|text, _| Arc::strong_count(text) > 1);
            (self.added, self.kept) = (0, self.numbers.keys().map(weight).sum());
        }
        self.added += weight(text);
        let source = self.next;
        self.next = source.wrapping_add(1);
        self.numbers.insert(text.clone(), source);
        // An empty text is one empty piece.
        for at in (0..text.len().max(1)).step_by(PACKET_BYTES) {
            let bytes = Text(&text[at..text.len().min(at + PACKET_BYTES)]);
            out.put(record::Source { source, at: at as u32, bytes });
        }
        source
    }
}
