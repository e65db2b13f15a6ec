//! What each of opscope's settings costs a whole process.

use std::collections::HashMap;

use anyhow::Result;

use crate::bench::{Bench, Start};
use crate::comparison::Comparison;
use crate::configuration::*;
use crate::cpus::Cpus;
use crate::recording::Recorded;
use crate::selection::Selection;
use crate::statistics::Estimate;
use crate::table::{self, NOTHING, Table};
use crate::targets::Targets;
use crate::timer;
use crate::workload::Workload;

pub static CONFIGURATIONS: [&Configuration; 11] = [
    &CONTROL,
    &SYSTEM,
    &IDLE,
    &FLAT,
    &STACKS,
    &FAST,
    &ONE_CPU,
    &COUNTS,
    &COUNTS_SAMPLED,
    &GC,
    &GC_SAMPLED,
];

/// A bare timer loop runs beside one in so many of a round's workloads.
const TIMER_STRIDE: usize = 9;

/// The shares of their ticks that bare timer loops delivered, by rate and CPUs.
#[derive(Default)]
struct Timers(HashMap<(u32, Cpus), Vec<f64>>);

pub fn run(bench: &Bench, selection: &Selection, targets: &mut Targets) -> Result<()> {
    let (wanted, workloads) =
        (selection.configurations(&CONFIGURATIONS), selection.workloads(bench));
    let mut results = Comparison::new(bench, wanted, workloads, selection.scale, Start::Launched)?;
    let mut timers = Timers::default();
    let rounds = selection.rounds_or(5);
    for round in 0..rounds {
        results.round(&format!("overhead {}/{rounds}", round + 1))?;
        timers.round(bench, &results, round)?;
    }
    print_summary(&results, rounds);
    print_profiler(&results, &timers);
    print_ratios(&results);
    print_resources(&results);
    add_targets(&results, &timers, targets);
    Ok(())
}

impl Timers {
    fn round(&mut self, bench: &Bench, results: &Comparison, round: usize) -> Result<()> {
        for it in results.compared() {
            if let Some(hz) = it.hz {
                self.0.entry((hz, it.cpus)).or_default();
            }
        }
        let workloads = &results.workloads;
        let turn = workloads.iter().cycle().skip(round).take(workloads.len());
        for &workload in turn.step_by(TIMER_STRIDE) {
            let line = BASELINE.command_line(workload, results.scale);
            for (&(hz, cpus), shares) in &mut self.0 {
                let vm = || bench.run(&line, cpus, Start::Directly).map(drop);
                shares.push(timer::delivery(hz, cpus, vm)?);
            }
        }
        Ok(())
    }

    fn delivery(&self, like: &Configuration) -> Option<Estimate> {
        Estimate::of(self.0.get(&(like.hz?, like.cpus))?.iter().copied())
    }
}

/// The workloads that are tuned to, and those that are held out.
fn sets(results: &Comparison) -> (Vec<Workload>, Vec<Workload>) {
    results.workloads.iter().partition(|workload| !workload.held_out)
}

fn delivered(results: &Comparison, of: &Configuration) -> Option<f64> {
    results.recorded(of, &results.workloads, |it, _| it.delivered())
}

/// The bytes for each unit, in the packets that hold such units.
fn bytes(results: &Comparison, of: &Configuration, on: &[Workload]) -> Option<f64> {
    results.recorded(of, on, |it, units| match of.unit()? {
        Unit::Sample => Some(it.sample_bytes / units),
        Unit::GcEvent => Some(it.heap_bytes / units),
        _ => None,
    })
}

fn file_bytes(results: &Comparison, of: &Configuration, on: &[Workload]) -> Option<f64> {
    bytes(results, of, on).and(results.recorded(of, on, |it, units| Some(it.file_bytes / units)))
}

fn print_summary(results: &Comparison, rounds: usize) {
    let (tuned, held_out) = sets(results);
    let mut table =
        Table::new(["Configuration", "Command", "All that it ran", "Tuned to", "Held out"]);
    for it in results.compared() {
        let ratio = |on: &[Workload]| table::estimate(results.ratio(it, on), 3, "x");
        table.row([
            it.name.into(),
            it.label(),
            ratio(&results.workloads),
            ratio(&tuned),
            ratio(&held_out),
        ]);
    }
    table.print(&format!(
        "Wall time against the same Lua without hooks: geometric means over {} workloads at `--rounds {rounds}`, with 95% intervals.",
        results.workloads.len()
    ));
}

fn print_profiler(results: &Comparison, timers: &Timers) {
    let all = &results.workloads;
    let mut table = Table::new([
        "Configuration",
        "Ticks delivered",
        "Bare timer",
        "Sampler's CPU",
        "Writer's CPU",
        "Unit",
        "Units a second",
        "Cost to the VM a unit",
        "Bytes a unit",
        "With definitions",
    ]);
    for it in results.compared() {
        let Some(unit) = it.unit() else { continue };
        let cpu = |thread: fn(Recorded) -> f64| {
            results.recorded(it, all, |it, _| Some(thread(it) / it.seconds))
        };
        table.row([
            it.name.into(),
            table::percent(delivered(results, it)),
            table::percent(timers.delivery(it).map(|share| share.value)),
            table::percent(cpu(|it| it.sampler_cpu)),
            table::percent(cpu(|it| it.writer_cpu)),
            unit.name().into(),
            table::number(results.recorded(it, all, |it, units| Some(units / it.seconds)), 0, ""),
            table::estimate(results.cost(it, all), if unit == Unit::Sample { 0 } else { 2 }, " ns"),
            table::number(bytes(results, it, all), 2, ""),
            table::number(file_bytes(results, it, all), 2, ""),
        ]);
    }
    table.print(
        "What the profiler delivers and uses, as means over the workloads. CPU is a share of one.",
    );
}

fn print_ratios(results: &Comparison) {
    let compared: Vec<_> = results.compared().collect();
    // More columns than this do not fit a page.
    for part in compared.chunks(6) {
        let mut table =
            Table::new(["Workload", "Baseline"].into_iter().chain(part.iter().map(|it| it.name)));
        for &workload in &results.workloads {
            let time = results.typical(&BASELINE, &[workload], |it| Some(it.usage.wall * 1e3));
            let ratios =
                part.iter().map(|it| table::estimate(results.ratio(it, &[workload]), 2, "x"));
            table.row([workload.label(), table::number(time, 0, " ms")].into_iter().chain(ratios));
        }
        table.print("Wall time by workload, with 95% intervals.");
    }
}

fn print_resources(results: &Comparison) {
    let recording: Vec<_> = results.compared().filter(|it| it.output.is_some()).collect();
    let print =
        |caption, of: &[&Configuration], cell: &dyn Fn(&Configuration, &[Workload]) -> String| {
            let mut table = Table::new(["Workload"].into_iter().chain(of.iter().map(|it| it.name)));
            for &workload in results.workloads.iter().filter(|_| !of.is_empty()) {
                table.row(
                    [workload.label()].into_iter().chain(of.iter().map(|it| cell(it, &[workload]))),
                );
            }
            table.print(caption);
        };
    let mut sized = recording.clone();
    sized.retain(|it| it.unit() != Some(Unit::Instruction));
    print(
        "Bytes a sample or GC event: in their own packets / in the whole file.",
        &sized,
        &|of, on| match bytes(results, of, on).zip(file_bytes(results, of, on)) {
            Some((own, file)) => format!("{own:.2} / {file:.2}"),
            None => NOTHING.into(),
        },
    );
    print(
        "Peak memory over the baseline's, in MiB, with code tables. Pages that the script and the recorder share count twice.",
        &recording,
        &|of, on| table::number(results.extra(of, on, |it| it.peak).map(|it| it.value), 1, ""),
    );
}

fn add_targets(results: &Comparison, timers: &Timers, targets: &mut Targets) {
    let all = &results.workloads;
    let each = |figure: &dyn Fn(&[Workload]) -> Option<Estimate>| -> Vec<_> {
        all.iter().filter_map(|&workload| Some((workload.name, figure(&[workload])?))).collect()
    };
    let shortfall = |of| {
        let delivered = delivered(results, of)?;
        Some(timers.delivery(of)?.map(|bare| (bare - delivered) * 100.0))
    };
    let ratio = |of| results.ratio(of, all);
    let bytes = |of| each(&|on| bytes(results, of, on).map(Estimate::point));
    targets.add("compiled in, not recording", 1.01, "x", ratio(&IDLE));
    targets.add("10 kHz with stacks", 1.02, "x", ratio(&STACKS));
    targets.add_worst(
        "10 kHz with stacks, each workload",
        1.08,
        "x",
        each(&|on| results.ratio(&STACKS, on)),
    );
    targets.add(
        "10 kHz with stacks, against `lua5.4`",
        1.0,
        "x",
        results.ratio_to(&STACKS, &SYSTEM, all),
    );
    targets.add("10 kHz, ticks short of a bare timer's", 2.0, " points", shortfall(&STACKS));
    targets.add_worst("10 kHz with stacks, size of a sample", 8.0, " bytes", bytes(&STACKS));
    targets.add("100 kHz with stacks", 1.1, "x", ratio(&FAST));
    targets.add("100 kHz, ticks short of a bare timer's", 2.0, " points", shortfall(&FAST));
    targets.add("default settings on a single CPU", 1.04, "x", ratio(&ONE_CPU));
    targets.add("exact counts", 1.05, "x", ratio(&COUNTS));
    targets.add("GC trace, allocation-heavy", 1.15, "x", ratio(&GC));
    targets.add_worst("GC trace, size of an event", 4.0, " bytes", bytes(&GC));
}
