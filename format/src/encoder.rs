//! Gathers records into compressed packets.

use std::vec::Vec;

use crate::compression::Compressor;
use crate::counts;
use crate::description::{Description, JitBlock};
use crate::packet::{self, Compression, Contents};
use crate::record::{self, Encode, Segment, Text};
use crate::spot::Spot;
use crate::stacks::Interner;

/// A packet is closed once its payload is this long. A record that is given to an [`Encoder`] must
/// be shorter than [`MAX_PAYLOAD`](packet::MAX_PAYLOAD) less twice this.
pub const PACKET_BYTES: usize = 256 << 10;

/// From this many bytes, new stacks compress better in a packet of their own than with the samples.
const STACKS_APART: usize = 2048;

/// The most counters in one record.
const COUNTERS: usize = 8192;

/// Where a block of code lies; see [`record::Code`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Placement {
    /// Its code space.
    pub space: u32,
    /// Its number, which is the epoch that registered it.
    pub code: u64,
    /// Its first location.
    pub start: u64,
    /// How many locations it has.
    pub length: u64,
    /// The locations to a unit of offset.
    pub stride: u32,
}

/// Turns the records of one run into packets. It does no I/O: [`Encoder::take`] hands them over.
///
/// Definitions, source text and samples each fill a packet of their own. Definitions go out first,
/// so one that is put before the samples that refer to it is also read before them.
///
/// ```
/// use opscope_format::record::{Clock, Record, Segment};
/// use opscope_format::{Encoder, Scanner};
///
/// let mut encoder = Encoder::new();
/// encoder.start_segment(Segment { number: 0, time: 0, hz: 1000 });
/// encoder.put(Clock { time: 7 });
/// encoder.flush();
/// let bytes = encoder.take();
///
/// let (mut scanner, mut scratch) = (Scanner::new(&bytes[..]), Vec::new());
/// let packet = scanner.next_packet()?.unwrap();
/// let mut records = packet.payload(&mut scratch)?.unwrap();
/// assert!(matches!(Record::decode(&mut records)?, Record::Segment(_)));
/// assert_eq!(Record::decode(&mut records)?, Record::Clock(Clock { time: 7 }));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Encoder {
    /// The payloads of the open packets.
    records: Vec<u8>,
    text: Vec<u8>,
    samples: Vec<u8>,
    /// How the header marks `records`.
    contents: Contents,
    stacks: Interner,
    /// Room for a batch that is written at once.
    scratch: Vec<u8>,
    finished: Finished,
}

/// The packets that have been closed and not taken.
#[derive(Clone, Debug, Default)]
struct Finished {
    bytes: Vec<u8>,
    sequence: u16,
    compressor: Compressor,
}

impl Finished {
    /// Moves `payload` into a packet, unless it is empty.
    fn add(&mut self, payload: &mut Vec<u8>, wanted: Compression, contents: Contents) {
        if payload.is_empty() {
            return;
        }
        let (compression, stored) = self.compressor.store(payload, wanted);
        let (header, checksum) = packet::envelope(compression, contents, self.sequence, stored);
        for part in [&header, stored, &checksum] {
            self.bytes.extend_from_slice(part);
        }
        self.sequence = self.sequence.wrapping_add(1);
        payload.clear();
    }
}

impl Encoder {
    /// An encoder at the start of a run. It allocates nothing until it is used.
    pub fn new() -> Self {
        Self::default()
    }

    /// An encoder in the middle of a run, whose first packet has the number `sequence`.
    pub fn midway(sequence: u16) -> Self {
        Self { finished: Finished { sequence, ..Finished::default() }, ..Self::default() }
    }

    /// Closes the open packets, forgets the stacks, and opens a packet with `segment`. The caller
    /// goes on with a [`record::Begin`], and repeats the definitions that the segment refers to.
    pub fn start_segment(&mut self, segment: Segment) {
        self.flush();
        self.stacks.forget();
        self.contents = Contents::SegmentStart;
        self.put(segment);
    }

    /// Adds a definition or another small record. It goes out before any samples or GC events that
    /// have not gone out yet, except that an [`End`](record::End) goes out after everything.
    pub fn put(&mut self, record: impl Encode) {
        let start = self.records.len();
        record.encode(&mut self.records);
        if self.records.get(start) == Some(&record::End::TAG) && self.has_more_than_records() {
            let end = self.records.split_off(start);
            self.flush();
            self.records.extend(end);
        }
        if self.records.len() >= PACKET_BYTES {
            self.close_records();
        }
    }

    /// Adds a batch of samples or walks. It goes out after the definitions of all stacks so far.
    pub fn put_samples(&mut self, record: impl Encode) {
        record.encode(&mut self.samples);
        if self.samples.len() >= PACKET_BYTES {
            self.flush();
        }
    }

    /// Adds a batch of GC events as a packet of its own, after all definitions so far.
    pub fn put_heap(&mut self, record: record::Heap<'_>) {
        self.close_records();
        record.encode(&mut self.scratch);
        self.finished.add(&mut self.scratch, Compression::Lz4, Contents::Heap);
    }

    /// Adds the source text with this `number`, in packets that hold text alone.
    pub fn put_text(&mut self, number: u32, text: &[u8]) {
        // An empty text is one empty piece.
        for at in (0..text.len().clamp(1, u32::MAX as usize)).step_by(PACKET_BYTES) {
            let bytes = Text(&text[at..text.len().min(at + PACKET_BYTES)]);
            record::Source { source: number, at: at as u32, bytes }.encode(&mut self.text);
            if self.text.len() >= PACKET_BYTES {
                self.close_text();
            }
        }
    }

    /// Adds a block of code, its instructions and their successors. `source` is the number of its
    /// [`record::File`]. Without `operands`, the instructions' text is left out.
    pub fn put_code(
        &mut self,
        at: Placement,
        description: &Description,
        source: Option<u32>,
        operands: bool,
    ) {
        let Placement { space, code, start, length, stride } = at;
        self.put(record::Code {
            space,
            code,
            start,
            length,
            stride,
            instructions: description.instructions.len() as u32,
            name: description.name.as_deref().map(Text::limited),
            file: description.file.as_deref().map(Text::limited),
            line: description.line,
            last_line: description.last_line,
            source,
        });
        for instruction in &description.instructions {
            let successors = instruction.successors.as_deref();
            let edges = successors.map(|successors| successors.len() as u32);
            let text = if operands { Text::limited(&instruction.text) } else { Text::default() };
            self.put(instruction.record(space, code, edges, text));
            for (index, successor) in (0..).zip(successors.unwrap_or_default()) {
                let (from, to, counter) = (instruction.offset, successor.offset, successor.counter);
                self.put(record::Edge { space, code, from, index, to, counter });
            }
        }
    }

    /// Adds the basic blocks of one compilation. Without `text`, their machine code is left out.
    pub fn put_jit_blocks(
        &mut self,
        space: u32,
        code: u64,
        compilation: u32,
        blocks: &[JitBlock],
        text: bool,
    ) {
        for (id, block) in (0..).zip(blocks) {
            let text = if text { Text::limited(&block.text) } else { Text::default() };
            self.put(record::JitBlock { space, code, compilation, id, offset: block.offset, text });
            for &to in &block.successors {
                self.put(record::JitEdge { space, code, compilation, from: id, to });
            }
        }
    }

    /// Adds increases of the counters in one table, best by rising counter. Those of 0 are left
    /// out.
    pub fn put_counts(
        &mut self,
        vm: u32,
        code: u64,
        table: u32,
        increases: impl Iterator<Item = (u32, u64)>,
    ) {
        self.put_increases(increases, |this, packed| {
            this.put(record::Counts { vm, code, table, packed })
        });
    }

    /// Adds how often a VM has set some labels, each as the number of the set with that pair alone.
    pub fn put_label_counts(
        &mut self,
        vm: u32,
        time: u64,
        increases: impl Iterator<Item = (u32, u64)>,
    ) {
        self.put_increases(increases, |this, packed| {
            this.put(record::LabelCounts { vm, time, packed })
        });
    }

    fn put_increases(
        &mut self,
        increases: impl Iterator<Item = (u32, u64)>,
        put: impl Fn(&mut Self, Text<'_>),
    ) {
        let mut increases = increases.filter(|&(_, increase)| increase != 0).peekable();
        let mut packed = core::mem::take(&mut self.scratch);
        while increases.peek().is_some() {
            counts::pack(&mut packed, increases.by_ref().take(COUNTERS));
            put(self, Text(&packed));
            packed.clear();
        }
        self.scratch = packed;
    }

    /// The number of the stack with these `frames`, outermost first, until the segment ends. It is
    /// quickest when they share a prefix with those of the last call.
    ///
    /// A stack of more than [`MAX_FRAMES`](crate::SharedStack::MAX_FRAMES) is cut. The caller
    /// starts a new segment before one has 2^31 [stacks](Self::stacks).
    pub fn stack(&mut self, frames: &[Spot]) -> u32 {
        let number = self.stacks.intern(frames);
        if self.stacks.unwritten_bytes() >= PACKET_BYTES / 2 {
            self.flush();
        }
        number
    }

    /// How many stacks this segment has, counting each prefix of a stack as one.
    pub fn stacks(&self) -> usize {
        self.stacks.len()
    }

    /// Closes the open packets.
    pub fn flush(&mut self) {
        self.close_text();
        self.stacks.write(&mut self.scratch);
        if self.scratch.len() >= STACKS_APART {
            self.finished.add(&mut self.scratch, Compression::Deflate, Contents::Records);
        }
        self.samples.splice(..0, self.scratch.drain(..));
        // Samples are few bytes with little repetition, where entropy coding is what helps.
        self.finished.add(&mut self.samples, Compression::Deflate, Contents::Records);
    }

    /// Leaves out the numbers of so many packets, which a reader then counts as lost.
    pub fn skip_packets(&mut self, count: u16) {
        self.finished.sequence = self.finished.sequence.wrapping_add(count);
    }

    /// Hands over the packets that have been closed.
    pub fn take(&mut self) -> Vec<u8> {
        core::mem::take(&mut self.finished.bytes)
    }

    /// How many bytes [`Encoder::take`] would return.
    pub fn pending(&self) -> usize {
        self.finished.bytes.len()
    }

    fn has_more_than_records(&self) -> bool {
        self.text.len() + self.samples.len() + self.stacks.unwritten_bytes() != 0
    }

    fn close_records(&mut self) {
        self.finished.add(&mut self.records, Compression::Lz4, core::mem::take(&mut self.contents));
    }

    /// The records go first, since they may hold the beginning of the run.
    fn close_text(&mut self) {
        self.close_records();
        self.finished.add(&mut self.text, Compression::Lz4, Contents::Text);
    }
}
