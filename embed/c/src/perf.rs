//! Hardware and kernel counters.

#![expect(dead_code, reason = "the constants are for the header")]

use std::mem::MaybeUninit;

use opscope_std::{PerfEvent, PerfEvents, PerfMeasurement, Recording};

use crate::arguments::given;
use crate::status::{Status, ask, bad, failed, free, guard, make};

/// Processor cycles.
pub const OPSCOPE_PERF_CPU_CYCLES: u32 = 1 << 0;
/// Machine instructions retired.
pub const OPSCOPE_PERF_INSTRUCTIONS: u32 = 1 << 1;
/// Accesses to a cache, on most processors the last level.
pub const OPSCOPE_PERF_CACHE_REFERENCES: u32 = 1 << 2;
/// Those of them that missed.
pub const OPSCOPE_PERF_CACHE_MISSES: u32 = 1 << 3;
/// Branches retired.
pub const OPSCOPE_PERF_BRANCH_INSTRUCTIONS: u32 = 1 << 4;
/// Those of them that were mispredicted.
pub const OPSCOPE_PERF_BRANCH_MISSES: u32 = 1 << 5;
/// Bus cycles.
pub const OPSCOPE_PERF_BUS_CYCLES: u32 = 1 << 6;
/// Page faults, minor and major.
pub const OPSCOPE_PERF_PAGE_FAULTS: u32 = 1 << 7;
/// Page faults that waited for a disk.
pub const OPSCOPE_PERF_MAJOR_PAGE_FAULTS: u32 = 1 << 8;
/// The times that the thread left its CPU.
pub const OPSCOPE_PERF_CONTEXT_SWITCHES: u32 = 1 << 9;
/// The times that the thread moved to another CPU.
pub const OPSCOPE_PERF_CPU_MIGRATIONS: u32 = 1 << 10;
/// Every event.
pub const OPSCOPE_PERF_ALL: u32 = 0x7ff;
/// How many kinds of event there are.
pub const OPSCOPE_PERF_NUM_MEASURABLE_EVENTS: usize = 11;

/// The total of an event.
#[repr(C)]
pub struct PerfCount {
    /// How often it happened.
    pub value: u64,
    /// Whether that is scaled up from the part of the time that the event had a counter.
    pub scaled: bool,
}

/// Whether this thread, with its present privileges, can measure any event.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_perf_can_measure_something() -> bool {
    ask(|| Ok(PerfMeasurement::can_measure_something()))
}

/// A stopped measurement, in the calling thread, of a mask of `OPSCOPE_PERF_` events.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_perf_new(events: u32) -> Option<Box<PerfMeasurement>> {
    let unknown = || bad(format_args!("the mask {events:#x} has bits that are no events"));
    make(|| PerfEvents::from_bits(events).map(PerfMeasurement::new).ok_or_else(unknown))
}

/// Frees a measurement.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_perf_free(perf: Option<Box<PerfMeasurement>>) {
    free(perf);
}

/// Those of its events that can be measured here.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_perf_events_measured(perf: Option<&PerfMeasurement>) -> u32 {
    ask(|| Ok(given(perf, "perf")?.events_measured().bits()))
}

/// Begins an interval, unless one is running.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_perf_start(perf: Option<&PerfMeasurement>) -> Status {
    guard(|| given(perf, "perf").map(PerfMeasurement::start))
}

/// Adds the running interval, if there is one, to the totals.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_perf_stop(perf: Option<&PerfMeasurement>) -> Status {
    guard(|| given(perf, "perf").map(PerfMeasurement::stop))
}

/// Sets the totals to zero. A running interval goes on from zero too.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_perf_reset(perf: Option<&PerfMeasurement>) -> Status {
    guard(|| given(perf, "perf").map(PerfMeasurement::reset))
}

/// Gives the total of one event. If it was not measured this is `OPSCOPE_FAILED`, and
/// `opscope_error` has the reason and the remedy.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_perf_read(
    perf: Option<&PerfMeasurement>,
    event: u32,
    count: Option<&mut MaybeUninit<PerfCount>>,
) -> Status {
    guard(|| {
        let (perf, count) = (given(perf, "perf")?, given(count, "count")?);
        let known = PerfEvent::ALL.into_iter().find(|&it| PerfEvents::from(it).bits() == event);
        let event = known.ok_or_else(|| bad(format_args!("{event:#x} is not one event")))?;
        let opscope_std::PerfCount { value, scaled } = perf.read(event).map_err(failed)?;
        count.write(PerfCount { value, scaled });
        Ok(())
    })
}

/// Adds the totals of `perf` to a recording, whose report sums all that are added.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_add_measurement(
    recording: Option<&Recording>,
    perf: Option<&PerfMeasurement>,
) -> Status {
    guard(|| {
        given(recording, "recording")?.add_measurement(given(perf, "perf")?);
        Ok(())
    })
}
