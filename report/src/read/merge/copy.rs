//! The second pass of saving a window: writes the records that it needs as runs of their own.

use std::io::{self, Write};

use opscope_format::record::{self, Begin, Clock, End, Record, Segment, StackWalks, Text};
use opscope_format::{Answer, AnswerPacker, AnswerReader, Encoder, Malformed, Texts};

use super::needs::Needs;
use crate::Options;
use crate::model::tables::Tables;
use crate::read::reader::Pass;
use crate::read::shared::{Cursor, SharedStacks};

pub(super) struct Copying<'a> {
    options: &'a Options,
    /// They have only the runs and their times.
    tables: Tables,
    later_runs: std::vec::IntoIter<Needs>,
    run: RunCopy,
    out: &'a mut dyn Write,
    /// Nothing is written after a failure.
    outcome: io::Result<()>,
}

/// The run being written.
#[derive(Default)]
struct RunCopy {
    needs: Needs,
    encoder: Encoder,
    texts: Texts,
    /// How many records have been read, and segments written.
    records: u64,
    segments: u32,
    /// The segment being read, if it is kept, and its stacks.
    segment: Option<Segment>,
    stacks: SharedStacks,
    /// The latest time that has been written.
    time: u64,
}

impl<'a> Copying<'a> {
    pub(super) fn new(options: &'a Options, runs: Vec<Needs>, out: &'a mut dyn Write) -> Self {
        let mut later_runs = runs.into_iter();
        let run = RunCopy::new(later_runs.next());
        Self { options, tables: Tables::default(), later_runs, run, out, outcome: Ok(()) }
    }

    pub(super) fn finish(self) -> io::Result<()> {
        self.outcome
    }

    fn write(&mut self) {
        let packets = self.run.encoder.take();
        if self.outcome.is_ok() && !packets.is_empty() {
            self.outcome = self.out.write_all(&packets);
        }
    }
}

impl RunCopy {
    fn new(needs: Option<Needs>) -> Self {
        let needs = needs.unwrap_or_default();
        Self { texts: needs.texts.iter().copied().collect(), needs, ..Self::default() }
    }

    /// Takes in a record, with which the run's time is `now`.
    fn record(&mut self, record: &Record<'_>, now: u64) {
        self.records += 1;
        let is_kept = self.needs.timed.pop_front_if(|it| *it == self.records).is_some();
        match *record {
            Record::Source(piece) => self.texts.offer(piece),
            Record::Segment(it) => {
                let is_kept = self.needs.segments.contains(&it.number);
                self.segment = is_kept.then_some(it);
                self.stacks.clear();
            }
            _ if self.segment.is_none() => {}
            Record::Begin(begin) => self.begin(begin),
            _ if self.segments == 0 => {}
            // The first pass has counted any damage.
            Record::Stacks(stacks) => _ = self.stacks.define(stacks),
            _ if is_kept => self.timed(record, now),
            Record::Process(it) if self.is_needed(record) => {
                self.encoder.put(it);
                self.needs
                    .thread_times
                    .get(&it.process)
                    .into_iter()
                    .for_each(|&it| self.encoder.put(it));
            }
            // Its last samples must come before the second clock after it.
            Record::ProcessEnd(_) if self.is_needed(record) => self.timed(record, now),
            _ if self.is_needed(record) => self.encoder.put(*record),
            _ => {}
        }
    }

    fn begin(&mut self, begin: Begin<'_>) {
        let Some((segment, (window, (first, _)))) = self.segment.zip(self.needs.window) else {
            return;
        };
        let (number, repeat) = (self.segments, self.segments != 0);
        // The run starts where the input's does, and the window narrows that.
        self.time = if repeat { begin.time } else { first };
        self.segments += 1;
        self.encoder.start_segment(Segment { number, time: self.time, ..segment });
        self.encoder.put(Begin { repeat, time: self.time, ..begin });
        self.encoder.put(window);
        self.needs.rounds.into_iter().for_each(|rounds| self.encoder.put(rounds));
    }

    /// Whether a record is a definition that a kept one refers to.
    fn is_needed(&self, record: &Record<'_>) -> bool {
        let needs = &self.needs;
        match *record {
            Record::Vm(record::Vm { vm, .. })
            | Record::FlagName(record::FlagName { vm, .. })
            | Record::VmProcess(record::VmProcess { vm, .. }) => needs.vms.contains_key(&vm),
            Record::Process(record::Process { process, .. })
            | Record::ProcessEnd(record::ProcessEnd { process, .. }) => {
                needs.processes.contains(&process)
            }
            Record::Opcode(record::Opcode { space, .. })
            | Record::Native(record::Native { space, .. }) => needs.spaces.contains(&space),
            Record::Code(record::Code { space, code, .. })
            | Record::Instruction(record::Instruction { space, code, .. })
            | Record::Edge(record::Edge { space, code, .. })
            | Record::Patch(record::Patch { space, code, .. })
            | Record::Retire(record::Retire { space, code, .. }) => {
                needs.code.contains(&(space, code))
            }
            Record::File(file) => needs.files.contains(&file.source),
            Record::Label(label) => {
                self.segment.is_some_and(|it| needs.label_sets.contains(&(it.number, label.set)))
            }
            _ => false,
        }
    }

    /// Writes a record whose meaning depends on the run's time.
    fn timed(&mut self, record: &Record<'_>, now: u64) {
        self.reach(now);
        match *record {
            Record::Clock(_) => {}
            Record::Samples(samples) => self.samples(samples),
            Record::StackWalks(walks) => self.walks(walks),
            Record::Unrecorded(it) if !self.needs.processes.contains(&it.process) => {}
            _ => self.encoder.put(*record),
        }
    }

    /// A clock goes out after the samples before it, as a recorder's does.
    fn reach(&mut self, time: u64) {
        if self.time < time {
            self.time = time;
            self.encoder.flush();
            self.encoder.put(Clock { time });
        }
    }

    fn samples(&mut self, samples: record::Samples<'_>) {
        // A text is whole by the time that a sample follows it.
        self.texts.put(&mut self.encoder);
        // A walk that answers nothing tells that the VM gives stacks, even if none of them is kept.
        if self.needs.walked.remove(&samples.vm) {
            let mut packed = Vec::new();
            AnswerPacker::default().pack(&mut packed, Answer::default());
            self.encoder.put_samples(StackWalks { vm: samples.vm, packed: Text(&packed) });
        }
        self.encoder.put_samples(samples);
    }

    /// Writes the walks that answer kept ticks, and defines their stacks anew.
    fn walks(&mut self, StackWalks { vm, packed }: StackWalks<'_>) {
        let (mut cursor, mut packer, mut kept) =
            (Cursor::default(), AnswerPacker::default(), vec![]);
        for answer in AnswerReader::new(packed.0).flatten() {
            if self.needs.answers(vm, answer.first, answer.ticks)
                && cursor.go_to(&self.stacks, answer.stack).is_some()
            {
                packer.pack(
                    &mut kept,
                    Answer { stack: self.encoder.stack(&cursor.frames), ..answer },
                );
            }
        }
        self.encoder.put_samples(StackWalks { vm, packed: Text(&kept) });
    }

    fn end(&mut self) {
        let Some((_, (_, time))) = self.needs.window.filter(|_| self.segments != 0) else { return };
        let Self { needs, encoder, .. } = self;
        self.texts.put(encoder);
        encoder.flush();
        // The input's losses stay as a gap in the packets' numbers.
        encoder.skip_packets(needs.lost_packets.try_into().unwrap_or(u16::MAX));
        encoder.put(End { time, sampler_cpu: None, writer_cpu: None });
        encoder.flush();
    }
}

impl Pass for Copying<'_> {
    const READS_TEXT: bool = true;

    fn options(&self) -> &Options {
        self.options
    }

    fn tables(&mut self) -> &mut Tables {
        &mut self.tables
    }

    fn record(&mut self, record: &Record<'_>) -> Result<(), Malformed> {
        self.tables.follow_run(record);
        self.run.record(record, self.tables.time());
        self.write();
        Ok(())
    }

    fn end_run(&mut self) {
        self.run.end();
        self.write();
        self.run = RunCopy::new(self.later_runs.next());
        self.tables.end_run(false);
    }

    fn needs_more(&self) -> bool {
        self.run.records < self.run.needs.records
    }
}
