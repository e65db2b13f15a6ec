//! Runs and their VMs: where one ends and the next begins, and what each has lost.

use std::collections::BTreeMap;

use opscope_format::record::{self, Lost, Record};

use super::{Numbers, RunId, SpaceId, Tables};
use crate::text;

/// One recording session of one program. Times are nanoseconds since it began.
#[derive(Debug, Default)]
pub struct Run {
    /// The program's name.
    pub program: String,
    /// The process id, or 0.
    pub process: u32,
    /// When it began, in nanoseconds since 1970, or 0 if that is not known.
    pub unix_time: u64,
    /// The sampling rate asked for: 0 if sampling was off, `None` if that record is lost.
    pub hz: Option<u32>,
    /// The time that each of its samples stands for, or 0 if the rate is not known. It is the
    /// sampling period, stretched to cover the ticks that a late sampler missed.
    pub period: u64,
    /// Whether it tells waiting from the rest of host time.
    pub waiting: bool,
    /// Whether the recording has its beginning.
    pub began: bool,
    /// Whether the recording has its end.
    pub ended: bool,
    /// The first and last times in the recording.
    pub times: Option<(u64, u64)>,
    /// The CPU time of the sampling thread.
    pub sampler_cpu: Option<u64>,
    /// The CPU time of the writing thread.
    pub writer_cpu: Option<u64>,
    /// How many of its packets are missing or unreadable.
    pub lost_packets: u64,
    /// What its code spaces had no room for.
    pub losses: Losses,
    next_sequence: Option<u16>,
    last_begin: u64,
}

impl Run {
    /// Whether it is there from its beginning to its end, with no packet lost.
    pub fn complete(&self) -> bool {
        self.began && self.ended && self.lost_packets == 0
    }

    /// How much of its time the recording covers.
    pub fn nanos(&self) -> u64 {
        self.times.map_or(0, |(first, last)| last - first)
    }

    fn reach(&mut self, time: u64) {
        let (first, last) = self.times.unwrap_or((if self.began { 0 } else { time }, time));
        self.times = Some((first, last.max(time)));
    }
}

/// A VM in one run.
#[derive(Debug)]
pub struct Vm {
    /// Its name, which other VMs may have too.
    pub name: String,
    /// Its run.
    pub run: RunId,
    /// The space of its code, unless its definition is lost.
    pub space: Option<SpaceId>,
    /// The names of its flags, by number.
    pub flag_names: BTreeMap<u8, String>,
    /// What its rings had no room for.
    pub losses: Losses,
    /// Whether the figures include it. This is settled when reading ends, as a VM can be renamed.
    pub selected: bool,
}

impl Vm {
    pub(super) fn new(run: RunId) -> Self {
        let (flag_names, losses) = Default::default();
        Self { name: "[unknown]".into(), run, space: None, flag_names, losses, selected: true }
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

/// A hardware or kernel counter.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Measurement {
    /// The event's name, such as `page_faults`.
    pub event: String,
    /// Its total, or `None` unless every part of it was measured.
    pub value: Option<u64>,
    /// Whether some of it is scaled up from part of the time.
    pub scaled: bool,
    /// Why it was not measured and what would help, or nothing.
    pub reason: String,
}

impl Tables {
    /// The run being read.
    pub(crate) fn current_run(&mut self) -> RunId {
        if self.runs.is_empty() {
            self.runs.push(Run::default());
        }
        RunId::at(self.runs.len() - 1)
    }

    pub(crate) fn begin_packet(&mut self, sequence: u16) {
        self.sequence = sequence;
    }

    /// How many packets the run being read has lost before this one.
    pub(crate) fn lost_packets(&self) -> u64 {
        self.runs.last().map_or(0, |run| {
            let missing = run.next_sequence.map(|expected| self.sequence.wrapping_sub(expected));
            run.lost_packets + u64::from(missing.unwrap_or(0))
        })
    }

    /// Counts the packets lost before this one. Only its records tell which run it is in.
    pub(crate) fn end_packet(&mut self, sound: bool) {
        let (run, lost) = (self.current_run(), self.lost_packets());
        let run = &mut self.runs[run.index()];
        run.next_sequence = Some(self.sequence.wrapping_add(1));
        run.lost_packets = lost + u64::from(!sound);
    }

    /// Starts a new run where `record` cannot belong to the last, and takes in a run's own records.
    pub(super) fn follow_run(&mut self, record: &Record<'_>) {
        let goes_on = self.runs.last().is_some_and(|run| match record {
            _ if run.ended => false,
            // A clock that has gone back means a restart whose first packet is lost.
            Record::Begin(begin) => begin.repeat && run.last_begin <= begin.time,
            _ => true,
        });
        if !goes_on {
            self.runs.push(Run::default());
            self.numbers = Numbers::default();
        }
        let Some(run) = self.runs.last_mut() else { return };
        match *record {
            Record::Begin(begin) => {
                run.began |= !begin.repeat && self.sequence == 0;
                (run.hz, run.waiting) = (Some(begin.hz), begin.waiting);
                (run.unix_time, run.process) = (begin.unix_time, begin.process);
                run.program = text::name(begin.program.0);
                run.last_begin = begin.time;
                run.reach(begin.time);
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

    pub(super) fn measure(&mut self, part: &record::Measurement<'_>) {
        let at = *self.measured.entry(text::name(part.event.0)).or_insert_with_key(|event| {
            let event = event.clone();
            self.measurements.push(Measurement { event, value: Some(0), ..Default::default() });
            self.measurements.len() - 1
        });
        let total = &mut self.measurements[at];
        total.value = total.value.zip(part.value).map(|(sum, part)| sum.saturating_add(part));
        total.scaled |= part.scaled;
        if total.reason.is_empty() {
            total.reason = text::name(part.reason.0);
        }
    }
}
