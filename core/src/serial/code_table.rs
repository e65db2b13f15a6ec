//! The blocks of code that a VM without a heap has registered.

use heapless::{Deque, LinearMap, Vec, linear_map};

use super::block::{Block, SourceUse, Step, instruction_at};
use super::outbox::{Full, Outbox};
use super::{Feed, Lane, Resolver, SPACE, VM};
use crate::{Code, Place, Refused, Registrar, State, Tick};
use opscope_format::record::{Bucket, Counting, Gap, Lost, Patch, Retire, Tally};

/// How many patches and retirements can wait for the line.
const CHANGES: usize = 8;

#[derive(Debug)]
struct Entry<B> {
    code: Code,
    block: B,
    source: u32,
    /// The epoch of its last patch. An earlier tick saw an opcode that is gone.
    patched: usize,
    /// The sum of its counts as last sent, or `None` before its definition is out.
    sent: Option<u64>,
}

#[derive(Clone, Copy, Debug)]
struct Change {
    code: usize,
    epoch: usize,
    /// The offset and the opcode of a patch, or `None` for a retirement.
    patch: Option<(u32, u32)>,
}

/// How far a pass over the blocks has come. Blocks are in the order of their ids.
#[derive(Clone, Copy, Debug)]
struct Cursor {
    code: usize,
    step: Step,
}

impl Cursor {
    const START: Self = Self { code: 0, step: Step::FIRST };
}

/// Up to `BLOCKS` blocks of code, and counts of ticks for up to `SPOTS` instructions a round.
///
/// A round starts early when half of the spots are in use. A tick that finds none free counts as
/// unattributed. With no spots at all, as for [`Samples`](super::Samples), instructions are not
/// counted here.
#[derive(Debug)]
pub struct CodeTable<'a, B, const BLOCKS: usize, const SPOTS: usize> {
    registrar: Registrar<'a>,
    blocks: Vec<Entry<B>, BLOCKS>,
    /// Ticks by block, offset and state.
    spots: LinearMap<(usize, u32, State), u16, SPOTS>,
    /// How many more spots this round sends.
    due: usize,
    changes: Deque<Change, CHANGES>,
    lost: u64,
    news: Cursor,
    repeat: Cursor,
    /// Whether the line has been told that the VM counts, since the last repeat started.
    told_counting: bool,
}

impl<'a, B: Block, const BLOCKS: usize, const SPOTS: usize> CodeTable<'a, B, BLOCKS, SPOTS> {
    /// An empty table for the space of `registrar`.
    pub const fn new(registrar: Registrar<'a>) -> Self {
        Self {
            registrar,
            blocks: Vec::new(),
            spots: LinearMap::new(),
            due: 0,
            changes: Deque::new(),
            lost: 0,
            news: Cursor::START,
            repeat: Cursor::START,
            told_counting: false,
        }
    }

    /// Registers `block`, whose pc takes `length` values from the one in `place`.
    ///
    /// A block that the table has no room for still gets its locations. The recording counts it as
    /// lost, and its ticks as unattributed.
    pub fn register(&mut self, place: Place, length: usize, block: B) -> Result<Code, Refused> {
        let code = self.registrar.register(place, length)?;
        let text = |block: &B| block.outline().source.map(core::ptr::from_ref);
        let twin = self.blocks.iter().find(|entry| text(&entry.block) == text(&block));
        let source = twin.map_or(code.id() as u32, |entry| entry.source);
        if self.blocks.push(Entry { code, block, source, patched: 0, sent: None }).is_err() {
            self.lost += 1;
        }
        Ok(code)
    }

    /// Says that the instruction at `offset` of `code` is about to become `opcode`.
    pub fn patch(&mut self, code: &Code, offset: u32, opcode: u32) -> Result<(), Refused> {
        let epoch = self.registrar.advance()?;
        if let Some(entry) = self.blocks.iter_mut().find(|entry| entry.code == *code) {
            entry.patched = epoch;
            self.change(Change { code: code.id(), epoch, patch: Some((offset, opcode)) });
        }
        Ok(())
    }

    /// Forgets `code`, which no VM is running, and gives its block back.
    ///
    /// If its definition or its latest counts are not out yet, the recording counts it as lost.
    /// [`Sender::flush`](super::Sender::flush) gets them out first.
    pub fn retire(&mut self, code: &Code) -> Option<B> {
        let index = self.blocks.iter().position(|entry| entry.code == *code)?;
        self.blocks.get_mut(index..)?.rotate_left(1);
        let Entry { block, sent, .. } = self.blocks.pop()?;
        let sum = block.counters().iter().fold(0, |sum, count| count.get().wrapping_add(sum));
        self.lost += u64::from(sent != Some(sum));
        if let Ok(next) = self.registrar.advance() {
            self.change(Change { code: code.id(), epoch: next - 1, patch: None });
        }
        Some(block)
    }

    fn change(&mut self, change: Change) {
        self.lost += u64::from(self.changes.push_back(change).is_err());
    }

    /// Sends the blocks that have not been sent, or else all that the repeat has not reached.
    fn define<const N: usize>(&mut self, new: bool, out: &mut Outbox<N>) -> Result<(), Full> {
        let cursor = if new { &mut self.news } else { &mut self.repeat };
        for index in 0..self.blocks.len() {
            let Some((before, [entry, ..])) = self.blocks.split_at_mut_checked(index) else {
                break;
            };
            if entry.code.id() < cursor.code {
                continue;
            }
            // The block that the cursor was in may have been retired.
            if entry.code.id() != cursor.code {
                *cursor = Cursor { code: entry.code.id(), step: Step::FIRST };
            }
            if !self.told_counting && !entry.block.counters().is_empty() {
                out.put(&Counting { vm: VM, on: true, time: 0 })?;
                self.told_counting = true;
            }
            let sends = before.iter().all(|other| other.source != entry.source);
            let source = SourceUse { number: entry.source, sends };
            entry.sent = Some(cursor.step.send((&entry.code, &entry.block, source), out)?);
            cursor.code = cursor.code.saturating_add(1);
        }
        Ok(())
    }

    fn send_changes<const N: usize>(&mut self, out: &mut Outbox<N>) -> Result<(), Full> {
        while let Some(&Change { code, epoch, patch }) = self.changes.front() {
            let (space, code, epoch) = (SPACE, code as u64, epoch as u64);
            match patch {
                Some((offset, opcode)) => out.put(&Patch { space, code, offset, opcode, epoch }),
                None => out.put(&Retire { space, code, epoch }),
            }?;
            self.changes.pop_front();
        }
        Ok(())
    }

    fn send_round<const N: usize>(&mut self, out: &mut Outbox<N>) -> Result<(), Full> {
        while let Some((&spot, &ticks)) = self.spots.iter().nth(self.due.wrapping_sub(1)) {
            let (code, offset, state) = spot;
            let bucket = Bucket::Instruction { code: code as u64, offset, state };
            out.put(&Tally { vm: VM, bucket, ticks: ticks.into() })?;
            // The last spot takes its place, so those still due keep theirs.
            if let linear_map::Entry::Occupied(sent) = self.spots.entry(spot) {
                sent.remove();
            }
            self.due -= 1;
        }
        if self.lost != 0 {
            out.put(&Gap { of: SPACE, lost: Lost::Code, count: self.lost })?;
            self.lost = 0;
        }
        Ok(())
    }
}

impl<B: Block, const BLOCKS: usize, const SPOTS: usize> Resolver
    for CodeTable<'_, B, BLOCKS, SPOTS>
{
    fn resolve(&mut self, tick: &Tick) -> Option<u32> {
        let offset = |code: &Code| tick.sample.location().wrapping_sub(code.start());
        let entry =
            self.blocks.iter().rev().find(|Entry { code, .. }| {
                code.id() <= tick.epoch && offset(code) < code.length()
            })?;
        if tick.epoch < entry.patched {
            return None;
        }
        let instruction = instruction_at(&entry.block, offset(&entry.code) as u32)?;
        if SPOTS != 0 {
            let spot = (entry.code.id(), instruction.offset, tick.sample.state());
            let ticks = self.spots.get(&spot).map_or(Some(1), |ticks| ticks.checked_add(1))?;
            self.spots.insert(spot, ticks).ok()?;
        }
        Some(instruction.opcode)
    }
}

impl<B: Block, const BLOCKS: usize, const SPOTS: usize> Feed for CodeTable<'_, B, BLOCKS, SPOTS> {
    fn gather(&mut self) -> bool {
        self.spots.len() > SPOTS / 2
    }

    fn start(&mut self, repeat: bool) {
        self.due = self.spots.len();
        if repeat {
            // At the very start, the news lane says the same.
            let first = if self.news.code == 0 { usize::MAX } else { 0 };
            (self.repeat, self.told_counting) = (Cursor { code: first, step: Step::FIRST }, false);
        }
    }

    fn fill<const N: usize>(&mut self, lane: Lane, out: &mut Outbox<N>) -> Result<(), Full> {
        match lane {
            Lane::News => self.define(true, out).and_then(|()| self.send_changes(out)),
            Lane::Round => self.send_round(out),
            Lane::Repeat => self.define(false, out),
            Lane::Stream => Ok(()),
        }
    }
}
