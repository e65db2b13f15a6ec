//! The report as JSON, with complete lists. A figure that was not measured is `null`.

pub(crate) mod diff;
pub mod gc;
mod labels;
mod stacks;

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::Serialize;

use crate::model::counts::Pair;
use crate::model::tables::{Ending, FunctionId, Kind, Tables};
use crate::model::time::{ByLabel, FlagSamples, States, Weight};
use crate::{Profile, Topic};
use labels::{By, Label};
use stacks::{Call, Node, Stall, calls, stalls, tree};

/// The events that are listed whether or not they were asked for.
const EVENTS: [&str; 11] = [
    "cpu_cycles",
    "instructions",
    "cache_references",
    "cache_misses",
    "branch_instructions",
    "branch_misses",
    "bus_cycles",
    "page_faults",
    "major_page_faults",
    "context_switches",
    "cpu_migrations",
];

/// The lists that are written only when they are asked for, as they can be very long.
#[derive(Clone, Copy, Debug, Default)]
pub struct Extras<'a> {
    /// The functions whose callers and callees go in `calls`.
    pub calls: Option<&'a [FunctionId]>,
    /// Whether to write `tree`.
    pub tree: bool,
    /// The time by one label, which goes in `by`.
    pub by: Option<&'a ByLabel<'a>>,
}

#[derive(Serialize)]
struct Report<'a> {
    complete: bool,
    filter: Option<String>,
    seconds: f64,
    cpu_seconds: Option<f64>,
    hz: Hz,
    samples: Samples,
    state_seconds: StateSeconds,
    opcodes: Vec<Opcode>,
    pairs: Option<&'a [Pair]>,
    functions: Vec<Function<'a>>,
    lines: Vec<Line<'a>>,
    flags: Vec<Flag<'a>>,
    labels: Vec<Label<'a>>,
    stalls: Vec<Stall<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    calls: Option<Vec<Call<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tree: Option<Vec<Node<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    by: Option<By<'a>>,
    counters: BTreeMap<&'a str, Option<u64>>,
    counter_notes: BTreeMap<&'a str, CounterNote<'a>>,
    caveats: Vec<String>,
    notes: Vec<String>,
    runs: Vec<Run<'a>>,
    processes: Vec<Process<'a>>,
    programs: Vec<Program>,
    vms: Vec<Vm<'a>>,
}

#[derive(Serialize)]
struct Hz {
    asked: Option<u32>,
    achieved: Option<f64>,
}

#[derive(Serialize)]
struct Samples {
    total: u64,
    interpreter: u64,
    jit: u64,
    helper: u64,
    host: u64,
    idle: u64,
    waiting: Option<u64>,
    preempted: Option<u64>,
    unattributed: u64,
    borrowed: u64,
    missed: u64,
}

/// The time of each of [`Samples`]. Shares go by these, since samples differ in their periods.
#[derive(Serialize)]
struct StateSeconds {
    total: Option<f64>,
    interpreter: Option<f64>,
    jit: Option<f64>,
    helper: Option<f64>,
    host: Option<f64>,
    idle: Option<f64>,
    waiting: Option<f64>,
    preempted: Option<f64>,
    unattributed: Option<f64>,
    borrowed: Option<f64>,
}

#[derive(Serialize)]
struct Opcode {
    name: String,
    samples: u64,
    helper_samples: u64,
    executed: Option<u64>,
    seconds: Option<f64>,
    seconds_each: Option<f64>,
    patched: Option<bool>,
}

#[derive(Serialize)]
struct Name<'a> {
    name: &'a str,
    file: Option<&'a str>,
    line: Option<u32>,
}

impl<'a> Name<'a> {
    fn new(tables: &'a Tables, function: FunctionId) -> Self {
        let function = &tables[function];
        let (file, line) = (function.file.as_deref(), function.block.map(|_| function.line));
        Self { name: &function.name, file, line }
    }
}

#[derive(Serialize)]
struct Function<'a> {
    #[serde(flatten)]
    name: Name<'a>,
    #[serde(rename = "self")]
    own: u64,
    total: u64,
    kind: Kind,
    self_seconds: Option<f64>,
    total_seconds: Option<f64>,
}

#[derive(Serialize)]
struct Line<'a> {
    file: Option<&'a str>,
    line: u32,
    samples: u64,
    helper: u64,
    host: u64,
    waiting: Option<u64>,
    preempted: Option<u64>,
    seconds: Option<f64>,
}

#[derive(Serialize)]
struct Flag<'a> {
    flag: u8,
    name: Option<&'a str>,
    samples: u64,
    seconds: Option<f64>,
}

#[derive(Serialize)]
struct CounterNote<'a> {
    scaled: bool,
    reason: Option<&'a str>,
}

#[derive(Serialize)]
struct Run<'a> {
    program: &'a str,
    process: u32,
    complete: bool,
    live: bool,
    from: f64,
    seconds: f64,
    hz: Option<u32>,
    #[serde(rename = "lost_frames")]
    lost_packets: u64,
    sampler_cpu_seconds: Option<f64>,
    writer_cpu_seconds: Option<f64>,
}

#[derive(Serialize)]
struct Process<'a> {
    pid: u32,
    parent: Option<u32>,
    run: usize,
    name: &'a str,
    command: &'a [String],
    folder: &'a str,
    ending: Option<&'static str>,
    cpu_seconds: Option<f64>,
}

#[derive(Serialize)]
struct Program {
    name: String,
    pids: Vec<u32>,
    samples: Samples,
    state_seconds: StateSeconds,
}

#[derive(Serialize)]
struct Vm<'a> {
    vm: usize,
    name: &'a str,
    run: usize,
    pid: Option<u32>,
    samples: Samples,
    state_seconds: StateSeconds,
    flags: Vec<Flag<'a>>,
}

/// Writes the report as one JSON object.
pub fn write(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    write_with(profile, Extras::default(), out)
}

/// Writes the report as one JSON object, with more lists.
pub fn write_with(profile: &Profile, extras: Extras<'_>, out: &mut dyn Write) -> io::Result<()> {
    let Profile { tables, heading, .. } = profile;
    let topics = [Topic::Samples, Topic::Counters, Topic::Counts, Topic::Tree];
    let caveats = profile.caveats_about(&topics[..topics.len() - usize::from(!extras.tree)]);
    let measured = || profile.counters.iter();
    let counters = EVENTS.into_iter().map(|event| (event, None));
    let notes = measured().filter(|it| it.scaled || !it.reason.is_empty()).map(|it| {
        let reason = Some(it.reason.as_str()).filter(|reason| !reason.is_empty());
        (it.event.as_str(), CounterNote { scaled: it.scaled, reason })
    });
    let report = Report {
        complete: tables.complete(),
        filter: Some(profile.filter()).filter(|it| !it.is_empty()).map(ToString::to_string),
        seconds: seconds(heading.nanos),
        cpu_seconds: heading.cpu_nanos.map(seconds),
        hz: Hz { asked: heading.hz_asked, achieved: heading.hz_achieved },
        samples: samples(&profile.states),
        state_seconds: state_seconds(&profile.states),
        opcodes: opcodes(profile),
        pairs: profile.counts.as_ref().map(|counts| &counts.pairs[..]),
        functions: functions(profile),
        lines: lines(profile),
        flags: flags(&profile.flags),
        labels: profile.labels.iter().map(|it| Label::new(profile, it)).collect(),
        stalls: stalls(profile),
        calls: extras.calls.map(|functions| calls(profile, functions)),
        tree: extras.tree.then(|| tree(profile)),
        by: extras.by.map(|by| By::new(profile, by)),
        counters: counters.chain(measured().map(|it| (it.event.as_str(), it.value))).collect(),
        counter_notes: notes.collect(),
        caveats: caveats.iter().map(ToString::to_string).collect(),
        notes: profile.notes(),
        runs: runs(profile),
        processes: processes(profile),
        programs: programs(profile),
        vms: vms(profile),
    };
    print(&report, out)
}

/// Writes any value as indented JSON and a line ending.
pub(crate) fn print(value: &impl Serialize, out: &mut dyn Write) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, value)?;
    writeln!(out)
}

pub(crate) fn seconds(nanos: u64) -> f64 {
    nanos as f64 / 1e9
}

/// The time of some samples, unless their rate is not known.
fn time(weight: Weight) -> Option<f64> {
    (weight.nanos != 0 || weight.is_zero()).then(|| seconds(weight.nanos))
}

fn samples(states: &States) -> Samples {
    Samples {
        total: states.total().samples,
        interpreter: states.interpreter.samples,
        jit: states.jit.samples,
        helper: states.helper.samples,
        host: states.host.samples,
        idle: states.idle.samples,
        waiting: states.waiting.map(|waiting| waiting.samples),
        preempted: states.preempted.map(|preempted| preempted.samples),
        unattributed: states.unattributed.samples,
        borrowed: states.borrowed.samples,
        missed: states.missed,
    }
}

fn state_seconds(states: &States) -> StateSeconds {
    StateSeconds {
        total: time(states.total()),
        interpreter: time(states.interpreter),
        jit: time(states.jit),
        helper: time(states.helper),
        host: time(states.host),
        idle: time(states.idle),
        waiting: states.waiting.and_then(time),
        preempted: states.preempted.and_then(time),
        unattributed: time(states.unattributed),
        borrowed: time(states.borrowed),
    }
}

fn opcodes(profile: &Profile) -> Vec<Opcode> {
    let rows =
        profile.opcodes.iter().map(|it| (it, it.counts.as_ref())).map(|(it, counts)| Opcode {
            name: it.name.clone(),
            samples: it.all.samples,
            helper_samples: it.helper.samples,
            executed: counts.map(|counts| counts.executed),
            seconds: time(it.all),
            seconds_each: counts.and_then(|counts| counts.nanos_each).map(|nanos| nanos / 1e9),
            patched: counts.map(|counts| counts.patched),
        });
    rows.collect()
}

fn functions(profile: &Profile) -> Vec<Function<'_>> {
    let rows = profile.functions.iter().map(|it| Function {
        name: Name::new(&profile.tables, it.function),
        own: it.own.all.samples,
        total: it.total.samples,
        kind: profile.tables[it.function].kind,
        self_seconds: time(it.own.all),
        total_seconds: time(it.total),
    });
    rows.collect()
}

fn lines(profile: &Profile) -> Vec<Line<'_>> {
    let rows = profile.lines.iter().map(|it| Line {
        file: profile.tables[it.function].file.as_deref(),
        line: it.line,
        samples: it.charge.all.samples,
        helper: it.charge.helper.samples,
        host: it.charge.host.samples,
        waiting: profile.states.waiting.map(|_| it.charge.waiting.samples),
        preempted: profile.states.preempted.map(|_| it.charge.preempted.samples),
        seconds: time(it.charge.all),
    });
    rows.collect()
}

fn flags(flags: &[FlagSamples]) -> Vec<Flag<'_>> {
    let rows = flags.iter();
    rows.map(|it| Flag {
        flag: it.flag,
        name: it.name.as_deref(),
        samples: it.weight.samples,
        seconds: time(it.weight),
    })
    .collect()
}

fn runs(profile: &Profile) -> Vec<Run<'_>> {
    let rows = profile.tables.runs.iter().map(|run| Run {
        program: &run.program,
        process: run.process,
        complete: run.complete(),
        live: run.live,
        from: seconds(run.times.map_or(0, |(first, _)| first)),
        seconds: seconds(run.nanos()),
        hz: run.rate().map(|rate| (rate.round() as u32).max(1)).or(run.hz),
        lost_packets: run.lost_packets,
        sampler_cpu_seconds: run.sampler_cpu.map(seconds),
        writer_cpu_seconds: run.writer_cpu.map(seconds),
    });
    rows.collect()
}

fn processes(profile: &Profile) -> Vec<Process<'_>> {
    let is_whole = !profile.filter().has_window() && !profile.tables.has_saved_window();
    let rows = profile.tables.processes.iter().map(|it| Process {
        pid: it.pid,
        parent: it.parent.map(|parent| profile.tables[parent].pid),
        run: it.run.index() + 1,
        name: &it.name,
        command: &it.command,
        folder: &it.folder,
        ending: it.ending.map(|ending| match ending {
            Ending::Exited => "exited",
            Ending::Vanished => "vanished",
            Ending::Replaced => "replaced",
            Ending::Damaged => "damaged",
        }),
        cpu_seconds: it.cpu.nanos().filter(|_| is_whole).map(seconds),
    });
    rows.collect()
}

fn programs(profile: &Profile) -> Vec<Program> {
    let rows = profile.by_process().into_iter().map(|it| Program {
        name: it.name,
        pids: it.processes.iter().map(|&process| profile.tables[process].pid).collect(),
        samples: samples(&it.states),
        state_seconds: state_seconds(&it.states),
    });
    rows.collect()
}

fn vms(profile: &Profile) -> Vec<Vm<'_>> {
    let rows = profile.vms.iter().map(|it| Vm {
        vm: profile.tables[it.vm].number,
        name: &profile.tables[it.vm].name,
        run: profile.tables[it.vm].run.index() + 1,
        pid: profile.tables[it.vm].process.map(|process| profile.tables[process].pid),
        samples: samples(&it.states),
        state_seconds: state_seconds(&it.states),
        flags: flags(&it.flags),
    });
    rows.collect()
}
