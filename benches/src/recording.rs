//! What a recording's frames tell without any analysis, which is quick enough for every run.

use std::fs;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use opscope_core::format::TickReader;
use opscope_core::format::frame::{CHECKSUM_BYTES, Compression, HEADER_BYTES, Header};
use opscope_core::format::record::{Gap, Lost, Record};

/// Times are in seconds. Bytes are those on disk, with the frames' headers and checksums.
#[derive(Clone, Copy, Debug, Default)]
pub struct Recorded {
    pub seconds: f64,
    pub samples: f64,
    missed: f64,
    pub sampler_cpu: f64,
    pub writer_cpu: f64,
    pub file_bytes: f64,
    /// In the frames that hold ticks or walks.
    pub sample_bytes: f64,
    /// In the frames that hold GC events.
    pub heap_bytes: f64,
}

impl Recorded {
    pub fn read(file: &Path) -> Result<Self> {
        let bytes = fs::read(file)?;
        let mut recorded = Self { file_bytes: bytes.len() as f64, ..Self::default() };
        let mut rest = &bytes[..];
        while let Some(header) = rest.first_chunk() {
            let header = Header::decode(header)?;
            let end = HEADER_BYTES + header.length as usize;
            let frame = rest.split_off(..end + CHECKSUM_BYTES).context("a frame is cut")?;
            if header.heap_only {
                recorded.heap_bytes += frame.len() as f64;
            } else if recorded.add(&payload(header.compression, &frame[HEADER_BYTES..end])?)? {
                recorded.sample_bytes += frame.len() as f64;
            }
        }
        ensure!(recorded.seconds > 0.0, "the recording has no end");
        Ok(recorded)
    }

    /// The share of the ticks due that were taken, if any were due.
    pub fn delivered(&self) -> Option<f64> {
        let due = self.samples + self.missed;
        (due > 0.0).then(|| self.samples / due)
    }

    /// Takes in a frame's records, and tells whether ticks or walks are among them.
    fn add(&mut self, mut records: &[u8]) -> Result<bool> {
        let seconds = |nanoseconds: u64| nanoseconds as f64 / 1e9;
        let mut has_samples = false;
        while !records.is_empty() {
            let record = Record::decode(&mut records)?;
            has_samples |= matches!(record, Record::Ticks(_) | Record::Walks(_));
            match record {
                Record::Ticks(ticks) => {
                    for tick in TickReader::new(ticks.packed.0) {
                        self.missed += tick?.missed as f64;
                        self.samples += 1.0;
                    }
                }
                Record::Gap(Gap { lost: Lost::Ticks, count, .. }) => self.missed += count as f64,
                Record::End(end) => {
                    self.seconds = seconds(end.time);
                    self.sampler_cpu = end.sampler_cpu.map_or(0.0, seconds);
                    self.writer_cpu = end.writer_cpu.map_or(0.0, seconds);
                }
                _ => {}
            }
        }
        Ok(has_samples)
    }
}

fn payload(compression: Compression, stored: &[u8]) -> Result<Vec<u8>> {
    Ok(match compression {
        Compression::None => stored.into(),
        Compression::Lz4 => lz4_flex::block::decompress_size_prepended(stored)?,
        Compression::Deflate => {
            let mut payload = Vec::new();
            flate2::read::DeflateDecoder::new(stored).read_to_end(&mut payload)?;
            payload
        }
    })
}

#[cfg(test)]
mod tests {
    use opscope_std::{Options, Profiler};

    use super::*;

    #[test]
    fn ticks_by_hand_are_counted_and_their_bytes_told_from_the_rest() {
        let folder = tempfile::tempdir().unwrap();
        let (path, profiler) = (folder.path().join("recording"), Profiler::new());
        let options = Options { by_hand: true, ..Options::default() };
        let recording = profiler.record_to_file(&path, options).unwrap();
        let _vm = profiler.code_space(["NOTHING"]).vm("idle");
        (0..1000).for_each(|_| recording.tick());
        recording.stop().unwrap();

        let recorded = Recorded::read(&path).unwrap();
        assert_eq!((recorded.samples, recorded.delivered()), (1000.0, Some(1.0)));
        assert!(0.0 < recorded.sample_bytes && recorded.sample_bytes < recorded.file_bytes);
        assert_eq!(recorded.heap_bytes, 0.0);
    }
}
