//! What starting and finishing cost: scripts that are over at once.

use anyhow::Result;

use crate::bench::{Bench, Start};
use crate::comparison::Comparison;
use crate::configuration::Configuration;
use crate::selection::Selection;
use crate::table::{self, Table};
use crate::targets::Targets;
use crate::workload::{EMPTY, SHORT};

static SYSTEM: Configuration = Configuration::plain("system", "lua5.4");
static QUIET: Configuration = SYSTEM.versus("quiet", "{opscope} lua --quiet -o {recording}");
static SUMMARY: Configuration = SYSTEM.versus("summary", "{opscope} lua -o {recording}");

pub static CONFIGURATIONS: [&Configuration; 5] = [
    &SYSTEM.versus("control", "lua5.4"),
    &SYSTEM.versus("baseline", "{baseline}"),
    &SYSTEM.versus("not-recording", "{hooked}"),
    &QUIET,
    &SUMMARY,
];

/// One round is so many runs, since each is short.
const RUNS: usize = 40;

pub fn run(bench: &Bench, selection: &Selection, targets: &mut Targets) -> Result<()> {
    let mut wanted = selection.configurations(&CONFIGURATIONS);
    if bench.output("lua5.4 -v").is_err() {
        println!("Missing: `lua5.4`, which this section compares with.\n");
        wanted.clear();
    }
    let mut results = Comparison::new(bench, wanted, vec![SHORT], 1.0, Start::Directly)?;
    let runs = RUNS * selection.rounds_or(5);
    results.rounds("startup", runs)?;

    let mut table = Table::new([
        "Configuration",
        "Command",
        "Empty script",
        "Against `lua5.4`",
        "Short script",
        "Against `lua5.4`",
    ]);
    for &it in &results.configurations {
        let cells = [EMPTY, SHORT].into_iter().flat_map(|script| {
            let time = results.typical(it, &[script], |it| Some(it.usage.wall * 1e3));
            [table::number(time, 2, " ms"), table::estimate(results.ratio(it, &[script]), 2, "x")]
        });
        table.row([it.name.into(), it.label()].into_iter().chain(cells));
    }
    table.print(&format!("Wall time of the whole process over {runs} runs, with 95% intervals."));
    targets.add("empty script, against `lua5.4`", 3.0, "x", results.ratio(&QUIET, &[EMPTY]));
    targets.add("empty script with the summary", 3.0, "x", results.ratio(&SUMMARY, &[EMPTY]));
    Ok(())
}
