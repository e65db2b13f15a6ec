//! Adds up the cells of some VMs into rows.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::hash::Hash;

use opscope_format::{State, Status};
use rustc_hash::FxHashMap;

use super::cells::Cells;
use super::samples::{Context, ContextCell, ContextId, Samples};
use super::totals::{Subject, Totals};
use super::{
    Call, CallTree, Charge, FlagSamples, FunctionSamples, LineSamples, OpcodeSamples, Stall,
    States, Total, VmSamples, Weight,
};
use crate::model::counts::{Counts, OpcodeCounts};
use crate::model::tables::{FunctionId, Reading, Tables, VmId};

/// The rows of a [`Profile`](crate::Profile) that come from samples.
pub(crate) struct Rows {
    pub(crate) states: States,
    pub(crate) vms: Vec<VmSamples>,
    pub(crate) opcodes: Vec<OpcodeSamples>,
    pub(crate) functions: Vec<FunctionSamples>,
    pub(crate) lines: Vec<LineSamples>,
    pub(crate) calls: Vec<Call>,
    pub(crate) flags: Vec<FlagSamples>,
    pub(crate) stalls: Vec<Stall>,
    pub(crate) tree: CallTree,
}

/// The cells of some VMs, which are in the recording's order.
#[derive(Clone, Copy)]
struct Part<'a> {
    tables: &'a Tables,
    samples: &'a Samples,
    vms: &'a [VmId],
}

impl Rows {
    /// The rows of `vms`, which have all the samples.
    pub(crate) fn of_all(tables: &Tables, samples: &Samples, vms: &[VmId]) -> Self {
        let totals = samples.totals.iter().map(|(&subject, &total)| (subject, total));
        Part { tables, samples, vms }.rows(totals)
    }

    /// The rows of `vms`, with totals from the stacks that were kept.
    pub(crate) fn of_some(tables: &Tables, samples: &Samples, vms: &[VmId]) -> Self {
        let part = Part { tables, samples, vms };
        let mut by_stack = vec![Total::default(); samples.stacks.len()];
        for (context, stack, weight) in part.of(&samples.by_stack) {
            by_stack[stack.index()] += Total::new(context.status, weight);
        }
        samples.stacks.accumulate(&mut by_stack);
        let mut totals = Totals::default();
        totals.add(&samples.stacks, &by_stack);
        part.rows(totals.into_iter())
    }
}

impl<'a> Part<'a> {
    fn of<K: Copy + Ord + Hash>(
        self,
        cells: &'a Cells<K>,
    ) -> impl Iterator<Item = (Context, K, Weight)> {
        let ids = (0..).map(ContextId).zip(&self.samples.contexts);
        let ours = ids.filter(move |(_, cell)| self.vms.binary_search(&cell.context.vm).is_ok());
        cells
            .of(ours.map(|(id, _)| id))
            .map(move |(id, key, it)| (self.samples.context(id), key, it))
    }

    fn contexts(self) -> impl Iterator<Item = (usize, &'a ContextCell)> {
        let all = self.samples.contexts.iter();
        all.filter_map(move |cell| Some((self.vms.binary_search(&cell.context.vm).ok()?, cell)))
    }

    fn rows(self, totals: impl Iterator<Item = (Subject, Total)>) -> Rows {
        let Self { tables, samples, .. } = self;
        let mut functions = FxHashMap::<FunctionId, FunctionSamples>::default();
        let mut own = vec![Weight::ZERO; samples.stacks.len()];
        for (context, stack, weight) in self.of(&samples.by_stack) {
            own[stack.index()] += weight;
            let function = samples.stacks.link(stack).frame.function;
            charge(&mut functions.entry(function).or_default().own, context, weight);
        }
        let opcodes = self.instructions(&mut functions);
        let calls = add_totals(&mut functions, totals);
        let functions = functions.into_iter().filter(|(_, it)| !it.total.is_zero());
        let mut functions: Vec<_> =
            functions.map(|(function, it)| FunctionSamples { function, ..it }).collect();
        functions.sort_by_key(|it| {
            (Reverse((it.own.all, it.total)), tables[it.function].block.is_none(), it.function)
        });
        let vms = self.vms();
        let mut states = States::default();
        vms.iter().for_each(|vm| states += vm.states);
        let is_ours = |stall: &&Stall| self.vms.binary_search(&stall.vm).is_ok();
        Rows {
            lines: lines(tables, &functions),
            flags: merge_flags(vms.iter().flat_map(|vm| vm.flags.iter().cloned())),
            stalls: samples.stalls.iter().filter(is_ours).cloned().collect(),
            tree: CallTree::new(&samples.stacks, &own, samples.pruned),
            states,
            vms,
            opcodes,
            functions,
            calls,
        }
    }

    /// Gives `functions` the samples at their instructions, and returns those by opcode.
    fn instructions(
        self,
        functions: &mut FxHashMap<FunctionId, FunctionSamples>,
    ) -> Vec<OpcodeSamples> {
        let tables = self.tables;
        let mut numbered = FxHashMap::<_, Charge>::default();
        for (context, place, weight) in self.of(&self.samples.by_place) {
            if let Some(opcode) = place.opcode {
                let key = (tables[context.vm].space, opcode);
                charge(numbered.entry(key).or_default(), context, weight);
            }
            if let Some((function, offset)) = place.code
                && let Some(block) = tables[function].block.map(|block| &tables[block])
                && let Some(at) = block.instruction_at(offset)
            {
                let instructions = &mut functions.entry(function).or_default().instructions;
                instructions.resize(block.instructions.len(), Charge::default());
                charge(&mut instructions[at], context, weight);
            }
        }
        let mut named = BTreeMap::<_, Charge>::new();
        for ((space, opcode), part) in numbered {
            *named.entry(tables.opcode_name(space, opcode)).or_default() += part;
        }
        let rows = named.into_iter().filter(|(_, it)| !it.all.is_zero()).map(|(name, it)| {
            OpcodeSamples { name: name.into(), all: it.all, helper: it.helper, counts: None }
        });
        let mut rows: Vec<_> = rows.collect();
        rows.sort_by_key(|it| Reverse(it.all));
        rows
    }

    fn vms(self) -> Vec<VmSamples> {
        let Self { tables, samples, .. } = self;
        let blank = |&vm: &VmId| {
            let (facts, run) = (samples.vm(vm), &tables[tables[vm].run]);
            let tells_waiting = run.waiting || facts.seen_running;
            // A process that ends before its run queue is read says nothing about the others.
            let own =
                tables[vm].process.map(|it| tables[it].preempted).filter(|it| it.nanos().is_some());
            let tells_preempted = match own.unwrap_or(run.preempted) {
                Reading::Absent => facts.seen_running,
                Reading::Nanos(_) => tells_waiting,
                Reading::Failed => false,
            };
            let states = States {
                waiting: tells_waiting.then_some(Weight::ZERO),
                preempted: tells_preempted.then_some(Weight::ZERO),
                missed: facts.missed,
                ..States::default()
            };
            let tallied = facts.tallied_flags.iter().map(|&(flag, ticks)| FlagSamples {
                flag,
                name: None,
                weight: Weight::new(ticks, run.period),
            });
            VmSamples { vm, states, flags: tallied.collect(), stacks: facts.stacks }
        };
        let mut rows: Vec<_> = self.vms.iter().map(blank).collect();
        for (at, cell) in self.contexts() {
            add_to_states(&mut rows[at].states, cell);
            let flag = |flag| FlagSamples { flag, name: None, weight: cell.weight };
            rows[at].flags.extend(cell.context.flag.map(flag));
        }
        for row in &mut rows {
            let vm = &tables[row.vm];
            let named =
                |it: FlagSamples| FlagSamples { name: vm.flag_names.get(&it.flag).cloned(), ..it };
            row.flags = merge_flags(row.flags.drain(..)).into_iter().map(named).collect();
            // No tick is due while sampling is off.
            if tables[vm.run].hz == Some(0) {
                row.states.missed = 0;
            }
        }
        rows
    }
}

fn charge(charge: &mut Charge, context: Context, weight: Weight) {
    charge.add(context.state.unwrap_or(State::Interpreter), context.status, weight);
}

fn add_to_states(states: &mut States, cell: &ContextCell) {
    let ContextCell { context: Context { state, status, .. }, weight, .. } = *cell;
    *match state {
        None => &mut states.idle,
        Some(State::Interpreter) => &mut states.interpreter,
        Some(State::Jit) => &mut states.jit,
        Some(State::Helper) => &mut states.helper,
        Some(State::Host) => &mut states.host,
    } += weight;
    match status {
        Status::Unknown | Status::Running => {}
        Status::Preempted => *states.preempted.get_or_insert_default() += weight,
        Status::Waiting => *states.waiting.get_or_insert_default() += weight,
    }
    if (state, status) == (Some(State::Host), Status::Waiting) {
        states.host_waiting += weight;
    }
    states.unattributed += cell.unattributed;
    states.borrowed += cell.borrowed;
    states.periods = states.periods.saturating_add(cell.periods);
    states.missed = states.missed.saturating_add(cell.missed);
}

/// Gives `functions` their totals and those of their lines, and returns the calls.
fn add_totals(
    functions: &mut FxHashMap<FunctionId, FunctionSamples>,
    totals: impl Iterator<Item = (Subject, Total)>,
) -> Vec<Call> {
    let (mut calls, mut busiest_lines) = (Vec::new(), FxHashMap::default());
    for (subject, total) in totals {
        match subject {
            Subject::Function(function) => {
                let row = functions.entry(function).or_default();
                (row.total, row.total_on_cpu) = (total.all, total.on_cpu);
            }
            Subject::Line(frame) if frame.line == 0 => {}
            Subject::Line(frame) => {
                let row = functions.entry(frame.function).or_default();
                row.line_totals.insert(frame.line, total.all);
            }
            Subject::Call(caller, callee) => calls.push(Call { caller, line: 0, callee, total }),
            Subject::CallFrom(frame, callee) => {
                let this = (total.all, Reverse(frame.line));
                let busiest = busiest_lines.entry((frame.function, callee)).or_insert(this);
                *busiest = this.max(*busiest);
            }
        }
    }
    calls.iter_mut().for_each(|call| call.line = busiest_lines[&(call.caller, call.callee)].1.0);
    calls.sort_by_key(|call| (Reverse(call.total.all), call.caller, call.callee));
    calls
}

fn merge_flags(flags: impl Iterator<Item = FlagSamples>) -> Vec<FlagSamples> {
    let mut merged = BTreeMap::<_, Weight>::new();
    for FlagSamples { flag, name, weight } in flags.filter(|it| !it.weight.is_zero()) {
        *merged.entry((flag, name)).or_default() += weight;
    }
    let rows = merged.into_iter().map(|((flag, name), weight)| FlagSamples { flag, name, weight });
    let mut rows: Vec<_> = rows.collect();
    rows.sort_by_key(|it| Reverse(it.weight));
    rows
}

fn lines(tables: &Tables, functions: &[FunctionSamples]) -> Vec<LineSamples> {
    let mut rows = Vec::new();
    let mut known = FxHashMap::default();
    for samples in functions {
        let (id, function) = (samples.function, &tables[samples.function]);
        let Some(block) = function.block else { continue };
        for (instruction, &charge) in tables[block].instructions.iter().zip(&samples.instructions) {
            let line = instruction.line;
            if line != 0 && !charge.all.is_zero() {
                let at = *known.entry((tables.text_of(id), line)).or_insert(rows.len());
                match rows.get_mut(at) {
                    Some(LineSamples { charge: total, .. }) => *total += charge,
                    None => rows.push(LineSamples { function: id, line, charge }),
                }
            }
        }
    }
    rows.sort_by_key(|row| Reverse(row.charge.all));
    rows
}

/// Gives each of `opcodes` its counts, and adds those that have counts and no samples.
pub(crate) fn add_counts(opcodes: &mut Vec<OpcodeSamples>, counts: &Counts) {
    let mut rest: FxHashMap<_, _> = counts.opcodes.iter().map(|it| (&it.name, it)).collect();
    for row in opcodes.iter_mut() {
        let never = || OpcodeCounts { name: row.name.clone(), ..OpcodeCounts::default() };
        row.counts = Some(rest.remove(&row.name).cloned().unwrap_or_else(never));
    }
    for it in counts.opcodes.iter().filter(|it| rest.contains_key(&it.name)) {
        let (name, counts) = (it.name.clone(), Some(it.clone()));
        opcodes.push(OpcodeSamples { name, counts, ..OpcodeSamples::default() });
    }
}
