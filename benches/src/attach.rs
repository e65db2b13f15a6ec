//! What attaching to a running program costs it.

use std::fs::{self, File};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::bench::{self, Bench};
use crate::process::Background;
use crate::report::Report;
use crate::selection::Selection;
use crate::statistics::Estimate;
use crate::table::{self, Table};
use crate::targets::Targets;

/// The seconds of each recording, and of the time before it that it is compared with.
const SECONDS: f64 = 0.5;

pub fn run(bench: &Bench, selection: &Selection, _: &mut Targets) -> Result<()> {
    let mut table = Table::new([
        "Functions loaded",
        "`attach` beyond `--seconds`",
        "The program's speed meanwhile",
    ]);
    for functions in [1, 10_000] {
        bench::progress(&format!("attach: {functions} functions"));
        let progress = bench.expand("{scratch}/progress");
        let mut command = bench.command(&format!("{{hooked}} scripts/steady.lua {functions}"))?;
        let program =
            Background::start(command.env("OPSCOPE_ATTACH", "1").stdout(File::create(&progress)?))?;
        // The script writes one byte for each step of its work.
        let steps = || fs::metadata(&progress).map(|it| it.len() as f64);
        let timed = |work: &dyn Fn() -> Result<()>| -> Result<(f64, f64)> {
            let (start, before) = (Instant::now(), steps()?);
            work()?;
            let seconds = start.elapsed().as_secs_f64();
            Ok((seconds, (steps()? - before) / seconds))
        };
        let wait = || {
            thread::sleep(Duration::from_secs_f64(SECONDS));
            Ok(())
        };
        wait()?;
        let file = "{scratch}/attached.opscope";
        let line =
            format!("{{opscope}} attach --quiet --seconds {SECONDS} -o {file} {}", program.id());
        let (mut extra, mut speeds) = (Vec::new(), Vec::new());
        for _ in 0..selection.rounds_or(20) {
            let (_, alone) = timed(&wait)?;
            let (seconds, attached) = timed(&|| bench.meanwhile(&line).map(drop))?;
            extra.push((seconds - SECONDS) * 1e3);
            speeds.push((attached / alone).ln());
        }
        drop(program);
        ensure!(Report::read(bench, file)?.total_seconds("step") > 0.0, "nothing was recorded");
        let speed = Estimate::of(speeds).map(|it| it.map(|it| it.exp() * 100.0));
        let cells =
            [table::estimate(Estimate::of(extra), 1, " ms"), table::estimate(speed, 1, "%")];
        table.row([functions.to_string()].into_iter().chain(cells));
    }
    bench::progress("");
    table.print(&format!("Attaching for {SECONDS} s to a busy script, against the {SECONDS} s before, with 95% intervals."));
    Ok(())
}
