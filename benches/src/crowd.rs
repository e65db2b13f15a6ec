//! What the filters single out on the real clock: CPU time on a crowded CPU, and a stall.

use anyhow::{Context, Result};

use crate::bench::{self, Bench, Start};
use crate::cpus::Cpus;
use crate::report::Report;
use crate::selection::Selection;
use crate::statistics::{Estimate, mean};
use crate::table::{self, Table};
use crate::targets::Targets;

/// Each way to record, and the start of a command line that runs a script so.
fn recorders() -> impl Iterator<Item = (String, String)> {
    [1_000, 10_000].into_iter().flat_map(|hz| {
        let command = format!("{{opscope}} lua --quiet --hz {hz} -o {{recording}}");
        let host = format!("env OPSCOPE_HZ={hz} {{harness}} from-env -o {{recording}}");
        [("`opscope lua`", command), ("library", host)]
            .map(|(name, line)| (format!("{name}, {} kHz", hz / 1000), line))
    })
}

pub fn run(bench: &Bench, selection: &Selection, targets: &mut Targets) -> Result<()> {
    splits(bench, selection, targets)?;
    stalls(bench, selection, targets)
}

fn splits(bench: &Bench, selection: &Selection, targets: &mut Targets) -> Result<()> {
    let headings = [
        "Recorder",
        "Given",
        "Crowded part",
        "Ticks missed",
        "In wall time",
        "With `--cpu`",
        "Error in points",
    ];
    let (mut table, mut errors) = (Table::new(headings), Vec::new());
    let share = |report: &Report| {
        let [first, second] = ["first", "second"].map(|name| report.total_seconds(name));
        first / (first + second)
    };
    for (cpus, given) in [(Cpus::All, "a spare CPU"), (Cpus::One, "one CPU")] {
        for (recorder, line) in recorders() {
            for (crowded, part) in [("first", "larger"), ("second", "smaller")] {
                let name = format!("{recorder}, {given}, {part} part");
                bench::progress(&format!("crowd: {name}"));
                let line = format!("{line} scripts/crowd.lua {crowded} {}", 1.2 * selection.scale);
                let round = |_| {
                    let truth = bench.run(&line, cpus, Start::Directly)?.number_after("share:")?;
                    let all = Report::read(bench, "{recording}")?;
                    let found = share(&Report::read(bench, "{recording} --cpu")?);
                    let missed = all.samples.missed / (all.samples.missed + all.samples.total);
                    Ok([missed, share(&all), found, (found - truth) * 100.0])
                };
                let rounds: Vec<_> =
                    (0..selection.rounds_or(1)).map(round).collect::<Result<_>>()?;
                let error = Estimate::of(rounds.iter().map(|it| it[3]));
                let shares = (0..3).map(|at| table::percent(mean(rounds.iter().map(|it| it[at]))));
                let names = [recorder.clone(), given.into(), part.into()];
                table.row(names.into_iter().chain(shares).chain([table::estimate(error, 1, "")]));
                errors.extend(error.map(|it| (name, it.magnitude())));
            }
        }
    }
    bench::progress("");
    table.print("The larger part of a 3:1 split of CPU time, while three busy processes share the VM's CPU for one part.");
    targets.add_worst("error in a crowded 3:1 split under `--cpu`", 2.0, " points", errors);
    Ok(())
}

fn stalls(bench: &Bench, selection: &Selection, targets: &mut Targets) -> Result<()> {
    let mut table = Table::new([
        "Recorder",
        "Window",
        "The stall's time that is in it",
        "In the stall's code",
        "In requests",
    ]);
    let mut strays = Vec::new();
    for (recorder, line) in recorders() {
        bench::progress(&format!("stall: {recorder}"));
        bench.output(&format!("{line} scripts/stall.lua {}", 0.5 * selection.scale))?;
        let all = Report::read(bench, "{recording} --stalls")?;
        let stall = all.stalls.first().context("no stall was found")?;
        let window =
            Report::read(bench, &format!("{{recording}} --from {} --to {}", stall.from, stall.to))?;
        let [stalled, served] = ["stall", "serve"].map(|name| window.total_seconds(name));
        let whole: f64 = window.functions.iter().filter_map(|it| it.self_seconds).sum();
        table.row([
            recorder.clone(),
            table::number(Some(stall.to - stall.from), 3, " s"),
            table::percent(Some(stalled / all.total_seconds("stall"))),
            table::percent(Some(stalled / whole)),
            table::percent(Some(served / whole)),
        ]);
        strays.push((recorder, Estimate::point(served / whole * 100.0)));
    }
    bench::progress("");
    table.print(
        "The window from `--from` to `--to` of the first stall in `report --stalls --json`.",
    );
    targets.add_worst("other requests in a stall's window", 0.0, "%", strays);
    Ok(())
}
