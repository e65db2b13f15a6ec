//! The one pass over a recording, which feeds every analysis, since a pipe cannot be read twice.

use std::io::Read;

use opscope_format::Malformed;
use opscope_format::Scanner;
use opscope_format::packet::Contents;
use opscope_format::record::Record;

use crate::counts::Counting;
use crate::profile::Sampling;
use crate::tables::Tables;
use crate::{Error, Profile, heap};

/// What to take from a recording.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Only the VMs with this name, or else the one with this
    /// [number](crate::tables::VmId::number).
    pub vm: Option<String>,
    /// Whether to keep each sample, in [`Profile::timelines`].
    pub timeline: bool,
    /// Whether the frames of [`Profile::tree`] have lines. A recursion that calls from two lines
    /// then has a stack for each way down, which can be millions.
    pub stack_lines: bool,
    /// Whether to analyse the GC trace. Without this, its packets are not even decompressed.
    pub heap: bool,
    /// Whether to leave out all source text, operands and machine code, so that no view has them.
    pub no_source: bool,
}

/// The analyses under way. Each sees every record after the tables have, keeps its figures by VM,
/// and at the end adds up those of the [selected](crate::tables::Vm::selected) VMs.
struct Analyses {
    tables: Tables,
    sampling: Sampling,
    counting: Counting,
    heap: Option<heap::Analyser>,
}

impl Analyses {
    fn new(options: &Options) -> Self {
        let heap = options.heap.then(heap::Analyser::default);
        let (sampling, counting) = (Sampling::new(options), Counting::new(options));
        Self { tables: Tables::default(), sampling, counting, heap }
    }

    fn record(&mut self, record: &Record<'_>) -> Result<(), Malformed> {
        self.tables.record(record);
        self.sampling.record(&mut self.tables, record)?;
        self.counting.record(&mut self.tables, record)?;
        if let Some(heap) = &mut self.heap {
            heap.record(&mut self.tables, record)?;
        }
        Ok(())
    }

    fn finish(mut self, options: &Options) -> Result<Profile, Error> {
        self.tables.finish(options)?;
        let heap = self.heap.and_then(|heap| heap.finish(&mut self.tables));
        let profile = self.sampling.finish(self.tables);
        Ok(Profile { heap, counts: self.counting.finish(&profile.tables), ..profile })
    }

    /// Takes a packet's records, up to any that is malformed.
    fn payload(&mut self, mut payload: &[u8]) -> Result<(), Malformed> {
        while !payload.is_empty() {
            self.record(&Record::decode(&mut payload)?)?;
        }
        Ok(())
    }
}

impl Profile {
    /// Reads a recording to its end. `input` needs no buffer of its own.
    pub fn read(mut input: impl Read, options: &Options) -> Result<Self, Error> {
        read(&mut input, options)
    }
}

fn read(input: &mut dyn Read, options: &Options) -> Result<Profile, Error> {
    let mut packets = Scanner::new(input);
    let mut analyses = Analyses::new(options);
    let mut scratch = Vec::new();
    while let Some(packet) = packets.next_packet()? {
        analyses.tables.begin_packet(packet.header);
        let sound = packet.header.contents == Contents::Heap && !options.heap
            || packet
                .payload(&mut scratch)?
                .is_some_and(|records| analyses.payload(records).is_ok());
        analyses.tables.end_packet(sound);
    }
    analyses.tables.skipped_bytes = packets.skipped();
    analyses.tables.cut = packets.unfinished();
    analyses.finish(options)
}
