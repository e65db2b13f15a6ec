//! Gathers records into frames, and writes those to the sink.

use std::io::{self, Write};
use std::sync::Arc;

use flate2::{Compress, FlushCompress, Status};
use opscope_core::format::frame::{self, Compression, HEADER_BYTES, Header};
use opscope_core::format::record::{self, Encode};

use crate::recording::Sink;
use crate::session::Session;

/// A frame is closed once it is this long. The longest record, a full GC ring, still fits then.
pub(super) const FRAME_BYTES: usize = 256 << 10;
/// A shorter payload is not worth setting a compressor up for.
const MIN_COMPRESSED: usize = 512;

pub(super) struct Output {
    /// The sink, or why it takes no more.
    sink: io::Result<Sink>,
    session: Option<Arc<Session>>,
    sequence: u16,
    /// Definitions and other small records. They go out before any samples or GC events.
    records: Vec<u8>,
    samples: Vec<u8>,
    heap: Vec<u8>,
    frame: Vec<u8>,
    deflate: Option<Compress>,
}

impl Output {
    pub(super) fn new(sink: Sink, session: Option<Arc<Session>>) -> Self {
        let [records, samples, heap, frame] = Default::default();
        Self { sink: Ok(sink), session, sequence: 0, records, samples, heap, frame, deflate: None }
    }

    pub(super) fn put(&mut self, record: impl Encode) {
        record.encode(&mut self.records);
        self.put_encoded(&[]);
    }

    /// Adds whole records. Only a space's opcode names come in bulk.
    pub(super) fn put_encoded(&mut self, mut records: &[u8]) {
        while records.len() > FRAME_BYTES {
            let Ok(record) = record::Record::decode(&mut records) else { return };
            record.encode(&mut self.records);
            self.put_encoded(&[]);
        }
        self.records.extend(records);
        if self.records.len() >= FRAME_BYTES {
            self.write_records();
        }
    }

    pub(super) fn put_samples(&mut self, record: impl Encode) {
        record.encode(&mut self.samples);
        if self.samples.len() >= FRAME_BYTES {
            self.flush();
        }
    }

    pub(super) fn write_heap(&mut self, record: record::Heap<'_>) {
        self.write_records();
        let mut payload = std::mem::take(&mut self.heap);
        record.encode(&mut payload);
        self.heap = self.write_frame(payload, Compression::Lz4, true);
    }

    pub(super) fn flush(&mut self) {
        self.write_records();
        // Samples are few bytes with little repetition, where entropy coding is what helps.
        let payload = std::mem::take(&mut self.samples);
        self.samples = self.write_frame(payload, Compression::Deflate, false);
        if let Ok(Err(error)) = self.sink.as_mut().map(Write::flush) {
            self.fail(error);
        }
    }

    pub(super) fn fail(&mut self, error: io::Error) {
        if self.sink.is_ok() {
            self.sink = Err(error);
        }
    }

    pub(super) fn has_failed(&self) -> bool {
        self.sink.is_err()
    }

    /// Drops the sink, and returns its first error.
    pub(super) fn close(&mut self) -> io::Result<()> {
        std::mem::replace(&mut self.sink, Err(io::ErrorKind::BrokenPipe.into())).map(drop)
    }

    fn write_records(&mut self) {
        let payload = std::mem::take(&mut self.records);
        self.records = self.write_frame(payload, Compression::Lz4, false);
    }

    /// Writes `payload`, if there is any, and gives its buffer back empty.
    fn write_frame(&mut self, mut payload: Vec<u8>, best: Compression, heap_only: bool) -> Vec<u8> {
        if !payload.is_empty() && self.sink.is_ok() {
            let (compression, length) = self.store(&payload, best);
            let header =
                Header { compression, heap_only, sequence: self.sequence, length: length as u32 };
            self.sequence = self.sequence.wrapping_add(1);
            let end = HEADER_BYTES + length;
            let checksum = frame::checksum(&self.frame[HEADER_BYTES..end]);
            self.frame[..HEADER_BYTES].copy_from_slice(&header.encode());
            self.frame[end..end + checksum.len()].copy_from_slice(&checksum);
            let frame = &self.frame[..end + checksum.len()];
            if let Ok(Err(error)) = self.sink.as_mut().map(|sink| sink.write_all(frame)) {
                self.fail(error);
            }
            self.session.as_ref().inspect(|session| session.note_progress());
        }
        payload.clear();
        payload
    }

    /// Puts `payload` after the header in `frame`, and returns how and how long.
    fn store(&mut self, payload: &[u8], best: Compression) -> (Compression, usize) {
        let room = HEADER_BYTES + 8 + lz4_flex::block::get_maximum_output_size(payload.len());
        self.frame.resize(self.frame.len().max(room), 0);
        let stored = &mut self.frame[HEADER_BYTES..];
        let length = match best {
            _ if payload.len() < MIN_COMPRESSED => None,
            Compression::None => None,
            Compression::Lz4 => {
                stored[..4].copy_from_slice(&(payload.len() as u32).to_le_bytes());
                lz4_flex::block::compress_into(payload, &mut stored[4..]).ok().map(|n| 4 + n)
            }
            Compression::Deflate => {
                let new = || Compress::new(flate2::Compression::new(6), false);
                let deflate = self.deflate.get_or_insert_with(new);
                let status = deflate.compress(payload, stored, FlushCompress::Finish);
                let length = deflate.total_out() as usize;
                deflate.reset();
                matches!(status, Ok(Status::StreamEnd)).then_some(length)
            }
        };
        match length {
            Some(length) if length < payload.len() => (best, length),
            _ => {
                stored[..payload.len()].copy_from_slice(payload);
                (Compression::None, payload.len())
            }
        }
    }
}
