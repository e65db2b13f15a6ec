//! lighttpd's requests a second with each Lua, and the recorder's CPU under that load.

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

/// How often all servers are started anew, since addresses and hash seeds move a process's speed.
const STARTS: usize = 4;
/// Requests before each measurement, which bring the recorder out of its rest.
const WARM_UP: Duration = Duration::from_millis(200);

const NAMES: [&str; 4] = ["baseline", "control", "Debian's", "recorded"];
const BASELINE: usize = 0;
const DEBIAN: usize = 2;
const RECORDED: usize = 3;

pub fn run(bench: &Bench, selection: &Selection, targets: &mut Targets) -> Result<()> {
    if !Program::PAGE.is_installed(bench) {
        return Ok(());
    }
    let (library, rounds) = (bench.baseline_library()?, selection.rounds_or(8));
    let luas = [Lua::Library(&library), Lua::Library(&library), Lua::System, Lua::Recorded("")];
    // Each round's requests a second by server, and the recorder's percent of a CPU.
    let (mut rates, mut recorder) = (Vec::new(), Vec::new());
    for start in 1..=STARTS {
        let servers = luas.iter().map(|&lua| Server::start(bench, Program::PAGE, lua));
        let mut servers: Vec<_> = servers.collect::<Result<_>>()?;
        let page = servers[BASELINE].get()?;
        thread::sleep(SETTLING);
        for round in 1..=rounds {
            bench::progress(&format!("throughput: start {start}/{STARTS}, round {round}/{rounds}"));
            let (mut order, mut rate) = ([0, 1, 2, 3], [0.0; NAMES.len()]);
            fastrand::shuffle(&mut order);
            for at in order {
                let (server, warming) = (&servers[at], Instant::now());
                while warming.elapsed() < WARM_UP {
                    ensure!(server.get()? == page, "{} serves another page", NAMES[at]);
                }
                let (time, cpu) = (Instant::now(), server.recorder_seconds()?);
                rate[at] = server.load(bench, selection.scale, "")?;
                let share = (server.recorder_seconds()? - cpu) / time.elapsed().as_secs_f64();
                recorder.extend((at == RECORDED).then_some(share * 100.0));
            }
            rates.push(rate);
        }
        let recording = servers.swap_remove(RECORDED).stop();
        drop(servers);
        let seconds = Report::read(bench, &recording)?.total_seconds("render");
        ensure!(seconds > 0.05 * rounds as f64, "the recording has {seconds} s of the page's code");
    }
    bench::progress("");

    let ratio = |of: usize, to: usize| {
        let logs = rates.iter().map(|rate| (rate[of] / rate[to]).ln());
        Estimate::of(logs).filter(|_| of != to).map(|it| it.map(|it| it.exp() * 100.0))
    };
    let mut table = Table::new(["Lua", "Requests a second", "Of the baseline's", "Of Debian's"]);
    for (at, name) in NAMES.into_iter().enumerate() {
        let rate = table::estimate(Estimate::of(rates.iter().map(|rate| rate[at])), 0, "");
        let [baseline, debian] =
            [BASELINE, DEBIAN].map(|to| table::estimate(ratio(at, to), 1, "%"));
        table.row([name.into(), rate, baseline, debian]);
    }
    table.print(&format!(
        "lighttpd with two workers, over {} rounds, with 95% intervals.",
        rates.len()
    ));
    let recorder = Estimate::of(recorder);
    println!(
        "Under that load the recorder takes {} of a CPU.\n",
        table::estimate(recorder, 2, "%")
    );
    let lost = Estimate::of(rates.iter().map(|rate| (rate[BASELINE] / rate[RECORDED]).ln()));
    let lost = lost.map(|it| it.map(|it| 100.0 - 100.0 * (-it).exp()));
    targets.add("lighttpd's requests a second, short of the baseline's", 3.0, "%", lost);
    targets.add("the recorder's CPU under that load", 2.0, "%", recorder);
    Ok(())
}
