//! The time that a filter keeps of each run.
//!
//! A sample stands for the period that ends at its time. So a window holds the samples after its
//! start and up to its end, and windows that meet share none.

use std::time::Duration;

use crate::model::tables::{Pace, Run};
use crate::model::{Filter, Time};
use crate::{Error, text};

const SECOND: i128 = 1_000_000_000;
const DAY: i128 = 86_400 * SECOND;

/// Part of a run, in nanoseconds since it began.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Window {
    pub(crate) from: u64,
    pub(crate) to: u64,
    /// The run's rate as the first reading found it. A measured one is known only at the run's end.
    pub(super) pace: Option<Pace>,
}

impl Window {
    pub(crate) const ALL: Self = Self { from: 0, to: u64::MAX, pace: None };
    pub(super) const NONE: Self = Self { from: u64::MAX, to: u64::MAX, pace: None };

    /// The part of it that is in the window which `run` was saved as, if it was.
    pub(crate) fn as_saved(self, run: &Run) -> Self {
        let Some((from, to)) = run.saved else { return self };
        Self { from: self.from.max(from), to: self.to.min(to), pace: self.pace.or(run.pace()) }
    }

    /// The time of its first tick and of its last, in base periods.
    pub(crate) fn ticks(self) -> (u64, u64) {
        let last = if self.to == u64::MAX { u64::MAX } else { self.periods_in(self.to) };
        (if self.from == 0 { 0 } else { self.periods_in(self.from).saturating_add(1) }, last)
    }

    /// Whether it has a moment, in nanoseconds.
    pub(crate) fn contains(self, time: u64) -> bool {
        (self.from == 0 || self.from < time) && time <= self.to
    }

    /// Whether it starts or ends between two moments, in nanoseconds.
    pub(crate) fn has_edge_between(self, earlier: u64, later: u64) -> bool {
        [self.from, self.to].iter().any(|&edge| earlier < edge && edge < later)
    }

    /// The part of it that the recording has of `run`.
    pub(crate) fn within(self, run: &Run) -> Option<(u64, u64)> {
        let (first, last) = run.times?;
        let (from, to) = (self.from.max(first), self.to.min(last));
        (from < to).then_some((from, to))
    }

    pub(super) fn periods_in(self, nanos: u64) -> u64 {
        self.pace.map_or(u64::MAX, |pace| pace.periods_in(nanos))
    }
}

/// The window of each run.
pub(super) fn of_runs(filter: &Filter, runs: &[Run]) -> Result<Vec<Window>, Error> {
    let is_absolute = |time: &Time| !matches!(time, Time::SinceStart(_));
    if filter.from.iter().chain(&filter.to).any(is_absolute)
        && runs.iter().any(|it| it.unix_time == 0)
    {
        let why = "it has no time of day; give seconds since it began";
        return Err(Error::cannot_answer(filter, why));
    }
    let [from, to] = bounds(filter, runs);
    let window = |run: &Run| {
        let to = to.map_or(u64::MAX, |to| to.in_run(run));
        let end = to.min(run.times.map_or(0, |(_, last)| last));
        let last = filter.last.map_or(0, |last| end.saturating_sub(nanos(last)));
        let from = from.map_or(0, |from| from.in_run(run)).max(last);
        // A run that is still being recorded grows between the two readings.
        let to = if filter.last.is_some() && !run.ended { end } else { to };
        if from < to { Window { from, to, pace: run.pace() } } else { Window::NONE }
    };
    let windows: Vec<_> = runs.iter().map(window).collect();
    if filter.has_window() && windows.iter().zip(runs).all(|(it, run)| it.within(run).is_none()) {
        return Err(Error::nothing_selected(filter, extent(filter, runs)));
    }
    Ok(windows)
}

fn bounds(filter: &Filter, runs: &[Run]) -> [Option<Bound>; 2] {
    let from = filter.from.as_ref().map(|from| Bound::new(from, runs, None));
    [from, filter.to.as_ref().map(|to| Bound::new(to, runs, from))]
}

/// The time that `runs` cover, if a time of day in `filter` is well outside that. It may have been
/// meant as minutes and seconds.
pub(super) fn missed_by_clock(filter: &Filter, runs: &[Run]) -> Option<String> {
    let ([start, end], slack) = (unix_span(runs), 60 * SECOND);
    let mut times = [&filter.from, &filter.to].into_iter().zip(bounds(filter, runs));
    let is_outside = times.any(|it| match it {
        (Some(Time::OfDay { .. }), Some(Bound::Unix(it))) => it < start - slack || end + slack < it,
        _ => false,
    });
    is_outside.then(|| extent(filter, runs))
}

/// The time that `runs` cover, in the terms that `filter` uses.
fn extent(filter: &Filter, runs: &[Run]) -> String {
    let first = filter.from.iter().chain(&filter.to).find(|it| !matches!(it, Time::SinceStart(_)));
    if let Some(time @ Time::Date { since_1970, .. }) = first {
        let [start, end] = unix_span(runs).map(|it| (it - i128::from(nanos(*since_1970))) / SECOND);
        return format!("the recording is from {start:+} to {end:+} seconds after {time}");
    }
    if let Some(&Time::OfDay { utc_offset, .. }) = first {
        let [start, end] = unix_span(runs).map(|unix| {
            let seconds = (unix / SECOND) as i64;
            let clock =
                (seconds + i64::from(utc_offset(seconds))).rem_euclid((DAY / SECOND) as i64);
            Time::OfDay { clock: Duration::from_secs(clock as u64), utc_offset }
        });
        return format!("the recording is from {start} to {end}");
    }
    let times = || runs.iter().filter_map(|run| run.times);
    let [first, last] = [times().map(|it| it.0).min(), times().map(|it| it.1).max()]
        .map(|time| text::seconds(time.unwrap_or(0)));
    format!("the recording is from {first} to {last} seconds after its start")
}

/// The start and the end of all `runs` together, in nanoseconds since 1970.
fn unix_span(runs: &[Run]) -> [i128; 2] {
    let ends = runs.iter().flat_map(|run| {
        let (first, last) = run.times.unwrap_or_default();
        [first, last].map(|time| i128::from(run.unix_time) + i128::from(time))
    });
    [ends.clone().min().unwrap_or(0), ends.max().unwrap_or(0)]
}

fn nanos(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}

/// A [`Time`] whose day is settled, in nanoseconds.
#[derive(Clone, Copy)]
enum Bound {
    SinceStart(u64),
    Unix(i128),
}

impl Bound {
    /// A time of day is on a day that puts it inside the recording, or else nearest to that. Of several
    /// such days it is on the first that puts it after the time `after`, or else on the last.
    fn new(time: &Time, runs: &[Run], after: Option<Self>) -> Self {
        let (clock, utc_offset) = match *time {
            Time::SinceStart(time) => return Self::SinceStart(nanos(time)),
            Time::Date { since_1970, .. } => return Self::Unix(nanos(since_1970).into()),
            Time::OfDay { clock, utc_offset } => (i128::from(nanos(clock)), utc_offset),
        };
        let offset = |unix: i128| i128::from(utc_offset((unix / SECOND) as i64)) * SECOND;
        let days_around = |unix: i128| {
            let today = (unix + offset(unix)).div_euclid(DAY) * DAY + clock;
            [1, 0, -1].map(|days| today + days * DAY).map(|it| it - offset(it - offset(it)))
        };
        let [start, end] = unix_span(runs);
        let distance = |it: i128| (start - it).max(it - end).max(0);
        let chosen = match after {
            Some(Self::Unix(after)) => {
                days_around(after).into_iter().min_by_key(|&it| (distance(it), it < after, it))
            }
            _ => days_around(end).into_iter().min_by_key(|&it| distance(it)),
        };
        Self::Unix(chosen.unwrap_or(end))
    }

    fn in_run(self, run: &Run) -> u64 {
        match self {
            Self::SinceStart(time) => time,
            Self::Unix(time) => (time - i128::from(run.unix_time)).clamp(0, u64::MAX.into()) as u64,
        }
    }
}
