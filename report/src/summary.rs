//! The report on one screen: the split by state, then the top functions, lines, opcodes and flags.

use std::cmp::Reverse;
use std::io;

use opscope_format::Flags;

use crate::counts::rows;
use crate::page::Column::{Left, Right};
use crate::page::{Page, Table, Tone};
use crate::profile::{Charge, Weight};
use crate::tables::{Kind, Run};
use crate::{Profile, counters, text};

/// How many rows of each table fit one screen.
pub const TOP: usize = 8;

/// The most characters of source beside a line.
const EXCERPT: usize = 48;

/// Below this share of preempted samples, functions and lines have no column for them.
const FEW_PREEMPTED: f64 = 0.05;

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
    page.line(Tone::Strong, heading(profile))?;
    if let Some(cost) = cost(&profile.tables.runs) {
        page.line(Tone::Faint, cost)?;
    }
    for caveat in profile.caveats() {
        page.line(Tone::Warning, caveat)?;
    }
    page.table(&states(profile))?;
    page.table(&vms(profile, top))?;
    page.table(&functions(profile, top))?;
    page.table(&rows::functions(profile, top))?;
    page.table(&lines(profile, top))?;
    if profile.lines.is_empty() && profile.functions.iter().any(|it| !it.instructions.is_empty()) {
        page.gap()?;
        page.line(Tone::Faint, "  The code has no line information.")?;
    }
    page.table(&opcodes(profile, top))?;
    page.table(&rows::pairs(profile, top))?;
    page.table(&flags(profile))?;
    counters::write(&profile.tables.measurements, page)
}

fn heading(profile: &Profile) -> String {
    let subject = match &profile.tables.runs[..] {
        [run] if !run.program.is_empty() => format!("{}: ", run.program),
        [] | [_] => String::new(),
        runs => format!("{} runs: ", runs.len()),
    };
    let hz = |hz: f64| if hz < 100.0 { format!("{hz:.1}") } else { text::count(hz.round() as u64) };
    let taken = profile.states.total().samples;
    let samples = text::counted(taken, "sample");
    let sampling = match (profile.hz_asked(), profile.hz_achieved()) {
        (Some(0), _) if taken == 0 => "sampling off".into(),
        (_, None) if taken == 0 => "no samples".into(),
        (_, None) => samples,
        (None, Some(achieved)) if profile.by_hand() => {
            format!("{samples} at {} Hz (ticked by hand)", hz(achieved))
        }
        (None, Some(achieved)) => {
            format!("{samples} at mixed rates, {} Hz on average", hz(achieved))
        }
        (Some(asked), Some(achieved)) => {
            format!("{samples} at {} Hz ({} asked)", hz(achieved), text::count(asked.into()))
        }
    };
    let missed = match profile.states.missed {
        0 => String::new(),
        missed => format!(", {} missed", text::count(missed)),
    };
    let wall = text::duration(profile.tables.nanos() as f64);
    let cpu =
        profile.tables.cpu_nanos().map(|cpu| format!(" ({} CPU)", text::duration(cpu as f64)));
    let processes = match profile.tables.processes.len() {
        count if count > profile.tables.runs.len() => {
            format!(" in {} processes", text::count(count as u64))
        }
        _ => String::new(),
    };
    format!("{subject}{wall}{}{processes}, {sampling}{missed}", cpu.unwrap_or_default())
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

/// A share, or nothing for no samples, so that a column of none is left out.
pub(crate) fn share(part: Weight, whole: Weight) -> String {
    if part.is_zero() { String::new() } else { text::percent(part.share(whole)) }
}

/// The share in which a row was preempted, unless the whole run had too little of that to matter.
fn preempted(profile: &Profile, charge: &Charge) -> String {
    let running = profile.tree.total();
    let matters = profile.states.preempted.is_some_and(|all| all.share(running) >= FEW_PREEMPTED);
    if matters { share(charge.preempted, running) } else { String::new() }
}

/// A count of samples, or nothing for none.
pub(crate) fn samples(weight: Weight) -> String {
    if weight.is_zero() { String::new() } else { text::count(weight.samples) }
}

fn time(weight: Weight) -> String {
    if weight.nanos == 0 { String::new() } else { text::duration(weight.nanos as f64) }
}

fn states(profile: &Profile) -> Table<'static> {
    let states = &profile.states;
    let mut table = Table::new([Right("Share"), Right("Samples"), Right("Time"), Left("State")]);
    for (name, weight) in [
        ("inside the VM", states.vm()),
        ("  interpreter", states.interpreter),
        ("  JIT", states.jit),
        ("  helper", states.helper),
        ("  (waiting, among these)", states.waiting.unwrap_or_default() - states.host_waiting),
        ("host", states.host),
        ("  waiting", states.host_waiting),
        ("idle", states.idle),
        ("(preempted, among the above)", states.preempted.unwrap_or_default()),
        ("(unattributed, among the above)", states.unattributed),
    ] {
        if !weight.is_zero() {
            table.row([share(weight, states.total()), samples(weight), time(weight), name.into()]);
        }
    }
    table
}

fn vms(profile: &Profile, top: usize) -> Table<'static> {
    let mut table = Table::new([
        Right("Share"),
        Right("Samples"),
        Right("Idle"),
        Right("Process"),
        Right("VM"),
        Left("Name"),
    ]);
    let running = profile.states.running();
    if profile.vms.len() < 2 || running.is_zero() {
        return table;
    }
    let mut vms: Vec<_> = profile.vms.iter().collect();
    vms.sort_by_key(|vm| Reverse(vm.states.running()));
    let tables = &profile.tables;
    for it in vms.iter().take(top) {
        let process = tables[it.vm].process.filter(|_| tables.processes.len() > 1);
        table.row([
            text::percent(it.states.running().share(running)),
            text::count(it.states.running().samples),
            share(it.states.idle, it.states.total()),
            process.map(|process| tables[process].pid.to_string()).unwrap_or_default(),
            it.vm.number().to_string(),
            tables[it.vm].name.clone(),
        ]);
    }
    table
}

fn functions(profile: &Profile, top: usize) -> Table<'static> {
    let columns = [
        Right("Self"),
        Right("Samples"),
        Right("Total"),
        Right("Waiting"),
        Right("Preempted"),
        Left("Function"),
        Left("Where"),
    ];
    let mut table = Table::new(columns);
    let running = profile.tree.total();
    let ranked = profile.functions.iter().map(|it| (it, &profile.tables[it.function]));
    // A sender that counts opcodes alone has nothing to say here.
    if ranked.clone().all(|(_, function)| function.kind == Kind::Placeholder) {
        return table;
    }
    for (it, function) in ranked.take_while(|(it, _)| !it.own.all.is_zero()).take(top) {
        table.row([
            share(it.own.all, running),
            samples(it.own.all),
            share(it.total, running),
            share(it.own.waiting, running),
            preempted(profile, &it.own),
            function.name.clone(),
            function.place(),
        ]);
    }
    table
}

fn lines(profile: &Profile, top: usize) -> Table<'static> {
    let columns = [
        Right("Share"),
        Right("Samples"),
        Right("Host"),
        Right("Waiting"),
        Right("Preempted"),
        Left("Line"),
        Left("Source"),
    ];
    let mut table = Table::new(columns);
    let (tables, running) = (&profile.tables, profile.tree.total());
    for it in profile.lines.iter().take(top) {
        let function = &tables[it.function];
        let source = function.source.and_then(|source| tables[source].line_bytes(it.line));
        table.row([
            share(it.charge.all, running),
            samples(it.charge.all),
            share(it.charge.host, running),
            share(it.charge.waiting, running),
            preempted(profile, &it.charge),
            function.place_of(it.line),
            text::excerpt(source.unwrap_or_default().trim_ascii(), EXCERPT),
        ]);
    }
    table
}

fn opcodes(profile: &Profile, top: usize) -> Table<'static> {
    let mut table = Table::new([
        Right("Of VM"),
        Right("Samples"),
        Right("Of all"),
        Right("In helpers"),
        Right("Of own"),
        Right("Executed"),
        Right("Each"),
        Left("Opcode"),
    ]);
    for (it, counts) in profile.opcodes_with_counts().into_iter().take(top) {
        let if_sampled = |cell| if it.all.is_zero() { String::new() } else { cell };
        let [executed, each] = rows::opcode_cells(counts.as_ref());
        table.row([
            share(it.all, profile.states.vm()),
            samples(it.all),
            share(it.all, profile.states.total()),
            if_sampled(text::count(it.helper.samples)),
            if_sampled(text::percent(it.helper.share(it.all))),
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
    if profile.flags.iter().all(|it| it.flag == Flags::INITIAL.bucket() && it.name.is_none()) {
        return table;
    }
    let all = profile.flags.iter().map(|it| it.weight).sum();
    for it in &profile.flags {
        table.row([
            share(it.weight, all),
            samples(it.weight),
            if it.flag == 0 { "none".into() } else { it.flag.to_string() },
            it.name.clone().unwrap_or_default(),
        ]);
    }
    table
}
