//! What recording costs while a server has nothing to do.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::bench::{self, Bench};
use crate::report::Report;
use crate::selection::Selection;
use crate::server::{Lua, Program, SETTLING, Server};
use crate::statistics::Estimate;
use crate::table::{self, Table};
use crate::targets::Targets;

pub fn run(bench: &Bench, selection: &Selection, targets: &mut Targets) -> Result<()> {
    let mut servers = Vec::new();
    for (name, program) in [("lighttpd", Program::PAGE), ("Prosody", Program::Prosody)] {
        if program.is_installed(bench) {
            let server = Server::start(bench, program, Lua::Recorded(""))?;
            // A worker makes its VM at its first request.
            if let Program::Lighttpd(_) = program {
                server.load(bench, 1.0, "")?;
            }
            servers.push((name, server));
        }
    }
    let length = Duration::from_secs_f64(120.0 * selection.scale);
    bench::progress(&format!("rest: {length:.0?}"));
    let read = || -> Result<Vec<[f64; 2]>> {
        let size = |it: &Server| bench.expand(&it.recording).metadata().map(|it| it.len() as f64);
        servers.iter().map(|(_, it)| Ok([it.recorder_seconds()? * 100.0, size(it)?])).collect()
    };
    thread::sleep(SETTLING);
    let (start, before) = (Instant::now(), read()?);
    thread::sleep(length);
    let (after, seconds) = (read()?, start.elapsed().as_secs_f64());
    bench::progress("");

    let recordings = Vec::from_iter(servers.into_iter().map(|(name, it)| (name, it.stop())));
    let mut table = Table::new(["Server", "The recorder's CPU", "Bytes a second"]);
    for (at, (name, recording)) in recordings.into_iter().enumerate() {
        let samples = Report::read(bench, &format!("{recording} --last {seconds}"))?.samples.total;
        ensure!(samples > 0.0, "{name} was not sampled at rest");
        let [cpu, bytes] = [0, 1].map(|it| (after[at][it] - before[at][it]) / seconds);
        table.row([name.into(), table::number(Some(cpu), 3, "%"), format!("{bytes:.0}")]);
        let [cpu, bytes] = [cpu, bytes].map(|it| Some(Estimate::point(it)));
        targets.add(&format!("the recorder's CPU for {name} at rest"), 0.3, "%", cpu);
        targets.add(&format!("its file's growth in a second, for {name}"), 100.0, " bytes", bytes);
    }
    table.print(&format!("Servers at rest for {seconds:.0} s."));
    Ok(())
}
