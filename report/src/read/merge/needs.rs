//! The first pass of saving a window: finds the records that it needs, and what those refer to.
//!
//! Batches of ticks are kept whole, and the reader cuts them at the saved window as it cuts them at a
//! filter's. So the two cannot differ.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;

use opscope_format::record::{self, Gap, Lost, Record, Rounds, ThreadTime};
use opscope_format::{AnswerReader, CountReader, Malformed, Spot, State, TickReader};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::model::selection::{Selection, Window};
use crate::model::tables::Tables;
use crate::read::reader::{Pass, Reader};
use crate::read::shared::{Cursor, SharedStacks};
use crate::{Error, Options};

/// What to keep of one run. Numbers are those of its records.
#[derive(Default)]
pub(super) struct Needs {
    /// Its window, and the first and last times that the input has. It is `None` if it has no part.
    pub(super) window: Option<(record::Window, (u64, u64))>,
    pub(super) rounds: Option<Rounds>,
    pub(super) lost_packets: u64,
    /// How many of its records were read, and which of those with a time are kept, from 1.
    pub(super) records: u64,
    pub(super) timed: VecDeque<u64>,
    pub(super) segments: BTreeSet<u32>,
    /// The VMs, each with the numbers of its ticks that are kept.
    pub(super) vms: FxHashMap<u32, Range<u64>>,
    /// The VMs that gave any walk, in the window or near it.
    pub(super) walked: FxHashSet<u32>,
    pub(super) processes: FxHashSet<u32>,
    /// For each process, a record that tells whether its CPU time could be read.
    pub(super) thread_times: FxHashMap<u32, ThreadTime>,
    pub(super) spaces: FxHashSet<u32>,
    /// By space and number.
    pub(super) code: FxHashSet<(u32, u64)>,
    pub(super) files: FxHashSet<u32>,
    pub(super) texts: FxHashSet<u32>,
    /// By segment and number.
    pub(super) label_sets: FxHashSet<(u32, u32)>,
}

impl Needs {
    /// Whether a walk answers any tick that is kept.
    pub(super) fn answers(&self, vm: u32, first: u64, ticks: u64) -> bool {
        self.vms
            .get(&vm)
            .is_some_and(|kept| first < kept.end && kept.start < first.saturating_add(ticks))
    }
}

/// What the definitions of the run being read refer to.
#[derive(Default)]
struct Links {
    spaces: FxHashMap<u32, u32>,
    processes: FxHashMap<u32, u32>,
    parents: FxHashMap<u32, u32>,
    files: FxHashMap<(u32, u64), u32>,
    texts: FxHashMap<u32, Option<u32>>,
}

pub(super) struct Marking<'a> {
    /// It resolves locations, tells how far to read, and refuses what a report refuses.
    reader: Reader<'a>,
    selection: Selection,
    runs: Vec<Needs>,
    needs: Needs,
    links: Links,
    segment: u32,
    stacks: SharedStacks,
    left_out: BTreeSet<&'static str>,
    lacks_segments: bool,
}

const GC_TRACE: &str = "the GC trace";

impl<'a> Marking<'a> {
    pub(super) fn new(options: &'a Options, selection: Selection) -> Self {
        let (runs, needs, links, segment, stacks, left_out, lacks_segments) = Default::default();
        let reader = Reader::new(options, selection.clone());
        Self { reader, selection, runs, needs, links, segment, stacks, left_out, lacks_segments }
    }

    /// What each run needs, and the names of what is left out.
    pub(super) fn finish(mut self) -> Result<(Vec<Needs>, Vec<&'static str>), Error> {
        if self.lacks_segments {
            return Err(Error::NoSegments);
        }
        self.left_out.extend(self.reader.finish()?.tables.has_heap_packets.then_some(GC_TRACE));
        Ok((self.runs, self.left_out.into_iter().collect()))
    }

    fn window(&mut self) -> Window {
        let tables = self.reader.tables();
        let run = tables.current_run();
        self.selection.window(run).as_saved(&tables[run])
    }

    /// Notes what a record refers to, and tells whether it is one with a time that is kept. `before`
    /// is the run's time before it.
    fn mark(&mut self, record: &Record<'_>, before: u64) -> Result<bool, Malformed> {
        let window = self.window();
        let overlaps = |time: u64| window.contains(time) || window.has_edge_between(before, time);
        let Self { needs, links, .. } = self;
        match *record {
            Record::Segment(segment) => {
                self.segment = segment.number;
                self.stacks.clear();
            }
            Record::Vm(it) => _ = links.spaces.insert(it.vm, it.space),
            Record::VmProcess(it) => _ = links.processes.insert(it.vm, it.process),
            Record::Process(it) => {
                links.parents.extend(it.parent.map(|parent| (it.process, parent)))
            }
            Record::Code(it) => {
                links.files.extend(it.source.map(|file| ((it.space, it.code), file)))
            }
            Record::File(it) => _ = links.texts.insert(it.source, it.text),
            Record::ThreadTime(it) => {
                let known = needs.thread_times.entry(it.process).or_insert(it);
                known.cpu = known.cpu.and(it.cpu).and(Some(0));
                known.preempted = known.preempted.and(it.preempted).and(Some(0));
            }
            Record::Stacks(stacks) => self.stacks.define(stacks)?,
            Record::Samples(samples) => return self.samples(samples, window),
            Record::StackWalks(walks) => return self.walks(walks),
            Record::LabelCounts(it) if overlaps(it.time) => {
                needs.vms.entry(it.vm).or_default();
                for entry in CountReader::new(it.packed.0) {
                    needs.label_sets.insert((self.segment, entry?.0));
                }
                return Ok(true);
            }
            Record::Gap(Gap { of, lost: Lost::Ticks | Lost::Walks, .. })
                if window.contains(before) =>
            {
                needs.vms.entry(of).or_default();
                return Ok(true);
            }
            Record::Gap(Gap { lost: Lost::Code, .. }) => return Ok(before <= window.to),
            Record::Unrecorded(_) => return Ok(window.contains(before)),
            Record::Clock(it) => return Ok(overlaps(it.time)),
            Record::Counting(_) | Record::Counts(_) => _ = self.left_out.insert("exact counts"),
            Record::Measurement(_) => _ = self.left_out.insert("counters"),
            Record::Heap(_) => _ = self.left_out.insert(GC_TRACE),
            _ => {}
        }
        Ok(false)
    }

    fn samples(&mut self, it: record::Samples<'_>, window: Window) -> Result<bool, Malformed> {
        let ticks = || TickReader::samples(it.packed.0);
        let (earliest, latest) = window.ticks();
        if !ticks().flatten().any(|tick| earliest <= tick.last_time() && tick.time <= latest) {
            return Ok(false);
        }
        let mut end = it.first;
        for tick in ticks() {
            let tick = tick?;
            end = end.saturating_add(tick.count);
            self.needs.label_sets.insert((self.segment, tick.labels));
            self.code_at(it.vm, tick.spot, tick.epoch);
        }
        let kept = self.needs.vms.entry(it.vm).or_default();
        *kept = if kept.is_empty() { it.first } else { kept.start }..end;
        Ok(true)
    }

    fn walks(&mut self, it: record::StackWalks<'_>) -> Result<bool, Malformed> {
        let (mut cursor, mut epoch) = (Cursor::default(), None);
        for answer in AnswerReader::new(it.packed.0) {
            let answer = answer?;
            self.needs.walked.insert(it.vm);
            if self.needs.answers(it.vm, answer.first, answer.ticks)
                && let Some(same) = cursor.go_to(&self.stacks, answer.stack)
            {
                let known =
                    if epoch.replace(answer.epoch) == Some(answer.epoch) { same } else { 0 };
                for &frame in &cursor.frames[known..] {
                    if matches!(frame.state(), State::Interpreter | State::Jit) {
                        self.code_at(it.vm, frame, answer.epoch);
                    }
                }
            }
        }
        Ok(epoch.is_some())
    }

    fn code_at(&mut self, vm: u32, spot: Spot, epoch: u64) {
        let tables = self.reader.tables();
        let id = tables.vm(vm);
        if let (Some(site), _) = tables.resolve(id, spot.location(), epoch)
            && let Some(&space) = self.links.spaces.get(&vm)
        {
            self.needs.code.insert((space, tables[site.block].code));
        }
    }
}

impl Pass for Marking<'_> {
    const READS_TEXT: bool = true;

    fn options(&self) -> &Options {
        self.reader.options()
    }

    fn tables(&mut self) -> &mut Tables {
        self.reader.tables()
    }

    fn record(&mut self, record: &Record<'_>) -> Result<(), Malformed> {
        let before = self.tables().time();
        self.needs.records += 1;
        // The next pass must stop where this one does, so neither stops at a malformed batch.
        let is_sound = self.reader.record(record).is_ok();
        match self.mark(record, before) {
            Ok(true) if is_sound => {
                self.needs.timed.push_back(self.needs.records);
                self.needs.segments.insert(self.segment);
            }
            Ok(false) if is_sound => {}
            _ => self.needs.lost_packets += 1,
        }
        Ok(())
    }

    fn end_run(&mut self) {
        let (window, id) = (self.window(), self.tables().current_run());
        self.reader.end_run();
        self.stacks.clear();
        let (mut needs, links) = (std::mem::take(&mut self.needs), std::mem::take(&mut self.links));
        let run = &self.reader.tables()[id];
        let times = run.times.filter(|_| window.within(run).is_some());
        self.lacks_segments |= times.is_some() && !run.has_segments();
        needs.window = times.map(|it| (record::Window { from: window.from, to: window.to }, it));
        (needs.rounds, needs.lost_packets) = (run.rounds, needs.lost_packets + run.lost_packets);
        for vm in needs.vms.keys() {
            needs.spaces.extend(links.spaces.get(vm));
            let mut next = links.processes.get(vm);
            while let Some(process) = next.filter(|&&it| needs.processes.insert(it)) {
                next = links.parents.get(process);
            }
        }
        needs.files = needs.code.iter().filter_map(|it| links.files.get(it)).copied().collect();
        // Where no file has a number, a text does.
        let text = |file: &u32| links.texts.get(file).copied().unwrap_or(Some(*file));
        needs.texts = needs.files.iter().filter_map(text).collect();
        self.runs.push(needs);
    }

    fn needs_more(&self) -> bool {
        self.reader.needs_more()
    }
}
