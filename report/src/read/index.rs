//! Finds a run's segments by the headers of its packets, so that a window need not read the rest.

use std::io::{self, BufReader, Read, SeekFrom};
use std::ops::Range;

use opscope_format::Scanner;
use opscope_format::packet::{CHECKSUM_BYTES, Contents, HEADER_BYTES, Header};
use opscope_format::record::{Record, Segment};

use super::File;
use crate::model::selection::Window;
use crate::model::tables::RunEnd;

/// The most nanoseconds by which a sample comes before its segment. Times are not exact, and a
/// recorder holds the ticks of a preempted thread back.
const MARGIN: u64 = 6_000_000_000;
/// The same, for a sample that is in a segment before its time.
const LEAD: u64 = 1_000_000_000;

/// Where the segments and the source text of one run are.
pub(super) struct Index {
    /// There is at least one, and their times rise.
    segments: Vec<(u64, Segment)>,
    texts: Vec<Range<u64>>,
}

/// The segments of a run that a window needs.
pub(super) struct Excerpt {
    /// The run's text before the first of them, and then the rest of the file.
    parts: Vec<Range<u64>>,
    /// The first segment in the file.
    pub(super) first: Segment,
    /// The time after which no segment has a sample of the window, and how the run ends.
    pub(super) rest: Option<(u64, RunEnd)>,
}

impl Index {
    /// The index of a file, unless it has several runs, damage or no segments.
    pub(super) fn new(file: &mut dyn File) -> io::Result<Option<Self>> {
        let mut file = BufReader::with_capacity(32 << 10, file);
        let (mut index, mut at) = (Self { segments: Vec::new(), texts: Vec::new() }, 0);
        let (mut bytes, mut next_sequence) = ([0; HEADER_BYTES], None);
        // A file that is being written may end anywhere.
        while file.read_exact(&mut bytes).is_ok() {
            let Ok(header) = Header::decode(&bytes) else { return Ok(None) };
            let rest = u64::from(header.length) + CHECKSUM_BYTES as u64;
            let packet = at..at + HEADER_BYTES as u64 + rest;
            if next_sequence.is_some_and(|next| next != header.sequence) {
                return Ok(None);
            }
            match header.contents {
                Contents::SegmentStart => {
                    let mut body = (&mut file).take(rest);
                    match first_record(&mut bytes.chain(&mut body)) {
                        Some(segment) if index.goes_on_with(segment) => {
                            index.segments.push((at, segment))
                        }
                        None if body.limit() != 0 => break,
                        _ => return Ok(None),
                    }
                }
                Contents::Text => index.texts.push(packet.clone()),
                _ if index.segments.is_empty() => return Ok(None),
                _ => {}
            }
            if header.contents != Contents::SegmentStart {
                file.seek_relative(rest as i64)?;
            }
            next_sequence = index.segments.last().map(|_| header.sequence.wrapping_add(1));
            at = packet.end;
        }
        Ok((!index.segments.is_empty()).then_some(index))
    }

    fn goes_on_with(&self, next: Segment) -> bool {
        self.segments.last().is_none_or(|(_, last)| {
            last.number < next.number && last.time <= next.time && last.hz == next.hz
        })
    }

    /// The last segment, without any text before it.
    pub(super) fn last_segment(&self) -> Excerpt {
        self.excerpt(self.segments.len() - 1, &[])
    }

    /// The part that has all samples of `window`, in a run with this `end`.
    pub(super) fn around(&self, window: Window, end: RunEnd) -> Excerpt {
        let is_early = |(_, it): &(u64, Segment)| it.time.saturating_add(LEAD) <= window.from;
        let first = self.segments.partition_point(is_early).saturating_sub(1);
        let rest = Some((window.to.saturating_add(MARGIN), end));
        Excerpt { rest, ..self.excerpt(first, &self.texts) }
    }

    fn excerpt(&self, segment: usize, texts: &[Range<u64>]) -> Excerpt {
        let rest = self.segments[segment].0..u64::MAX;
        let mut parts =
            Vec::from_iter(texts.iter().take_while(|it| it.start < rest.start).cloned());
        parts.push(rest);
        Excerpt { parts, first: self.segments[0].1, rest: None }
    }
}

fn first_record(packet: &mut dyn Read) -> Option<Segment> {
    let (mut packets, mut scratch) = (Scanner::new(packet), Vec::new());
    let packet = packets.next_packet().ok()??;
    match Record::decode(&mut packet.payload(&mut scratch).ok()??) {
        Ok(Record::Segment(segment)) => Some(segment),
        _ => None,
    }
}

impl Excerpt {
    /// Its bytes in `file`.
    pub(super) fn of<'a>(&'a self, file: &'a mut dyn File) -> impl Read + 'a {
        Parts { file, parts: &self.parts, left: 0 }
    }
}

/// Some ranges of a file, one after another.
struct Parts<'a> {
    file: &'a mut dyn File,
    parts: &'a [Range<u64>],
    /// The bytes left of the range being read.
    left: u64,
}

impl Read for Parts<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.left == 0
            && let Some(part) = self.parts.split_off_first()
        {
            self.file.seek(SeekFrom::Start(part.start))?;
            self.left = part.end - part.start;
        }
        let length = (&mut self.file).take(self.left).read(buffer)?;
        self.left -= length as u64;
        Ok(length)
    }
}
