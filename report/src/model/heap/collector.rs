//! Pairs the starts and ends of collections and pauses.

use rustc_hash::FxHashMap;

use super::series::Series;
use super::{Collection, Collections, Pause, Pauses};

/// A collection with more than this many inside it is incremental, whatever the trace says.
const MAX_NESTED: usize = 1024;

/// How many pauses had each duration.
///
/// That is exact and small: `n` distinct durations take at least `n² / 2` nanoseconds of pauses.
#[derive(Default)]
pub(super) struct Durations(FxHashMap<u64, u64>);

impl Durations {
    pub(super) fn add(&mut self, other: &Self) {
        other.0.iter().for_each(|(&duration, count)| *self.0.entry(duration).or_default() += count);
    }

    pub(super) fn count(&self) -> u64 {
        self.0.values().sum()
    }

    pub(super) fn summary(&self) -> Option<Pauses> {
        let mut durations = Vec::from_iter(self.0.iter().map(|(&duration, &n)| (duration, n)));
        durations.sort_unstable();
        let count = self.count();
        let percentile = |percent: u64| {
            let (rank, mut reached) = ((count * percent).div_ceil(100), 0);
            durations.iter().find_map(|&(duration, n)| {
                reached += n;
                (reached >= rank).then_some(duration)
            })
        };
        let sums = durations.iter().map(|&(duration, n)| duration.saturating_mul(n));
        let total = sums.fold(0, u64::saturating_add);
        let (median, p99, longest) = (percentile(50)?, percentile(99)?, percentile(100)?);
        Some(Pauses { count, total, median, p99, longest })
    }
}

/// A time, and how long the VM had waited for the writer by then.
#[derive(Clone, Copy, Default)]
struct Moment {
    time: u64,
    stalled: u64,
}

/// A collection under way.
#[derive(Clone, Copy)]
pub(super) struct Open {
    start: Moment,
    /// Whether it started as a major one.
    pub(super) major: bool,
    /// The allocations before it.
    pub(super) allocations: u64,
    /// Whether a pause has overlapped it, so that it is none itself.
    overlapped: bool,
}

#[derive(Default)]
pub(super) struct Collector {
    now: Moment,
    /// The start of the pause under way, and how many starts it has had without an end.
    pause: Moment,
    depth: u64,
    /// The minor collection and the major one.
    open: [Option<Open>; 2],
    /// Collections that are pauses, unless the collection around them turns out to be one.
    nested: Vec<Pause>,
    pub(super) durations: Durations,
    pub(super) pauses: Series<Pause>,
    pub(super) collections: Series<Collection>,
    pub(super) ended: Collections,
}

impl Collector {
    pub(super) fn now(&self) -> u64 {
        self.now.time
    }

    /// Moves the clock, which never goes back.
    pub(super) fn reach(&mut self, time: u64) {
        self.now.time = self.now.time.max(time);
    }

    pub(super) fn stall(&mut self, nanoseconds: u64) {
        self.now.stalled = self.now.stalled.saturating_add(nanoseconds);
    }

    pub(super) fn in_minor_collection(&self) -> bool {
        self.open[0].is_some()
    }

    pub(super) fn start_pause(&mut self) {
        if self.depth == 0 {
            self.pause = self.now;
            self.overlap();
        }
        self.depth += 1;
    }

    pub(super) fn end_pause(&mut self) {
        if self.depth == 1 {
            self.record(self.since(self.pause));
        }
        self.depth = self.depth.saturating_sub(1);
    }

    /// Starts a collection, in place of any of its sort that the VM has given up.
    pub(super) fn start_collection(&mut self, major: bool, allocations: u64) {
        let open = Open { start: self.now, major, allocations, overlapped: self.depth != 0 };
        if self.open[usize::from(major)].replace(open).is_some() {
            self.release_nested();
        }
    }

    /// Ends a collection, which may have started as the other sort, or before the trace.
    pub(super) fn end_collection(&mut self, major: bool) -> Option<Open> {
        *if major { &mut self.ended.major } else { &mut self.ended.minor } += 1;
        let own = self.open[usize::from(major)].take();
        let open = own.or_else(|| self.open[usize::from(!major)].take())?;
        let (start, end) = (open.start.time, self.now());
        self.collections.push(end, Collection { start, end, major });
        if !open.overlapped {
            let around = self.open.iter().flatten().next();
            if around.is_some_and(|around| !around.overlapped) {
                self.nested.push(self.since(open.start));
                if self.nested.len() > MAX_NESTED {
                    self.overlap();
                }
            } else {
                self.nested.retain(|inner| inner.start < start);
                self.release_nested();
                self.record(self.since(open.start));
            }
        }
        Some(open)
    }

    /// Ends the pause under way now, as when a finalizer ends the program.
    pub(super) fn finish_pause(&mut self) {
        self.depth = self.depth.min(1);
        self.end_pause();
    }

    /// Forgets the pauses and collections that have ended.
    pub(super) fn begin_window(&mut self) {
        let Self { now, pause, depth, open, .. } = *self;
        *self = Self { now, pause, depth, open, ..Self::default() };
    }

    /// Forgets what is under way, whose end may be missing.
    pub(super) fn interrupt(&mut self) {
        self.release_nested();
        (self.depth, self.open) = (0, [None; 2]);
    }

    fn overlap(&mut self) {
        self.open.iter_mut().flatten().for_each(|open| open.overlapped = true);
        self.release_nested();
    }

    fn release_nested(&mut self) {
        for pause in std::mem::take(&mut self.nested) {
            self.record(pause);
        }
    }

    fn since(&self, start: Moment) -> Pause {
        let stalled = self.now.stalled - start.stalled;
        Pause { start: start.time, duration: (self.now() - start.time).saturating_sub(stalled) }
    }

    fn record(&mut self, pause: Pause) {
        *self.durations.0.entry(pause.duration).or_default() += 1;
        self.pauses.push(pause.start, pause);
    }
}
