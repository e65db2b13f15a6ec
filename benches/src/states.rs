//! The memory that each of many live Lua states costs beyond plain Lua's, with the recorder's.

use anyhow::Result;

use crate::bench::{self, Bench, Start};
use crate::configuration::{BASELINE, Configuration, IDLE, STACKS};
use crate::cpus::Cpus;
use crate::recording::Recorded;
use crate::selection::Selection;
use crate::statistics::Estimate;
use crate::table::{self, Table};
use crate::targets::Targets;

const STATES: f64 = 10_000.0;
const KB_IN_A_MIB: f64 = 1048.576;

static LIBRARY: Configuration = BASELINE.versus("from-env", "{harness} from-env -o {recording}");

pub static CONFIGURATIONS: [&Configuration; 3] = [&IDLE, &LIBRARY, &STACKS];

pub fn run(bench: &Bench, selection: &Selection, targets: &mut Targets) -> Result<()> {
    bench.output("cc -O2 -shared -fPIC -o {scratch}/states.so src/states/states.c")?;
    let count = (STATES * selection.scale).ceil();
    let per_state = |of: &Configuration| -> Result<Vec<f64>> {
        bench::progress(&format!("states: {}", of.name));
        let round = |_| Ok((memory(bench, of, count)? - memory(bench, of, 0.0)?) / count);
        (0..selection.rounds_or(1)).map(round).collect()
    };
    let plain = per_state(&BASELINE)?;
    let show = |figure| table::estimate(figure, 1, " kB");

    let mut table = Table::new(["Configuration", "Command", "A state", "Beyond plain Lua's"]);
    let whole = show(Estimate::of(plain.iter().copied()));
    table.row([BASELINE.name.into(), BASELINE.label(), whole, table::NOTHING.into()]);
    let mut extras = Vec::new();
    for it in selection.configurations(&CONFIGURATIONS) {
        let own = per_state(it)?;
        let extra = Estimate::of(own.iter().zip(&plain).map(|(own, plain)| own - plain));
        table.row([it.name.into(), it.label(), show(Estimate::of(own)), show(extra)]);
        extras.extend(extra.map(|extra| (it.name, extra)));
    }
    bench::progress("");
    table.print(&format!(
        "Memory for each of {count} live states: the peak proportional set size of all processes, less that of a run with none."
    ));
    targets.add_worst("a live Lua state, beyond plain Lua's", 16.0, " kB", extras);
    Ok(())
}

/// The peak memory in kB of a run that keeps `count` states.
fn memory(bench: &Bench, of: &Configuration, count: f64) -> Result<f64> {
    let line = format!("{} scripts/states.lua {{scratch}}/states.so {count}", of.command);
    let peak = bench.run(&line, Cpus::All, Start::Watched)?.usage.peak;
    if line.contains("{recording}") {
        // A run whose recording failed would look cheap.
        Recorded::read(&bench.expand("{recording}"))?;
    }
    Ok(peak * KB_IN_A_MIB)
}
