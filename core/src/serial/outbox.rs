//! The one packet that a sender is filling or sending.

use opscope_format::packet::{self, CHECKSUM_BYTES, Compression, Contents, HEADER_BYTES};
use opscope_format::record::{Encode, Text};

/// The packet has no room. The feed keeps its place, and is asked again for a later packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Full;

/// Bytes that go on being counted past the end of their storage, so that an overflow shows.
#[derive(Debug)]
pub(super) struct Buffer<const N: usize> {
    bytes: [u8; N],
    pub(super) length: usize,
}

impl<const N: usize> Buffer<N> {
    pub(super) const fn new() -> Self {
        Self { bytes: [0; N], length: 0 }
    }

    /// The bytes, or none if they overflowed.
    pub(super) fn bytes(&self) -> &[u8] {
        self.bytes.get(..self.length).unwrap_or_default()
    }
}

impl<'a, const N: usize> Extend<&'a u8> for Buffer<N> {
    fn extend<I: IntoIterator<Item = &'a u8>>(&mut self, bytes: I) {
        for &byte in bytes {
            if let Some(place) = self.bytes.get_mut(self.length) {
                *place = byte;
            }
            self.length = self.length.wrapping_add(1);
        }
    }
}

/// A packet with a payload of up to `N` bytes.
#[derive(Debug)]
pub struct Outbox<const N: usize> {
    payload: Buffer<N>,
    header: [u8; HEADER_BYTES],
    checksum: [u8; CHECKSUM_BYTES],
    sequence: u16,
    /// How much of the sealed packet the sink has taken. There is one whenever `payload` has bytes
    /// and no feed is being asked.
    sent: usize,
}

impl<const N: usize> Outbox<N> {
    pub(super) const fn new() -> Self {
        const { assert!(N >= 64, "a packet needs 64 bytes for the longest record") };
        const { assert!(N <= 8192, "a long packet is a long wait, and much to lose") };
        let (header, checksum) = ([0; HEADER_BYTES], [0; CHECKSUM_BYTES]);
        Self { payload: Buffer::new(), header, checksum, sequence: 0, sent: 0 }
    }

    /// Adds `record` to the packet, whole or not at all.
    pub fn put(&mut self, record: &impl Encode) -> Result<(), Full> {
        let before = self.payload.length;
        record.encode(&mut self.payload);
        if self.payload.length > N {
            self.payload.length = before;
            return Err(Full);
        }
        Ok(())
    }

    /// Adds the record that `record` makes with its texts cut at a given length. They are cut only
    /// as far as it takes to fit in a packet of their own.
    pub(super) fn put_cut<R: Encode>(&mut self, record: impl Fn(usize) -> R) -> Result<(), Full> {
        let mut limit = N;
        while self.put(&record(limit)).is_err() {
            if !self.is_empty() || limit == 0 {
                return Err(Full);
            }
            limit -= 1;
        }
        Ok(())
    }

    pub(super) fn room(&self) -> usize {
        N.saturating_sub(self.payload.length)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.payload.length == 0
    }

    pub(super) fn seal(&mut self) {
        (self.header, self.checksum) = packet::envelope(
            Compression::None,
            Contents::Records,
            self.sequence,
            self.payload.bytes(),
        );
        self.sequence = self.sequence.wrapping_add(1);
    }

    /// Offers `sink` the rest of the sealed packet, and returns whether all of it is out.
    pub(super) fn send(&mut self, sink: &mut impl FnMut(&[u8]) -> usize) -> bool {
        if self.is_empty() {
            return true;
        }
        let mut start = 0;
        for part in [&self.header, self.payload.bytes(), &self.checksum] {
            while let Some(rest @ [_, ..]) = part.get(self.sent.wrapping_sub(start)..) {
                match sink(rest) {
                    0 => return false,
                    taken => self.sent += taken.min(rest.len()),
                }
            }
            start += part.len();
        }
        (self.sent, self.payload.length) = (0, 0);
        true
    }
}

/// `text`, cut at `limit`.
pub(super) fn cut(text: &[u8], limit: usize) -> Text<'_> {
    Text(text.get(..limit).unwrap_or(text))
}
