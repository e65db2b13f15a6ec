//! What `opscope run` adds to a fork, and to a new process.

use std::ffi::{CString, OsString};
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};
use opscope_lua::ffi;

use crate::bench::{self, Bench};
use crate::host;
use crate::report::Report;
use crate::selection::Selection;
use crate::statistics::Estimate;
use crate::table::{self, Table};
use crate::targets::Targets;

/// What each child is, the parent's arguments for that, and whether a child runs Lua.
const CASES: [(&str, &str, bool); 4] = [
    ("a fork of a Lua state with little code", "--load 1", true),
    ("a fork of a Lua state with 10,000 functions", "--load 10000", true),
    ("a new process without Lua", "true", false),
    ("a new `lua5.4` with an empty script", "lua5.4 workloads/empty.lua", true),
];

pub fn run(bench: &Bench, selection: &Selection, _: &mut Targets) -> Result<()> {
    let mut table = Table::new(["Child", "Alone", "Under `run`", "Added"]);
    let count = (200.0 * selection.scale).ceil() as usize;
    for (what, arguments, has_lua) in CASES {
        bench::progress(&format!("children: {what}"));
        let line = format!("{{harness}} parent {count} {arguments}");
        let lines = [line.clone(), format!("{{opscope}} run --quiet -o {{recording}} -- {line}")];
        let mut rounds = Vec::new();
        for _ in 0..selection.rounds_or(5) {
            let (mut order, mut times) = ([0, 1], [0.0; 2]);
            fastrand::shuffle(&mut order);
            for at in order {
                times[at] = bench.output(&lines[at])?.trim().parse()?;
            }
            let recorded = Report::read(bench, "{recording}")?.processes.len();
            ensure!(!has_lua || recorded >= count, "{recorded} of {count} children were recorded");
            rounds.push(times);
        }
        let figures: [fn(&[f64; 2]) -> f64; 3] = [|it| it[0], |it| it[1], |it| it[1] - it[0]];
        let cells =
            figures.map(|it| table::estimate(Estimate::of(rounds.iter().map(it)), 0, " µs"));
        table.row([what.into()].into_iter().chain(cells));
    }
    bench::progress("");
    table.print(&format!(
        "From a child's start to its end, as the mean of {count} in a row, with 95% intervals."
    ));
    Ok(())
}

#[derive(clap::Args)]
pub struct Parent {
    count: u32,
    /// Load this many functions into a Lua state, and fork
    #[arg(long, conflicts_with = "command")]
    load: Option<u32>,
    /// Start this command
    #[arg(required_unless_present = "load")]
    command: Vec<OsString>,
}

/// Starts children one after another, and prints the mean microseconds of each.
pub fn parent(Parent { count, load, command }: &Parent) -> Result<()> {
    if let Some(functions) = load {
        let script = CString::new(format!(
            "for i = 1, {functions} do _G[i] = load('local a, b = ... return a * b + ' .. i) end"
        ))?;
        // SAFETY: the state is new, and the script is a C string.
        ensure!(unsafe { ffi::luaL_dostring(host::new_state(), script.as_ptr()) } == 0);
    }
    let start = Instant::now();
    for _ in 0..*count {
        let succeeded = match &command[..] {
            [program, arguments @ ..] => {
                Command::new(program).args(arguments).output()?.status.success()
            }
            // SAFETY: the process has one thread, and the child only exits.
            [] => unsafe {
                let (child, mut status) = (libc::fork(), 1);
                if child == 0 {
                    libc::exit(0);
                }
                child > 0 && libc::waitpid(child, &mut status, 0) == child && status == 0
            },
        };
        ensure!(succeeded, "a child failed");
    }
    println!("{}", start.elapsed().as_secs_f64() * 1e6 / f64::from(*count));
    Ok(())
}
