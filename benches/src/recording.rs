//! What a recording's packets tell without any analysis, which is quick enough for every run.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use opscope_format::packet::Contents;
use opscope_format::record::{Gap, Lost, Record};
use opscope_format::{Scanner, TickReader};

/// Times are in seconds. Bytes are those on disk, with the packets' headers and checksums.
#[derive(Clone, Copy, Debug, Default)]
pub struct Recorded {
    pub seconds: f64,
    pub samples: f64,
    missed: f64,
    pub sampler_cpu: f64,
    pub writer_cpu: f64,
    pub file_bytes: f64,
    /// In the packets that hold ticks or walks.
    pub sample_bytes: f64,
    /// In the packets that hold GC events.
    pub heap_bytes: f64,
}

impl Recorded {
    pub fn read(file: &Path) -> Result<Self> {
        let bytes = fs::read(file)?;
        let mut recorded = Self { file_bytes: bytes.len() as f64, ..Self::default() };
        let (mut scanner, mut scratch) = (Scanner::new(&bytes[..]), Vec::new());
        while let Some(packet) = scanner.next_packet()? {
            if packet.header.contents == Contents::Heap {
                recorded.heap_bytes += packet.bytes.len() as f64;
            } else if recorded.add(packet.payload(&mut scratch)?.context("a packet is damaged")?)? {
                recorded.sample_bytes += packet.bytes.len() as f64;
            }
        }
        ensure!(scanner.skipped() == 0, "the recording is cut or damaged");
        ensure!(recorded.seconds > 0.0, "the recording has no end");
        Ok(recorded)
    }

    /// The share of the ticks due that were taken, if any were due.
    pub fn delivered(&self) -> Option<f64> {
        let due = self.samples + self.missed;
        (due > 0.0).then(|| self.samples / due)
    }

    /// Takes in a packet's records, and tells whether ticks or walks are among them.
    fn add(&mut self, mut records: &[u8]) -> Result<bool> {
        let seconds = |nanoseconds: u64| nanoseconds as f64 / 1e9;
        let mut has_samples = false;
        while !records.is_empty() {
            let record = Record::decode(&mut records)?;
            has_samples |= matches!(
                record,
                Record::Ticks(_)
                    | Record::Walks(_)
                    | Record::Samples(_)
                    | Record::Stacks(_)
                    | Record::StackWalks(_)
            );
            match record {
                Record::Ticks(ticks) => self.add_ticks(TickReader::new(ticks.packed.0))?,
                Record::Samples(ticks) => self.add_ticks(TickReader::samples(ticks.packed.0))?,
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

    fn add_ticks(&mut self, ticks: TickReader<'_>) -> Result<()> {
        for tick in ticks {
            let tick = tick?;
            self.missed += tick.missed as f64;
            self.samples += tick.count as f64;
        }
        Ok(())
    }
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
