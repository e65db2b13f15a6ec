//! What the processor and the kernel count for one thread.

#[cfg_attr(
    not(all(
        target_os = "linux",
        any(
            target_arch = "aarch64",
            target_arch = "loongarch64",
            target_arch = "powerpc64",
            target_arch = "riscv64",
            target_arch = "x86",
            target_arch = "x86_64"
        )
    )),
    path = "perf/no_counter.rs"
)]
mod counter;
mod event;
mod reading;
#[cfg(target_os = "linux")]
mod usage;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{fmt, process};

use opscope_format::record::{Measurement, Text};

pub use event::{PerfEvent, PerfEvents};
use reading::Tally;
pub use reading::{PerfCount, Unmeasured};

/// Counts events in the thread that built it, between each [`start`](Self::start) and
/// [`stop`](Self::stop).
///
/// Any thread may call its methods. Each event is measured on its own, so one that the machine
/// lacks or the kernel refuses does not take the others with it.
///
/// ```
/// use opscope_std::{PerfEvent, PerfEvents, PerfMeasurement};
///
/// let measurement = PerfMeasurement::new(PerfEvents::INSTRUCTIONS | PerfEvents::PAGE_FAULTS);
/// measurement.start();
/// std::hint::black_box(vec![1_u8; 1 << 20]);
/// measurement.stop();
///
/// match measurement.read(PerfEvent::Instructions) {
///     Ok(count) => println!("{} instructions", count.value),
///     Err(reason) => println!("instructions: {reason}"),
/// }
/// ```
pub struct PerfMeasurement {
    asked: PerfEvents,
    measured: PerfEvents,
    /// A forked child shares the counters' descriptors, and must not stop them for its parent.
    process: u32,
    state: Mutex<State>,
}

struct State {
    running: bool,
    /// In the order of [`PerfEvent::ALL`].
    gauges: [Result<Gauge, Unmeasured>; PerfMeasurement::NUM_MEASURABLE_EVENTS],
}

/// Something that counts one event for the thread that opened it.
trait Source: Send {
    /// Lets it count, or frees the hardware for others. Some sources always count.
    fn enable(&mut self, _on: bool) -> Result<(), Unmeasured> {
        Ok(())
    }

    /// What it has counted in all.
    fn read(&mut self) -> Result<Tally, Unmeasured>;
}

struct Gauge {
    source: Box<dyn Source>,
    /// The source's reading when the running interval began.
    began: Tally,
    /// The finished intervals. A failure in any of them stays until a reset.
    total: Result<Tally, Unmeasured>,
}

impl Gauge {
    fn open(event: PerfEvent, thread: Option<u32>) -> Result<Self, Unmeasured> {
        let source = counter::open(event, thread);
        #[cfg(target_os = "linux")]
        let source = source.or_else(|reason| usage::open(event, thread).ok_or(reason));
        Ok(Self { source: source?, began: Tally::default(), total: Ok(Tally::default()) })
    }

    fn begin_interval(&mut self) {
        match self.source.read() {
            Ok(now) => self.began = now,
            Err(reason) => self.total = Err(reason),
        }
    }

    fn enable(&mut self, on: bool) {
        self.total = self.source.enable(on).and(self.total);
    }

    fn total_with_interval(&mut self) -> Result<Tally, Unmeasured> {
        Ok(self.total?.plus_interval(self.began, self.source.read()?))
    }
}

impl PerfMeasurement {
    /// How many kinds of event there are.
    pub const NUM_MEASURABLE_EVENTS: usize = PerfEvent::ALL.len();

    /// A stopped measurement of `events` in the calling thread, with totals of zero.
    pub fn new(events: PerfEvents) -> Self {
        Self::of_thread(events, None)
    }

    /// The same for the first thread of another process, or with `None` for the calling thread.
    pub(crate) fn of_thread(events: PerfEvents, thread: Option<u32>) -> Self {
        let gauges = PerfEvent::ALL.map(|event| {
            if events.contains(event.into()) {
                Gauge::open(event, thread)
            } else {
                Err(Unmeasured::NotAsked)
            }
        });
        let opened = PerfEvent::ALL.into_iter().filter(|&event| gauges[event as usize].is_ok());
        Self {
            asked: events,
            measured: opened.map(PerfEvents::from).collect(),
            process: process::id(),
            state: Mutex::new(State { running: false, gauges }),
        }
    }

    /// Whether this thread, with its present privileges, can measure any event.
    pub fn can_measure_something() -> bool {
        PerfEvent::ALL.into_iter().any(|event| Gauge::open(event, None).is_ok())
    }

    /// The events that it was built with.
    pub fn events_asked(&self) -> PerfEvents {
        self.asked
    }

    /// Those of its events that can be measured here.
    pub fn events_measured(&self) -> PerfEvents {
        self.measured
    }

    /// Begins an interval, unless one is running.
    pub fn start(&self) {
        if let Some(mut state) = self.state().filter(|state| !state.running) {
            state.running = true;
            // Two passes here and in `stop`, so that no counter sees another being read.
            state.gauges.iter_mut().flatten().for_each(Gauge::begin_interval);
            state.gauges.iter_mut().flatten().rev().for_each(|gauge| gauge.enable(true));
        }
    }

    /// Adds the running interval, if there is one, to the totals.
    pub fn stop(&self) {
        if let Some(mut state) = self.state().filter(|state| state.running) {
            state.running = false;
            state.gauges.iter_mut().flatten().for_each(|gauge| gauge.enable(false));
            for gauge in state.gauges.iter_mut().flatten() {
                gauge.total = gauge.total_with_interval();
            }
        }
    }

    /// Sets the totals to zero. A running interval goes on from zero too.
    pub fn reset(&self) {
        let Some(mut state) = self.state() else { return };
        let running = state.running;
        for gauge in state.gauges.iter_mut().flatten() {
            gauge.total = Ok(Tally::default());
            if running {
                gauge.begin_interval();
                gauge.enable(true);
            }
        }
    }

    /// The total of `event`, with the running interval so far.
    ///
    /// # Errors
    ///
    /// If the event was not measured; the error's text gives the reason and the remedy.
    pub fn read(&self, event: PerfEvent) -> Result<PerfCount, Unmeasured> {
        let mut state = self.state().ok_or(Unmeasured::Forked)?;
        let running = state.running;
        let gauge = state.gauges[event as usize].as_mut().map_err(|reason| *reason)?;
        if running { gauge.total_with_interval() } else { gauge.total }?.estimate()
    }

    /// Gives `put` a record for each event that was asked for, with its total or why it has none.
    pub(crate) fn records(&self, mut put: impl FnMut(Measurement<'_>)) {
        for event in PerfEvent::ALL.into_iter().filter(|&it| self.asked.contains(it.into())) {
            let reading = self.read(event);
            let reason = reading.err().map(|reason| reason.to_string()).unwrap_or_default();
            put(Measurement {
                event: Text(event.name().as_bytes()),
                value: reading.ok().map(|count| count.value),
                scaled: reading.is_ok_and(|count| count.scaled),
                reason: Text::limited(reason.as_bytes()),
            });
        }
    }

    fn state(&self) -> Option<MutexGuard<'_, State>> {
        (process::id() == self.process)
            .then(|| self.state.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl fmt::Debug for PerfMeasurement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PerfMeasurement").field("measured", &self.measured).finish_non_exhaustive()
    }
}
