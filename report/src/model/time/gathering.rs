//! Adds samples to their cells as a recording is read, in memory that does not grow with its stacks.
//!
//! A sample first goes to a *recent* stack, which is whole and has lines, so that the filter sees all
//! of it. When there are many of those, their samples are added to the totals and moved to the stacks
//! that are kept, which may be pruned.

use opscope_format::{State, Status};
use rustc_hash::FxHashMap;

use super::samples::{Context, ContextCell, ContextId, Place, Samples, VmFacts};
use super::stacks::{Frame, Stack, Stacks};
use super::stalls::{Doing, Stalls};
use super::timeline::{Log, Settled};
use super::totals::{Subject, Totals};
use super::{Settings, Total, Weight, pruning};
use crate::model::Options;
use crate::model::selection::{Marks, Selection};
use crate::model::tables::{FunctionId, LabelSetId, Placeholder, RunId, Site, Tables, VmId};

/// How many recent stacks there may be, beside those that a reader still holds.
const RECENT_STACKS: usize = 100_000;
/// How many stacks are kept before they are pruned to half as many.
const KEPT_STACKS: usize = 300_000;

/// What a tick found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Leaf {
    pub(crate) context: ContextId,
    /// The instruction and its frame, or `None` for work that no known instruction caused.
    pub(crate) code: Option<(Site, Frame)>,
    /// The opcode that the instruction had then, unless it was calling host code.
    pub(crate) opcode: Option<u32>,
    /// Whether the tick has a location that is no known instruction.
    pub(crate) unattributed: bool,
    /// How many base periods it stands for.
    pub(crate) period: u32,
    /// The number of the VM's stretch without waiting that it is in.
    pub(crate) stretch: Option<u32>,
}

/// Ticks with one leaf.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ticks {
    pub(crate) leaf: Leaf,
    /// The numbers of the first and the last. Ticks that have been folded have one number for all.
    pub(crate) numbers: (u64, u64),
    /// The times of the first and the last, in base periods.
    pub(crate) times: (u64, u64),
    pub(crate) count: u64,
    /// The base periods that were missed just before them.
    pub(crate) missed: u64,
    /// The part of those that is also in their own periods.
    pub(crate) covered: u64,
}

impl Ticks {
    #[inline]
    pub(super) fn weight(&self) -> Weight {
        Weight::in_periods(self.count, self.leaf.period)
    }

    /// The start of the time that they stand for, in base periods.
    #[inline]
    pub(super) fn start(&self) -> u64 {
        self.times.0.saturating_sub(u64::from(self.leaf.period) - self.covered / self.count.max(1))
    }

    /// Takes off the first `count` of them, which must not be all. They must not be folded.
    pub(crate) fn split_off(&mut self, count: u64) -> Self {
        let ((number, _), (time, _), period) = (self.numbers, self.times, self.leaf.period.into());
        let last = time.saturating_add((count - 1) * period);
        let taken =
            Self { numbers: (number, number + count - 1), times: (time, last), count, ..*self };
        (self.numbers.0, self.times.0) = (number + count, last.saturating_add(period));
        (self.count, self.missed, self.covered) = (self.count - count, 0, 0);
        taken
    }
}

pub(crate) struct Gathering {
    pub(crate) selection: Selection,
    samples: Samples,
    contexts: FxHashMap<Context, ContextId>,
    /// For each context, whether the filter lets it pass.
    passes: Vec<bool>,
    recent: Stacks,
    by_recent_stack: FxHashMap<(ContextId, Stack), Weight>,
    /// The marks of the recent stacks, as far as they have been needed.
    marks: Vec<Marks>,
    needs_marks: bool,
    /// The numbers of recent and of kept stacks at which room is made.
    limits: (usize, usize),
    stack_lines: bool,
    /// The totals of the run being read.
    totals: Totals,
    /// That run's part of [`Samples::in_doubt`].
    in_doubt: Weight,
    stalls: Stalls,
    /// Each sample, if there is a timeline.
    timeline: Option<Log>,
}

impl Gathering {
    pub(crate) fn new(options: &Options, selection: Selection) -> Self {
        Self {
            samples: Samples::default(),
            contexts: FxHashMap::default(),
            passes: Vec::new(),
            recent: Stacks::default(),
            by_recent_stack: FxHashMap::default(),
            marks: vec![Marks::default()],
            needs_marks: selection.filter.needs_stacks(),
            limits: (RECENT_STACKS, KEPT_STACKS),
            stack_lines: options.stack_lines,
            totals: Totals::default(),
            in_doubt: Weight::ZERO,
            stalls: Stalls::default(),
            timeline: options.timeline.then(Log::new),
            selection,
        }
    }

    /// Whether each sample is kept, so that ticks must not be folded.
    pub(crate) fn has_timeline(&self) -> bool {
        self.timeline.is_some()
    }

    pub(crate) fn context_id(&mut self, tables: &Tables, context: Context) -> ContextId {
        *self.contexts.entry(context).or_insert_with(|| {
            let (weight, periods, missed, unattributed, borrowed) = Default::default();
            let cell = ContextCell { context, weight, periods, missed, unattributed, borrowed };
            self.samples.contexts.push(cell);
            self.passes.push(self.selection.has_context(tables, &context));
            ContextId(self.passes.len() as u32 - 1)
        })
    }

    #[inline]
    pub(crate) fn context(&self, id: ContextId) -> Context {
        self.samples.context(id)
    }

    pub(crate) fn vm(&mut self, vm: VmId) -> &mut VmFacts {
        self.samples.vms.entry(vm).or_default()
    }

    /// The recent stack in which `caller` has called `frame`.
    #[inline]
    pub(crate) fn push(&mut self, caller: Stack, frame: Frame) -> Stack {
        self.recent.push(caller, frame)
    }

    /// Adds ticks, unless the filter leaves them out. Idle ones have the empty stack.
    #[inline]
    pub(crate) fn add(&mut self, tables: &Tables, ticks: &Ticks, stack: Stack, borrowed: bool) {
        let Ticks { leaf, numbers: (number, _), times: (time, _), count, missed, covered } = *ticks;
        let (context, weight) = (leaf.context, ticks.weight());
        if !self.passes[context.index()]
            || self.needs_marks && !self.has_stack(tables, stack, weight)
        {
            return;
        }
        let cell = &mut self.samples.contexts[context.index()];
        cell.weight += weight;
        cell.periods += weight.nanos.saturating_sub(covered);
        cell.missed = cell.missed.saturating_add(missed);
        cell.unattributed += if leaf.unattributed { weight } else { Weight::ZERO };
        cell.borrowed += if borrowed { weight } else { Weight::ZERO };
        let vm = cell.context.vm;
        if let Some(timeline) = &mut self.timeline {
            timeline.push(Settled { number, time, count, period: leaf.period, context, stack });
        }
        if stack != Stack::EMPTY {
            let code = leaf.code.map(|(site, frame)| (frame.function, site.offset));
            self.place(context, code, leaf.opcode, weight);
            self.end_in(context, stack, weight);
            if let Some(stretch) = leaf.stretch {
                let function = leaf.code.map(|(_, frame)| frame.function);
                self.stalls.add((vm, stretch), ticks, self.doing(stack, function));
            }
        }
    }

    /// What a recent stack is doing, if `function` is the script's innermost on it.
    #[inline]
    fn doing(&self, stack: Stack, function: Option<FunctionId>) -> Doing {
        let stacks = std::iter::successors(Some(stack), |&it| Some(self.recent.link(it).caller));
        let mut frames = stacks
            .take_while(|&it| it != Stack::EMPTY)
            .map(|it| self.recent.link(it).frame.function);
        let leaf = self.recent.link(stack).frame.function;
        let function = function.unwrap_or(leaf);
        frames.find(|&it| it == function);
        Doing { function, leaf, caller: frames.find(|&it| it != function) }
    }

    /// Whether the filter lets samples with this stack pass.
    fn has_stack(&mut self, tables: &Tables, stack: Stack, weight: Weight) -> bool {
        for (_, link) in self.recent.from(self.marks.len()) {
            let outer = self.marks[link.caller.index()];
            self.marks.push(self.selection.mark(tables, outer, link.frame.function));
        }
        let marks = self.marks[stack.index()];
        self.in_doubt += if self.selection.is_in_doubt(marks) { weight } else { Weight::ZERO };
        self.selection.has_stack(marks)
    }

    /// Adds to the samples at an instruction alone.
    #[inline]
    pub(crate) fn place(
        &mut self,
        context: ContextId,
        code: Option<(FunctionId, u32)>,
        opcode: Option<u32>,
        weight: Weight,
    ) {
        if code.is_some() || opcode.is_some() {
            self.samples.by_place.add(context, Place { code, opcode }, weight);
        }
    }

    /// Adds to the samples that end in a recent stack alone.
    #[inline]
    pub(crate) fn end_in(&mut self, context: ContextId, stack: Stack, weight: Weight) {
        *self.by_recent_stack.entry((context, stack)).or_default() += weight;
    }

    /// Adds to the samples in a state alone, and to the part of a VM's that is unattributed.
    pub(crate) fn count(
        &mut self,
        tables: &Tables,
        (vm, state): (VmId, Option<State>),
        weight: Weight,
        unattributed: Weight,
    ) {
        let context = self.context_id(tables, Context::tallied(vm, state));
        let cell = &mut self.samples.contexts[context.index()];
        cell.weight += weight;
        cell.periods = cell.periods.saturating_add(weight.nanos);
        cell.unattributed += unattributed;
    }

    /// Adds to how often a VM set a label.
    pub(crate) fn set_label(&mut self, vm: VmId, label: LabelSetId, settings: Settings) {
        *self.samples.settings.entry((vm, label)).or_default() += settings;
    }

    /// Whether it is time to call [`Gathering::make_room`].
    #[inline]
    pub(crate) fn is_full(&self) -> bool {
        self.recent.len() > self.limits.0 || self.timeline.as_ref().is_some_and(Log::is_full)
    }

    /// Forgets the recent stacks, except those that the caller holds. `visit` must pass each of those
    /// to the function that it is given, which changes it to its new number.
    pub(crate) fn make_room(
        &mut self,
        tables: &mut Tables,
        mut visit: impl FnMut(&mut dyn FnMut(&mut Stack)),
    ) {
        self.move_recent(tables);
        let old = std::mem::take(&mut self.recent);
        let mut held = vec![0u64; old.len()];
        visit(&mut |stack| held[stack.index()] += 1);
        old.accumulate(&mut held);
        let copies = old.copy(&mut self.recent, |it| held[it.index()] != 0, |frame| frame);
        visit(&mut |stack| *stack = copies[stack.index()]);
        self.marks.truncate(1);
        self.limits.0 = 2 * self.recent.len() + RECENT_STACKS;
    }

    /// Forgets short stretches, if there are many, unless they `may_grow`.
    #[inline]
    pub(crate) fn trim_stalls(&mut self, may_grow: impl Fn(VmId, u32) -> bool) {
        if self.stalls.are_many() {
            self.stalls.trim(may_grow);
        }
    }

    /// Moves the samples of the recent stacks to the totals and the kept stacks.
    fn move_recent(&mut self, tables: &mut Tables) {
        let mut totals = vec![Total::default(); self.recent.len()];
        for (&(context, stack), &weight) in &self.by_recent_stack {
            totals[stack.index()] += Total::new(self.context(context).status, weight);
        }
        self.recent.accumulate(&mut totals);
        self.totals.add(&self.recent, &totals);
        let lines = self.stack_lines;
        let copies = self.recent.copy(
            &mut self.samples.stacks,
            |stack| !totals[stack.index()].all.is_zero(),
            |frame| if lines { frame } else { frame.function.into() },
        );
        for ((context, stack), weight) in self.by_recent_stack.drain() {
            self.samples.by_stack.add(context, copies[stack.index()], weight);
        }
        self.timeline.iter_mut().for_each(|log| log.move_recent(&copies));
        if self.samples.stacks.len() > self.limits.1 {
            let period = tables.runs.last().map_or(0, |run| run.time_of(1));
            self.prune(tables.placeholder(Placeholder::Pruned), period);
        }
    }

    fn prune(&mut self, placeholder: FunctionId, period: u64) {
        let Samples { stacks, by_stack, pruned, .. } = &mut self.samples;
        let mut own = vec![Weight::ZERO; stacks.len()];
        by_stack.timed(period).for_each(|(stack, weight)| own[stack.index()] += weight);
        stacks.close();
        let (fewer, copies) = pruning::prune(stacks, &own, placeholder.into(), KEPT_STACKS / 2);
        (*stacks, *pruned) = (fewer, Some(placeholder));
        by_stack.rekey(|stack| copies[stack.index()]);
        self.limits.1 = KEPT_STACKS.max(2 * stacks.len());
        self.timeline.iter_mut().for_each(|log| log.prune(&copies));
    }

    /// Ends a run, once all its ticks are added and its [period](crate::tables::Run::period) is set.
    pub(crate) fn end_run(&mut self, tables: &mut Tables, run: RunId) {
        self.make_room(tables, |_| {});
        for (subject, total) in std::mem::take(&mut self.totals).into_iter() {
            let total = total.timed(tables[run].period);
            *self.samples.totals.entry(subject).or_default() += total;
            if let Subject::Function(function) = subject {
                self.samples.run_totals.push((run, function, total));
            }
        }
        let period = tables[run].period;
        for (context, id) in self.contexts.drain() {
            let cell = &mut self.samples.contexts[id.index()];
            for weight in [&mut cell.weight, &mut cell.unattributed, &mut cell.borrowed] {
                *weight = weight.timed(period);
            }
            if context.status == Status::Running {
                self.samples.vms.entry(context.vm).or_default().seen_running = true;
            }
        }
        self.samples.in_doubt += std::mem::take(&mut self.in_doubt).timed(period);
        self.samples.by_stack.end_run(period);
        self.samples.by_place.end_run(period);
        self.stalls.end_run(tables);
    }

    /// The samples, once every run has ended.
    pub(crate) fn finish(self, tables: &Tables) -> (Selection, Samples) {
        let mut samples = self.samples;
        samples.stacks.close();
        samples.stalls = self.stalls.longest;
        let timelines = self.timeline.map(|log| log.finish(tables, |id| samples.context(id)));
        samples.timelines = timelines.unwrap_or_default();
        (self.selection, samples)
    }
}
