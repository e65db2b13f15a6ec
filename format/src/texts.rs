//! The source text that some segments need from before them.
//!
//! A segment repeats every definition but text. So whoever drops the segments before it must carry
//! that text over.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::vec::Vec;

use crate::packet::Contents;
use crate::record::{Record, Source};
use crate::{Encoder, ScanError, Scanner};

/// The texts of one run that are wanted, by their numbers, and the pieces of those found so far.
#[derive(Clone, Debug, Default)]
pub struct Texts {
    wanted: BTreeSet<u32>,
    found: BTreeMap<u32, Vec<u8>>,
}

impl Texts {
    /// The texts that the packets in `segments` refer to, of which none is found yet.
    pub fn wanted_by(segments: impl Read) -> Result<Self, ScanError> {
        let mut texts = Self::default();
        let has_definitions = |it| matches!(it, Contents::SegmentStart | Contents::Records);
        each_record(segments, has_definitions, |record| match record {
            Record::File(file) => texts.wanted.extend(file.text),
            // Where no file has this number, a text does.
            Record::Code(code) => texts.wanted.extend(code.source),
            _ => {}
        })?;
        Ok(texts)
    }

    /// Packets of text alone, with the wanted texts that `earlier` has. They go before the segments.
    ///
    /// ```
    /// use opscope_format::record::{File, Segment};
    /// use opscope_format::{Encoder, Texts};
    ///
    /// let mut encoder = Encoder::new();
    /// encoder.put_text(1, b"return 'old'");
    /// encoder.put_text(2, b"return 'kept'");
    /// encoder.start_segment(Segment { number: 1, time: 60, hz: 1000 });
    /// let earlier = encoder.take();
    /// encoder.put(File { source: 3, text: Some(2), hash: None, path: None, omitted: None });
    /// encoder.flush();
    ///
    /// let packets = Texts::wanted_by(&encoder.take()[..])?.packets_from(&earlier[..])?;
    /// let has = |text: &[u8]| packets.windows(text.len()).any(|it| it == text);
    /// assert!(has(b"kept") && !has(b"old"));
    /// # Ok::<(), opscope_format::ScanError>(())
    /// ```
    pub fn packets_from(mut self, earlier: impl Read) -> Result<Vec<u8>, ScanError> {
        let is_text = |it| it == Contents::Text;
        each_record(earlier, is_text, |record| {
            if let Record::Source(piece) = record {
                self.offer(piece);
            }
        })?;
        let mut encoder = Encoder::new();
        self.put(&mut encoder);
        encoder.flush();
        Ok(encoder.take())
    }

    /// Keeps a piece, if its text is wanted and none before it is missing.
    pub fn offer(&mut self, piece: Source<'_>) {
        if self.wanted.contains(&piece.source) {
            let text = self.found.entry(piece.source).or_default();
            if text.len() == piece.at as usize {
                text.extend(piece.bytes.0);
            }
        }
    }

    /// Moves the texts that have been found to `encoder`.
    pub fn put(&mut self, encoder: &mut Encoder) {
        for (number, text) in core::mem::take(&mut self.found) {
            encoder.put_text(number, &text);
            self.wanted.remove(&number);
        }
    }
}

/// The texts with these numbers are wanted.
impl FromIterator<u32> for Texts {
    fn from_iter<I: IntoIterator<Item = u32>>(numbers: I) -> Self {
        Self { wanted: numbers.into_iter().collect(), found: BTreeMap::new() }
    }
}

/// Visits the sound records in those packets of `input` whose contents are wanted.
fn each_record(
    input: impl Read,
    is_wanted: impl Fn(Contents) -> bool,
    mut visit: impl FnMut(Record<'_>),
) -> Result<(), ScanError> {
    let (mut packets, mut scratch) = (Scanner::new(input), Vec::new());
    loop {
        let packet = match packets.next_packet() {
            Ok(None) | Err(ScanError::Empty) => return Ok(()),
            Ok(Some(packet)) if is_wanted(packet.header.contents) => packet,
            Ok(Some(_)) => continue,
            Err(error) => return Err(error),
        };
        let mut payload = packet.payload(&mut scratch)?.unwrap_or_default();
        while let Ok(record) = Record::decode(&mut payload) {
            visit(record);
        }
    }
}
