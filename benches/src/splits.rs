//! Known splits of time, sampled on the real clock and timed by it too.

use anyhow::Result;

use crate::bench::{self, Bench, Start};
use crate::cpus::Cpus;
use crate::report::{Function, Report};
use crate::selection::Selection;
use crate::statistics::{Estimate, mean};
use crate::table::{self, Table};
use crate::targets::Targets;

/// A case of `scripts/splits.lua`.
struct Split {
    case: &'static str,
    between: &'static str,
    /// The samples of its larger part.
    first: fn(&Report) -> f64,
}

const fn callers(case: &'static str, between: &'static str) -> Split {
    Split { case, between, first: |report| in_first(report, |function| function.total) }
}

const SPLITS: [Split; 9] = [
    Split {
        case: "functions",
        between: "two functions",
        first: |report| in_first(report, |function| function.own),
    },
    Split { case: "host", between: "VM and host", first: |it| it.samples.total - it.samples.host },
    Split {
        case: "flags",
        between: "two flags",
        first: |it| it.flags.iter().filter(|it| it.flag == 17).map(|it| it.samples).sum(),
    },
    Split {
        case: "waiting",
        between: "running and waiting",
        first: |it| it.samples.total - it.samples.waiting.unwrap_or(0.0),
    },
    callers("direct", "two callers"),
    callers("pcall", "two callers, through `pcall`"),
    callers("coroutine", "two callers, through a coroutine"),
    callers("sort", "two callers, through `table.sort`"),
    callers("periodic", "two functions, repeating at the sampling period"),
];

/// The CPUs, the default rate on them, and the seconds of a run.
const SETTINGS: [(Cpus, u32, f64, &str); 2] =
    [(Cpus::All, 10_000, 0.4, "a spare CPU"), (Cpus::One, 1_000, 1.2, "one CPU")];

fn in_first(report: &Report, samples: fn(&Function) -> f64) -> f64 {
    report.functions.iter().filter(|function| function.name == "first").map(samples).sum()
}

pub fn run(bench: &Bench, selection: &Selection, targets: &mut Targets) -> Result<()> {
    let mut table =
        Table::new(["Split", "Given", "Samples", "By the clock", "Sampled", "Error in points"]);
    let mut errors = Vec::new();
    for (cpus, hz, seconds, given) in SETTINGS {
        for split in &SPLITS {
            bench::progress(&format!("splits: {}, {given}", split.case));
            // Each tick is then a draw of its own, which takes more of them than long phases do.
            let seconds =
                seconds * selection.scale * if split.case == "periodic" { 4.0 } else { 1.0 };
            let line = format!(
                "{{harness}} host -o {{recording}} scripts/splits.lua {} {seconds} {hz}",
                split.case
            );
            let (mut shares, mut samples) = (Vec::new(), 0.0);
            for _ in 0..selection.rounds_or(1) {
                let truth = bench.run(&line, cpus, Start::Directly)?.number_after("share:")?;
                let report = Report::read(bench, "{recording}")?;
                shares.push((truth, (split.first)(&report) / report.samples.total));
                samples += report.samples.total;
            }
            let error = Estimate::of(shares.iter().map(|(truth, found)| (found - truth) * 100.0));
            table.row([
                split.between.into(),
                given.into(),
                samples.to_string(),
                table::percent(mean(shares.iter().map(|it| it.0))),
                table::percent(mean(shares.iter().map(|it| it.1))),
                table::estimate(error, 1, ""),
            ]);
            errors.extend(error.map(|it| (format!("{}, {given}", split.between), it.magnitude())));
        }
    }
    bench::progress("");
    table.print("The larger part of a 3:1 split, at default settings.");
    targets.add_worst("error in a 3:1 split", 2.0, " points", errors);
    Ok(())
}
