//! How long each command takes, on small and large recordings.

use anyhow::Result;

use crate::bench::{self, Bench, Start};
use crate::cpus::Cpus;
use crate::recording::Recorded;
use crate::report;
use crate::selection::Selection;
use crate::statistics::Estimate;
use crate::table::{self, Table};
use crate::targets::Targets;
use crate::workload::{LUACHECK, RECORDS, Workload};

/// The seconds that the recordings stand for, at [`HZ`].
const SECONDS: [f64; 3] = [1.0, 60.0, 600.0];
const HZ: f64 = 10_000.0;
const GC_EVENTS: f64 = 50e6;

const ON_SAMPLES: [&str; 11] = [
    "report FILE",
    "report FILE --json",
    "annotate FILE",
    "export FILE --format html -o OUT",
    "export FILE --format folded -o OUT",
    "export FILE --format firefox -o OUT",
    "export FILE --format pprof -o OUT",
    "export FILE --format lcov -o OUT",
    "export FILE --format pccount -o OUT",
    "diff FILE FILE",
    "merge FILE FILE -o OUT",
];
const ON_TRACES: [&str; 3] = ["gc FILE", "gc FILE --json", "gc FILE --csv {scratch}/tables"];

pub fn run(bench: &Bench, selection: &Selection, targets: &mut Targets) -> Result<()> {
    let workload = if LUACHECK.is_installed(bench) { LUACHECK } else { RECORDS };
    on_samples(bench, selection, workload, targets)?;
    on_traces(bench, selection, targets)
}

fn on_samples(
    bench: &Bench,
    selection: &Selection,
    workload: Workload,
    targets: &mut Targets,
) -> Result<()> {
    let mut recordings = Vec::new();
    for seconds in SECONDS.map(|seconds| seconds * selection.scale) {
        bench::progress(&format!("commands: recording {seconds} s"));
        let (file, ticks) = (format!("{{scratch}}/{seconds}.opscope"), (seconds * HZ).round());
        let script = workload.script();
        bench
            .output(&format!("{{harness}} host --counts --ticks {ticks} -o {file} {script} 1e9"))?;
        let samples = Recorded::read(&bench.expand(&file))?.samples;
        recordings.push(titled(bench, &format!("{} s: {samples} samples", samples / HZ), &file)?);
    }
    let caption = format!(
        "Time and peak memory on recordings of `{}` with stacks and counts. Their ticks were driven by hand, faster than the 10 kHz that they stand for.",
        workload.name
    );
    let costs = measure(bench, selection, &ON_SAMPLES, &recordings, &caption)?;
    let limit = SECONDS[1] * selection.scale / 100.0;
    targets.add("`report` on a minute's samples", limit, " s", costs[1].seconds);
    let growth = costs[2]
        .seconds
        .zip(costs[1].seconds)
        .map(|(large, small)| large.map(|it| it / small.value));
    targets.add("`report` on ten times the samples", 10.0, "x", growth);
    Ok(())
}

fn on_traces(bench: &Bench, selection: &Selection, targets: &mut Targets) -> Result<()> {
    let mut recordings = Vec::new();
    let mut trace = |name: &str, scale: f64| -> Result<(f64, f64)> {
        bench::progress(&format!("commands: recording a {name} trace"));
        let file = format!("{{scratch}}/{name}.opscope");
        let line = format!("{{opscope}} lua --quiet --gc -o {file} {} {scale}", RECORDS.script());
        let seconds = bench.run(&line, Cpus::All, Start::Directly)?.usage.wall;
        let events = report::gc_events(bench, &file)?;
        let title = format!("{:.1} million events in {seconds:.2} s", events / 1e6);
        recordings.push(titled(bench, &title, &file)?);
        Ok((events, seconds))
    };
    let small = 0.2;
    let (events, _) = trace("small", small)?;
    let (_, seconds) = trace("large", small * 1.02 * GC_EVENTS * selection.scale / events)?;
    let caption = "Time and peak memory on GC traces of `records`, whose live heap is steady.";
    let costs = measure(bench, selection, &ON_TRACES, &recordings, caption)?;
    let share = costs[1].seconds.map(|time| time.map(|it| it / seconds));
    targets.add("`gc` on the large trace, against the run that made it", 1.0, "x", share);
    Ok(())
}

/// A recording's title with its size, and its file.
pub fn titled(bench: &Bench, title: &str, file: &str) -> Result<(String, String)> {
    let size = bench.expand(file).metadata()?.len() as f64 / f64::from(1 << 20);
    Ok((format!("{title}, {size:.1} MiB"), file.into()))
}

/// What a command takes on one recording.
pub struct Cost {
    pub seconds: Option<Estimate>,
    /// In MiB.
    pub peak: f64,
}

/// Prints a table of each command on each of the [`titled`] recordings, and returns the costs of
/// the first command.
pub fn measure(
    bench: &Bench,
    selection: &Selection,
    commands: &[&str],
    recordings: &[(String, String)],
    caption: &str,
) -> Result<Vec<Cost>> {
    let titles = recordings.iter().map(|(title, _)| title.as_str());
    let mut table = Table::new(["Command"].into_iter().chain(titles));
    let mut costs = Vec::new();
    for command in commands {
        bench::progress(&format!("commands: {command}"));
        let mut row = vec![format!("`{}`", command.replace("{scratch}/tables", "DIR"))];
        for (_, file) in recordings {
            let line = format!(
                "{{opscope}} {}",
                command.replace("FILE", file).replace("OUT", "{recording}")
            );
            let run = |_| Ok(bench.run(&line, Cpus::All, Start::Launched)?.usage);
            let usages: Vec<_> = (0..selection.rounds_or(1)).map(run).collect::<Result<_>>()?;
            let time = Estimate::of(usages.iter().map(|usage| usage.wall));
            let peak = usages.iter().map(|usage| usage.peak).fold(0.0, f64::max);
            row.push(format!(
                "{}, {peak:.0} MiB",
                table::estimate(time.map(|it| it.map(|it| it * 1e3)), 0, " ms")
            ));
            costs.push(Cost { seconds: time, peak });
        }
        table.row(row);
    }
    bench::progress("");
    table.print(caption);
    costs.truncate(recordings.len());
    Ok(costs)
}
