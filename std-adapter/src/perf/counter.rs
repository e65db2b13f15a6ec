//! An event as `perf_event_open` counts it.
//!
//! Each is opened alone: a group counts only while all its members fit the processor at once.

#[cfg(test)]
mod tests;

use std::io;
use std::os::fd::AsRawFd;

use perf_event::events::{Event, Hardware, Software};
use perf_event::{Builder, Counter};

use super::{PerfEvent, Source, Tally, Unmeasured};

pub(super) fn open(event: PerfEvent, thread: Option<u32>) -> Result<Box<dyn Source>, Unmeasured> {
    let kind: Event = match event {
        PerfEvent::CpuCycles => Hardware::CPU_CYCLES.into(),
        PerfEvent::Instructions => Hardware::INSTRUCTIONS.into(),
        PerfEvent::CacheReferences => Hardware::CACHE_REFERENCES.into(),
        PerfEvent::CacheMisses => Hardware::CACHE_MISSES.into(),
        PerfEvent::BranchInstructions => Hardware::BRANCH_INSTRUCTIONS.into(),
        PerfEvent::BranchMisses => Hardware::BRANCH_MISSES.into(),
        PerfEvent::BusCycles => Hardware::BUS_CYCLES.into(),
        PerfEvent::PageFaults => Software::PAGE_FAULTS.into(),
        PerfEvent::MajorPageFaults => Software::PAGE_FAULTS_MAJ.into(),
        PerfEvent::ContextSwitches => Software::CONTEXT_SWITCHES.into(),
        PerfEvent::CpuMigrations => Software::CPU_MIGRATIONS.into(),
    };
    // Hardware events are of user mode, so they mean the same with and without privilege. The
    // others happen in the kernel, and would read a false zero without it.
    let in_kernel = matches!(kind, Event::Software(_));
    let mut builder = Builder::new().kind(kind);
    if let Some(thread) = thread {
        builder = builder.observe_pid(thread as libc::pid_t);
    }
    builder.exclude_kernel(!in_kernel);
    let counter = builder.build()?;
    // SAFETY: `counter` owns the descriptor, and this only sets its flag.
    if unsafe { libc::fcntl(counter.as_raw_fd(), libc::F_SETFD, libc::FD_CLOEXEC) } < 0 {
        return Err(io::Error::last_os_error().into());
    }
    Ok(Box::new(counter))
}

impl Source for Counter {
    fn enable(&mut self, on: bool) -> Result<(), Unmeasured> {
        Ok(if on { Counter::enable(self) } else { self.disable() }?)
    }

    // The crate's own read panics if the kernel reports more time running than enabled.
    fn read(&mut self) -> Result<Tally, Unmeasured> {
        let mut words = [0_u64; 3];
        let size = size_of_val(&words);
        // SAFETY: the descriptor is open, and `words` has room for `size` bytes of any value.
        let read = unsafe { libc::read(self.as_raw_fd(), words.as_mut_ptr().cast(), size) };
        let [count, enabled, running] = words;
        match usize::try_from(read) {
            Ok(read) if read == size => Ok(Tally { count, enabled, running }),
            Ok(_) => Err(Unmeasured::Failed(libc::EIO)),
            Err(_) => Err(io::Error::last_os_error().into()),
        }
    }
}
