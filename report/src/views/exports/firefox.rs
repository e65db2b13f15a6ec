//! The Firefox Profiler's format: a process for each run, and a track for each of its VMs.

mod markers;
mod stacks;

use std::io::{self, Write};
use std::time::Duration;

use fxprof_processed_profile::{
    CpuDelta, MarkerTiming, ProcessHandle, Profile as Document, ReferenceTimestamp,
    SamplingInterval, ThreadHandle, Timestamp,
};
use rustc_hash::FxHashMap;

use crate::model::heap::Heap;
use crate::model::tables::{RunId, VmId};
use crate::model::time::{Activity, Moment, Timeline};
use crate::{Profile, text};
use markers::{Collector, Flag};
use stacks::{Category, Stacks};

/// The nanoseconds without a sample from which a VM is taken to have been paused or stopped.
const GAP: u64 = 100_000_000;

/// The most samples in the document for equal ones in a row. More share these, evenly spread.
const MAX_PIECES: u64 = 256;

/// Writes `profile` as the Firefox Profiler's JSON.
///
/// Read it with [`Options::timeline`](crate::Options::timeline). Samples without a time are on a
/// track of their own, all at its start. Runs follow one another.
pub fn write(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    let mut writer = Writer::new(profile);
    for timeline in &profile.timelines {
        writer.samples(timeline);
        writer.flags(timeline);
    }
    writer.untimed_samples();
    for heap in profile.heap.iter().flat_map(|heap| &heap.heaps) {
        writer.heap(heap);
    }
    Ok(serde_json::to_writer(out, &writer.document)?)
}

/// Where a run is in the document.
#[derive(Clone, Copy)]
struct Stretch {
    process: ProcessHandle,
    start: u64,
    /// The run's own time at `start`, which is not 0 for a capture that began midway.
    first: u64,
}

impl Stretch {
    fn at(self, time: u64) -> Timestamp {
        let nanos = self.start.saturating_add(time.saturating_sub(self.first));
        Timestamp::from_nanos_since_reference(nanos)
    }

    fn interval(self, start: u64, length: u64) -> MarkerTiming {
        MarkerTiming::Interval(self.at(start), self.at(start.saturating_add(length)))
    }
}

struct Writer<'a> {
    profile: &'a Profile,
    document: Document,
    stacks: Stacks<'a>,
    runs: Vec<Stretch>,
    threads: FxHashMap<VmId, ThreadHandle>,
}

impl<'a> Writer<'a> {
    fn new(profile: &'a Profile) -> Self {
        let tables = &profile.tables;
        let unix_time = tables.runs.first().map_or(0, |run| run.unix_time);
        let mut document = Document::new(
            tables.runs.first().map_or("opscope", |run| &run.program),
            ReferenceTimestamp::from_duration_since_unix_epoch(Duration::from_nanos(unix_time)),
            SamplingInterval::from_nanos(profile.heading.period.unwrap_or(1e6).round() as u64),
        );
        // Otherwise the viewer asks a symbol server.
        document.set_symbolicated(true);
        let stacks = Stacks::new(profile, &mut document);
        let mut writer =
            Self { profile, document, stacks, runs: Vec::new(), threads: FxHashMap::default() };
        let mut start = 0;
        for run in &tables.runs {
            let begin = Timestamp::from_nanos_since_reference(start);
            let process = writer.document.add_process(&run.program, run.process, begin);
            writer.runs.push(Stretch { process, start, first: run.times.map_or(0, |it| it.0) });
            start = start.saturating_add(run.nanos());
            let end = Timestamp::from_nanos_since_reference(start);
            writer.document.set_process_end_time(process, end);
        }
        for (id, vm) in profile.vms.iter().map(|it| (it.vm, &tables[it.vm])) {
            let thread = writer.thread(vm.run, vm.number, &vm.name);
            writer.threads.insert(id, thread);
        }
        // The viewer refuses a profile without a track.
        if writer.threads.is_empty() && !writer.runs.is_empty() {
            writer.thread(RunId::at(0), 0, "[no VM]");
        }
        writer
    }

    fn thread(&mut self, run: RunId, number: usize, name: &str) -> ThreadHandle {
        let run = self.runs[run.index()];
        // None is the main thread, which would get the name of the process.
        let thread = self.document.add_thread(run.process, number as u32, run.at(0), false);
        self.document.set_thread_name(thread, name);
        self.document.set_thread_show_markers_in_timeline(thread, true);
        thread
    }

    /// A VM's track, its run, and the time that a sample of one base period stands for.
    fn track(&self, vm: VmId) -> (ThreadHandle, Stretch, u64) {
        let run = self.profile.tables[vm].run;
        (self.threads[&vm], self.runs[run.index()], self.profile.tables[run].period)
    }

    fn samples(&mut self, timeline: &Timeline) {
        let (thread, run, base_period) = self.track(timeline.vm);
        let mut before = None;
        for moment in &timeline.moments {
            let category = Category::of(moment);
            let stack = self.stacks.stack(&mut self.document, thread, moment.stack, category);
            let (mut left, mut taken) = (moment.count, 0);
            for pieces in (1..=moment.count.min(MAX_PIECES)).rev() {
                let count = left / pieces;
                let time = self.time_in(timeline.vm, moment, taken);
                let periods = count * u64::from(moment.period);
                let length = periods.saturating_mul(base_period);
                // The viewer draws a track as high as this is of the time since the sample before.
                let elapsed = before.replace(time).map_or(length, |then| time.saturating_sub(then));
                let busy = match category {
                    Category::Idle | Category::Waiting | Category::Preempted => 0,
                    _ if elapsed > GAP.max(length.saturating_mul(2)) => length,
                    _ => elapsed,
                };
                let (cpu, weight) = (CpuDelta::from_nanos(busy), periods.try_into());
                self.document.add_sample(
                    thread,
                    run.at(time),
                    stack,
                    cpu,
                    weight.unwrap_or(i32::MAX),
                );
                (left, taken) = (left - count, taken + count);
            }
        }
    }

    /// The time of the sample with this `index` among those that `moment` stands for.
    fn time_in(&self, vm: VmId, moment: &Moment, index: u64) -> u64 {
        let run = &self.profile.tables[self.profile.tables[vm].run];
        moment.time.saturating_add(run.time_of(index * u64::from(moment.period)))
    }

    fn flags(&mut self, timeline: &Timeline) {
        let (thread, run, period) = self.track(timeline.vm);
        let names = &self.profile.tables[timeline.vm].flag_names;
        let mut spans = timeline.moments.chunk_by(|a, b| a.flag == b.flag).peekable();
        while let Some(span @ [Moment { flag, time: start, .. }, ..]) = spans.next() {
            if *flag == 0 {
                continue;
            }
            let next = spans.peek().map_or(u64::MAX, |next| next[0].time);
            let last = &span[span.len() - 1];
            let length = period.saturating_mul(last.period.into());
            let end =
                self.time_in(timeline.vm, last, last.count - 1).saturating_add(length).min(next);
            let name = names.get(flag).cloned().unwrap_or_else(|| format!("Flag {flag}"));
            let marker = Flag { name: self.document.intern_string(&name), number: *flag };
            self.document.add_marker(thread, run.interval(*start, end - start), marker);
        }
    }

    /// Adds what the call tree has and the timelines do not: ticks that the sender counted itself.
    fn untimed_samples(&mut self) {
        let Profile { figures, states, timelines, .. } = self.profile;
        let mut left = figures.samples.by_activity();
        let mut idle = states.idle;
        for moment in timelines.iter().flat_map(|timeline| &timeline.moments) {
            let rest = match moment.stack.zip(moment.state) {
                Some((node, state)) => {
                    left.entry((node, Activity::of(state, moment.status))).or_default()
                }
                None => &mut idle,
            };
            rest.samples = rest.samples.saturating_sub(moment.count);
        }
        let running = left
            .into_iter()
            .map(|((node, activity), it)| (Some(node), activity.into(), it.samples));
        let mut track = None;
        for (node, category, mut count) in running.chain([(None, Category::Idle, idle.samples)]) {
            while count != 0 {
                let thread =
                    *track.get_or_insert_with(|| self.thread(RunId::at(0), 0, "[without times]"));
                let stack = self.stacks.stack(&mut self.document, thread, node, category);
                let weight = i32::try_from(count).unwrap_or(i32::MAX);
                self.document.add_sample(thread, self.runs[0].at(0), stack, CpuDelta::ZERO, weight);
                count -= weight as u64;
            }
        }
    }

    fn heap(&mut self, heap: &Heap) {
        let (thread, run, _) = self.track(heap.vm);
        let category = self.stacks.category(Category::Helper);
        for pause in &heap.pauses {
            let marker = Collector { name: self.document.intern_string("GC pause"), category };
            self.document.add_marker(thread, run.interval(pause.start, pause.duration), marker);
        }
        for collection in &heap.collections {
            let name = if collection.major { "Major collection" } else { "Minor collection" };
            let marker = Collector { name: self.document.intern_string(name), category };
            let length = collection.end.saturating_sub(collection.start);
            self.document.add_marker(thread, run.interval(collection.start, length), marker);
        }
        let kept = (heap.pauses.len() + heap.collections.len()) as u64;
        let all = heap.pause_count + heap.collection_count.minor + heap.collection_count.major;
        if kept < all {
            let note = format!("{} of {} GC markers are kept", text::count(kept), text::count(all));
            let marker = Collector { name: self.document.intern_string(&note), category };
            let length = heap.end.saturating_sub(heap.start);
            self.document.add_marker(thread, run.interval(heap.start, length), marker);
        }
        if heap.points.is_empty() {
            return;
        }
        let description = format!("The heap of {}", heap.name);
        let counter = self.document.add_counter(run.process, "Heap", "Memory", &description);
        // The viewer sums changes from the second sample on, and shows the sum above its lowest.
        self.document.add_counter_sample(counter, run.at(heap.start), 0.0, 0);
        let mut before = 0.0;
        for point in &heap.points {
            let change = point.bytes as f64 - std::mem::replace(&mut before, point.bytes as f64);
            self.document.add_counter_sample(counter, run.at(point.time), change, 0);
        }
    }
}
