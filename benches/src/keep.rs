//! A soak of `opscope run --keep`: the disk and the memory stay bounded, and what is kept stays whole.

mod audit;
mod usage;

use std::fs;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::bench::Bench;
use crate::process::Background;
use audit::Audit;

const FILE: &str = "{scratch}/kept/recording";
const MIB: f64 = (1 << 20) as f64;
/// The MiB by which a process may grow from the second quarter of the run to the last.
const SLACK: f64 = 2.0;
/// How often the start of the recording must have been seen to move.
const DROPS: usize = 5;

/// These read the file in turn while it is written.
const READERS: [&str; 5] = [
    "report FILE",
    "report FILE --last 2 --by route --json",
    "annotate FILE run_job",
    "export FILE --last 5 --format pprof -o {scratch}/window.pb.gz",
    "merge FILE --last 5 -o {scratch}/window.opscope",
];

#[derive(clap::Args)]
pub struct Arguments {
    /// How long to run
    #[arg(default_value_t = 600, value_parser = clap::value_parser!(u64).range(20..))]
    seconds: u64,
    /// The MiB to keep
    #[arg(long, default_value_t = 8)]
    keep: u32,
    /// The command to test [default: a release build, which this makes]
    #[arg(long)]
    opscope: Option<PathBuf>,
}

pub fn run(&Arguments { seconds, keep, ref opscope }: &Arguments) -> Result<()> {
    let bench = Bench::of_command(opscope.as_deref())?;
    let folder = bench.expand("{scratch}/kept");
    fs::create_dir(&folder)?;
    let server = format!("{{harness}} forking scripts/jobs.lua {seconds}");
    let line = format!("{{opscope}} run --quiet --keep {keep}M -o {FILE} -- {server}");
    let mut command = Background::start(&mut bench.command(&line)?)?;

    let (mut audit, is_over) = (Audit::default(), AtomicBool::new(false));
    let usage = thread::scope(|scope| {
        thread::sleep(Duration::from_secs(3));
        let usage = scope.spawn(|| usage::watch(&folder, &is_over));
        for reader in READERS.iter().cycle().take_while(|_| command.is_running()) {
            let line = format!("{{opscope}} {}", reader.replace("FILE", FILE));
            audit.note(bench.meanwhile(&line).map(drop));
            audit.read(&bench.expand(FILE));
            thread::sleep(Duration::from_millis(200));
        }
        is_over.store(true, Relaxed);
        usage.join().expect("the watcher does not panic")
    })?;
    audit.read(&bench.expand(FILE));

    let mut failures = 0;
    let mut check = |holds: bool, what: String| {
        println!("{} {what}", if holds { "ok    " } else { "FAILED" });
        failures += u32::from(!holds);
    };
    check(
        command.has_succeeded() && audit.has_ended,
        "the server and its recording ended well".into(),
    );
    let peak = usage.disk as f64 / MIB;
    check(peak <= keep.into(), format!("the files took at most {peak:.2} of {keep} MiB"));
    let drops = audit.starts.len().saturating_sub(1);
    check(drops >= DROPS, format!("segments were dropped {drops} times or more"));
    for (name, sizes) in [("program", &usage.program), ("recorder", &usage.recorder)] {
        let sizes = usage::by_quarter(sizes);
        let is_flat = matches!(sizes[..], [_, early, _, late] if late <= early + SLACK);
        check(is_flat, format!("the {name}'s memory is flat: {sizes:.1?} MiB in each quarter"));
    }
    let Audit { reads, functions, errors, pids, .. } = &audit;
    let what = format!(
        "{reads} reads had the name and source of {functions} functions in {} processes",
        pids.len()
    );
    check(errors.is_empty() && *functions != 0 && pids.len() > 3, what);
    errors.iter().take(10).for_each(|error| println!("       {error:#}"));
    ensure!(failures == 0, "{failures} of the checks failed");
    Ok(())
}
