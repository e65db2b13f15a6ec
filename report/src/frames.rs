//! Finds the sound frames in a stream that may be cut, damaged or mixed with log text.

use std::io::Read;

use flate2::read::DeflateDecoder;
use opscope_core::format::frame::{
    self, BadHeader, CHECKSUM_BYTES, Compression, HEADER_BYTES, Header, MAGIC, MAX_PAYLOAD,
};

use crate::Error;

/// How far the first frame may be from the start: room for the tail of a frame, and a boot log.
const FIRST_FRAME_WITHIN: u64 = 2 * MAX_PAYLOAD as u64;
const READ_BYTES: usize = 64 << 10;

/// A frame whose checksum holds.
pub(crate) struct Frame<'a> {
    pub(crate) header: Header,
    /// All of it, as stored.
    pub(crate) bytes: &'a [u8],
}

impl Frame<'_> {
    /// Its records, in `scratch` if they are compressed, or `None` if they do not decompress.
    pub(crate) fn payload<'a>(
        &'a self,
        scratch: &'a mut Vec<u8>,
    ) -> Result<Option<&'a [u8]>, Error> {
        let stored = &self.bytes[HEADER_BYTES..self.bytes.len() - CHECKSUM_BYTES];
        match self.header.compression {
            Compression::None => Ok(Some(stored)),
            Compression::Lz4 => {
                let Some((length, block)) = stored.split_first_chunk() else { return Ok(None) };
                let length = u32::from_le_bytes(*length);
                if length as usize > MAX_PAYLOAD {
                    return Err(BadHeader::TooLong(length).into());
                }
                if scratch.len() < length as usize {
                    scratch.resize(length as usize, 0);
                }
                let room = &mut scratch[..length as usize];
                let filled = lz4_flex::block::decompress_into(block, room);
                Ok(filled.is_ok_and(|filled| filled == room.len()).then_some(room))
            }
            Compression::Deflate => {
                scratch.clear();
                let mut decoder = DeflateDecoder::new(stored).take(MAX_PAYLOAD as u64 + 1);
                match decoder.read_to_end(scratch) {
                    Ok(length) if length > MAX_PAYLOAD => {
                        Err(BadHeader::TooLong(length as u32).into())
                    }
                    filled => Ok(filled.is_ok().then_some(scratch)),
                }
            }
        }
    }
}

/// The frames of a stream, in a buffer no larger than two of them.
pub(crate) struct Frames<R> {
    input: R,
    ended: bool,
    buffer: Vec<u8>,
    /// Where the unread part of `buffer` starts.
    at: usize,
    /// The bytes in sound frames so far.
    sound: u64,
    /// The bytes that were checksummed in vain.
    wasted: u64,
    /// The bytes outside sound frames so far.
    pub(crate) skipped: u64,
    /// Whether a frame has begun since the last sound one.
    pub(crate) unfinished: bool,
}

impl<R: Read> Frames<R> {
    pub(crate) fn new(input: R) -> Self {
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

    /// The next sound frame, or `None` at the end.
    pub(crate) fn next(&mut self) -> Result<Option<Frame<'_>>, Error> {
        while self.fill(1)? {
            if self.sound == 0 && self.skipped > FIRST_FRAME_WITHIN {
                return Err(Error::NotARecording(self.skipped));
            }
            let unread = &self.buffer[self.at..];
            if unread[0] != MAGIC[0] {
                self.skip(memchr::memchr(MAGIC[0], unread).unwrap_or(unread.len()));
            } else if let Some((header, length)) = self.frame_here()? {
                self.at += length;
                self.sound += length as u64;
                self.unfinished = false;
                return Ok(Some(Frame { header, bytes: &self.buffer[self.at - length..self.at] }));
            }
        }
        match (self.sound, self.skipped) {
            (0, 0) => Err(Error::Empty),
            (0, skipped) if !self.unfinished => Err(Error::NotARecording(skipped)),
            _ => Ok(None),
        }
    }

    /// The header and whole length of the frame that starts here. Without one, it moves on.
    fn frame_here(&mut self) -> Result<Option<(Header, usize)>, Error> {
        self.fill(HEADER_BYTES)?;
        let unread = &self.buffer[self.at..];
        let header = match unread.first_chunk().map(Header::decode) {
            Some(Ok(header)) => header,
            Some(Err(BadHeader::TooLong(_))) if self.sound != 0 => return self.give_up(1, true),
            Some(Err(BadHeader::NotAFrame)) => return self.give_up(1, false),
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
        if frame::checksum(payload) == checksum {
            return Ok(Some((header, length)));
        }
        // A frame that lost bytes reaches into the next ones, so the search goes on inside it. That
        // has a budget, or nested headers would make the time quadratic.
        self.wasted += length as u64;
        let affordable = self.wasted <= 4 * (self.sound + self.skipped + MAX_PAYLOAD as u64);
        self.give_up(if affordable { 1 } else { length }, true)
    }

    fn give_up<T>(&mut self, bytes: usize, begun: bool) -> Result<Option<T>, Error> {
        self.unfinished |= begun;
        self.skip(bytes);
        Ok(None)
    }

    fn skip(&mut self, bytes: usize) {
        self.at += bytes;
        self.skipped += bytes as u64;
    }

    /// Reads until `wanted` bytes are unread, and tells whether the input had them.
    fn fill(&mut self, wanted: usize) -> Result<bool, Error> {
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

/// Appends a frame that holds `payload` as it is.
pub(crate) fn write(out: &mut Vec<u8>, sequence: u16, heap_only: bool, payload: &[u8]) {
    let (compression, length) = (Compression::None, payload.len() as u32);
    out.extend(Header { compression, heap_only, sequence, length }.encode());
    out.extend(payload);
    out.extend(frame::checksum(payload));
}
