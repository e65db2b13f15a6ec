//! What the page cannot add up from cells, for all VMs together or for one.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::Weight;
use super::catalogue::Catalogue;
use super::heap::Heap;
use crate::model::counts::{self, Pair};
use crate::model::tables::{Run, Tables, VmId};
use crate::{Profile, text};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Scope {
    /// Its VM's number, if it has one VM.
    vm: Option<usize>,
    name: String,
    program: String,
    /// In milliseconds since 1970.
    started: Option<u64>,
    nanoseconds: u64,
    spans: Vec<(u64, u64)>,
    cpu_nanoseconds: Option<u64>,
    hz: Hz,
    missed: u64,
    /// What its samples' weights depend on, if it is in one run.
    weighing: Option<Weighing>,
    tells: Tells,
    caveats: Vec<String>,
    notes: Vec<String>,
    /// For each label that can be chosen, how often it was set, and whether its time may be divided
    /// by that.
    label_counts: Vec<Option<(u64, bool)>>,
    /// The number, name and samples of each flag, if a sender counted ticks itself. Cells then lack
    /// their flags, and no filter applies.
    tallied_flags: Option<Vec<(u8, Option<String>, Weight)>>,
    counters: Vec<Counter>,
    counts: Option<Counts>,
    heap: Option<Heap>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Hz {
    asked: Option<u32>,
    achieved: Option<f64>,
    by_hand: bool,
    lowered: bool,
}

/// A run's period is stretched to cover the ticks that were late in the selected time. So the samples
/// in a range have a period of their own.
#[derive(Serialize)]
struct Weighing {
    rate: f64,
    period: u64,
    /// The fields of each [`SliceTicks`](crate::model::tables::SliceTicks).
    slices: Vec<(u64, u64, u64)>,
}

impl Weighing {
    fn new(run: &Run) -> Option<Self> {
        let slices = run.slice_ticks.iter().map(|it| (it.taken, it.late, it.late_before));
        Some(Self { rate: run.rate()?, period: run.period, slices: slices.collect() })
    }
}

/// What its samples tell.
#[derive(Serialize)]
struct Tells {
    time: bool,
    waiting: bool,
    preempted: bool,
    cpu: bool,
}

#[derive(Serialize)]
struct Counter {
    name: String,
    value: Option<u64>,
    note: String,
}

#[derive(Serialize)]
struct Counts {
    executed: u64,
    functions: Vec<FunctionCounts>,
    opcodes: Vec<OpcodeCounts>,
    pairs: Vec<Pair>,
}

#[derive(Serialize)]
struct FunctionCounts {
    function: usize,
    calls: u64,
    executed: u64,
    instructions: Vec<u64>,
    /// Each line, and how often it was entered.
    lines: Vec<(u32, u64)>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct OpcodeCounts {
    name: String,
    executed: u64,
    nanoseconds_each: Option<f64>,
    patched: bool,
}

impl Scope {
    pub(super) fn new(
        profile: &Profile,
        labels: &[(&str, &str)],
        catalogue: &mut Catalogue<'_>,
    ) -> Self {
        let rows = profile.labels.iter().map(|it| ((it.key.as_str(), it.value.as_str()), it));
        let rows: FxHashMap<_, _> = rows.collect();
        let count = |label| rows.get(label).and_then(|it| Some((it.count?, it.each().is_some())));
        let Profile { tables, heading, states, vms, .. } = profile;
        let runs = || heading.runs.iter().map(|&run| &tables[run]);
        let only = if let [only] = &vms[..] { Some(only.vm) } else { None };
        let has_tallies = vms.iter().any(|it| profile.figures.samples.vm(it.vm).tallies);
        let flags = profile.flags.iter().map(|it| (it.flag, it.name.clone(), it.weight.into()));
        let counters = profile.counters.iter().map(|it| Counter {
            name: it.event.clone(),
            value: it.value,
            note: it.note.clone(),
        });
        let all = || format!("All {} VMs", text::count(vms.len() as u64));
        Self {
            vm: only.map(|vm| tables[vm].number),
            name: only.map_or_else(all, |vm| vm_name(tables, vm)),
            program: program(profile),
            started: runs().map(|run| run.unix_time / 1_000_000).find(|&time| time != 0),
            nanoseconds: heading.nanos,
            spans: heading.spans.clone(),
            cpu_nanoseconds: heading.cpu_nanos,
            hz: Hz {
                asked: heading.hz_asked,
                achieved: heading.hz_achieved,
                by_hand: heading.by_hand,
                lowered: heading.lowered,
            },
            missed: states.missed,
            weighing: runs().next().filter(|_| heading.runs.len() == 1).and_then(Weighing::new),
            tells: Tells {
                time: runs().all(|run| run.hz.is_some()),
                waiting: states.waiting.is_some(),
                preempted: states.preempted.is_some(),
                cpu: heading.samples_tell_cpu,
            },
            caveats: profile.caveats().iter().map(ToString::to_string).collect(),
            notes: profile.notes(),
            label_counts: labels.iter().map(count).collect(),
            tallied_flags: has_tallies.then(|| flags.collect()),
            counters: counters.collect(),
            counts: profile.counts.as_ref().map(|counts| Counts::new(tables, counts, catalogue)),
            heap: profile.heap.as_ref().map(|heap| Heap::new(profile, heap, catalogue)),
        }
    }
}

/// A VM's number and name, with its program and process where the recording has several.
pub(super) fn vm_name(tables: &Tables, id: VmId) -> String {
    let (vm, run) = (&tables[id], &tables[tables[id].run]);
    let mut parts = vec![format!("VM {}: {}", vm.number, vm.name)];
    let pid = vm.process.map_or(run.process, |process| tables[process].pid);
    let are_several = tables.runs.len() > 1 || tables.processes.len() > 1;
    let program = tables.program_of(id);
    parts.extend((are_several && !program.is_empty()).then(|| program.into()));
    parts.extend((are_several && pid != 0).then(|| format!("process {pid}")));
    parts.join(" · ")
}

fn program(Profile { tables, heading, .. }: &Profile) -> String {
    let programs = heading.runs.iter().map(|&run| tables[run].program.as_str());
    let programs = BTreeSet::from_iter(programs.filter(|program| !program.is_empty()));
    let names = (!programs.is_empty()).then(|| text::list(programs.into_iter().map(Into::into)));
    let runs = (heading.runs.len() > 1).then(|| text::counted(heading.runs.len() as u64, "run"));
    Vec::from_iter(runs.into_iter().chain(names)).join(" of ")
}

impl Counts {
    fn new(tables: &Tables, counts: &counts::Counts, catalogue: &mut Catalogue<'_>) -> Self {
        let functions = counts.functions.iter().map(|it| FunctionCounts {
            function: catalogue.function(it.function),
            calls: it.calls(),
            executed: it.executed(),
            instructions: it.executions.clone(),
            lines: it.lines(tables).into_iter().collect(),
        });
        let opcodes = counts.opcodes.iter().map(|it| OpcodeCounts {
            name: it.name.clone(),
            executed: it.executed,
            nanoseconds_each: it.nanos_each,
            patched: it.patched,
        });
        Self {
            executed: counts.executed(),
            functions: functions.collect(),
            opcodes: opcodes.collect(),
            pairs: counts.pairs.clone(),
        }
    }
}
