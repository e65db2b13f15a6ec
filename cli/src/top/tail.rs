//! The last segments of a recording, found from its end, so that its length costs nothing.
//!
//! A segment reads alone but for its source text, which the live view does not show.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::time::Duration;

use memchr::memmem;
use opscope_format::Scanner;
use opscope_format::packet::{Contents, HEADER_BYTES, Header, MAGIC};
use opscope_format::record::{Record, Segment};

/// The bytes that are searched at a time.
const BLOCK: u64 = 64 << 10;
/// A sample can be in a segment this long before its time.
const LEAD: Duration = Duration::from_secs(1);

/// A range of a file, which reads as a file of its own.
#[derive(Clone)]
pub struct Tail<'a> {
    file: &'a File,
    range: Range<u64>,
    /// The position in `range`.
    at: u64,
}

impl<'a> Tail<'a> {
    /// The segments among the first `length` bytes of `file` that hold the last `window` of its last
    /// run. Where the run's start is not found, it is all of those bytes.
    pub fn find(file: &'a File, length: u64, window: Duration) -> io::Result<Self> {
        let from = |start| Self { file, range: start..length, at: 0 };
        let (mut end, mut block) = (length, Vec::new());
        // The time of the last segment, and the earliest segment so far with its offset.
        let (mut latest, mut earliest) = (None, None::<(u64, Segment)>);
        while end != 0 {
            let start = end.saturating_sub(BLOCK);
            block.clear();
            // A header that starts in this block may end in the next.
            from(start).take(end - start + HEADER_BYTES as u64 - 1).read_to_end(&mut block)?;
            for at in memmem::rfind_iter(&block, &MAGIC).filter(|&at| opens_segment(&block[at..])) {
                let at = start + at as u64;
                let Some(segment) = first_record(from(at)) else { continue };
                if let Some((next, _)) = earliest.filter(|(_, next)| next.number < segment.number) {
                    return Ok(from(next));
                }
                let covered = latest.get_or_insert(segment.time).saturating_sub(segment.time);
                if segment.number == 0
                    || Duration::from_nanos(covered) >= window.saturating_add(LEAD)
                {
                    return Ok(from(at));
                }
                earliest = Some((at, segment));
            }
            end = start;
        }
        Ok(from(0))
    }
}

fn opens_segment(bytes: &[u8]) -> bool {
    let header = bytes.first_chunk().and_then(|it| Header::decode(it).ok());
    header.is_some_and(|it| it.contents == Contents::SegmentStart)
}

/// The segment that `packets` start with, unless that packet is damaged or not yet whole.
fn first_record(packets: Tail<'_>) -> Option<Segment> {
    let (mut packets, mut scratch) = (Scanner::new(packets), Vec::new());
    let packet = packets.next_packet().ok()??;
    match Record::decode(&mut packet.payload(&mut scratch).ok()??) {
        Ok(Record::Segment(segment)) => Some(segment),
        _ => None,
    }
}

impl Read for Tail<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let at = self.range.start.saturating_add(self.at).min(self.range.end);
        self.file.seek(SeekFrom::Start(at))?;
        let length = self.file.take(self.range.end - at).read(buffer)?;
        self.at += length as u64;
        Ok(length)
    }
}

impl Seek for Tail<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let at = match to {
            SeekFrom::Start(at) => Some(at),
            SeekFrom::Current(by) => self.at.checked_add_signed(by),
            SeekFrom::End(by) => (self.range.end - self.range.start).checked_add_signed(by),
        };
        self.at = at.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.at)
    }
}
