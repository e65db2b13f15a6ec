//! The threads that take turns at running the VMs.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::os::fd::AsFd;
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use opscope_std::{Options, Profiler};

use crate::ledger::{LASTING, Ledger, Memory};
use crate::lua::Lua;

const VMS: usize = 64;
const LASTING_VMS: usize = 8;
const THREADS: u64 = 4;
const FILES: u32 = 16;
/// Each of the other VMs is replaced after about this many chunks.
const LIFE: u32 = 40;
/// The least time for each of a thread's chunks. The analysis keeps every block that it is told of,
/// so this bounds its memory.
const PACE: Duration = Duration::from_millis(20);
const REST: Duration = Duration::from_secs(1);

/// Line 5 makes the tables, line 6 has the only `BXOR`, and `decoy` never runs.
const CHUNK: &str = include_str!("chunk.lua");

struct Shared {
    /// The VMs that no thread is running, each with whether it lasts.
    idle: VecDeque<(Lua, bool)>,
    ledger: Ledger,
}

pub fn run(duration: Duration) -> Result<Ledger> {
    let first = |number: usize| {
        let lasts = number < LASTING_VMS;
        (Lua::new(if lasts { LASTING } else { "passing" }, number.is_multiple_of(2)), lasts)
    };
    let ledger = Ledger { vms: VMS as u64, ..Ledger::default() };
    let shared = &Mutex::new(Shared { idle: (0..VMS).map(first).collect(), ledger });
    let pipe = File::from(std::io::stdout().as_fd().try_clone_to_owned()?);
    let options = Options { counts: true, gc: true, ..Options::default() };
    let recording = Profiler::global().record(pipe, options)?;

    let mut memory = Vec::new();
    for quarter in 0..4 {
        let end = Instant::now() + duration / 4;
        thread::scope(|scope| {
            let seeds = (0..THREADS).map(|thread| quarter * THREADS + thread);
            let workers: Vec<_> =
                seeds.map(|seed| scope.spawn(move || work(shared, seed, end))).collect();
            workers.into_iter().try_for_each(|worker| worker.join().expect("a worker panicked"))
        })?;
        memory.push(rest(&mut shared.lock().unwrap())?);
    }
    recording.stop()?;
    Ok(Ledger { memory, ..std::mem::take(&mut shared.lock().unwrap().ledger) })
}

fn work(shared: &Mutex<Shared>, seed: u64, end: Instant) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(seed);
    while Instant::now() < end {
        let start = Instant::now();
        let (mut lua, lasts) = shared.lock().unwrap().idle.pop_front().context("no VM is idle")?;
        let replaced = !lasts && random.u32(..LIFE) == 0;
        if replaced {
            drop(lua);
            lua = Lua::new("passing", random.bool());
        }
        let (file, turns) = (format!("chunk{}.lua", random.u32(..FILES)), random.u64(..40_000));
        lua.run(&file, &CHUNK.replace("TURNS", &turns.to_string()))?;

        let mut shared = shared.lock().unwrap();
        shared.idle.push_back((lua, lasts));
        shared.ledger.vms += u64::from(replaced);
        shared.ledger.chunks += 1;
        *shared.ledger.turns.entry(file).or_default() += turns;
        drop(shared);
        thread::sleep(PACE.saturating_sub(start.elapsed()));
    }
    Ok(())
}

/// Measures memory with no garbage in the VMs and no backlog for the writer, which would hide a leak.
fn rest(shared: &mut Shared) -> Result<Memory> {
    shared.idle.iter_mut().try_for_each(|(lua, _)| lua.run("rest.lua", "collectgarbage()"))?;
    thread::sleep(REST);
    // SAFETY: the call has no arguments, and cannot fail.
    let malloc = unsafe { libc::mallinfo2() };
    let status = fs::read_to_string("/proc/self/status")?;
    let bytes = |key| -> Result<u64> {
        let line = status.lines().find_map(|line| line.strip_prefix(key)).context(key)?;
        Ok(line.trim().trim_end_matches(" kB").parse::<u64>()? << 10)
    };
    let allocated = (malloc.uordblks + malloc.hblkhd) as u64;
    Ok(Memory { allocated, resident: bytes("VmRSS:")?, peak: bytes("VmHWM:")? })
}
