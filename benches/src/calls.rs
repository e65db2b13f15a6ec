//! The nanoseconds of each call, through Rust, C and Lua.

mod loops;

use std::io;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use opscope_std::{Deaths, Event, Options, Profiler};

use self::loops::{Loop, Subject};
use crate::bench::{self, Bench, Start};
use crate::comparison::Comparison;
use crate::configuration::{Configuration, Delivery, Output, Unit};
use crate::selection::Selection;
use crate::statistics::Estimate;
use crate::table::{self, Table};
use crate::targets::Targets;
use crate::workload;

/// The least time of one timed loop.
const BATCH: Duration = Duration::from_millis(10);

struct Call {
    what: &'static str,
    rust: Loop,
    c: Loop,
    lua: Lua,
}

enum Lua {
    /// A case of `scripts/calls.lua`, and how it is recorded.
    Script(&'static str, &'static Configuration),
    Host(Loop),
}

const CALLS: [Call; 8] = {
    use loops::*;
    const fn call(what: &'static str, rust: Loop, c: Loop, lua: Lua) -> Call {
        Call { what, rust, c, lua }
    }
    [
        call("publish", publish, c_publish, Lua::Script("publish", &SAMPLING)),
        call("guard a host call", guard, c_guard, Lua::Script("guard", &SAMPLING)),
        call("set or clear a flag", flag, c_flag, Lua::Script("flag", &SAMPLING)),
        call("set and restore a label", label, c_label, Lua::Script("label", &SAMPLING)),
        call("count", count, c_count, Lua::Script("count", &COUNTING)),
        call(GC_EVENT, gc_event, c_gc_event, Lua::Script("event", &TRACING)),
        call("register and retire code", register, c_register, Lua::Script("register", &SAMPLING)),
        call("create and drop a VM", create_vm, c_create_vm, Lua::Host(create_lua_state)),
    ]
};
const GC_EVENT: &str = "GC event";

/// The script prints how many calls it made.
const MADE: Output = Output::new(Unit::Call, |_, run| {
    Ok(Delivery { units: run.stdout.trim().parse()?, recorded: None })
});

static BASELINE: Configuration =
    Configuration::plain("baseline", "{baseline} scripts/calls.lua {name} {scale}").giving(MADE);
static IDLE: Configuration =
    BASELINE.versus("not-recording", "{hooked} scripts/calls.lua {name} {scale}");
static SAMPLING: Configuration = BASELINE
    .versus("sampling", "{opscope} lua --quiet -o {recording} scripts/calls.lua {name} {scale}");
static COUNTING: Configuration = BASELINE.versus(
    "counting",
    "{opscope} lua --quiet --counts -o {recording} scripts/calls.lua {name} {scale}",
);
static TRACING: Configuration = BASELINE.versus(
    "tracing",
    "{opscope} lua --quiet --gc -o {recording} scripts/calls.lua {name} {scale}",
);

pub fn run(bench: &Bench, selection: &Selection, _: &mut Targets) -> Result<()> {
    let rounds = selection.rounds_or(5);
    let mut tables = [(); 2].map(|()| Table::new(["Call", "Rust", "C", "Lua"]));
    for call in &CALLS {
        bench::progress(&format!("calls: {}", call.what));
        let time = |run| -> Result<[Option<Estimate>; 2]> {
            let options = Options { gc: call.what == GC_EVENT, ..Options::default() };
            Ok([time(run, None, rounds)?, time(run, Some(options), rounds)?])
        };
        let lua = match call.lua {
            Lua::Host(run) => time(run)?,
            Lua::Script(case, recording) => {
                let (both, case) = ([&IDLE, recording], vec![workload::tuned(case)]);
                let mut results =
                    Comparison::new(bench, both, case, selection.scale, Start::Directly)?;
                results.rounds("calls", rounds)?;
                both.map(|it| results.cost(it, &results.workloads))
            }
        };
        let columns = [time(call.rust)?, time(call.c)?, lua];
        for (state, table) in tables.iter_mut().enumerate() {
            let cells = columns.map(|column| {
                let is_long = column[state].is_some_and(|it| it.value >= 100.0);
                table::estimate(column[state], if is_long { 0 } else { 2 }, "")
            });
            table.row([call.what.into()].into_iter().chain(cells));
        }
    }
    bench::progress("");
    tables[0].print(
        "Nanoseconds a call without a recording, with 95% intervals. Rust's and C's include the loop. \
         Lua's are over Lua without hooks, except a VM's, which includes the state and its libraries.",
    );
    tables[1].print("The same while recording.");
    Ok(())
}

/// The nanoseconds for each call of a loop.
fn time(run: Loop, options: Option<Options>, rounds: usize) -> Result<Option<Estimate>> {
    let profiler = Profiler::global();
    let recording = options.map(|options| profiler.record(io::sink(), options)).transpose()?;
    let space = profiler.code_space(["NOTHING"]);
    let (vm, code) = (space.vm("timed"), space.register(loops::description())?);
    let tracing = vm.start_trace(Deaths::Explicit);
    ensure!(tracing == options.is_some_and(|it| it.gc), "the GC trace did not start");
    vm.trace(Event::Kind { kind: 0, size: 0, name: b"object" });
    vm.publish(vm.enter(&code).sample(0));
    let subject = Subject { counts: vm.counts(&code, loops::INSTRUCTIONS), space, code, vm };

    let batch = |calls| {
        let start = Instant::now();
        run(&subject, calls);
        start.elapsed()
    };
    let calls = (4..32).map(|power| 1 << power).find(|&calls| batch(calls) >= BATCH);
    let calls = calls.unwrap_or(1 << 31);
    let times = Estimate::of((0..rounds).map(|_| batch(calls).as_nanos() as f64 / calls as f64));
    recording.map(|recording| recording.stop()).transpose()?;
    Ok(times)
}
