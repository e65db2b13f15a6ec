//! The CPU that `opscope top` takes, on a recording that has just begun and on an hour's.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::FromRawFd;
use std::time::{Duration, Instant};
use std::{ptr, thread};

use anyhow::{Result, ensure};

use crate::bench::{self, Bench};
use crate::process::{self, Background};
use crate::selection::Selection;
use crate::statistics::Estimate;
use crate::table::{self, Table};
use crate::targets::Targets;
use crate::workload::{LUACHECK, RECORDS};
use crate::{footprint, reading, replay};

/// The last minute is written in so many pieces, so the figure is a mean over a segment's life.
const PIECES: usize = 100;
const PIECE_TIME: Duration = Duration::from_millis(200);

pub fn run(bench: &Bench, selection: &Selection, targets: &mut Targets) -> Result<()> {
    let script = if LUACHECK.is_installed(bench) { LUACHECK } else { RECORDS }.script();
    let mut table = Table::new(["Rate", "Recorded", "File", "CPU", "Memory", "Screens a second"]);
    let (minute, long) = ("{scratch}/minute.opscope", bench.expand("{scratch}/long.opscope"));
    for hz in [1_000, 10_000] {
        // Just short of the length at which a second segment would begin.
        reading::record(
            bench,
            &format!("--hz {hz} {script}"),
            59.9 * selection.scale.min(1.0),
            minute,
        )?;
        let mut shares = Vec::new();
        for minutes in [3, 60] {
            bench::progress(&format!("top: {minutes} minutes at {hz} Hz"));
            replay::repeat(&bench.expand(minute), minutes, &long)?;
            let bytes = fs::read(&long)?;
            let (cpu, memory, screens) = watch(bench, &bytes, bytes.len() / minutes as usize)?;
            table.row([
                format!("{} kHz", hz / 1000),
                format!("{minutes} minutes"),
                format!("{:.1} MiB", bytes.len() as f64 / f64::from(1 << 20)),
                table::percent(Some(cpu)),
                format!("{memory:.0} MiB"),
                format!("{screens:.1}"),
            ]);
            shares.push(cpu);
        }
        let what = format!("`top`'s CPU on an hour at {} kHz, against 3 minutes", hz / 1000);
        targets.add(&what, 1.5, "x", Some(Estimate::point(shares[1] / shares[0])));
    }
    bench::progress("");
    table.print(&format!("`opscope top` on a growing recording of `{script}`."));
    Ok(())
}

/// Runs `top` while the last `growth` bytes of a recording are written. Returns its share of a CPU
/// with its start, its peak MiB, and how many screens it drew in a second.
fn watch(bench: &Bench, recording: &[u8], growth: usize) -> Result<(f64, f64, f64)> {
    let (old, new) = recording.split_at(recording.len() - growth);
    let mut file = File::create(bench.expand("{scratch}/live.opscope"))?;
    file.write_all(old)?;
    let (mut screen, terminal) = open_terminal()?;
    let mut command = bench.command("{opscope} top {scratch}/live.opscope")?;
    let (start, top) =
        (Instant::now(), Background::start(command.stdin(terminal.try_clone()?).stdout(terminal))?);
    drop(command);
    let drawn = thread::spawn(move || {
        let mut drawn = Vec::new();
        // This ends with an error once the terminal is closed.
        let _ = screen.read_to_end(&mut drawn);
        String::from_utf8_lossy(&drawn).into_owned()
    });
    for piece in new.chunks(growth.div_ceil(PIECES)) {
        file.write_all(piece)?;
        thread::sleep(PIECE_TIME);
    }
    let (cpu, seconds) = (process::cpu_seconds(top.id())?, start.elapsed().as_secs_f64());
    let memory = footprint::figure(top.id(), "status", "VmHWM:").map_or(f64::NAN, f64::from);
    drop(top);
    let drawn = drawn.join().expect("the reader does not panic");
    ensure!(drawn.contains("Live") && drawn.contains("Callers"), "top showed no profile");
    // Each screen ends by hiding the cursor.
    Ok((cpu / seconds, memory / 1024.0, drawn.matches("\x1b[?25l").count() as f64 / seconds))
}

/// The two ends of a pseudo-terminal: the screen's, and the program's.
fn open_terminal() -> Result<(File, File)> {
    let mut size = libc::winsize { ws_row: 40, ws_col: 120, ws_xpixel: 0, ws_ypixel: 0 };
    let (mut screen, mut program) = (-1, -1);
    // SAFETY: the call reads `size` and writes two new descriptors, which nothing else owns.
    unsafe {
        let status = libc::openpty(
            &mut screen,
            &mut program,
            ptr::null_mut(),
            ptr::null_mut(),
            &raw mut size,
        );
        ensure!(status == 0, io::Error::last_os_error());
        Ok((File::from_raw_fd(screen), File::from_raw_fd(program)))
    }
}
