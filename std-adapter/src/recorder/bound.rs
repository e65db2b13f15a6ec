//! Chooses what a file of bounded size keeps: its newest segments, and the text that those refer to.
//!
//! That part is copied to a new file, and both exist for a moment. So a file grows to three fifths of
//! the bound, and the copy gets two fifths.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};

use opscope_format::packet::Contents;
use opscope_format::{Scanner, Texts};

/// The bound on a file, and the file's length. All are bytes.
#[derive(Clone, Copy)]
pub(super) struct Bound {
    most: u64,
    length: u64,
    /// The length from which segments are dropped.
    full: u64,
}

/// The part of a file that is kept.
pub(super) struct Kept {
    /// Packets with the text from before `start` that is still needed.
    text: Vec<u8>,
    start: u64,
}

impl Bound {
    pub(super) fn new(most: u64) -> Self {
        Self { most, length: 0, full: most / 5 * 3 }
    }

    /// The same bound, on a new file of this `length`.
    pub(super) fn restarted(self, length: u64) -> Self {
        Self { length, ..Self::new(self.most) }
    }

    pub(super) fn grow(&mut self, bytes: usize) {
        self.length += bytes as u64;
    }

    /// Whether segments must be dropped before `more` bytes are added.
    pub(super) fn is_reached(&self, more: usize) -> bool {
        self.length + more as u64 > self.full
    }

    /// Lets a file that has a single segment grow a little before it is looked at again.
    pub(super) fn postpone(&mut self) {
        self.full = self.length + self.most / 64;
    }

    /// The part of `file` to keep, unless it has a single segment. It leaves the position at the end.
    pub(super) fn choose(&self, mut file: &File) -> io::Result<Option<Kept>> {
        let starts = segment_starts(part(file, 0, self.length)?)?;
        let [.., previous, last] = starts[..] else {
            return file.seek(SeekFrom::End(0)).map(|_| None);
        };
        let first_within = |room| {
            let mut later = starts[1..].iter().copied();
            later.find(|start| self.length - start <= room).unwrap_or(last)
        };
        let text_for = |start: u64| {
            // The writer counts on the text of the previous segment, also if that is dropped.
            let wanted = Texts::wanted_by(part(file, start.min(previous), self.length)?);
            let earlier = part(file, 0, start)?;
            wanted.and_then(|wanted| wanted.packets_from(earlier)).map_err(io::Error::other)
        };
        let mut start = first_within(self.most / 5 * 2);
        loop {
            let text = text_for(start)?;
            match first_within((self.most / 5 * 2).saturating_sub(text.len() as u64)) {
                later if later > start => start = later,
                _ => return Ok(Some(Kept { text, start })),
            }
        }
    }
}

impl Kept {
    /// Writes it to `out`, and returns its length.
    pub(super) fn copy(&self, mut file: &File, out: &mut &File) -> io::Result<u64> {
        out.write_all(&self.text)?;
        file.seek(SeekFrom::Start(self.start))?;
        Ok(self.text.len() as u64 + io::copy(&mut file, out)?)
    }
}

fn part(mut file: &File, start: u64, end: u64) -> io::Result<impl Read> {
    file.seek(SeekFrom::Start(start))?;
    Ok(file.take(end - start))
}

fn segment_starts(file: impl Read) -> io::Result<Vec<u64>> {
    let (mut packets, mut starts, mut sound_bytes) = (Scanner::new(file), Vec::new(), 0);
    while let Some(packet) = packets.next_packet().map_err(io::Error::other)? {
        let (length, contents) = (packet.bytes.len() as u64, packet.header.contents);
        if contents == Contents::SegmentStart {
            starts.push(sound_bytes + packets.skipped());
        }
        sound_bytes += length;
    }
    Ok(starts)
}
