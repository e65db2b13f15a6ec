//! Adds up the VMs' samples, once it is settled which blocks are one function.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::ledger::Settled;
use super::sampling::VmSampling;
use super::stacks::{Entry, Frame};
use super::{
    Charge, FlagSamples, FunctionSamples, LineSamples, Moment, Node, NodeId, OpcodeSamples,
    Profile, Timeline, VmSamples, Weight,
};
use crate::tables::{FunctionId, Kind, Run, Site, Space, Tables, VmId};

pub(super) struct Totals {
    profile: Profile,
    nodes: FxHashMap<(Option<NodeId>, FunctionId, u32), NodeId>,
    functions: FxHashMap<FunctionId, FunctionSamples>,
    opcodes: BTreeMap<String, (Weight, Weight)>,
}

impl Totals {
    pub(super) fn new(tables: Tables) -> Self {
        let (nodes, functions, opcodes) = Default::default();
        Self { profile: Profile { tables, ..Profile::default() }, nodes, functions, opcodes }
    }

    pub(super) fn tables(&self) -> &Tables {
        &self.profile.tables
    }

    pub(super) fn add(&mut self, id: VmId, sampling: VmSampling) {
        let VmSampling { buckets, join, moments, .. } = sampling;
        let tables = &self.profile.tables;
        let (vm, run) = (&tables[id], &tables[tables[id].run]);
        let period = run.period;

        let lost = Space::default();
        let space = vm.space.map_or(&lost, |space| &tables[space]);
        for (opcode, all, helper) in buckets.opcodes(period).filter(|(_, all, _)| !all.is_zero()) {
            let total = self.opcodes.entry(space.opcode_name(opcode).into()).or_default();
            *total = (total.0 + all, total.1 + helper);
        }
        let states = buckets.timed_states(run);
        let flags = merge_flags(buckets.flags(vm, period));
        self.profile.states += states;
        self.profile.vms.push(VmSamples { vm: id, states, flags, stacks: join.walked });

        for (site, charge) in join.ledger.instructions {
            self.charge_instruction(site, charge.timed(period));
        }
        let nodes = self.add_stacks(id, &join.ledger.stacks.into_entries(), period);
        let Some(settled) = join.ledger.timeline else { return };
        let tables = &self.profile.tables;
        let moments = timeline(&tables[tables[id].run], moments, settled, &nodes);
        self.profile.timelines.push(Timeline { vm: id, moments });
    }

    /// Adds the stacks that lead to samples to the tree, and returns the node of each.
    fn add_stacks(&mut self, vm: VmId, entries: &[Entry], period: u64) -> Vec<Option<NodeId>> {
        let mut totals: Vec<_> = entries.iter().map(|entry| entry.charge().all).collect();
        for (at, entry) in entries.iter().enumerate().rev() {
            if let Some(caller) = entry.caller.index() {
                totals[caller] = totals[caller] + totals[at];
            }
        }
        self.nodes.reserve(totals.iter().filter(|total| !total.is_zero()).count());
        let mut named = FxHashMap::default();
        let mut nodes = vec![None; entries.len()];
        for (at, entry) in entries.iter().enumerate().filter(|&(at, _)| !totals[at].is_zero()) {
            let tables = &mut self.profile.tables;
            let (function, line) = match entry.frame {
                Frame::Code(block, line) => (tables[block].function, line),
                frame => (*named.entry(frame).or_insert_with(|| name(tables, vm, frame)), 0),
            };
            let parent = entry.caller.index().and_then(|at| nodes[at]);
            let tree = &mut self.profile.tree.nodes;
            let node = *self.nodes.entry((parent, function, line)).or_insert_with(|| {
                let (own, total) = Default::default();
                tree.push(Node { parent, function, line, own, total });
                NodeId(tree.len() as u32 - 1)
            });
            tree[node.index()].own += entry.charge().timed(period);
            tree[node.index()].total += totals[at].timed(period);
            nodes[at] = Some(node);
        }
        nodes
    }

    fn charge_instruction(&mut self, site: Site, charge: Charge) {
        let block = &self.profile.tables[site.block];
        let Some(at) = block.instruction_at(site.offset) else { return };
        let instructions = &mut self.functions.entry(block.function).or_default().instructions;
        instructions.resize(block.instructions.len(), Charge::default());
        instructions[at] += charge;
    }

    pub(super) fn finish(self) -> Profile {
        let Self { mut profile, nodes, mut functions, opcodes } = self;
        drop(nodes);
        let times = profile.tree.function_times(profile.tables.functions.len());
        let sampled = times.into_iter().enumerate().filter(|(_, (_, total))| !total.is_zero());
        profile.functions = (sampled.map(|(at, (own, total))| {
            let function = FunctionId::at(at);
            FunctionSamples {
                function,
                own,
                total,
                ..functions.remove(&function).unwrap_or_default()
            }
        }))
        .collect();
        profile.functions.sort_by_key(|it| Reverse((it.own.all, it.total)));
        profile.lines = lines(&profile.tables, &profile.functions);
        profile.opcodes = (opcodes.into_iter())
            .map(|(name, (all, helper))| OpcodeSamples { name, all, helper })
            .collect();
        profile.opcodes.sort_by_key(|it| Reverse(it.all));
        profile.flags = merge_flags(profile.vms.iter().flat_map(|vm| vm.flags.iter().cloned()));
        profile
    }
}

/// Gives the moments their stacks and their times in nanoseconds. A moment whose ticks have
/// different stacks becomes several.
fn timeline(
    run: &Run,
    moments: Vec<Moment>,
    mut settled: Vec<Settled>,
    nodes: &[Option<NodeId>],
) -> Vec<Moment> {
    settled.sort_unstable();
    let mut settled = settled.into_iter().peekable();
    let mut timeline = Vec::with_capacity(moments.len());
    let mut latest = 0;
    for (index, moment) in (0..).zip(moments) {
        let (mut time, period) = (moment.time, u64::from(moment.period));
        let mut add = |count: u64, stack| {
            // A tick's time may step back a little in the recording.
            time = time.max(latest);
            timeline.push(Moment { time: run.time_of(time), count, stack, ..moment });
            latest = time.saturating_add((count - 1) * period);
            time = latest.saturating_add(period);
        };
        if moment.state.is_none() {
            add(moment.count, None);
        }
        while let Some(part) = settled.next_if(|part| part.moment == index) {
            add(part.count, part.stack.index().and_then(|at| nodes[at]));
        }
    }
    timeline
}

/// The function of a frame that is not code.
fn name(tables: &mut Tables, vm: VmId, frame: Frame) -> FunctionId {
    let given = |id| Some(tables[tables[vm].space?].native_name(id)?.to_owned());
    let (kind, given, otherwise) = match frame {
        Frame::Native(id) => (Kind::Native, given(id), "[native]"),
        Frame::SomeNative => (Kind::Native, None, "[native]"),
        Frame::Helper(id) => (Kind::Helper, given(id), "[helper]"),
        Frame::Code(..) | Frame::Unknown => (Kind::Placeholder, None, "[unknown]"),
        Frame::CallerUnknown => (Kind::Placeholder, None, "[caller unknown]"),
        Frame::Cut => (Kind::Placeholder, None, "[cut]"),
    };
    tables.named_function(kind, given.as_deref().unwrap_or(otherwise))
}

fn merge_flags(flags: impl Iterator<Item = FlagSamples>) -> Vec<FlagSamples> {
    let mut merged = BTreeMap::<_, Weight>::new();
    for FlagSamples { flag, name, weight } in flags {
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
        // Without a file, a text or a hash, nothing says that two functions share their lines.
        let alone = (function.file.is_none() && function.revision.is_none()).then_some(id);
        for (instruction, &charge) in tables[block].instructions.iter().zip(&samples.instructions) {
            let line = instruction.line;
            if line != 0 && !charge.all.is_zero() {
                let at = *known
                    .entry((&function.file, function.revision, alone, line))
                    .or_insert(rows.len());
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
