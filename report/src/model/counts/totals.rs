//! Takes in the counters' totals, and adds them up by function, opcode and pair.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use opscope_format::record::{self, Record, Text};
use opscope_format::{CountReader, Malformed, TickReader};
use rustc_hash::FxHashMap;

use super::jit::{Compilations, Hits};
use super::timing::Timing;
use super::{Counts, FunctionCounts, OpcodeCounts, Pair, add, flow};
use crate::Options;
use crate::model::tables::{Block, FunctionId, SpaceId, Tables, VmId};
use crate::model::time::Weight;

/// The fewest samples that give an opcode a time for each execution: its standard error is then
/// under a third.
const FEWEST_SAMPLES: f64 = 10.0;

/// The counts of a recording that is being read.
pub(crate) struct Counting {
    no_source: bool,
    vms: FxHashMap<VmId, VmCounting>,
    compilations: Compilations,
}

#[derive(Default)]
struct VmCounting {
    timing: Timing,
    totals: Totals,
    /// Those that it had when its process ended, in a tenth of the room.
    packed: Box<[u8]>,
}

/// The latest totals by code number, and then by table and counter.
type Totals = FxHashMap<u64, FxHashMap<(u32, u32), u64>>;

impl VmCounting {
    fn totals(&self) -> Cow<'_, Totals> {
        postcard::from_bytes(&self.packed).map_or(Cow::Borrowed(&self.totals), Cow::Owned)
    }
}

impl Counting {
    pub(crate) fn new(options: &Options) -> Self {
        let (vms, compilations) = Default::default();
        Self { no_source: options.no_source, vms, compilations }
    }

    pub(crate) fn record(
        &mut self,
        tables: &mut Tables,
        record: &Record<'_>,
    ) -> Result<(), Malformed> {
        match record {
            Record::Counting(switch) => {
                self.vms.entry(tables.vm(switch.vm)).or_default().timing.switch(*switch);
            }
            Record::Count(count) => {
                let vm = self.vms.entry(tables.vm(count.vm)).or_default();
                let totals = vm.totals.entry(count.code).or_default();
                totals.insert((count.table, count.counter), count.total);
            }
            Record::Counts(counts) => {
                let vm = self.vms.entry(tables.vm(counts.vm)).or_default();
                let totals = vm.totals.entry(counts.code).or_default();
                for entry in CountReader::new(counts.packed.0) {
                    let (counter, increase) = entry?;
                    add(totals.entry((counts.table, counter)).or_default(), increase);
                }
            }
            Record::JitBlock(block) => {
                let text = if self.no_source { Text::default() } else { block.text };
                self.compilations
                    .define(tables.space(block.space), &record::JitBlock { text, ..*block });
            }
            Record::JitEdge(edge) => self.compilations.connect(tables.space(edge.space), edge),
            Record::Ticks(it) => self.ticks(tables, it.vm, TickReader::new(it.packed.0))?,
            Record::Samples(it) => self.ticks(tables, it.vm, TickReader::samples(it.packed.0))?,
            Record::Tally(tally) => {
                if let Some(vm) = self.vms.get_mut(&tables.vm(tally.vm)) {
                    vm.timing.tally(tally);
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn ticks(
        &mut self,
        tables: &mut Tables,
        vm: u32,
        ticks: TickReader<'_>,
    ) -> Result<(), Malformed> {
        let id = tables.vm(vm);
        self.vms.get_mut(&id).map_or(Ok(()), |vm| vm.timing.ticks(tables, id, ticks))
    }

    /// Packs the counts of a VM whose process has ended.
    pub(crate) fn depart(&mut self, tables: &Tables, id: VmId) {
        let Some(vm) = self.vms.get_mut(&id) else { return };
        vm.timing.stop(tables[id].process.and_then(|process| tables[process].ended));
        if !vm.totals.is_empty()
            && let Ok(packed) = postcard::to_extend(&vm.totals, Vec::new())
        {
            (vm.packed, vm.totals) = (packed.into(), Totals::default());
        }
    }

    /// Whether a VM counted.
    pub(crate) fn has(&self, vm: VmId) -> bool {
        self.vms
            .get(&vm)
            .is_some_and(|vm| vm.timing.counted() || !vm.totals.is_empty() || !vm.packed.is_empty())
    }

    /// The counts of `vms`, or `None` if none of them counted.
    pub(crate) fn of_vms(&self, tables: &Tables, vms: &[VmId]) -> Option<Counts> {
        let vms = vms.iter().copied().filter(|&vm| self.has(vm));
        vms.clone().next()?;
        let mut sums = Sums::default();
        vms.clone().for_each(|id| sums.add_vm(tables, id, &self.vms[&id]));
        let spaces: BTreeSet<_> = vms.filter_map(|vm| tables[vm].space).collect();
        let blocks = |space: SpaceId| tables[space].blocks().into_iter().map(move |it| (space, it));
        for (space, (code, block)) in spaces.into_iter().flat_map(blocks) {
            let block = &tables[block];
            let Some(counted) = flow::is_counted(block) else {
                sums.lost_blocks += 1;
                continue;
            };
            if counted && !sums.functions.contains_key(&block.function) {
                sums.functions.insert(block.function, flow::derive(&block.instructions, |_| 0));
            }
            if let Some(function) = sums.functions.get_mut(&block.function) {
                self.compilations.copy_to(space, code, &sums.hits, &mut function.jit);
            }
        }
        Some(sums.finish(tables))
    }
}

#[derive(Default)]
struct Sums {
    functions: BTreeMap<FunctionId, FunctionCounts>,
    opcodes: FxHashMap<(SpaceId, u32), OpcodeSums>,
    pairs: FxHashMap<(SpaceId, u32, u32), u64>,
    hits: Hits,
    lost_blocks: u64,
}

#[derive(Default)]
struct OpcodeSums {
    executed: u64,
    patched: bool,
    /// The executions in VMs that were sampled meanwhile, and those samples.
    sampled: u64,
    time: Weight,
}

impl Sums {
    fn add_vm(&mut self, tables: &Tables, id: VmId, vm: &VmCounting) {
        let run = &tables[tables[id].run];
        let sampled = vm.timing.is_sampled(run);
        for (&code, totals) in vm.totals().iter() {
            let block = tables.block(id, code).map(|block| &tables[block]);
            let Some((space, block)) = tables[id].space.zip(block) else {
                self.lost_blocks += 1;
                continue;
            };
            for (&(table, counter), &total) in totals.iter().filter(|((table, _), _)| *table != 0) {
                add(self.hits.entry((space, code, table, counter)).or_default(), total);
            }
            if flow::is_counted(block).is_some() {
                let total = |counter| totals.get(&(0, counter)).copied().unwrap_or(0);
                let counts = flow::derive(&block.instructions, total);
                self.add_opcodes(block, &counts, sampled);
                self.functions.entry(block.function).or_default().add_flow(counts);
            }
        }
        if let Some(space) = tables[id].space.filter(|_| sampled) {
            for (opcode, samples) in vm.timing.samples(tables) {
                self.opcodes.entry((space, opcode)).or_default().time += samples.timed(run.period);
            }
        }
    }

    fn add_opcodes(&mut self, block: &Block, counts: &FunctionCounts, sampled: bool) {
        let mut opcodes = Vec::with_capacity(block.instructions.len());
        for (instruction, &executed) in block.instructions.iter().zip(&counts.executions) {
            let offset = instruction.offset;
            let patches =
                block.patches.range((offset, 0)..=(offset, u64::MAX)).map(|(_, &new)| new);
            let last = patches.clone().next_back().unwrap_or(instruction.opcode);
            opcodes.push(last);
            if executed == 0 {
                continue;
            }
            for earlier in patches.chain([instruction.opcode]).filter(|&opcode| opcode != last) {
                for opcode in [earlier, last] {
                    self.opcodes.entry((block.space, opcode)).or_default().patched = true;
                }
            }
            let sums = self.opcodes.entry((block.space, last)).or_default();
            add(&mut sums.executed, executed);
            add(&mut sums.sampled, if sampled { executed } else { 0 });
        }
        for edge in &counts.edges {
            if let Some(count @ 1..) = edge.count {
                let pair = (block.space, opcodes[edge.from as usize], opcodes[edge.to as usize]);
                add(self.pairs.entry(pair).or_default(), count);
            }
        }
    }

    /// Joins the opcodes of all spaces by name.
    fn finish(self, tables: &Tables) -> Counts {
        let name = |space: SpaceId, opcode| tables[space].opcode_name(opcode).into_owned();
        let mut opcodes = BTreeMap::<_, OpcodeSums>::new();
        for ((space, opcode), part) in self.opcodes {
            let sums = opcodes.entry(name(space, opcode)).or_default();
            add(&mut sums.executed, part.executed);
            add(&mut sums.sampled, part.sampled);
            sums.patched |= part.patched;
            sums.time += part.time;
        }
        let mut opcodes: Vec<_> = (opcodes.into_iter())
            .filter(|(_, sums)| sums.executed != 0 || sums.patched)
            .map(|(name, OpcodeSums { executed, patched, sampled, time })| {
                let enough = sampled != 0 && time.effective_samples().round() >= FEWEST_SAMPLES;
                let nanos_each = enough.then(|| time.nanos as f64 / sampled as f64);
                OpcodeCounts { name, executed, patched, nanos_each }
            })
            .collect();
        opcodes.sort_by_key(|opcode| Reverse(opcode.executed));

        let mut pairs = BTreeMap::new();
        for ((space, first, second), count) in self.pairs {
            add(pairs.entry((name(space, first), name(space, second))).or_default(), count);
        }
        let pair = |((first, second), executed)| Pair { first, second, executed };
        let mut pairs: Vec<_> = pairs.into_iter().map(pair).collect();
        pairs.sort_by_key(|pair| Reverse(pair.executed));

        let functions = self.functions.into_iter();
        let functions = functions.map(|(function, counts)| FunctionCounts { function, ..counts });
        Counts { functions: functions.collect(), opcodes, pairs, lost_blocks: self.lost_blocks }
    }
}
