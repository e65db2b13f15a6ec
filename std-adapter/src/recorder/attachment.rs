//! Linux: starts and ends a recording from outside a program that takes no part in that.
//!
//! The program has no thread of ours, and its VMs may be blocked, or in a loop without safepoints. So
//! the recorder itself does what the program otherwise does under its locks. It becomes the reader of
//! each arena through that arena's [gate](opscope_core::journal::Gate), changes the settings, and
//! raises a request for each VM. The caller has claimed the region's header.

use std::io;
use std::time::{Duration, Instant};

use super::journal::{Event, Reader};
use crate::handover::PATIENCE;
use crate::region::layout::{Seat, WalkRing, Wants};
use crate::region::{Offset, Region, SHARDS};

/// Makes the caller the reader of all journals, from their start.
fn pass_gates(region: &Region) -> io::Result<()> {
    let (header, start) = (region.header(), Instant::now());
    for (shard, gate) in header.gates.iter().enumerate() {
        while !gate.enter([&header.rosters[shard], &header.journals[shard]]) {
            if start.elapsed() > PATIENCE {
                let cause = "it is stopped in the middle of loading code; try again once it runs";
                return Err(io::Error::new(io::ErrorKind::TimedOut, cause));
            }
            std::thread::sleep(Duration::from_micros(50));
        }
    }
    Ok(())
}

/// Clears what an earlier recorder has left, and lets the caller read the journals.
pub(super) fn enter(region: &Region) -> io::Result<()> {
    let header = region.header();
    // A new serial number disowns the rings of GC events that a killed recorder has left.
    header.settings.change(Wants::empty().bits());
    for word in [&header.sampler_rests, &header.unrecorded_children, &header.announced_children] {
        word.set(0);
    }
    for (shard, at) in header.walk_rings.iter().enumerate() {
        let ring = region.arena(shard).entry::<WalkRing>(Offset(at.get()));
        ring.inspect(|ring| ring.ends.replace_consumer());
    }
    pass_gates(region)
}

/// Makes the VMs follow `wants` from their next safepoints. No reader may have acknowledged a death
/// and still be reading.
pub(super) fn ask(region: &Region, wants: Wants) -> io::Result<()> {
    region.header().settings.change(wants.bits());
    // A VM is made behind its gate. So it is in its roster by now, or else it finds the new settings.
    pass_gates(region)?;
    for shard in 0..SHARDS {
        let (arena, mut roster) = (region.arena(shard), Reader::<()>::default());
        while let Ok(Some(event)) = roster.next(arena, &region.header().rosters[shard]) {
            if let Event::Birth(at, _) = event {
                arena.entry::<Seat>(at).into_iter().for_each(Seat::bring_to_check);
            }
        }
    }
    Ok(())
}

/// The folder and the arguments of a process, as its [entry](crate::region::layout::Process) would have them.
pub(super) fn identity(pid: u32) -> Vec<u8> {
    let folder = std::fs::read_link(format!("/proc/{pid}/cwd")).unwrap_or_default();
    let arguments = std::fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    [folder.as_os_str().as_encoded_bytes(), &arguments].join(&0)
}
