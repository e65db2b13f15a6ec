//! How a packet's payload is stored.

use std::io::Read;
use std::vec::Vec;

use flate2::read::DeflateDecoder;
use flate2::{Compress, FlushCompress, Status};

use crate::packet::{BadHeader, Compression, MAX_PAYLOAD};

/// A shorter payload is not worth setting a compressor up for.
const MIN_COMPRESSED: usize = 512;

/// Compresses payloads. It allocates nothing until one is worth compressing.
#[derive(Debug, Default)]
pub(crate) struct Compressor {
    deflate: Option<Compress>,
    buffer: Vec<u8>,
}

/// It carries nothing over from one payload to the next, so a new one is as good as a copy.
impl Clone for Compressor {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl Compressor {
    /// `payload` as it is stored: with the `wanted` compression if that makes it shorter.
    pub(crate) fn store<'a>(
        &'a mut self,
        payload: &'a [u8],
        wanted: Compression,
    ) -> (Compression, &'a [u8]) {
        if payload.len() < MIN_COMPRESSED {
            return (Compression::None, payload);
        }
        let room = 8 + lz4_flex::block::get_maximum_output_size(payload.len());
        self.buffer.resize(self.buffer.len().max(room), 0);
        let stored = &mut self.buffer[..];
        let length = match wanted {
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
            Some(length) if length < payload.len() => (wanted, &stored[..length]),
            _ => (Compression::None, payload),
        }
    }
}

/// The payload that `stored` holds, in `scratch` if it is compressed, or `None` if it is damaged.
pub(crate) fn expand<'a>(
    compression: Compression,
    stored: &'a [u8],
    scratch: &'a mut Vec<u8>,
) -> Result<Option<&'a [u8]>, BadHeader> {
    match compression {
        Compression::None => Ok(Some(stored)),
        Compression::Lz4 => {
            let Some((length, block)) = stored.split_first_chunk() else { return Ok(None) };
            let length = u32::from_le_bytes(*length);
            if length as usize > MAX_PAYLOAD {
                return Err(BadHeader::TooLong(length));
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
                Ok(length) if length > MAX_PAYLOAD => Err(BadHeader::TooLong(length as u32)),
                filled => Ok(filled.is_ok().then_some(scratch)),
            }
        }
    }
}
