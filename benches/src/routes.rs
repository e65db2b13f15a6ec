//! Whether two labelled routes whose costs are 3:1 read so.

use anyhow::{Context, Result};

use crate::bench::{self, Bench};
use crate::report::Report;
use crate::selection::Selection;
use crate::server::{Lua, Program, Server};
use crate::statistics::Estimate;
use crate::table::{self, Table};
use crate::targets::Targets;

const LIGHTTPD: Program = Program::Lighttpd("scripts/routes/lighttpd.lua");
/// The two rates that the default goes through.
const RATES: [u32; 2] = [10_000, 1_000];
const TRUTH: f64 = 75.0;

/// Records for about so many seconds with these options, and returns the recording's name.
type Case = fn(&Bench, &str, f64) -> Result<String>;

fn in_lighttpd(bench: &Bench, options: &str, seconds: f64) -> Result<String> {
    let server = Server::start(bench, LIGHTTPD, Lua::Recorded(options))?;
    server.load(bench, seconds, "-s scripts/routes/wrk.lua")?;
    Ok(server.stop())
}

fn in_coroutines(bench: &Bench, options: &str, seconds: f64) -> Result<String> {
    let script = "scripts/routes/coroutines.lua";
    bench.output(&format!(
        "{{opscope}} lua --quiet {options} -o {{recording}} {script} {seconds}"
    ))?;
    Ok("{recording}".into())
}

/// The heavy route's percent of the two routes' time.
fn heavy_share(bench: &Bench, arguments: &str) -> Result<f64> {
    let labels = Report::read(bench, &format!("{arguments} --by route"))?.labels;
    let seconds = |route| {
        let label = labels.iter().find(|it| it.value.as_deref() == Some(route));
        label.map(|it| it.seconds).with_context(|| format!("no sample has the route {route}"))
    };
    Ok(100.0 * seconds("/heavy")? / (seconds("/heavy")? + seconds("/light")?))
}

pub fn run(bench: &Bench, selection: &Selection, targets: &mut Targets) -> Result<()> {
    let mut cases = vec![("interleaved coroutines", in_coroutines as Case)];
    cases.extend(LIGHTTPD.is_installed(bench).then_some(("lighttpd", in_lighttpd as Case)));
    let mut table = Table::new(["Program", "Rate", "Wall time", "With `--cpu`"]);
    for (name, record) in cases {
        let mut errors = Vec::new();
        for hz in RATES {
            bench::progress(&format!("routes: {name} at {hz} Hz"));
            let (mut wall, mut cpu) = (Vec::new(), Vec::new());
            for _ in 0..selection.rounds_or(5) {
                let recording = record(bench, &format!("--hz {hz}"), 5.0 * selection.scale)?;
                wall.push(heavy_share(bench, &recording)?);
                cpu.push(heavy_share(bench, &format!("{recording} --cpu"))?);
            }
            let (rate, shares) = (format!("{} kHz", hz / 1000), [wall, cpu].map(Estimate::of));
            errors.extend(shares[0].map(|it| (rate.clone(), it.map(|it| it - TRUTH).magnitude())));
            let [wall, cpu] = shares.map(|it| table::estimate(it, 1, "%"));
            table.row([name.into(), rate, wall, cpu]);
        }
        targets.add_worst(&format!("routes of 3:1 in {name}"), 2.0, " points", errors);
    }
    bench::progress("");
    table.print("The share of a route that does 75% of the work, by `report --by route`, with 95% intervals.");
    Ok(())
}
