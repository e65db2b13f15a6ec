//! The division of the selected time into slices, for a timeline.

use super::Window;
use crate::model::tables::{Run, SliceTicks};

/// Equal slices of the time since each run began, which cover all windows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Slices {
    /// The start of the first and the length of each, in nanoseconds. Both are round numbers.
    pub(crate) start: u64,
    pub(crate) nanos: u64,
    pub(crate) count: u16,
}

impl Slices {
    /// There are at most about this many, and fewer where over a hundred runs each have their own.
    const MOST: u64 = 250;

    pub(super) fn new(windows: &[Window], runs: &[Run]) -> Self {
        let spans = || windows.iter().zip(runs).filter_map(|(window, run)| window.within(run));
        let from = spans().map(|(from, _)| from).min().unwrap_or(0);
        let to = spans().map(|(_, to)| to).max().unwrap_or(0);
        // A slice that is shorter than a period would be empty as often as not.
        let period = runs.iter().map(|run| run.time_of(1)).max().unwrap_or(0);
        let most = (100 * Self::MOST / runs.len().max(1) as u64).clamp(Self::MOST / 10, Self::MOST);
        let shortest = ((to - from) / most).max(period);
        let mut round = (6..19).flat_map(|power| [1, 2, 5].map(|digit| digit * 10u64.pow(power)));
        let nanos = round.find(|&nanos| nanos >= shortest).unwrap_or(shortest);
        let start = from / nanos * nanos;
        Self { start, nanos, count: (to - start).div_ceil(nanos).max(1) as u16 }
    }

    /// The slice of a tick of the run with this `window`, and the time of that slice's last tick. Both
    /// times are in base periods.
    pub(crate) fn find(self, window: Window, time: u64) -> (u16, u64) {
        let nanos = window.pace.map_or(0, |pace| pace.time_of(time.saturating_sub(1)));
        let near = (nanos.saturating_sub(self.start) / self.nanos).min(u64::from(self.count) - 1);
        let mut slices =
            (near as u16..self.count).map(|slice| (slice, self.last_tick(window, slice)));
        slices.find(|&(_, last)| time <= last).unwrap_or((self.count - 1, u64::MAX))
    }

    fn last_tick(self, window: Window, slice: u16) -> u64 {
        match slice + 1 {
            next if next == self.count => u64::MAX,
            next => window.periods_in(self.start + u64::from(next) * self.nanos),
        }
    }

    /// Adds ticks of one slice to their run's `counts`. The first of them is at `time`.
    pub(crate) fn count_ticks(
        self,
        counts: &mut Vec<SliceTicks>,
        window: Window,
        (slice, time): (u16, u64),
        (taken, late): (u64, u64),
    ) {
        counts.resize(counts.len().max(usize::from(slice) + 1), SliceTicks::default());
        let count = &mut counts[usize::from(slice)];
        (count.taken, count.late) = (count.taken + taken, count.late.saturating_add(late));
        for slice in (1..=slice).rev().take_while(|_| late != 0) {
            let inside = time.saturating_sub(1).saturating_sub(self.last_tick(window, slice - 1));
            let Some(before @ 1..) = late.checked_sub(inside) else { break };
            let count = &mut counts[usize::from(slice)];
            count.late_before = count.late_before.saturating_add(before);
        }
    }
}
