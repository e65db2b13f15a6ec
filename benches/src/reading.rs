//! Reading recordings that are hard on it: stacks that never repeat, many runs, and a long one.

use anyhow::{Result, ensure};

use crate::bench::{self, Bench};
use crate::commands::{measure, titled};
use crate::replay;
use crate::report::Report;
use crate::selection::Selection;
use crate::statistics::Estimate;
use crate::targets::Targets;
use crate::workload::{LUACHECK, RECORDS};

const PAGE: &str = "export FILE --format html -o OUT";

const QUESTIONS: [&str; 13] = [
    "report FILE",
    "report FILE --cpu",
    "report FILE --vm 1",
    "report FILE --flag 16",
    "report FILE --from 10 --to 20",
    "report FILE --last 10",
    "report FILE --focus (main)",
    "report FILE --ignore [gc]",
    "report FILE --sort total",
    "report FILE --callers [gc]",
    "report FILE --tree",
    "report FILE --stalls",
    "report FILE --json",
];

pub fn run(bench: &Bench, selection: &Selection, targets: &mut Targets) -> Result<()> {
    let program = if LUACHECK.is_installed(bench) { LUACHECK } else { RECORDS };
    deep_stacks(bench, selection, targets)?;
    many_runs(bench, selection, &program.script(), targets)?;
    long_run(bench, selection, &program.script(), targets)
}

/// Records a script for so many seconds on the real clock. The script may follow options of the host.
pub fn record(bench: &Bench, script: &str, seconds: f64, file: &str) -> Result<()> {
    bench::progress(&format!("recording {script} for {seconds} s"));
    bench.output(&format!("{{harness}} host --seconds {seconds} -o {file} {script} 1e9")).map(drop)
}

fn deep_stacks(bench: &Bench, selection: &Selection, targets: &mut Targets) -> Result<()> {
    let (file, seconds) = ("{scratch}/evaluator.opscope", 20.0 * selection.scale);
    record(bench, "scripts/evaluator.lua", seconds, file)?;
    let recordings = [titled(bench, &format!("{seconds} s"), file)?];
    let caption =
        "Time and peak memory on an evaluator 120 frames deep, whose stacks never repeat.";
    let commands = ["report FILE", "report FILE --tree", "report FILE --focus halve", PAGE];
    let costs = measure(bench, selection, &commands, &recordings, caption)?;
    let megabytes = Some(Estimate::point(costs[0].peak * 1.048_576));
    targets.add("memory of `report` on stacks that never repeat", 100.0, " MB", megabytes);
    Ok(())
}

fn many_runs(
    bench: &Bench,
    selection: &Selection,
    script: &str,
    targets: &mut Targets,
) -> Result<()> {
    let mut recordings = Vec::new();
    for (at, (script, argument)) in
        [("scripts/stages.lua", 100.0), (script, 0.1)].into_iter().enumerate()
    {
        bench::progress(&format!("reading: recording runs of {script}"));
        let runs = Vec::from_iter((0..10).map(|run| format!("{{scratch}}/run-{run}.opscope")));
        for run in &runs {
            bench.output(&format!("{{opscope}} lua --quiet -o {run} {script} {argument}"))?;
        }
        let file = format!("{{scratch}}/merged-{at}.opscope");
        bench.output(&format!(
            "{{opscope}} merge {} -o {file}",
            vec![runs.join(" "); 100].join(" ")
        ))?;
        recordings.push(titled(bench, &format!("`{script}`"), &file)?);
    }
    let caption = "Time and peak memory on 1,000 merged runs of one program.";
    let costs = measure(bench, selection, &[PAGE, "report FILE"], &recordings, caption)?;
    for ((title, _), cost) in recordings.iter().zip(costs) {
        targets.add(&format!("a page of 1,000 runs ({title})"), 5.0, " s", cost.seconds);
    }
    Ok(())
}

fn long_run(
    bench: &Bench,
    selection: &Selection,
    script: &str,
    targets: &mut Targets,
) -> Result<()> {
    // Just short of the length at which a second segment would begin.
    let (minute, seconds) = ("{scratch}/minute.opscope", 59.9);
    record(bench, script, seconds, minute)?;
    let samples = Report::read(bench, minute)?.samples.total;
    let repeated = |title: &str, copies: u32| {
        bench::progress(&format!("reading: repeating it {copies} times"));
        let file = format!("{{scratch}}/{copies}-minutes.opscope");
        replay::repeat(&bench.expand(minute), copies, &bench.expand(&file))?;
        let last = Report::read(bench, &format!("{file} --last 60"))?.samples.total;
        ensure!(
            (last / samples - 1.0).abs() < 0.05,
            "{last} samples in the last minute, not {samples}"
        );
        titled(bench, title, &file)
    };
    let recordings = [titled(bench, "a minute", minute)?, repeated("an hour", 60)?];
    let caption = format!("Time and peak memory for the last minute of `{script}`.");
    let costs = measure(bench, selection, &["report FILE --last 60"], &recordings, &caption)?;
    let ratio = costs[1]
        .seconds
        .zip(costs[0].seconds)
        .map(|(hour, minute)| hour.map(|it| it / minute.value));
    targets.add("`report --last 60` on an hour, against a minute", 1.5, "x", ratio);

    let caption = "Time and peak memory of each filter and view.";
    measure(bench, selection, &QUESTIONS, &[repeated("ten minutes", 10)?], caption).map(drop)
}
