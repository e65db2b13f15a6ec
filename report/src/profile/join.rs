//! Gives each tick of a VM its stack.
//!
//! The slot is the truth about the leaf. The walk comes a little later, when the VM may have called
//! or returned. So a tick takes from its own walk only the part that agrees with its leaf, and
//! failing that, from the nearest walk in time that does. Stacks are never spliced, so each one
//! really existed.

use opscope_format::State;
use opscope_format::{Spot, Walked};
use rustc_hash::FxHashMap;

use super::backlog::{Backlog, Leaf, Ticks};
use super::ledger::Ledger;
use super::stacks::{Frame, Stack};
use crate::Options;
use crate::tables::{BlockId, Epochs, Site, Tables, VmId};

/// How many code frames, from the innermost, can be a tick's own: the VM may make a few calls in
/// the time that a request takes to reach it.
const REACH: usize = 4;

/// What a walk must show to serve a tick.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Need {
    /// The callers of this block.
    Callers(BlockId),
    /// The native function that this instruction calls.
    Native(Option<Site>),
    /// The helper that works for this instruction.
    Helper(Option<Site>),
}

impl Need {
    fn of(leaf: Leaf) -> Self {
        match (leaf.state, leaf.site) {
            (State::Interpreter | State::Jit, Some(site)) => Self::Callers(site.block),
            (State::Host, site) => Self::Native(site),
            (_, site) => Self::Helper(site),
        }
    }
}

/// The most recent walk that met a need, and the ticks that still wait for such a walk.
#[derive(Debug, Default)]
struct Sighting {
    /// The number of the walk's last tick, and what it showed.
    last: Option<(u64, Stack)>,
    /// The ticks whose own walk did not meet their need.
    orphans: Backlog<64>,
}

/// A frame of the current walk.
#[derive(Clone, Copy, Debug)]
struct Step {
    frame: Frame,
    /// For code, the offset of its instruction.
    offset: u32,
    /// The stack up to and including it.
    stack: Stack,
    /// The epochs in which its location, and all before it, resolve to these frames.
    holds: Epochs,
}

#[derive(Debug, Default)]
pub(super) struct Join {
    pub(super) ledger: Ledger,
    /// Whether the VM has given any walk.
    pub(super) walked: bool,
    /// Whether frames have lines.
    lines: bool,
    unanswered: Backlog<{ 1 << 15 }>,
    sightings: FxHashMap<Need, Sighting>,
    /// The current walk, outermost first, and what its first frame stands on.
    path: Vec<Step>,
    base: Stack,
    /// The needs that the current walk meets, innermost first, and what it shows for each.
    offers: Vec<(Need, Stack)>,
}

impl Join {
    pub(super) fn new(options: &Options) -> Self {
        let ledger = Ledger { timeline: options.timeline.then(Vec::new), ..Ledger::default() };
        Self { ledger, lines: options.stack_lines, ..Self::default() }
    }

    /// The line that the frame at `site` has.
    #[inline]
    pub(super) fn line(&self, tables: &Tables, site: Option<Site>) -> u32 {
        site.filter(|_| self.lines).map_or(0, |site| tables.line(site))
    }

    /// Makes room for a batch of ticks.
    pub(super) fn begin_ticks(&mut self) {
        if self.ledger.timeline.is_none() {
            self.unanswered.compact();
        }
    }

    #[inline]
    pub(super) fn tick(&mut self, ticks: Ticks) {
        self.unanswered.ticks.push_back(ticks);
    }

    /// Takes a walk whose `kept` outer frames are those of the walk before.
    pub(super) fn walk(&mut self, tables: &mut Tables, vm: VmId, walk: Walked<'_>, kept: usize) {
        self.walked = true;
        self.follow(tables, vm, walk, kept);
        self.gather_offers();
        let end = walk.first.saturating_add(walk.ticks);
        self.adopt_orphans(walk.first, end.saturating_sub(1));
        while let Some(ticks) = self.unanswered.take_before(walk.first) {
            self.give_up(ticks);
        }
        while let Some(ticks) = self.unanswered.take_before(end) {
            self.answer(ticks);
        }
    }

    /// Makes `walk` the current one, resolving only the frames that may have changed.
    fn follow(&mut self, tables: &mut Tables, vm: VmId, walk: Walked<'_>, kept: usize) {
        let base =
            if walk.cut { self.ledger.stacks.push(Stack::EMPTY, Frame::Cut) } else { Stack::EMPTY };
        self.path.truncate(if base == self.base { kept } else { 0 });
        self.base = base;
        while self.path.pop_if(|step| !step.holds.contains(walk.epoch)).is_some() {}
        let (mut stack, mut holds) =
            self.path.last().map_or((base, Epochs::ALL), |step| (step.stack, step.holds));
        for &spot in &walk.frames[self.path.len()..] {
            let id = u32::try_from(spot.location()).unwrap_or(u32::MAX);
            let (frame, offset) = match spot.state() {
                _ if spot == Spot::IDLE => (Frame::Cut, 0),
                State::Host => (Frame::Native(id), 0),
                State::Helper => (Frame::Helper(id), 0),
                State::Interpreter | State::Jit => {
                    let (site, lasts) = tables.resolve(vm, spot.location(), walk.epoch);
                    holds = holds.and(lasts);
                    let line = self.line(tables, site);
                    site.map_or((Frame::Unknown, 0), |it| (Frame::Code(it.block, line), it.offset))
                }
            };
            stack = self.ledger.stacks.push(stack, frame);
            self.path.push(Step { frame, offset, stack, holds });
        }
    }

    fn gather_offers(&mut self) {
        self.offers.clear();
        // The innermost native and helper since the last code frame, going outwards.
        let (mut native, mut helper) = (None, None);
        let caused = |site, native: Option<Stack>, helper: Option<Stack>| {
            let native = native.map(|stack| (Need::Native(site), stack));
            native.into_iter().chain(helper.map(|stack| (Need::Helper(site), stack)))
        };
        let mut reach = REACH;
        for (depth, step) in self.path.iter().enumerate().rev() {
            match step.frame {
                Frame::Native(_) => native = native.or(Some(step.stack)),
                Frame::Helper(_) => helper = helper.or(Some(step.stack)),
                Frame::Code(block, _) => {
                    let site = Site { block, offset: step.offset };
                    let callers = depth.checked_sub(1).map_or(self.base, |at| self.path[at].stack);
                    self.offers.push((Need::Callers(site.block), callers));
                    self.offers.extend(caused(Some(site), native.take(), helper.take()));
                    reach -= 1;
                }
                _ => (native, helper, reach) = (None, None, reach - 1),
            }
            if reach == 0 {
                return;
            }
        }
        if self.base == Stack::EMPTY {
            self.offers.extend(caused(None, native, helper));
        }
    }

    /// Settles the orphans that the current walk can serve, with it or with a nearer one before.
    fn adopt_orphans(&mut self, first: u64, last: u64) {
        for (at, &(need, shown)) in self.offers.iter().enumerate() {
            // Only the innermost block is a fair sample of who calls it while it is the leaf, and
            // in recursion only the innermost of equal calls.
            let outer_block = at != 0 && matches!(need, Need::Callers(_));
            if outer_block || self.offers[..at].iter().any(|&(inner, _)| inner == need) {
                continue;
            }
            let sighting = self.sightings.entry(need).or_default();
            let before = sighting.last.replace((last, shown));
            while let Some(ticks) = sighting.orphans.ticks.pop_front() {
                let distance = |to: u64| to.abs_diff(ticks.last);
                let nearer = before.filter(|&(then, _)| distance(then) < distance(first));
                self.ledger.serve(ticks, nearer.map_or(shown, |(_, shown)| shown));
            }
        }
    }

    #[inline]
    fn offer(&self, need: Need) -> Option<Stack> {
        self.offers.iter().find(|&&(offered, _)| offered == need).map(|&(_, shown)| shown)
    }

    /// Takes ticks that the current walk answers.
    #[inline]
    fn answer(&mut self, mut ticks: Ticks) {
        let need = Need::of(ticks.leaf);
        if let Some(shown) = self.offer(need) {
            return self.ledger.serve(ticks, shown);
        }
        if let Need::Native(Some(site)) | Need::Helper(Some(site)) = need {
            let need = Need::Callers(site.block);
            ticks.leaf.callers = self.offer(need).or_else(|| self.last_shown(need));
        }
        let orphans = &mut self.sightings.entry(need).or_default().orphans;
        if self.ledger.timeline.is_none() {
            orphans.compact();
        }
        orphans.ticks.push_back(ticks);
    }

    fn last_shown(&self, need: Need) -> Option<Stack> {
        Some(self.sightings.get(&need)?.last?.1)
    }

    /// Charges ticks to their leaf alone.
    fn give_up(&mut self, ticks: Ticks) {
        let callers = if self.walked {
            self.ledger.stacks.push(Stack::EMPTY, Frame::CallerUnknown)
        } else {
            Stack::EMPTY
        };
        self.ledger.make_do(ticks, callers);
    }

    /// Charges all ticks that still wait.
    pub(super) fn finish(&mut self) {
        while let Some(ticks) = self.unanswered.ticks.pop_front() {
            self.give_up(ticks);
        }
        let orphans: Vec<_> =
            self.sightings.values_mut().flat_map(|it| it.orphans.ticks.drain(..)).collect();
        for ticks in orphans {
            let callers = || self.last_shown(Need::Callers(ticks.leaf.site?.block));
            match (self.last_shown(Need::of(ticks.leaf)), ticks.leaf.callers.or_else(callers)) {
                (Some(shown), _) => self.ledger.serve(ticks, shown),
                (None, Some(callers)) => self.ledger.make_do(ticks, callers),
                (None, None) => self.give_up(ticks),
            }
        }
    }
}
