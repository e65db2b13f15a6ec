//! The passes over a recording's records.

use std::io::Read;

use opscope_format::packet::Contents;
use opscope_format::record::Record;
use opscope_format::{Malformed, Scanner};

use super::index::Excerpt;
use super::sampling::Sampling;
use super::{File, refusals};
use crate::model::counts::Counting;
use crate::model::selection::Selection;
use crate::model::tables::{Tables, VmId};
use crate::model::{Figures, heap};
use crate::{Error, Options, Profile};

pub(super) trait Pass {
    fn options(&self) -> &Options;

    fn tables(&mut self) -> &mut Tables;

    /// Whether it reads the packets of source text.
    const READS_TEXT: bool;

    fn record(&mut self, record: &Record<'_>) -> Result<(), Malformed>;

    /// Ends the run being read, also in the tables.
    fn end_run(&mut self);

    /// Whether it needs the next segment, although that is after the window.
    fn needs_more(&self) -> bool;

    /// Takes in the runs of the file with this `index`, or else only an excerpt of its one run.
    fn add_file(
        &mut self,
        index: usize,
        file: &mut dyn File,
        excerpt: Option<&Excerpt>,
    ) -> Result<(), Error> {
        match excerpt {
            Some(it) => self.add(index, &mut it.of(file), excerpt),
            None => self.add(index, file, None),
        }
    }

    /// Takes in the runs of one recording, or the bytes of an `excerpt` of it.
    fn add(
        &mut self,
        index: usize,
        input: &mut dyn Read,
        excerpt: Option<&Excerpt>,
    ) -> Result<(), Error> {
        let (mut packets, mut scratch) = (Scanner::new(input), Vec::new());
        self.tables().skipped_from = excerpt.map(|it| it.first);
        while let Some(packet) = packets.next_packet()? {
            if packet.header.contents == Contents::SegmentStart
                && let Some((last, end)) = excerpt.and_then(|it| it.rest)
                && self.tables().time() > last
                && !self.needs_more()
            {
                self.tables().skip_to(end);
                break;
            }
            self.tables().begin_packet(packet.header);
            let is_skipped = match packet.header.contents {
                Contents::Heap => !self.options().heap,
                Contents::Text => !Self::READS_TEXT,
                _ => false,
            };
            let sound = is_skipped
                || packet.payload(&mut scratch)?.is_some_and(|it| self.payload(it).is_ok());
            self.tables().end_packet(sound);
        }
        self.close_run();
        self.tables().skipped_bytes += packets.skipped();
        let is_live = self.options().live.contains(&index);
        let tables = self.tables();
        tables.cut |= packets.unfinished() && !is_live;
        tables.runs.last_mut().into_iter().for_each(|run| run.live |= is_live && !run.ended);
        Ok(())
    }

    /// Takes in a packet's records, up to any that is malformed.
    fn payload(&mut self, mut payload: &[u8]) -> Result<(), Malformed> {
        while !payload.is_empty() {
            let record = Record::decode(&mut payload)?;
            if !self.tables().run_goes_on_with(&record) {
                self.close_run();
            }
            self.record(&record)?;
        }
        Ok(())
    }

    fn close_run(&mut self) {
        if self.tables().is_in_run() {
            self.end_run();
        }
    }
}

/// The pass that takes in a recording's names and times alone.
pub(super) struct Survey<'a> {
    options: &'a Options,
    tables: Tables,
}

impl<'a> Survey<'a> {
    pub(super) fn new(options: &'a Options) -> Self {
        Self { options, tables: Tables::default() }
    }

    /// The definitions, with a function for every name that a stack could have.
    pub(super) fn finish(mut self) -> Tables {
        self.tables.name_all();
        self.tables
    }
}

impl Pass for Survey<'_> {
    const READS_TEXT: bool = false;

    fn options(&self) -> &Options {
        self.options
    }

    fn tables(&mut self) -> &mut Tables {
        &mut self.tables
    }

    fn record(&mut self, record: &Record<'_>) -> Result<(), Malformed> {
        match record {
            Record::Source(_) | Record::Instruction(_) | Record::Edge(_) => {}
            Record::Code(_) if !self.options.filter.needs_stacks() => {}
            _ => self.tables.record(record),
        }
        self.tables.departures(record);
        Ok(())
    }

    fn end_run(&mut self) {
        self.tables.end_run(false);
    }

    fn needs_more(&self) -> bool {
        false
    }
}

/// The pass that feeds every analysis, so that a pipe need be read only once.
pub(super) struct Reader<'a> {
    options: &'a Options,
    tables: Tables,
    sampling: Sampling,
    counting: Counting,
    heap: heap::Analyser,
}

impl<'a> Reader<'a> {
    pub(super) fn new(options: &'a Options, selection: Selection) -> Self {
        let heap = heap::Analyser::new(selection.clone());
        let (sampling, counting) = (Sampling::new(options, selection), Counting::new(options));
        let mut tables = Tables::default();
        tables.labels.reserve(&options.filter.labels);
        Self { options, tables, sampling, counting, heap }
    }

    pub(super) fn finish(self) -> Result<Profile, Error> {
        let Self { options, mut tables, sampling, counting, mut heap } = self;
        heap.close(&tables);
        if options.no_source {
            tables.remove_source();
        }
        let (selection, samples) = sampling.finish(&tables);
        let profile = Profile::new(tables, Figures { selection, samples, counting, heap });
        refusals::check(&profile)?;
        Ok(profile)
    }
}

impl Pass for Reader<'_> {
    const READS_TEXT: bool = true;

    fn options(&self) -> &Options {
        self.options
    }

    fn tables(&mut self) -> &mut Tables {
        &mut self.tables
    }

    fn record(&mut self, record: &Record<'_>) -> Result<(), Malformed> {
        self.tables.record(record);
        self.sampling.record(&mut self.tables, record)?;
        self.counting.record(&mut self.tables, record)?;
        if self.options.heap {
            self.heap.record(&mut self.tables, record)?;
        }
        for vm in self.tables.departures(record) {
            self.sampling.depart(&mut self.tables, vm);
            self.counting.depart(&self.tables, vm);
        }
        Ok(())
    }

    fn end_run(&mut self) {
        self.sampling.end_run(&mut self.tables);
        let (run, tables) = (self.tables.current_run(), &self.tables);
        let vms = (0..tables.vms.len()).rev().map(VmId::at);
        let is_traced = vms.take_while(|&vm| tables[vm].run == run).any(|vm| self.heap.has(vm));
        self.tables.end_run(is_traced);
    }

    /// A call that outlasts the window gives its stack only when it returns.
    fn needs_more(&self) -> bool {
        self.sampling.is_waiting()
    }
}
