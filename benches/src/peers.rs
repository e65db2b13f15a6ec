//! Other profilers, each against its own VM, beside opscope on the same work.

use std::fs;

use anyhow::{Context, Result};

use crate::bench::{Bench, Run, Start};
use crate::comparison::Comparison;
use crate::configuration::{CONTROL, Configuration, Delivery, FAST, Output, STACKS, Unit};
use crate::selection::Selection;
use crate::table::{self, NOTHING, Table};
use crate::targets::Targets;
use crate::workload::{EMPTY, TREES};

/// The workloads that exist in JavaScript too.
const WORKLOADS: [&str; 3] = ["calls", "floats", "trees"];

static JSC: Configuration = Configuration {
    scale: 0.6,
    ..Configuration::plain("jsc", "jsc --useJIT=0 -e scale={scale} workloads/javascript/{name}.js")
};
static SPIDERMONKEY: Configuration = Configuration {
    scale: 0.1,
    ..Configuration::plain(
        "js102",
        "js102 --no-ion --no-baseline --no-blinterp -e scale={scale} workloads/javascript/{name}.js",
    )
};
static LUAJIT: Configuration = Configuration::plain("luajit", "luajit -joff");
static LUA: Configuration = Configuration { scale: 0.6, ..Configuration::plain("lua", "lua5.4") };
static LUA_BRIEFLY: Configuration =
    Configuration { scale: 0.02, ..Configuration::plain("lua-briefly", "lua5.4") };
static LUA_ALLOCATING: Configuration = Configuration {
    scale: 0.2,
    takes: |workload| workload == TREES,
    ..Configuration::plain("lua-allocating", "lua5.4")
};

const JSC_SAMPLES: Output =
    Output::new(Unit::Sample, |_, run| units(run.number_after("Total samples:")));

pub static CONFIGURATIONS: [&Configuration; 11] = [
    &CONTROL,
    &STACKS,
    &FAST,
    &JSC.versus("jsc-1k", "jsc --useJIT=0 --sample -e scale={scale} workloads/javascript/{name}.js")
        .sampling(1_000, JSC_SAMPLES),
    &JSC.versus(
        "jsc-10k",
        "jsc --useJIT=0 --sample --sampleInterval=100 -e scale={scale} workloads/javascript/{name}.js",
    )
    .sampling(10_000, JSC_SAMPLES),
    &LUAJIT
        .versus("luajit-1k", "luajit -joff -jp=i1rm0")
        .sampling(1_000, Output::new(Unit::Sample, luajit_samples)),
    &LUA.versus("perf-10k", "perf record -F 10000 --no-buildid-cache --no-bpf-event -o {recording} lua5.4")
        .sampling(10_000, Output::new(Unit::Sample, perf_samples)),
    &LUA.versus("count-hook", "lua5.4 scripts/hook.lua")
        .giving(Output::new(Unit::Sample, |_, run| units(run.number_after("samples:")))),
    // It gives back counts only for scripts that its JIT holds, so their number is not known.
    &SPIDERMONKEY.versus(
        "pccount",
        "js102 --no-ion --no-baseline --no-blinterp -e pccount.start() -e scale={scale} workloads/javascript/{name}.js",
    ),
    &LUA_BRIEFLY
        .versus("luacov", "lua5.4 scripts/coverage.lua -o {recording}")
        .giving(Output::new(Unit::Line, luacov_lines)),
    &LUA_ALLOCATING.versus("heaptrack", "heaptrack -o {recording} lua5.4").giving(Output::new(Unit::Allocation, |_, run| units(run.number_after("allocations:")))),
];

fn units(count: Result<f64>) -> Result<Delivery> {
    Ok(Delivery { units: count?, recorded: None })
}

/// After the checksum, each line has a count and a function.
fn luajit_samples(_: &Bench, run: &Run) -> Result<Delivery> {
    let count = |line: &str| line.trim().split_once(' ')?.0.parse::<f64>().ok();
    units(Ok(run.stdout.lines().filter_map(count).sum()))
}

fn perf_samples(_: &Bench, run: &Run) -> Result<Delivery> {
    let before = run.stderr.rsplit_once(" samples)").and_then(|(it, _)| it.rsplit_once('('));
    units(before.and_then(|(_, count)| count.parse().ok()).context("perf gave no count"))
}

/// Its file has a line with a colon for each script, and then the hits of each of its lines.
fn luacov_lines(bench: &Bench, _: &Run) -> Result<Delivery> {
    let text = fs::read_to_string(bench.expand("{recording}"))?;
    let hits = text.lines().filter(|line| !line.contains(':')).flat_map(str::split_whitespace);
    units(Ok(hits.filter_map(|hits| hits.parse::<f64>().ok()).sum()))
}

pub fn run(bench: &Bench, selection: &Selection, targets: &mut Targets) -> Result<()> {
    let mut workloads = selection.workloads(bench);
    workloads.retain(|workload| WORKLOADS.contains(&workload.name));
    let wanted = selection.configurations(&CONFIGURATIONS);
    let mut results = Comparison::new(bench, wanted, workloads, selection.scale, Start::Directly)?;
    let rounds = selection.rounds_or(5);
    results.rounds("peers", rounds)?;
    print(&results, rounds);
    add_targets(&results, targets);
    Ok(())
}

fn print(results: &Comparison, rounds: usize) {
    let all = &results.workloads;
    let mut table = Table::new([
        "Profiler",
        "Command",
        "Wall time",
        "Start and finish",
        "Without those",
        "Added CPU",
        "Unit",
        "Asked a second",
        "Delivered",
        "Cost to the VM a unit",
    ]);
    for it in results.compared() {
        let wall = |of, on| results.typical(of, on, |it| Some(it.usage.wall));
        let running = |of| Some(wall(of, all)? - wall(of, &[EMPTY])?);
        let unprofiled = it.reference.and_then(running);
        let slowdown = results.running_cost(it, all).zip(unprofiled);
        let extra_cpu = |on| Some(results.extra(it, on, |it| it.cpu)?.value);
        let cpu = || Some((extra_cpu(all)? - extra_cpu(&[EMPTY])?) / running(it)?);
        let rate = || {
            Some(
                results.typical(it, all, |run| it.output.and(Some(run.delivery.units)))?
                    / running(it)?,
            )
        };
        table.row([
            it.name.into(),
            it.label(),
            table::estimate(results.ratio(it, all), 2, "x"),
            table::number(
                results.extra(it, &[EMPTY], |it| it.wall * 1e3).map(|it| it.value),
                1,
                " ms",
            ),
            table::estimate(
                slowdown.map(|(cost, time)| cost.map(|cost| 1.0 + cost / time)),
                2,
                "x",
            ),
            table::percent(cpu()),
            it.unit().map_or(NOTHING, Unit::name).into(),
            table::number(it.hz.map(f64::from), 0, ""),
            table::number(rate(), 0, ""),
            table::estimate(results.cost(it, all), 0, " ns"),
        ]);
    }
    let names: Vec<_> = all.iter().map(|workload| workload.name).collect();
    table.print(&format!(
        "Each against its own unprofiled VM on {}, at `--rounds {rounds}`, with 95% intervals. Added CPU is a share of one, in all threads and processes.",
        names.join(", ")
    ));
}

fn add_targets(results: &Comparison, targets: &mut Targets) {
    let cost = |of| results.cost(of, &results.workloads);
    let peers = results
        .compared()
        .filter(|it| it.unit() == Some(Unit::Sample) && !it.command.starts_with('{'));
    // A peer that takes few samples can cost less than the noise, and then has no figure to beat.
    let known = peers
        .filter_map(|it| Some((it.name, cost(it)?)))
        .filter(|(_, cost)| cost.interval.map_or(cost.value, |(low, _)| low) > 0.0);
    let best = known.min_by(|(_, a), (_, b)| a.value.total_cmp(&b.value));
    for (ours, rate) in [(&STACKS, "10 kHz"), (&FAST, "100 kHz")] {
        let share = cost(ours).zip(best).map(|(ours, (_, best))| ours.map(|it| it / best.value));
        let peer = best.map_or("none", |(name, _)| name);
        targets.add(
            &format!("cost of a sample at {rate}, against the best peer's ({peer})"),
            0.5,
            "x",
            share,
        );
    }
}
