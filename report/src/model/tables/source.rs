//! The text of a source file.

use std::ops::Range;
use std::sync::OnceLock;

use super::Revision;
use crate::text;

/// A source text, or as much of its beginning as the recording has.
#[derive(Debug, Default)]
pub struct Source {
    bytes: Vec<u8>,
    lines: OnceLock<Vec<Range<usize>>>,
    revision: OnceLock<Revision>,
}

impl Source {
    /// The text as the VM gave it.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The hash of its text, unless it has none.
    pub(super) fn revision(&self) -> Option<Revision> {
        let hash = || Revision(xxhash_rust::xxh3::xxh3_128(&self.bytes).to_be_bytes());
        (!self.bytes.is_empty()).then(|| *self.revision.get_or_init(hash))
    }

    /// How many lines it has.
    pub fn line_count(&self) -> u32 {
        self.lines().len() as u32
    }

    /// The bytes of a line, numbered from 1, without its ending or a byte-order mark.
    pub fn line_bytes(&self, number: u32) -> Option<&[u8]> {
        Some(&self.bytes[self.lines().get(number.checked_sub(1)? as usize)?.clone()])
    }

    /// A line, numbered from 1, as safe text.
    pub fn line(&self, number: u32) -> Option<String> {
        self.line_bytes(number).map(text::source_line)
    }

    /// A line ends at `\n` or `\r`, together with the other of the two if that follows.
    fn lines(&self) -> &[Range<usize>] {
        self.lines.get_or_init(|| {
            let bytes = &self.bytes[..];
            let mut lines = Vec::new();
            let mut start = if bytes.starts_with(b"\xef\xbb\xbf") { 3 } else { 0 };
            while start < bytes.len() {
                let length = memchr::memchr2(b'\n', b'\r', &bytes[start..]);
                let end = length.map_or(bytes.len(), |length| start + length);
                lines.push(start..end);
                let paired = matches!(bytes[end..], [b'\r', b'\n', ..] | [b'\n', b'\r', ..]);
                start = end + 1 + usize::from(paired);
            }
            lines
        })
    }

    /// Takes what is new in a piece. One that follows a lost piece waits for a repeat.
    pub(crate) fn add(&mut self, at: u32, piece: &[u8]) {
        let known = self.bytes.len().checked_sub(at as usize);
        if let Some(new) = known.and_then(|known| piece.get(known..)) {
            self.bytes.extend_from_slice(new);
            (self.lines, self.revision) = Default::default();
        }
    }
}
