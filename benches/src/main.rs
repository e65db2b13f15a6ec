//! What opscope costs and how accurate it is. `docs/benchmarks.md` has the method.

mod attach;
mod bench;
mod calls;
mod children;
mod commands;
mod comparison;
mod configuration;
mod cpus;
mod crowd;
mod diff;
mod footprint;
mod host;
mod keep;
mod machine;
mod memory;
mod overhead;
mod peers;
mod process;
mod reading;
mod recording;
mod replay;
mod report;
mod rest;
mod routes;
mod selection;
mod server;
mod shares;
mod splits;
mod startup;
mod states;
mod statistics;
mod table;
mod targets;
mod throughput;
mod timer;
mod top;
mod workload;

use std::time::Instant;

use anyhow::{Result, ensure};
use clap::{Parser, Subcommand, ValueEnum};

use crate::bench::Bench;
use crate::selection::Selection;
use crate::targets::Targets;

/// Measures what opscope costs and how accurate it is, and prints Markdown
#[derive(Parser)]
#[command(after_help = EXAMPLES, args_conflicts_with_subcommands = true)]
struct Arguments {
    /// What to measure [default: everything]
    sections: Vec<Section>,
    #[command(flatten)]
    selection: Selection,
    #[command(subcommand)]
    child: Option<Child>,
}

const EXAMPLES: &str = "\
Examples:
  cargo run --release -p opscope-benches > results.md
  cargo run --release -p opscope-benches -- overhead -w tuned -c control,10k-stacks --rounds 15
  cargo run --release -p opscope-benches -- shares -w calls --rounds 10";

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Section {
    /// What each setting costs a whole process
    Overhead,
    /// Scripts that are over at once
    Startup,
    /// The recorder's memory, in a short and a long run
    Memory,
    /// The memory for each of 10,000 live Lua states
    States,
    /// Other profilers
    Peers,
    /// Both of the next two
    Accuracy,
    /// Known 3:1 splits, against the clock
    Splits,
    /// Shares sampled from another CPU and on the VM's own
    Shares,
    /// `--cpu` on a crowded CPU, and the window of a stall
    Crowd,
    /// Each call, through Rust, C and Lua
    Calls,
    /// Each command, on small and large recordings
    Commands,
    /// Deep stacks, 1,000 runs, an hour's recording, and each filter and view
    Reading,
    /// False and true verdicts of `diff`
    Diff,
    /// All of the next six
    Servers,
    /// lighttpd's requests a second, and the recorder's CPU under that load
    Throughput,
    /// The recorder's CPU and bytes for servers at rest
    Rest,
    /// Two labelled routes whose costs are 3:1
    Routes,
    /// A fork and a new process under `run`
    Children,
    /// Attaching to a running program
    Attach,
    /// The CPU that `top` takes
    Top,
}

/// A soak, and the processes that the benchmark starts from its own program.
#[derive(Subcommand)]
enum Child {
    /// Run a server with changing workers under `--keep`, and check its disk, memory and recording
    KeepSoak(keep::Arguments),
    #[command(hide = true)]
    Forking(host::Forking),
    #[command(hide = true)]
    Launch(process::Launch),
    #[command(hide = true)]
    Host(host::Arguments),
    #[command(hide = true)]
    FromEnv(host::FromEnv),
    #[command(hide = true)]
    Parent(children::Parent),
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    match &arguments.child {
        Some(Child::Launch(launch)) => process::launch(launch),
        Some(Child::Host(host)) => host::run(host),
        Some(Child::FromEnv(host)) => host::from_env(host),
        Some(Child::Parent(parent)) => children::parent(parent),
        Some(Child::Forking(host)) => host::forking(host),
        Some(Child::KeepSoak(soak)) => keep::run(soak),
        None => measure(&arguments),
    }
}

fn measure(Arguments { sections, selection, .. }: &Arguments) -> Result<()> {
    use Section::*;
    let all = [
        Overhead, Startup, Memory, States, Peers, Accuracy, Crowd, Calls, Commands, Reading, Diff,
        Servers,
    ];
    let bench = Bench::build()?;
    machine::print(&bench);
    if cfg!(debug_assertions) {
        println!("This is a debug build, so the calls are slower than they should be.\n");
    }
    if machine::cpus() == 1 {
        println!("There is no spare CPU here, so the figures that need one do not apply.\n");
    }
    let mut targets = Targets::default();
    let mut failures = 0;
    let asked = if sections.is_empty() { &all[..] } else { sections };
    for section in asked.iter().flat_map(Section::parts) {
        println!("## {section:?}\n");
        let start = Instant::now();
        // The other sections' figures are still worth having.
        if let Err(error) = section.run(&bench, selection, &mut targets) {
            println!("This section FAILED: {error:#}\n");
            failures += 1;
        }
        eprintln!("{section:?} took {:.0} s.\n", start.elapsed().as_secs_f64());
    }
    targets.print();
    ensure!(failures == 0, "{failures} of the sections failed");
    Ok(())
}

impl Section {
    fn parts(&self) -> &[Self] {
        use Section::*;
        match self {
            Servers => &[Throughput, Rest, Routes, Children, Attach, Top],
            _ => std::slice::from_ref(self),
        }
    }

    fn run(self, bench: &Bench, selection: &Selection, targets: &mut Targets) -> Result<()> {
        let run = match self {
            Self::Overhead => overhead::run,
            Self::Startup => startup::run,
            Self::Memory => memory::run,
            Self::States => states::run,
            Self::Peers => peers::run,
            Self::Accuracy => {
                splits::run(bench, selection, targets)?;
                shares::run
            }
            Self::Splits => splits::run,
            Self::Shares => shares::run,
            Self::Crowd => crowd::run,
            Self::Reading => reading::run,
            Self::Diff => diff::run,
            Self::Calls => calls::run,
            Self::Commands => commands::run,
            Self::Servers => unreachable!("it runs as its parts"),
            Self::Throughput => throughput::run,
            Self::Rest => rest::run,
            Self::Routes => routes::run,
            Self::Children => children::run,
            Self::Attach => attach::run,
            Self::Top => top::run,
        };
        run(bench, selection, targets)
    }
}
