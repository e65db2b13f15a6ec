//! Packets, which let a reader find its way in a stream that is cut, damaged or mixed with log
//! text.
//!
//! ```text
//!  0       4         5        6          8        12             14
//! +-------+---------+--------+----------+--------+--------------+- - - - -+----------+
//! | magic | version | coding | sequence | length | header check | payload | checksum |
//! +-------+---------+--------+----------+--------+--------------+- - - - -+----------+
//! ```
//!
//! Integers are little-endian. The checksum is the CRC-32 of the payload as stored, and the header
//! check is the low half of the CRC-32 of the 12 bytes before it. Every version keeps the magic,
//! the version and the header check where they are. `coding` has the [`Compression`] in its low
//! five bits, and the [`Contents`] in its top three.

/// The first bytes of every packet.
pub const MAGIC: [u8; 4] = *b"\x89OPS";
/// The format version that this release writes.
pub const VERSION: u8 = 2;
/// The bytes before a payload.
pub const HEADER_BYTES: usize = 14;
/// The bytes after a payload.
pub const CHECKSUM_BYTES: usize = 4;
/// The longest payload, both as stored and decompressed.
pub const MAX_PAYLOAD: usize = 4 << 20;

#[cfg(target_os = "none")]
type Table = crc::NoTable;
#[cfg(not(target_os = "none"))]
type Table = crc::Table<16>;

static CRC: crc::Crc<u32, Table> = crc::Crc::<u32, Table>::new(&crc::CRC_32_ISO_HDLC);

/// The bytes that follow `payload` in its packet.
pub fn checksum(payload: &[u8]) -> [u8; CHECKSUM_BYTES] {
    CRC.checksum(payload).to_le_bytes()
}

/// How a payload is stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Compression {
    /// As it is.
    #[default]
    None = 0,
    /// Its length in four bytes, and then one LZ4 block.
    Lz4 = 1,
    /// As raw DEFLATE.
    Deflate = 2,
}

/// What a payload holds, so that a reader can skip it or find it by its header alone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Contents {
    /// Any records.
    #[default]
    Records = 0,
    /// A [`Segment`](crate::record::Segment), and then any records.
    SegmentStart = 0x20,
    /// Source text alone. It is stored once for a recording, and belongs to no one segment.
    Text = 0x40,
    /// GC events alone.
    Heap = 0x80,
}

/// The bytes that go before and after `stored` to make it a packet.
#[inline]
pub fn envelope(
    compression: Compression,
    contents: Contents,
    sequence: u16,
    stored: &[u8],
) -> ([u8; HEADER_BYTES], [u8; CHECKSUM_BYTES]) {
    let header = Header { compression, contents, sequence, length: stored.len() as u32 };
    (header.encode(), checksum(stored))
}

/// What a packet says about its payload.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Header {
    /// How it is stored.
    pub compression: Compression,
    /// What it holds.
    pub contents: Contents,
    /// One more than the run's packet before it, from 0 and wrapping, so that a loss shows.
    pub sequence: u16,
    /// Its length as stored.
    pub length: u32,
}

/// Why bytes are not a header that this release can use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadHeader {
    /// The magic or the check is wrong.
    #[error("this is not a packet of an opscope recording")]
    NotAPacket,
    /// The packet is sound, but from a later release.
    #[error("the recording has format version {0}, and this opscope reads up to {VERSION}")]
    Newer(u8),
    /// The packet claims a payload over [`MAX_PAYLOAD`].
    #[error("a packet claims {0} bytes, and the limit is {MAX_PAYLOAD}")]
    TooLong(u32),
}

impl Header {
    /// The header's bytes.
    #[inline]
    pub fn encode(&self) -> [u8; HEADER_BYTES] {
        let [m0, m1, m2, m3] = MAGIC;
        let coding = self.compression as u8 | self.contents as u8;
        let [s0, s1] = self.sequence.to_le_bytes();
        let [l0, l1, l2, l3] = self.length.to_le_bytes();
        let mut bytes = [m0, m1, m2, m3, VERSION, coding, s0, s1, l0, l1, l2, l3, 0, 0];
        let [checked @ .., c0, c1] = &mut bytes;
        [*c0, *c1, _, _] = checksum(checked);
        bytes
    }

    /// The header that `bytes` stand for.
    pub fn decode(bytes: &[u8; HEADER_BYTES]) -> Result<Self, BadHeader> {
        let [checked @ .., c0, c1] = *bytes;
        let [magic @ .., version, coding, s0, s1, l0, l1, l2, l3] = checked;
        if magic != MAGIC || !checksum(&checked).starts_with(&[c0, c1]) {
            return Err(BadHeader::NotAPacket);
        }
        if version > VERSION {
            return Err(BadHeader::Newer(version));
        }
        let length = u32::from_le_bytes([l0, l1, l2, l3]);
        if length as usize > MAX_PAYLOAD {
            return Err(BadHeader::TooLong(length));
        }
        let compression = match coding & 0x1f {
            0 => Compression::None,
            1 => Compression::Lz4,
            2 => Compression::Deflate,
            _ => return Err(BadHeader::NotAPacket),
        };
        let contents = match coding & 0xe0 {
            0 => Contents::Records,
            0x20 => Contents::SegmentStart,
            0x40 => Contents::Text,
            0x80 => Contents::Heap,
            _ => return Err(BadHeader::NotAPacket),
        };
        let sequence = u16::from_le_bytes([s0, s1]);
        Ok(Self { compression, contents, sequence, length })
    }
}
