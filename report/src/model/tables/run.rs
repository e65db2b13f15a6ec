//! Runs and their VMs: where one ends and the next begins, and what each has lost.

use std::collections::BTreeMap;

use opscope_format::packet::{Contents, Header};
use opscope_format::record::{Lost, Record, Rounds, Segment};

use super::{ProcessId, Reading, RunId, SpaceId, Tables};
use crate::text;

const NANOS: u64 = 1_000_000_000;

/// One recording session of one program. Times are nanoseconds since it began.
#[derive(Debug, Default)]
pub struct Run {
    /// The program's name.
    pub program: String,
    /// The process id, or 0.
    pub process: u32,
    /// When it began, in nanoseconds since 1970, or 0 if that is not known.
    pub unix_time: u64,
    /// The sampling rate asked for: 0 if sampling was off, `None` if that record is lost. It is
    /// only nominal in a run that is [ticked by hand](Self::by_hand).
    pub hz: Option<u32>,
    /// The time that a sample of one base period stands for, or 0 if the rate is not known. It is
    /// stretched to cover the ticks that a late sampler missed, where no sample stands for them.
    pub period: u64,
    /// For each slice of time, what the period of a window depends on, if the reader kept slices.
    pub(crate) slice_ticks: Vec<SliceTicks>,
    /// Whether it tells waiting from running.
    pub waiting: bool,
    /// Whether the recording has its beginning.
    pub began: bool,
    /// Whether the recording has its end.
    pub ended: bool,
    /// Whether the recorder drops its oldest segments to bound the file.
    pub bounded: bool,
    /// Whether a recorder is still writing it.
    pub live: bool,
    /// The start and end of the window that it was saved as, if it is one.
    pub(crate) saved: Option<(u64, u64)>,
    /// The first and last times in the recording.
    pub times: Option<(u64, u64)>,
    /// The time that its VMs' threads spent on a CPU.
    pub cpu: Reading,
    /// The time that they spent in the run queue.
    pub preempted: Reading,
    /// The CPU time of the sampling thread.
    pub sampler_cpu: Option<u64>,
    /// The CPU time of the writing thread.
    pub writer_cpu: Option<u64>,
    /// How many of its packets are missing or unreadable.
    pub lost_packets: u64,
    /// What its code spaces had no room for.
    pub losses: Losses,
    /// Its hardware and kernel counters, of which several may have one name.
    pub(crate) measurements: Vec<Measurement>,
    next_sequence: Option<u16>,
    /// How many packets of text have come since the last packet of another kind.
    text_packets: u16,
    /// The time of its last `Begin`, and its last records of two other kinds.
    last_begin: u64,
    segment: Option<Segment>,
    pub(crate) rounds: Option<Rounds>,
    /// Whether its only record so far is the `Segment` before its true beginning.
    opening: bool,
}

impl Run {
    /// Whether all that was meant to be kept of it is there, up to its end.
    pub fn complete(&self) -> bool {
        (self.began || self.bounded) && self.ended && self.lost_packets == 0
    }

    /// Whether some of its time is left out on purpose, by a bound on its file or as a saved window.
    pub fn is_part(&self) -> bool {
        self.saved.is_some() || self.bounded && !self.began
    }

    /// Narrows its times to the window that it was saved as, once it is read.
    pub(super) fn close(&mut self) {
        if let Some(((from, to), (first, last))) = self.saved.zip(self.times) {
            let first = first.max(from);
            self.times = Some((first, last.min(to).max(first)));
        }
    }

    /// How much of its time the recording covers.
    pub fn nanos(&self) -> u64 {
        self.times.map_or(0, |(first, last)| last - first)
    }

    /// Whether the program ticked it by hand with no declared rate, so that its rate is measured.
    pub fn by_hand(&self) -> bool {
        self.rounds.is_some()
    }

    /// The base periods in a second, if it was sampled at a known rate.
    pub fn rate(&self) -> Option<f64> {
        self.pace().map(|Pace { nanos, periods }| periods as f64 * (NANOS as f64 / nanos as f64))
    }

    /// How many nanoseconds so many base periods take, or 0 if the rate is not known.
    pub(crate) fn time_of(&self, periods: u64) -> u64 {
        self.pace().map_or(0, |pace| pace.time_of(periods))
    }

    pub(crate) fn pace(&self) -> Option<Pace> {
        let declared = self.hz.filter(|&hz| hz != 0).map(|hz| (NANOS, hz.into()));
        let (nanos, periods) = self.rounds.map(|it| (it.time, it.rounds)).or(declared)?;
        Some(Pace { nanos, periods })
    }

    pub(crate) fn end(&self) -> RunEnd {
        let time = self.times.map_or(0, |(_, last)| last);
        RunEnd { time, is_recorded: self.ended, rounds: self.rounds }
    }

    pub(crate) fn has_segments(&self) -> bool {
        self.segment.is_some()
    }

    /// Whether `record` can belong to this run.
    fn goes_on_with(&self, record: &Record<'_>) -> bool {
        match record {
            _ if self.ended => false,
            // A clock that has gone back means a restart whose first packet is lost.
            Record::Begin(begin) => self.opening || begin.repeat && self.last_begin <= begin.time,
            // A run has one base period, so a segment at another rate is read as another run.
            Record::Segment(next) => {
                let follows = |last: Segment| last.number < next.number && last.hz == next.hz;
                next.number != 0 && self.segment.is_none_or(follows)
            }
            _ => true,
        }
    }

    fn reach(&mut self, time: u64) {
        let (first, last) = self.times.unwrap_or((if self.began { 0 } else { time }, time));
        self.times = Some((first, last.max(time)));
    }
}

/// The base periods of all of a run's VMs in one slice of time.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct SliceTicks {
    /// Those that have a tick.
    pub(crate) taken: u64,
    /// Those that a late sampler missed just before these ticks, and that no tick covers.
    pub(crate) late: u64,
    /// Those before the slice's start that are in its `late`, or in a later slice's.
    pub(crate) late_before: u64,
}

/// What a run's last segment says of the whole run.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RunEnd {
    time: u64,
    is_recorded: bool,
    rounds: Option<Rounds>,
}

/// Some nanoseconds, and the base periods in them. Neither is 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Pace {
    nanos: u64,
    periods: u64,
}

impl Pace {
    /// How many nanoseconds so many base periods take.
    pub(crate) fn time_of(self, periods: u64) -> u64 {
        let nanos = u128::from(periods) * u128::from(self.nanos) / u128::from(self.periods);
        nanos.try_into().unwrap_or(u64::MAX)
    }

    /// The nearest whole number of base periods in so many nanoseconds.
    pub(crate) fn periods_in(self, nanos: u64) -> u64 {
        let (length, periods) = (u128::from(self.nanos), u128::from(self.periods));
        ((u128::from(nanos) * periods + length / 2) / length).try_into().unwrap_or(u64::MAX)
    }
}

/// A VM in one run.
#[derive(Debug)]
pub struct Vm {
    /// The number by which people know it: its place in the recording, from 1.
    pub number: usize,
    /// Its name, which other VMs may have too.
    pub name: String,
    /// Its run.
    pub run: RunId,
    /// Its process, if the recording tells.
    pub process: Option<ProcessId>,
    /// The space of its code, unless its definition is lost.
    pub space: Option<SpaceId>,
    /// The names of its flags, by number.
    pub flag_names: BTreeMap<u8, String>,
    /// What its rings had no room for.
    pub losses: Losses,
}

impl Vm {
    pub(super) fn new(run: RunId, number: usize) -> Self {
        let (process, space, flag_names, losses) = Default::default();
        Self { number, name: "[unknown]".into(), run, process, space, flag_names, losses }
    }
}

/// What the recorder counted and could not keep; see [`Lost`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Losses {
    /// Ticks.
    pub ticks: u64,
    /// Walks.
    pub walks: u64,
    /// GC events.
    pub heap_events: u64,
    /// Registrations and patches.
    pub code: u64,
}

impl Losses {
    pub(super) fn add(&mut self, lost: Lost, count: u64) {
        let total = match lost {
            Lost::Ticks => &mut self.ticks,
            Lost::Walks => &mut self.walks,
            Lost::HeapEvents => &mut self.heap_events,
            Lost::Code => &mut self.code,
        };
        *total = total.saturating_add(count);
    }
}

/// One reading of a [`Counter`](crate::Counter), whose fields these are.
#[derive(Debug)]
pub(crate) struct Measurement {
    pub(crate) event: String,
    pub(crate) value: Option<u64>,
    pub(crate) scaled: bool,
    pub(crate) reason: String,
}

impl Tables {
    /// The run being read.
    pub(crate) fn current_run(&mut self) -> RunId {
        if !std::mem::replace(&mut self.is_in_run, true) {
            let began = self.skipped_from.is_some_and(|first| first.number == 0);
            let times = self.skipped_from.map(|first| (first.time, first.time));
            self.runs.push(Run { began, times, ..Run::default() });
        }
        RunId::at(self.runs.len() - 1)
    }

    /// The latest time in the run being read.
    pub(crate) fn time(&self) -> u64 {
        self.open_run().map_or(0, |run| run.end().time)
    }

    /// Leaves out the rest of the run being read.
    pub(crate) fn skip_to(&mut self, end: RunEnd) {
        let run = self.current_run();
        let run = &mut self.runs[run.index()];
        run.reach(end.time);
        (run.ended, run.rounds) = (end.is_recorded, end.rounds);
    }

    /// Whether any run is a saved window, for which totals for a whole run or process do not hold.
    pub(crate) fn has_saved_window(&self) -> bool {
        self.runs.iter().any(|run| run.saved.is_some())
    }

    pub(crate) fn is_in_run(&self) -> bool {
        self.is_in_run
    }

    /// The run being read, unless none has begun since the last one ended.
    fn open_run(&self) -> Option<&Run> {
        self.runs.last().filter(|_| self.is_in_run)
    }

    /// Whether `record` can belong to the run being read.
    pub(crate) fn run_goes_on_with(&self, record: &Record<'_>) -> bool {
        self.open_run().is_some_and(|run| run.goes_on_with(record))
    }

    pub(crate) fn begin_packet(&mut self, header: Header) {
        self.header = header;
        self.has_heap_packets |= header.contents == Contents::Heap;
        self.before_segments = self.open_run().is_none_or(|run| run.segment.is_none());
    }

    /// How many packets the run being read has lost before this one.
    ///
    /// Text is kept when the segments around it are dropped. So a gap counts only once a packet of
    /// another kind follows it, and not if that opens the first segment that the recording has.
    pub(crate) fn lost_packets(&self) -> u64 {
        let Some(run) = self.open_run() else { return 0 };
        let missing = match (self.header.contents, run.next_sequence) {
            (Contents::Text, _) | (_, None) => 0,
            (Contents::SegmentStart, _) if self.before_segments => 0,
            (_, Some(expected)) => {
                self.header.sequence.wrapping_sub(expected).wrapping_sub(run.text_packets)
            }
        };
        run.lost_packets + u64::from(missing)
    }

    /// Counts the packets lost before this one. Only its records tell which run it is in.
    pub(crate) fn end_packet(&mut self, sound: bool) {
        let (run, lost) = (self.current_run(), self.lost_packets());
        let run = &mut self.runs[run.index()];
        if self.header.contents == Contents::Text {
            run.text_packets = run.text_packets.wrapping_add(1);
        } else {
            (run.next_sequence, run.text_packets) = (Some(self.header.sequence.wrapping_add(1)), 0);
        }
        run.lost_packets = lost + u64::from(!sound);
    }

    /// Takes in a run's own records.
    pub(crate) fn follow_run(&mut self, record: &Record<'_>) {
        let run = self.current_run();
        let run = &mut self.runs[run.index()];
        run.opening = matches!(record, Record::Segment(Segment { number: 0, .. }));
        match *record {
            Record::Segment(segment) => run.segment = Some(segment),
            Record::Rounds(rounds) if rounds.time != 0 && rounds.rounds != 0 => {
                run.rounds = Some(rounds)
            }
            Record::Begin(begin) => {
                run.began |= !begin.repeat && self.header.sequence == 0;
                (run.hz, run.waiting) = (Some(begin.hz), begin.waiting);
                (run.unix_time, run.process) = (begin.unix_time, begin.process);
                run.program = text::name(begin.program.0);
                run.last_begin = begin.time;
                run.reach(begin.time);
            }
            Record::Measurement(it) => run.measurements.push(Measurement {
                event: text::name(it.event.0),
                value: it.value,
                scaled: it.scaled,
                reason: text::name(it.reason.0),
            }),
            Record::Bounded(_) => run.bounded = true,
            Record::Window(window) => {
                if run.saved.replace((window.from, window.to)).is_none()
                    && let Some(Segment { number: 0, time, .. }) = run.segment
                {
                    run.times = Some((time, time));
                }
            }
            Record::Clock(clock) => run.reach(clock.time),
            Record::End(end) => {
                (run.sampler_cpu, run.writer_cpu) = (end.sampler_cpu, end.writer_cpu);
                run.ended = true;
                run.reach(end.time);
            }
            _ => {}
        }
    }
}
