//! Gives each tick of a VM its stack.
//!
//! The slot is the truth about the leaf. The walk comes a little later, when the VM may have called
//! or returned. So a tick takes from its own walk only the part that agrees with its leaf. Failing
//! that, it *borrows* from the nearest walk that does, if that one is near in time and has the same
//! labels. Stacks are never spliced, so each one really existed.

use std::collections::VecDeque;

use opscope_format::{Spot, State, Walked};
use rustc_hash::FxHashMap;

use super::backlog::Backlog;
use crate::model::tables::{BlockId, Epochs, Kind, LabelSetId, Placeholder, Site, Tables, VmId};
use crate::model::time::{Frame, Gathering, Stack, Ticks};

/// How many code frames, from the innermost, can be a tick's own: the VM may make a few calls in
/// the time that a request takes to reach it.
const REACH: usize = 4;

/// The most entries that wait for a VM's first walk: about a minute of ticks at 10 kHz.
const MOST_WITHOUT_WALK: usize = 1 << 19;

/// Where the ticks of a run go once they have a stack.
pub(super) struct Joining<'a> {
    pub(super) tables: &'a mut Tables,
    pub(super) gathering: &'a mut Gathering,
    /// The most base periods between a tick and a walk that it borrows from.
    pub(super) near: u64,
}

impl Joining<'_> {
    #[inline]
    pub(super) fn frame(&mut self, site: Site) -> Frame {
        Frame { function: self.tables.function_of(site.block), line: self.tables.line(site) }
    }

    pub(super) fn placeholder(&mut self, callers: Stack, placeholder: Placeholder) -> Stack {
        self.gathering.push(callers, self.tables.placeholder(placeholder).into())
    }

    /// The stack of a leaf under `callers`, where no walk names the native function that it calls.
    pub(super) fn under(&mut self, callers: Stack, code: Option<Frame>, state: State) -> Stack {
        let stack = code.map_or(Stack::EMPTY, |frame| self.gathering.push(callers, frame));
        match state {
            State::Host => self.placeholder(stack, Placeholder::Native),
            _ if code.is_none() => self.placeholder(stack, Placeholder::Unknown),
            _ => stack,
        }
    }

    /// What a walk must show to serve `ticks`, and the labels that it must have to lend that.
    #[inline]
    fn need(&self, ticks: &Ticks) -> (Need, Option<LabelSetId>) {
        let context = self.gathering.context(ticks.leaf.context);
        let need = match (context.state, ticks.leaf.code.map(|(site, _)| site)) {
            (Some(State::Interpreter | State::Jit), Some(site)) => Need::Callers(site.block),
            (Some(State::Host), site) => Need::Native(site),
            (_, site) => Need::Helper(site),
        };
        (need, context.labels)
    }

    /// Adds ticks, given what a walk showed for their need.
    #[inline]
    fn serve(&mut self, ticks: &Ticks, need: Need, shown: Stack, borrowed: bool) {
        let stack = match (need, ticks.leaf.code) {
            (Need::Callers(_), Some((_, frame))) => self.gathering.push(shown, frame),
            _ => shown,
        };
        self.gathering.add(self.tables, ticks, stack, borrowed);
    }

    /// Adds ticks whose need no walk meets, as their leaf under `callers`.
    fn make_do(&mut self, ticks: &Ticks, callers: Stack, borrowed: bool) {
        let state = self.gathering.context(ticks.leaf.context).state.unwrap_or(State::Interpreter);
        let stack = self.under(callers, ticks.leaf.code.map(|(_, frame)| frame), state);
        self.gathering.add(self.tables, ticks, stack, borrowed);
    }
}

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

/// What a walk showed for a need, and its time in base periods.
#[derive(Clone, Copy, Debug)]
struct Shown {
    stack: Stack,
    time: u64,
}

impl Shown {
    fn distance(&self, ticks: &Ticks) -> u64 {
        self.time.abs_diff(ticks.times.0).max(self.time.abs_diff(ticks.times.1))
    }
}

/// The most recent walk that met a need, and the ticks that still wait for such a walk.
#[derive(Debug, Default)]
struct Sighting {
    last: Option<Shown>,
    orphans: VecDeque<Orphan>,
}

/// Ticks whose own walk did not meet their need.
#[derive(Clone, Copy, Debug)]
struct Orphan {
    ticks: Ticks,
    /// For ticks in a native function or a helper, the callers of their block if a walk has shown
    /// them, and whether that walk was another tick's.
    callers: Option<(Stack, bool)>,
}

/// A frame of the current walk.
#[derive(Clone, Copy, Debug)]
struct Step {
    kind: Kind,
    /// For code, its instruction.
    site: Option<Site>,
    /// The stack up to and including it.
    stack: Stack,
    /// The epochs in which its location, and all before it, resolve to these frames.
    holds: Epochs,
}

#[derive(Debug, Default)]
pub(super) struct Join {
    /// Whether the VM has given any walk.
    pub(super) walked: bool,
    pub(super) unanswered: Backlog,
    /// The latest stretch without waiting that a walk has reached.
    pub(super) stretch: u32,
    sightings: FxHashMap<(Need, Option<LabelSetId>), Sighting>,
    /// The current walk, outermost first, and what its first frame stands on.
    path: Vec<Step>,
    base: Stack,
    /// The needs that the current walk meets, innermost first, and what it shows for each.
    offers: Vec<(Need, Stack)>,
    /// The ticks that the current walk answers.
    answered: Vec<Ticks>,
}

impl Join {
    /// Whether any tick with a number below `end` waits for a walk.
    #[inline]
    pub(super) fn waits_before(&self, end: u64) -> bool {
        self.unanswered.ticks.front().is_some_and(|ticks| ticks.numbers.0 < end)
    }

    /// Adds the oldest ticks without callers, if so many wait that the VM must be one that never walks.
    /// Only ticks that are kept apart for a timeline become that many.
    pub(super) fn give_up_on_walks(&mut self, out: &mut Joining<'_>) {
        while !self.walked
            && self.unanswered.ticks.len() > MOST_WITHOUT_WALK
            && let Some(ticks) = self.unanswered.ticks.pop_front()
        {
            self.stretch = ticks.leaf.stretch.unwrap_or(self.stretch);
            self.give_up(out, &ticks);
        }
    }

    /// Takes a walk whose `kept` outer frames are those of the walk before.
    pub(super) fn walk(&mut self, out: &mut Joining<'_>, vm: VmId, walk: Walked<'_>, kept: usize) {
        self.walked = true;
        while let Some(ticks) = self.unanswered.take_before(walk.first) {
            self.give_up(out, &ticks);
        }
        let (end, mut answered) =
            (walk.first.saturating_add(walk.ticks), std::mem::take(&mut self.answered));
        answered.clear();
        answered.extend(std::iter::from_fn(|| self.unanswered.take_before(end)));
        if let Some((first, last)) = answered.first().zip(answered.last()) {
            self.follow(out, vm, walk, kept);
            self.gather_offers();
            self.adopt_orphans(out, (first.times.0, last.times.1), out.need(last).1);
            self.stretch = last.leaf.stretch.unwrap_or(self.stretch);
            answered.iter().for_each(|ticks| self.answer(out, ticks));
        } else {
            self.path.truncate(kept);
        }
        self.answered = answered;
    }

    /// Makes `walk` the current one, resolving only the frames that may have changed.
    fn follow(&mut self, out: &mut Joining<'_>, vm: VmId, walk: Walked<'_>, kept: usize) {
        let base =
            if walk.cut { out.placeholder(Stack::EMPTY, Placeholder::Cut) } else { Stack::EMPTY };
        self.path.truncate(if base == self.base { kept } else { 0 });
        self.base = base;
        while self.path.pop_if(|step| !step.holds.contains(walk.epoch)).is_some() {}
        let (mut stack, mut holds) =
            self.path.last().map_or((base, Epochs::ALL), |step| (step.stack, step.holds));
        for &spot in &walk.frames[self.path.len()..] {
            let id = u32::try_from(spot.location()).unwrap_or(u32::MAX);
            let (kind, site, frame) = match spot.state() {
                _ if spot == Spot::IDLE => {
                    (Kind::Placeholder, None, out.tables.placeholder(Placeholder::Cut).into())
                }
                State::Host => (Kind::Native, None, out.tables.native(vm, Kind::Native, id).into()),
                State::Helper => {
                    (Kind::Helper, None, out.tables.native(vm, Kind::Helper, id).into())
                }
                State::Interpreter | State::Jit => {
                    let (site, lasts) = out.tables.resolve(vm, spot.location(), walk.epoch);
                    holds = holds.and(lasts);
                    let frame = match site {
                        Some(site) => out.frame(site),
                        None => out.tables.placeholder(Placeholder::Unknown).into(),
                    };
                    (Kind::Code, site, frame)
                }
            };
            stack = out.gathering.push(stack, frame);
            self.path.push(Step { kind, site, stack, holds });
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
            match (step.kind, step.site) {
                (Kind::Native, _) => native = native.or(Some(step.stack)),
                (Kind::Helper, _) => helper = helper.or(Some(step.stack)),
                (_, Some(site)) => {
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
    /// `times` are those of the first and the last tick that it answers.
    fn adopt_orphans(
        &mut self,
        out: &mut Joining<'_>,
        times: (u64, u64),
        labels: Option<LabelSetId>,
    ) {
        for at in 0..self.offers.len() {
            let (need, stack) = self.offers[at];
            // Only the innermost block is a fair sample of who calls it while it is the leaf, and
            // in recursion only the innermost of equal calls.
            let outer_block = at != 0 && matches!(need, Need::Callers(_));
            if outer_block || self.offers[..at].iter().any(|&(inner, _)| inner == need) {
                continue;
            }
            let sighting = self.sightings.entry((need, labels)).or_default();
            let before = sighting.last.replace(Shown { stack, time: times.1 });
            if !sighting.orphans.is_empty() {
                let after = Shown { stack, time: times.0 };
                for orphan in std::mem::take(&mut sighting.orphans) {
                    self.settle(out, &orphan, [Some(after), before]);
                }
            }
        }
    }

    #[inline]
    fn offer(&self, need: Need) -> Option<Stack> {
        self.offers.iter().find(|&&(offered, _)| offered == need).map(|&(_, shown)| shown)
    }

    /// Takes ticks that the current walk answers.
    #[inline]
    fn answer(&mut self, out: &mut Joining<'_>, ticks: &Ticks) {
        let (need, labels) = out.need(ticks);
        if let Some(shown) = self.offer(need) {
            return out.serve(ticks, need, shown, false);
        }
        let mut orphan = Orphan { ticks: *ticks, callers: None };
        if let Need::Native(Some(site)) | Need::Helper(Some(site)) = need {
            let own = self.offer(Need::Callers(site.block)).map(|callers| (callers, false));
            orphan.callers = own.or_else(|| self.callers_nearby(out, ticks));
        }
        self.sightings.entry((need, labels)).or_default().orphans.push_back(orphan);
        self.expire(out, (need, labels), ticks.times.1);
    }

    /// Settles those orphans of one need that no walk from `now` on is near.
    fn expire(&mut self, out: &mut Joining<'_>, need: (Need, Option<LabelSetId>), now: u64) {
        let near = out.near;
        while let Some(Sighting { last, orphans }) = self.sightings.get_mut(&need)
            && let Some(orphan) =
                orphans.pop_front_if(|it| it.ticks.times.0 < now.saturating_sub(near))
        {
            let last = *last;
            self.settle(out, &orphan, [last, None]);
        }
    }

    /// Adds an orphan with the nearer of two walks that meet its need, or else with what is known.
    fn settle(&self, out: &mut Joining<'_>, orphan: &Orphan, walks: [Option<Shown>; 2]) {
        let ticks = &orphan.ticks;
        let nearest = walks.into_iter().flatten().min_by_key(|it| it.distance(ticks));
        if let Some(shown) = nearest.filter(|it| it.distance(ticks) <= out.near) {
            return out.serve(ticks, out.need(ticks).0, shown.stack, true);
        }
        match orphan.callers.or_else(|| self.callers_nearby(out, ticks)) {
            Some((callers, borrowed)) => out.make_do(ticks, callers, borrowed),
            None => self.give_up(out, ticks),
        }
    }

    /// The callers that the block of `ticks` was last seen with, if they can be borrowed.
    fn callers_nearby(&self, out: &Joining<'_>, ticks: &Ticks) -> Option<(Stack, bool)> {
        let need = (Need::Callers(ticks.leaf.code?.0.block), out.need(ticks).1);
        let shown = self.sightings.get(&need)?.last?;
        (shown.distance(ticks) <= out.near).then_some((shown.stack, true))
    }

    /// Adds ticks as their leaf alone.
    fn give_up(&self, out: &mut Joining<'_>, ticks: &Ticks) {
        let callers = match self.walked {
            true => out.placeholder(Stack::EMPTY, Placeholder::CallerUnknown),
            false => Stack::EMPTY,
        };
        out.make_do(ticks, callers, false);
    }

    /// Lets go of all that no tick or walk from `now` on can use, and of the current walk.
    pub(super) fn forget_before(&mut self, out: &mut Joining<'_>, now: u64) {
        let waiting = self.unanswered.ticks.iter().map(|ticks| ticks.times.0).min();
        let now = waiting.map_or(now, |oldest| oldest.min(now));
        for need in Vec::from_iter(self.sightings.keys().copied()) {
            self.expire(out, need, now);
        }
        let is_recent = |shown: Shown| shown.time >= now.saturating_sub(out.near.saturating_mul(2));
        self.sightings.retain(|_, it| !it.orphans.is_empty() || it.last.is_some_and(is_recent));
        self.path.clear();
    }

    /// Passes each stack that it holds after [`Join::forget_before`] to `visit`.
    pub(super) fn visit_stacks(&mut self, visit: &mut dyn FnMut(&mut Stack)) {
        for Sighting { last, orphans } in self.sightings.values_mut() {
            last.iter_mut().for_each(|shown| visit(&mut shown.stack));
            orphans.iter_mut().flat_map(|it| &mut it.callers).for_each(|(stack, _)| visit(stack));
        }
    }

    /// Adds all ticks that still wait.
    pub(super) fn finish(&self, out: &mut Joining<'_>) {
        self.unanswered.ticks.iter().for_each(|ticks| self.give_up(out, ticks));
        for Sighting { last, orphans } in self.sightings.values() {
            orphans.iter().for_each(|orphan| self.settle(out, orphan, [*last, None]));
        }
    }
}
