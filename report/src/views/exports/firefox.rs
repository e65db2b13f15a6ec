//! The Firefox Profiler's format: a track for each VM, with its samples, markers and memory.
//!
//! The viewer draws the markers of a process's main thread on all its memory tracks. So each VM is
//! the main thread of a process of its own.

mod markers;
mod stacks;

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::time::Duration;

use fxprof_processed_profile::{
    CpuDelta, MarkerTiming, ProcessHandle, Profile as Document, ReferenceTimestamp,
    SamplingInterval, ThreadHandle, Timestamp,
};
use rustc_hash::FxHashMap;

use super::notes;
use crate::model::heap::Heap;
use crate::model::tables::{Run, RunId, VmId};
use crate::model::time::{Moment, Timeline};
use crate::{Profile, Topic, text};
use markers::{Kind, Kinds, Span};
use stacks::{Category, Stacks};

/// The nanoseconds without a sample from which a VM is taken to have been paused or stopped.
const GAP: u64 = 100_000_000;

/// The most samples in the document for equal ones in a row, and about the most for all of those
/// together. More share these, evenly spread.
const MAX_PIECES: u64 = 256;
const MAX_SAMPLES: u64 = 1 << 20;

const CPU_UNKNOWN: &str = "The recording does not tell running from waiting, so the CPU figures are \
                           of all the time that a VM was not idle.";

/// Writes `profile` as the Firefox Profiler's JSON.
///
/// Read it with [`Options::timeline`](crate::Options::timeline). Samples without a time are on a
/// track of their own, all at its start. Runs follow one another.
pub fn write(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    let mut writer = Writer::new(profile);
    writer.notes();
    let moments = profile.timelines.iter().flat_map(|timeline| &timeline.moments);
    let stride = moments.map(|it| it.count.min(MAX_PIECES)).sum::<u64>().div_ceil(MAX_SAMPLES);
    for timeline in &profile.timelines {
        writer.samples(timeline, stride);
        writer.flags_and_labels(timeline);
    }
    writer.untimed_samples();
    let mut heaps = Vec::from_iter(profile.heap.iter().flat_map(|heap| &heap.heaps));
    heaps.sort_by_key(|heap| heap.vm);
    heaps.iter().for_each(|heap| writer.collections(heap));
    heaps.chunk_by(|a, b| a.vm == b.vm).for_each(|traces| writer.memory(traces));
    Ok(serde_json::to_writer(out, &writer.document)?)
}

/// Where the selected time of a run is in the document.
#[derive(Clone, Copy, Default)]
struct Stretch {
    /// The document's time at `from`.
    start: u64,
    from: u64,
    to: u64,
}

impl Stretch {
    fn at(self, time: u64) -> Timestamp {
        let nanos = self.start.saturating_add(time.saturating_sub(self.from));
        Timestamp::from_nanos_since_reference(nanos)
    }
}

#[derive(Clone, Copy)]
struct Track {
    process: ProcessHandle,
    thread: ThreadHandle,
    stretch: Stretch,
}

struct Writer<'a> {
    profile: &'a Profile,
    document: Document,
    stacks: Stacks<'a>,
    kinds: Kinds,
    stretches: FxHashMap<RunId, Stretch>,
    tracks: FxHashMap<VmId, Track>,
}

impl<'a> Writer<'a> {
    fn new(profile: &'a Profile) -> Self {
        let Profile { tables, heading, figures, .. } = profile;
        let (mut stretches, mut start) = (FxHashMap::default(), 0u64);
        for &run in &heading.runs {
            let (from, to) = figures.selection.window(run).within(&tables[run]).unwrap_or_default();
            stretches.insert(run, Stretch { start, from, to });
            start = start.saturating_add(to - from);
        }
        let first = heading.runs.first().map(|run| (&tables[*run], stretches[run].from));
        let unix_time = first.map_or(0, |(run, from)| run.unix_time.saturating_add(from));
        let (program, filter) =
            (first.map_or("opscope", |(run, _)| &run.program), profile.filter());
        // A sample's weight is in base periods.
        let period = heading.runs.iter().map(|&run| tables[run].period).max();
        let mut document = Document::new(
            format!("{program} {filter}").trim(),
            ReferenceTimestamp::from_duration_since_unix_epoch(Duration::from_nanos(unix_time)),
            SamplingInterval::from_nanos(period.filter(|&it| it != 0).unwrap_or(1_000_000)),
        );
        // Otherwise the viewer asks a symbol server.
        document.set_symbolicated(true);
        let stacks = Stacks::new(profile, &mut document);
        let kinds = Kinds::new(&mut document, stacks.category(Category::Helper));
        let tracks = FxHashMap::default();
        let mut writer = Self { profile, document, stacks, kinds, stretches, tracks };
        for vm in profile.vms.iter().map(|it| it.vm) {
            if writer.stretches.contains_key(&tables[vm].run) {
                writer.track(vm);
            }
        }
        writer
    }

    fn run(&self, vm: VmId) -> &'a Run {
        &self.profile.tables[self.profile.tables[vm].run]
    }

    fn track(&mut self, vm: VmId) -> Track {
        let known = self.tracks.get(&vm).copied();
        let track = known.unwrap_or_else(|| self.new_track(Some(vm), ""));
        *self.tracks.entry(vm).or_insert(track)
    }

    fn new_track(&mut self, vm: Option<VmId>, suffix: &str) -> Track {
        let tables = &self.profile.tables;
        let (name, pid, number) = vm.map_or(("[no VM]".into(), 0, 0), |id| {
            let (vm, run) = (&tables[id], self.run(id));
            let program = tables.program_of(id);
            let within = if program.is_empty() { "" } else { " in " };
            let pid = vm.process.map_or(run.process, |process| tables[process].pid);
            (format!("{}{within}{program}{suffix}", vm.name), pid, vm.number)
        });
        let stretch = vm.and_then(|vm| self.stretches.get(&tables[vm].run));
        let stretch = stretch.copied().unwrap_or_default();
        let process = self.document.add_process(&name, pid, stretch.at(stretch.from));
        self.document.set_process_end_time(process, stretch.at(stretch.to));
        let thread =
            self.document.add_thread(process, number as u32, stretch.at(stretch.from), true);
        self.document.set_thread_show_markers_in_timeline(thread, true);
        Track { process, thread, stretch }
    }

    fn mark(
        &mut self,
        track: Track,
        (start, end): (u64, u64),
        kind: Kind,
        name: &str,
        field: (&str, u8),
    ) {
        let timing = MarkerTiming::Interval(track.stretch.at(start), track.stretch.at(end));
        let (text, number) = (self.document.intern_string(field.0), field.1);
        self.document.add_marker(track.thread, timing, Span { kind, name, text, number });
    }

    /// Puts the filter and the caveats on the first track.
    fn notes(&mut self) {
        let Profile { states, vms, .. } = self.profile;
        let first = vms.iter().find_map(|it| self.tracks.get(&it.vm)).copied();
        // The viewer refuses a profile without a track.
        let track = first.unwrap_or_else(|| self.new_track(None, ""));
        let mut notes = notes::about(self.profile, &[Topic::Samples, Topic::Tree, Topic::Heap]);
        let is_cpu_unknown = states.waiting.is_none() && !states.running().is_zero();
        notes.extend(is_cpu_unknown.then(|| CPU_UNKNOWN.into()));
        let Stretch { from, to, .. } = track.stretch;
        notes.iter().for_each(|it| self.mark(track, (from, to), self.kinds.note, "Note", (it, 0)));
    }

    /// Adds a VM's samples. Of equal ones in a row, `stride` times fewer are kept apart.
    fn samples(&mut self, timeline: &Timeline, stride: u64) {
        let (Track { thread, stretch, .. }, run) = (self.track(timeline.vm), self.run(timeline.vm));
        // The format has whole microseconds, so the rest goes to the next sample.
        let mut cpu_nanos = 0u64;
        for moment in &timeline.moments {
            let category = Category::of(moment.state, moment.status);
            let stack = self.stacks.stack(&mut self.document, thread, moment.stack, category);
            let mut taken = 0;
            for pieces in (1..=moment.count.min(MAX_PIECES).div_ceil(stride)).rev() {
                let count = (moment.count - taken) / pieces;
                let periods = count * u64::from(moment.period);
                taken += count;
                if category.is_on_cpu() {
                    cpu_nanos = cpu_nanos.saturating_add(periods.saturating_mul(run.period));
                }
                let cpu = CpuDelta::from_micros(cpu_nanos / 1000);
                cpu_nanos %= 1000;
                let time = stretch.at(time_in(run, moment, taken - 1));
                self.document.add_sample(
                    thread,
                    time,
                    stack,
                    cpu,
                    periods.try_into().unwrap_or(i32::MAX),
                );
            }
        }
    }

    fn flags_and_labels(&mut self, timeline: &Timeline) {
        let (track, tables) = (self.track(timeline.vm), &self.profile.tables);
        for (times, flag) in self.spans(timeline, |it| (it.flag != 0).then_some(it.flag)) {
            let name = tables[timeline.vm].flag_names.get(&flag).cloned();
            let name = name.unwrap_or_else(|| format!("Flag {flag}"));
            self.mark(track, times, self.kinds.flag, &name, ("", flag));
        }
        let sets: BTreeSet<_> = timeline.moments.iter().filter_map(|it| it.labels).collect();
        for key in BTreeSet::from_iter(sets.into_iter().flat_map(|set| tables[set].keys())) {
            for (times, value) in self.spans(timeline, |it| tables[it.labels?].get(key)) {
                self.mark(track, times, self.kinds.label, key, (value, 0));
            }
        }
    }

    /// The start and end of each unbroken series of samples that have one `value`.
    fn spans<T: PartialEq>(
        &self,
        timeline: &Timeline,
        value: impl Fn(&Moment) -> Option<T>,
    ) -> Vec<((u64, u64), T)> {
        let run = self.run(timeline.vm);
        let start = |it: &Moment| it.time.saturating_sub(run.time_of(it.period.into()));
        let end = |it: &Moment| time_in(run, it, it.count - 1);
        // Missed ticks break no series. Samples that a filter leaves out do, beyond a tick's jitter.
        let missed = if self.profile.filter().picks_samples() { 0 } else { GAP };
        let goes_on = |a: &Moment, b: &Moment| {
            let jitter = run.time_of(u64::from(a.period) + u64::from(b.period));
            value(a) == value(b) && start(b).saturating_sub(end(a)) <= jitter.max(missed)
        };
        let mut before = 0;
        let spans = timeline.moments.chunk_by(goes_on).filter_map(|series| {
            let (first, last) = (&series[0], &series[series.len() - 1]);
            let from = start(first).max(std::mem::replace(&mut before, end(last)));
            Some(((from, before), value(first)?))
        });
        spans.collect()
    }

    /// Adds the ticks that a sender counted itself, which are in no timeline.
    fn untimed_samples(&mut self) {
        let Profile { figures, vms, .. } = self.profile;
        let mut tracks = FxHashMap::default();
        for (context, node, weight) in figures.samples.cells() {
            if context.flag.is_some() || vms.binary_search_by_key(&context.vm, |it| it.vm).is_err()
            {
                continue;
            }
            let new = || self.new_track(Some(context.vm), " [without times]");
            let Track { thread, stretch, .. } = *tracks.entry(context.vm).or_insert_with(new);
            let category = Category::of(context.state, context.status);
            let stack = self.stacks.stack(&mut self.document, thread, node, category);
            let mut left = weight.samples;
            while left != 0 {
                let weight = i32::try_from(left).unwrap_or(i32::MAX);
                self.document.add_sample(thread, stretch.at(0), stack, CpuDelta::ZERO, weight);
                left -= weight as u64;
            }
        }
    }

    fn collections(&mut self, heap: &Heap) {
        let (track, Kinds { collector, note, .. }) = (self.track(heap.vm), self.kinds);
        for pause in &heap.pauses {
            let end = pause.start.saturating_add(pause.duration);
            self.mark(track, (pause.start, end), collector, "GC pause", ("", 0));
        }
        for it in &heap.collections {
            let name = if it.major { "Major collection" } else { "Minor collection" };
            self.mark(track, (it.start, it.end), collector, name, ("", 0));
        }
        let kept = (heap.pauses.len() + heap.collections.len()) as u64;
        let all = heap.pause_count + heap.collection_count.minor + heap.collection_count.major;
        if kept < all {
            let text =
                format!("{} of {} GC markers are kept.", text::count(kept), text::count(all));
            self.mark(track, (heap.start, heap.end), note, "Note", (&text, 0));
        }
    }

    /// Adds the memory track of a VM with these traces.
    fn memory(&mut self, traces: &[&Heap]) {
        let mut points = traces.iter().flat_map(|heap| &heap.points).peekable();
        let Some(first) = points.peek() else { return };
        let Track { process, stretch, .. } = self.track(traces[0].vm);
        let description = format!("The heap of {}", traces[0].name);
        let counter = self.document.add_counter(process, "Heap", "Memory", &description);
        // The viewer sums changes from the second sample on, and shows the sum above its lowest.
        self.document.add_counter_sample(counter, stretch.at(first.time), 0.0, 0);
        let mut before = 0.0;
        for point in points {
            let change = point.bytes as f64 - std::mem::replace(&mut before, point.bytes as f64);
            self.document.add_counter_sample(counter, stretch.at(point.time), change, 0);
        }
    }
}

/// The time of the sample with this `index` among those that `moment` stands for.
fn time_in(run: &Run, moment: &Moment, index: u64) -> u64 {
    moment.time.saturating_add(run.time_of(index * u64::from(moment.period)))
}
