//! Writes the encoder's packets to the sink.

use std::io::{self, Write};
use std::sync::Arc;

use opscope_format::Encoder;
pub(super) use opscope_format::PACKET_BYTES;
use opscope_format::record::{self, Encode};

use crate::recording::Sink;
use crate::session::Session;

pub(super) struct Output {
    /// The sink, or why it takes no more.
    sink: io::Result<Sink>,
    session: Option<Arc<Session>>,
    encoder: Encoder,
}

impl Output {
    pub(super) fn new(sink: Sink, session: Option<Arc<Session>>) -> Self {
        Self { sink: Ok(sink), session, encoder: Encoder::new() }
    }

    /// Lets `add` use the encoder, and writes the packets that this closes.
    pub(super) fn encode(&mut self, add: impl FnOnce(&mut Encoder)) {
        add(&mut self.encoder);
        if self.encoder.pending() != 0 {
            let packets = self.encoder.take();
            if let Ok(Err(error)) = self.sink.as_mut().map(|sink| sink.write_all(&packets)) {
                self.fail(error);
            }
            self.session.as_ref().inspect(|session| session.note_progress());
        }
    }

    pub(super) fn put(&mut self, record: impl Encode) {
        self.encode(|encoder| encoder.put(record));
    }

    pub(super) fn put_encoded(&mut self, mut records: &[u8]) {
        while let Ok(record) = record::Record::decode(&mut records) {
            self.put(record);
        }
    }

    pub(super) fn put_samples(&mut self, record: impl Encode) {
        self.encode(|encoder| encoder.put_samples(record));
    }

    pub(super) fn write_heap(&mut self, record: record::Heap<'_>) {
        self.encode(|encoder| encoder.put_heap(record));
    }

    pub(super) fn flush(&mut self) {
        self.encode(Encoder::flush);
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
}
