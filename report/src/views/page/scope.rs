//! The figures of all VMs, or of one, as the page takes them.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use serde::Serialize;

use super::catalogue::Catalogue;
use super::heap::Heap;
use crate::Profile;
use crate::model::counts::Pair;
use crate::model::time::{self, FunctionSamples, outline};

/// Samples and nanoseconds.
#[derive(Clone, Copy, Serialize)]
struct Weight(u64, u64);

impl From<time::Weight> for Weight {
    fn from(weight: time::Weight) -> Self {
        Self(weight.samples, weight.nanos)
    }
}

/// A line or an instruction's index, its samples, and how often it ran.
type Heat = (u32, Weight, Option<u64>);

#[derive(Serialize)]
pub(super) struct Scope {
    name: String,
    pub(super) caveats: Vec<String>,
    states: BTreeMap<&'static str, Weight>,
    missed: u64,
    executed: Option<u64>,
    functions: Vec<Function>,
    tree: Tree,
    lines: Vec<Line>,
    opcodes: Vec<Opcode>,
    pairs: Vec<Pair>,
    flags: Vec<Flag>,
    heap: Option<Heap>,
}

#[derive(Default, Serialize)]
struct Tree {
    function: Vec<usize>,
    depth: Vec<usize>,
    samples: Vec<u64>,
    nanoseconds: Vec<u64>,
}

#[derive(Serialize)]
struct Function {
    function: usize,
    #[serde(rename = "self")]
    own: Weight,
    total: Weight,
    waiting: Weight,
    calls: Option<u64>,
    executed: Option<u64>,
    instructions: Vec<Heat>,
    lines: Vec<Heat>,
}

#[derive(Serialize)]
struct Line {
    label: String,
    function: usize,
    line: u32,
    weight: Weight,
    host: Weight,
    waiting: Weight,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Opcode {
    name: String,
    weight: Weight,
    helper: Weight,
    executed: Option<u64>,
    nanoseconds_each: Option<f64>,
    patched: bool,
}

#[derive(Serialize)]
struct Flag {
    flag: u8,
    name: Option<String>,
    weight: Weight,
}

impl Scope {
    pub(super) fn new(profile: &Profile, catalogue: &mut Catalogue) -> Self {
        let Profile { tables, states, counts, .. } = profile;
        let by_state = [
            ("total", states.total()),
            ("running", states.running()),
            ("vm", states.vm()),
            ("interpreter", states.interpreter),
            ("jit", states.jit),
            ("helper", states.helper),
            ("host", states.host),
            ("waiting", states.waiting.unwrap_or_default()),
            ("hostWaiting", states.host_waiting),
            ("preempted", states.preempted.unwrap_or_default()),
            ("idle", states.idle),
        ];
        let functions = functions(profile, catalogue);
        let lines = profile.lines.iter().map(|it| Line {
            label: tables[it.function].place_of(it.line),
            function: catalogue.function(tables, it.function),
            line: it.line,
            weight: it.charge.all.into(),
            host: it.charge.host.into(),
            waiting: it.charge.waiting.into(),
        });
        let opcodes =
            profile.opcodes.iter().map(|it| (it, it.counts.as_ref())).map(|(it, counts)| Opcode {
                name: it.name.clone(),
                weight: it.all.into(),
                helper: it.helper.into(),
                executed: counts.map(|counts| counts.executed),
                nanoseconds_each: counts.and_then(|counts| counts.nanos_each),
                patched: counts.is_some_and(|counts| counts.patched),
            });
        let flags = (profile.flags.iter()).map(|it| Flag {
            flag: it.flag,
            name: it.name.clone(),
            weight: it.weight.into(),
        });
        Self {
            name: match &profile.vms[..] {
                [only] => format!("VM {}: {}", tables[only.vm].number, tables[only.vm].name),
                vms => format!("All {} VMs", vms.len()),
            },
            caveats: profile.caveats().iter().map(ToString::to_string).collect(),
            states: by_state.into_iter().map(|(name, weight)| (name, weight.into())).collect(),
            missed: states.missed,
            executed: counts.as_ref().map(|counts| counts.executed()),
            functions,
            lines: lines.collect(),
            tree: tree(profile, catalogue),
            opcodes: opcodes.collect(),
            pairs: counts.as_ref().map(|counts| counts.pairs.clone()).unwrap_or_default(),
            flags: flags.collect(),
            heap: profile.heap.as_ref().map(|heap| Heap::new(tables, heap, catalogue)),
        }
    }
}

fn tree(profile: &Profile, catalogue: &mut Catalogue) -> Tree {
    let mut tree = Tree::default();
    for entry in outline(&profile.tree) {
        tree.function.push(catalogue.function(&profile.tables, entry.function));
        tree.depth.push(entry.depth + 1);
        tree.samples.push(entry.own.samples);
        tree.nanoseconds.push(entry.own.nanos);
    }
    tree
}

/// The functions with samples, by self time, and then those with only counts, by executions.
fn functions(profile: &Profile, catalogue: &mut Catalogue) -> Vec<Function> {
    let sampled: FxHashSet<_> = profile.functions.iter().map(|it| it.function).collect();
    let counted = profile.counts.iter().flat_map(|counts| &counts.functions);
    let mut rest: Vec<_> = counted.filter(|it| !sampled.contains(&it.function)).collect();
    rest.sort_by_cached_key(|it| std::cmp::Reverse(it.executed()));
    let rest: Vec<_> = (rest.into_iter())
        .map(|it| FunctionSamples { function: it.function, ..FunctionSamples::default() })
        .collect();
    profile.functions.iter().chain(&rest).map(|it| function(profile, it, catalogue)).collect()
}

fn function(profile: &Profile, samples: &FunctionSamples, catalogue: &mut Catalogue) -> Function {
    let tables = &profile.tables;
    let counts = profile.counts.as_ref().and_then(|counts| counts.function(samples.function));
    let code =
        tables[samples.function].block.map_or(&[][..], |block| &tables[block].instructions[..]);
    let entries = counts.map(|counts| counts.lines(tables)).unwrap_or_default();
    let mut lines: BTreeMap<_, time::Weight> =
        entries.keys().map(|&line| (line, Default::default())).collect();
    let mut instructions = Vec::new();
    for (at, instruction) in code.iter().enumerate() {
        let weight = samples.instructions.get(at).map(|charge| charge.all).unwrap_or_default();
        let executed = counts.map(|counts| counts.executions[at]);
        if !weight.is_zero() || executed.is_some() {
            instructions.push((at as u32, weight.into(), executed));
        }
        if !weight.is_zero() && instruction.line != 0 {
            *lines.entry(instruction.line).or_default() += weight;
        }
    }
    Function {
        function: catalogue.function(tables, samples.function),
        own: samples.own.all.into(),
        total: samples.total.into(),
        waiting: samples.own.waiting.into(),
        calls: counts.map(|counts| counts.calls()),
        executed: counts.map(|counts| counts.executed()),
        instructions,
        lines: (lines.into_iter())
            .map(|(line, weight)| (line, weight.into(), entries.get(&line).copied()))
            .collect(),
    }
}
