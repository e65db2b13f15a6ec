//! Finds the sound packets in a stream that may be cut, damaged or mixed with log text.

use std::io::Read;
use std::vec::Vec;

use crate::compression;
use crate::packet::{self, BadHeader, CHECKSUM_BYTES, HEADER_BYTES, Header, MAGIC, MAX_PAYLOAD};

/// How far the first packet may be from the start: room for the tail of a packet, and a boot log.
const FIRST_PACKET_WITHIN: u64 = 2 * MAX_PAYLOAD as u64;
const READ_BYTES: usize = 64 << 10;

/// Why a stream cannot be scanned. Damage is no error: the scanner skips it.
#[derive(Debug, thiserror::Error)]
pub enum ScanError {
    /// Reading failed.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// There is not a single byte.
    #[error("this is empty, not an opscope recording")]
    Empty,
    /// There are bytes, but no sound packet among the first of them.
    #[error("this is not an opscope recording: its first {0} bytes hold no sound packet")]
    NotARecording(u64),
    /// A packet is from a later release, or over the size limit.
    #[error(transparent)]
    Packet(#[from] BadHeader),
}

/// A packet whose checksum holds.
#[derive(Debug)]
pub struct Packet<'a> {
    /// Its header.
    pub header: Header,
    /// All of it, as stored.
    pub bytes: &'a [u8],
}

impl Packet<'_> {
    /// Its records, in `scratch` if they are compressed, or `None` if they do not decompress.
    pub fn payload<'a>(&'a self, scratch: &'a mut Vec<u8>) -> Result<Option<&'a [u8]>, BadHeader> {
        let stored = &self.bytes[HEADER_BYTES..self.bytes.len() - CHECKSUM_BYTES];
        compression::expand(self.header.compression, stored, scratch)
    }
}

/// The packets of a stream, in a buffer no larger than two of them.
#[derive(Debug)]
pub struct Scanner<R> {
    input: R,
    ended: bool,
    buffer: Vec<u8>,
    /// Where the unread part of `buffer` starts.
    at: usize,
    /// The bytes in sound packets so far.
    sound: u64,
    /// The bytes that were checksummed in vain.
    wasted: u64,
    /// The bytes outside sound packets so far.
    skipped: u64,
    /// Whether a packet has begun since the last sound one.
    unfinished: bool,
}

impl<R: Read> Scanner<R> {
    /// Scans `input`, which needs no buffer of its own.
    pub fn new(input: R) -> Self {
        let buffer = Vec::new();
        Self {
            input,
            ended: false,
            buffer,
            at: 0,
            sound: 0,
            wasted: 0,
            skipped: 0,
            unfinished: false,
        }
    }

    /// The bytes outside sound packets so far: damage, log text or a cut packet.
    pub fn skipped(&self) -> u64 {
        self.skipped
    }

    /// Whether a packet has begun since the last sound one. At the end, the stream is then cut.
    pub fn unfinished(&self) -> bool {
        self.unfinished
    }

    /// The next sound packet, or `None` at the end.
    pub fn next_packet(&mut self) -> Result<Option<Packet<'_>>, ScanError> {
        while self.fill(1)? {
            if self.sound == 0 && self.skipped > FIRST_PACKET_WITHIN {
                return Err(ScanError::NotARecording(self.skipped));
            }
            let unread = &self.buffer[self.at..];
            if unread[0] != MAGIC[0] {
                self.skip(memchr::memchr(MAGIC[0], unread).unwrap_or(unread.len()));
            } else if let Some((header, length)) = self.packet_here()? {
                self.at += length;
                self.sound += length as u64;
                self.unfinished = false;
                return Ok(Some(Packet { header, bytes: &self.buffer[self.at - length..self.at] }));
            }
        }
        match (self.sound, self.skipped) {
            (0, 0) => Err(ScanError::Empty),
            (0, skipped) if !self.unfinished => Err(ScanError::NotARecording(skipped)),
            _ => Ok(None),
        }
    }

    /// The header and whole length of the packet that starts here. Without one, it moves on.
    fn packet_here(&mut self) -> Result<Option<(Header, usize)>, ScanError> {
        self.fill(HEADER_BYTES)?;
        let unread = &self.buffer[self.at..];
        let header = match unread.first_chunk().map(Header::decode) {
            Some(Ok(header)) => header,
            Some(Err(BadHeader::TooLong(_))) if self.sound != 0 => return self.give_up(1, true),
            Some(Err(BadHeader::NotAPacket)) => return self.give_up(1, false),
            Some(Err(refusal)) => return Err(refusal.into()),
            None => {
                let begun = unread.starts_with(&MAGIC)
                    || MAGIC.starts_with(unread) && (self.sound != 0 || self.skipped == 0);
                return self.give_up(1, begun);
            }
        };
        let length = HEADER_BYTES + header.length as usize + CHECKSUM_BYTES;
        if !self.fill(length)? {
            return self.give_up(1, true);
        }
        let body = &self.buffer[self.at + HEADER_BYTES..self.at + length];
        let (payload, checksum) = body.split_at(header.length as usize);
        if packet::checksum(payload) == checksum {
            return Ok(Some((header, length)));
        }
        // A packet that lost bytes reaches into the next ones, so the search goes on inside it.
        // That has a budget, or nested headers would make the time quadratic.
        self.wasted += length as u64;
        let affordable = self.wasted <= 4 * (self.sound + self.skipped + MAX_PAYLOAD as u64);
        self.give_up(if affordable { 1 } else { length }, true)
    }

    fn give_up<T>(&mut self, bytes: usize, begun: bool) -> Result<Option<T>, ScanError> {
        self.unfinished |= begun;
        self.skip(bytes);
        Ok(None)
    }

    fn skip(&mut self, bytes: usize) {
        self.at += bytes;
        self.skipped += bytes as u64;
    }

    /// Reads until `wanted` bytes are unread, and tells whether the input had them.
    fn fill(&mut self, wanted: usize) -> Result<bool, ScanError> {
        let unread = self.buffer.len() - self.at;
        if unread < wanted && !self.ended {
            if self.at >= unread {
                self.buffer.drain(..self.at);
                self.at = 0;
            }
            let more = (wanted - unread).max(READ_BYTES);
            self.ended =
                self.input.by_ref().take(more as u64).read_to_end(&mut self.buffer)? < more;
        }
        Ok(self.buffer.len() - self.at >= wanted)
    }
}
