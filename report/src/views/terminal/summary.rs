//! The report on one screen: the split by state, then the top functions, lines, opcodes and flags.

use std::cmp::Reverse;
use std::io;

use opscope_format::Flags;

use super::cells::{samples, share, time};
use super::layout::Column::{Left, Right};
use super::layout::{Page, Table, Tone};
use super::{counters, counts, heading};
use crate::model::tables::{Kind, Run};
use crate::model::time::{Charge, FunctionSamples, LineSamples, Order, Weight};
use crate::{ProcessSamples, Profile, Topic, text};

/// How many rows of each table fit one screen.
pub const TOP: usize = 8;

/// The most characters of source beside a line.
const EXCERPT: usize = 48;

/// Below this share of preempted samples, functions and lines have no column for them.
const FEW_PREEMPTED: f64 = 0.05;
/// Below this share of waiting or preempted samples, a row is not listed for them.
const FEW_OFF_CPU: f64 = 0.01;

/// Writes the report, with at most `top` rows in each ranking.
///
/// ```
/// # let recording = opscope_report::synthetic::Recording::new(1000).finish();
/// use opscope_report::{Options, Profile, page::Page, summary};
///
/// let profile = Profile::read(&recording[..], &Options::default())?;
/// summary::write(&profile, summary::TOP, &mut Page::new(&mut std::io::stderr(), false))?;
/// # Ok::<(), opscope_report::Error>(())
/// ```
pub fn write(profile: &Profile, top: usize, page: &mut Page<'_>) -> io::Result<()> {
    heading::write(profile, &[Topic::Samples, Topic::Counters, Topic::Counts], page)?;
    let is_whole = profile.filter().is_empty() && !profile.tables.runs.iter().any(Run::is_part);
    if let Some(cost) = cost(&profile.tables.runs).filter(|_| is_whole) {
        page.line(Tone::Faint, cost)?;
    }
    page.table(&states(profile))?;
    processes(profile, top, page)?;
    vms(profile, top, page)?;
    let (running, on_cpu) = (profile.tree.total(), profile.states.on_cpu());
    if on_cpu.is_zero() || on_cpu.share(running) >= 0.5 {
        Ranking { profile, top, part: Part::All, whole: running }.write(page)?;
    } else {
        let (part, whole) = (text::percent(1.0 - on_cpu.share(running)), time(running));
        page.title(format_args!("Waiting or preempted, {part} of {whole}:"))?;
        Ranking { profile, top, part: Part::OffCpu, whole: running }.write(page)?;
        page.title(format_args!("On the CPU, as shares of its {}:", time(on_cpu)))?;
        Ranking { profile, top, part: Part::OnCpu, whole: on_cpu }.write(page)?;
    }
    page.table(&counts::functions(profile, top))?;
    if profile.lines.is_empty() && profile.functions.iter().any(|it| !it.instructions.is_empty()) {
        page.gap()?;
        page.note("The code has no line information. Load it with that, not stripped.")?;
    }
    page.table(&opcodes(profile, top))?;
    if profile.opcodes.iter().any(|it| !it.all.is_zero()) {
        page.note("Opcodes are the VM's instructions. Of VM leaves out host and idle time.")?;
    }
    page.table(&counts::pairs(profile, top))?;
    page.table(&flags(profile))?;
    labels(profile, top, page)?;
    counters::write(&profile.counters, page)
}

/// What the profiler's own threads took.
fn cost(runs: &[Run]) -> Option<String> {
    let total = |part: fn(&Run) -> Option<u64>| {
        runs.iter().map(|run| Some(part(run)? as f64)).sum::<Option<f64>>()
    };
    let sampler = total(|run| run.sampler_cpu).filter(|&nanos| nanos > 0.0)?;
    let writer =
        total(|run| run.writer_cpu).map(|nanos| format!(", writer {}", text::duration(nanos)));
    Some(format!(
        "Profiler's CPU time: sampler {}{}",
        text::duration(sampler),
        writer.unwrap_or_default()
    ))
}

fn states(profile: &Profile) -> Table<'static> {
    let states = &profile.states;
    let mut table =
        Table::new([Right("Share"), Right("Samples"), Right("Time"), Left("State"), Left("")]);
    let vm_waiting = states.waiting.unwrap_or_default() - states.host_waiting;
    let preempted = states.preempted.unwrap_or_default();
    for (name, weight, meaning) in [
        ("inside the VM", states.vm(), ""),
        ("  interpreter", states.interpreter, "the script's own code"),
        ("  JIT", states.jit, "the script's code, compiled"),
        ("  helper", states.helper, "the VM's work for it, such as collecting garbage"),
        ("  waiting", vm_waiting, "of these: blocked, as on a page from the disk"),
        ("host", states.host, "native (C) functions that the script called"),
        ("  waiting", states.host_waiting, "of this: blocked, as on input or in a sleep"),
        ("idle", states.idle, "no script was running"),
        ("preempted", preempted, "of the above: ready, but others had the CPU"),
        ("unattributed", states.unattributed, "of the above: in code that is not recorded"),
    ] {
        if !weight.is_zero() {
            let figures = [share(weight, states.total()), samples(weight), time(weight)];
            table.row(figures.into_iter().chain([name.into(), meaning.into()]));
        }
    }
    table
}

fn processes(profile: &Profile, top: usize, page: &mut Page<'_>) -> io::Result<()> {
    let (rows, running) = (profile.by_process(), profile.states.running());
    if profile.heading.processes < 2 {
        return Ok(());
    }
    let figures = ["Share", "Time", "CPU", "Processes"].map(Right);
    let mut table = Table::new(figures.into_iter().chain([Left("Name"), Left("Command")]));
    for it in rows.iter().take(top) {
        let cpu = it.states.waiting.map(|_| time(it.states.on_cpu()));
        table.row([
            share(it.states.running(), running),
            time(it.states.running()),
            cpu.unwrap_or_default(),
            text::count(it.processes.len() as u64),
            it.name.clone(),
            common_command(profile, it),
        ]);
    }
    page.table(&table)?;
    page.left_out(rows.len().saturating_sub(top))
}

/// The words that the commands of some processes all start with.
fn common_command(Profile { tables, .. }: &Profile, row: &ProcessSamples) -> String {
    let mut commands = row.processes.iter().map(|&it| &tables[it].command);
    let first = &tables[row.processes[0]].command;
    let shared = |it: &Vec<String>| first.iter().zip(it).take_while(|(a, b)| a == b).count();
    let words = &first[..commands.clone().map(shared).min().unwrap_or(0)];
    let rest = if commands.all(|it| it == words) { "" } else { " …" };
    text::excerpt(format!("{}{rest}", words.join(" ")).trim_start().as_bytes(), EXCERPT)
}

fn vms(profile: &Profile, top: usize, page: &mut Page<'_>) -> io::Result<()> {
    let mut table = Table::new([
        Right("Share"),
        Right("Samples"),
        Right("Idle"),
        Right("Process"),
        Right("VM"),
        Left("Name"),
        Left("In"),
    ]);
    let running = profile.states.running();
    let mut vms: Vec<_> = profile.vms.iter().filter(|it| !it.states.total().is_zero()).collect();
    if profile.vms.len() < 2 || running.is_zero() {
        return Ok(());
    }
    vms.sort_by_key(|vm| Reverse(vm.states.running()));
    let tables = &profile.tables;
    for it in vms.iter().take(top) {
        let process = tables[it.vm].process.filter(|_| tables.processes.len() > 1);
        table.row([
            text::percent(it.states.running().share(running)),
            text::count(it.states.running().samples),
            share(it.states.idle, it.states.total()),
            process.map(|process| tables[process].pid.to_string()).unwrap_or_default(),
            tables[it.vm].number.to_string(),
            tables[it.vm].name.clone(),
            process.map(|process| tables[process].name.clone()).unwrap_or_default(),
        ]);
    }
    page.table(&table)?;
    page.left_out(vms.len().saturating_sub(top))
}

/// The samples that a ranking of functions and lines shows.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    All,
    OffCpu,
    OnCpu,
}

impl Part {
    /// This part of `all` samples, of which some were `on_cpu`.
    fn of(self, all: Weight, on_cpu: Weight) -> Weight {
        match self {
            Self::All => all,
            Self::OffCpu => all - on_cpu,
            Self::OnCpu => on_cpu,
        }
    }
}

/// The top functions and lines, with shares of `whole`.
struct Ranking<'a> {
    profile: &'a Profile,
    top: usize,
    part: Part,
    whole: Weight,
}

impl Ranking<'_> {
    fn write(&self, page: &mut Page<'_>) -> io::Result<()> {
        let functions = self.functions();
        page.table(&functions)?;
        if !functions.is_empty() && self.part != Part::OffCpu {
            page.note("Self is time in the function itself. Total adds all that it calls.")?;
            heading::borrowed(self.profile, page)?;
        }
        page.table(&self.lines())
    }

    /// The first of `rows` by their `ranked` samples.
    fn rank<'r, T>(&self, rows: &'r [T], ranked: impl Fn(&T) -> Weight) -> Vec<&'r T> {
        let least = if self.part == Part::OffCpu { FEW_OFF_CPU } else { 0.0 };
        let is_shown = |weight: Weight| !weight.is_zero() && weight.share(self.whole) >= least;
        let mut rows: Vec<_> = rows.iter().filter(|row| is_shown(ranked(row))).collect();
        rows.sort_by_key(|row| Reverse(ranked(row)));
        rows.truncate(if self.part == Part::OffCpu { self.top.div_ceil(2) } else { self.top });
        rows
    }

    /// A row's share and samples, and then its shares waiting and preempted.
    fn cells(&self, charge: &Charge) -> ([String; 2], [String; 2]) {
        let shown = self.part.of(charge.all, charge.on_cpu());
        let preempted = self.profile.states.preempted.unwrap_or_default();
        let preempted_matters =
            self.part == Part::OffCpu || preempted.share(self.whole) >= FEW_PREEMPTED;
        let parts =
            [charge.waiting, if preempted_matters { charge.preempted } else { Weight::ZERO }];
        let parts = parts.map(|it| share(it, self.whole));
        let parts = if self.part == Part::OnCpu { Default::default() } else { parts };
        ([share(shown, self.whole), samples(shown)], parts)
    }

    fn functions(&self) -> Table<'static> {
        let Profile { functions, tables, order, .. } = self.profile;
        let figures = ["Self", "Samples", "Total", "Waiting", "Preempted"].map(Right);
        let mut table = Table::new(figures.into_iter().chain([Left("Function"), Left("Where")]));
        // A sender that counts opcodes alone has nothing to say here.
        if functions.iter().all(|it| tables[it.function].kind == Kind::Placeholder) {
            return table;
        }
        let weights = |it: &FunctionSamples| match order {
            Order::Own => self.part.of(it.own.all, it.own.on_cpu()),
            Order::Total => self.part.of(it.total, it.total_on_cpu),
        };
        for it in self.rank(functions, weights) {
            let ((own, off_cpu), function) = (self.cells(&it.own), &tables[it.function]);
            let total = self.part.of(it.total, it.total_on_cpu);
            let figures = own.into_iter().chain([share(total, self.whole)]).chain(off_cpu);
            table.row(figures.chain([function.name.clone(), function.place()]));
        }
        table
    }

    fn lines(&self) -> Table<'static> {
        let Profile { lines, tables, .. } = self.profile;
        let figures = ["Share", "Samples", "Host", "Waiting", "Preempted"].map(Right);
        let mut table = Table::new(figures.into_iter().chain([Left("Line"), Left("Source")]));
        for it in
            self.rank(lines, |it: &LineSamples| self.part.of(it.charge.all, it.charge.on_cpu()))
        {
            let ((own, off_cpu), function) = (self.cells(&it.charge), &tables[it.function]);
            let host = self.part.of(it.charge.host, it.charge.host_on_cpu);
            let source = function.source.and_then(|source| tables[source].line_bytes(it.line));
            let source = text::excerpt(source.unwrap_or_default().trim_ascii(), EXCERPT);
            let figures = own.into_iter().chain([share(host, self.whole)]).chain(off_cpu);
            table.row(figures.chain([function.place_of(it.line), source]));
        }
        table
    }
}

fn opcodes(profile: &Profile, top: usize) -> Table<'static> {
    let figures = ["Of VM", "Samples", "Of all", "In helpers", "Of own", "Executed", "Each"];
    let mut table = Table::new(figures.map(Right).into_iter().chain([Left("Opcode")]));
    for it in profile.opcodes.iter().take(top) {
        let [executed, each] = counts::opcode_cells(it.counts.as_ref());
        table.row([
            share(it.all, profile.states.vm()),
            samples(it.all),
            share(it.all, profile.states.total()),
            samples(it.helper),
            share(it.helper, it.all),
            executed,
            each,
            it.name.clone(),
        ]);
    }
    table
}

fn flags(profile: &Profile) -> Table<'static> {
    let mut table = Table::new([Right("Share"), Right("Samples"), Right("Flag"), Left("Name")]);
    // A program that uses no flags has only the one that is set from the start.
    if matches!(&profile.flags[..], [only] if only.name.is_none()) {
        return table;
    }
    let unnamed = |flag| if flag == Flags::INITIAL.bucket() { "(set from the start)" } else { "" };
    let all = profile.flags.iter().map(|it| it.weight).sum();
    for it in &profile.flags {
        table.row([
            share(it.weight, all),
            samples(it.weight),
            if it.flag == 0 { "none".into() } else { it.flag.to_string() },
            it.name.clone().unwrap_or_else(|| unnamed(it.flag).into()),
        ]);
    }
    table
}

fn labels(profile: &Profile, top: usize, page: &mut Page<'_>) -> io::Result<()> {
    let mut table = Table::new([Right("Share"), Right("Samples"), Right("Time"), Left("Label")]);
    for it in profile.labels.iter().filter(|it| !it.weight.is_zero()).take(top) {
        let (weight, label) = (it.weight, format!("{}={}", it.key, it.value));
        table.row([share(weight, profile.states.total()), samples(weight), time(weight), label]);
    }
    let Some(heaviest) = profile.labels.first() else { return Ok(()) };
    if table.is_empty() {
        page.gap()?;
    }
    page.table(&table)?;
    page.note(format_args!(
        "For how often each value was set, and its time for each, use --by {}",
        text::shell_word(&heaviest.key)
    ))
}
