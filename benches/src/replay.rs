//! Makes a long recording from a short one, by repeating its segments at later times.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use opscope_format::record::{Record, Samples, Segment, StackWalks, Text};
use opscope_format::{
    Answer, AnswerPacker, AnswerReader, Encoder, SamplePacker, Scanner, TickReader, Ticked,
};

/// How far one copy is after the one before.
#[derive(Default)]
struct Length {
    nanos: u64,
    periods: u64,
    ticks: u64,
    segments: u32,
}

/// Writes to `to` one run that is `copies` times the run in `from`, which must have one VM and neither
/// counts nor a GC trace. Each copy has the same packets, but source text is stored once.
pub fn repeat(from: &Path, copies: u32, to: &Path) -> Result<()> {
    let (bytes, mut scratch, mut payloads) = (fs::read(from)?, Vec::new(), Vec::new());
    let mut scanner = Scanner::new(&bytes[..]);
    while let Some(packet) = scanner.next_packet()? {
        payloads.push(packet.payload(&mut scratch)?.context("a packet is damaged")?.to_vec());
    }
    let packets: Vec<_> = payloads.iter().map(|payload| records(payload)).collect::<Result<_>>()?;

    let (mut length, mut texts, mut hz) = (Length::default(), BTreeMap::<_, Vec<u8>>::new(), 0);
    for record in packets.iter().flatten() {
        match record {
            Record::Segment(segment) => (length.segments, hz) = (segment.number + 1, segment.hz),
            Record::Source(piece) => texts.entry(piece.source).or_default().extend(piece.bytes.0),
            Record::Samples(samples) => {
                for tick in TickReader::samples(samples.packed.0) {
                    length.ticks += tick?.count;
                }
            }
            Record::End(end) => length.nanos = end.time,
            _ => {}
        }
    }
    length.periods = length.nanos * u64::from(hz) / 1_000_000_000;

    let (mut out, mut encoder) = (File::create(to)?, Encoder::new());
    for copy in 0..copies {
        for packet in &packets {
            for &record in packet {
                if copy + 1 == copies || !matches!(record, Record::End(_) | Record::ProcessEnd(_)) {
                    length.put(&mut encoder, record, copy)?;
                }
            }
            encoder.flush();
            std::mem::take(&mut texts)
                .iter()
                .for_each(|(&number, text)| encoder.put_text(number, text));
            out.write_all(&encoder.take())?;
        }
    }
    Ok(())
}

fn records(mut payload: &[u8]) -> Result<Vec<Record<'_>>> {
    let next = || (!payload.is_empty()).then(|| Record::decode(&mut payload));
    Ok(std::iter::from_fn(next).collect::<Result<_, _>>()?)
}

impl Length {
    /// Adds a record as it is in the copy with this index.
    fn put(&self, encoder: &mut Encoder, mut record: Record<'_>, copy: u32) -> Result<()> {
        let [nanos, periods, ticks] =
            [self.nanos, self.periods, self.ticks].map(|it| it * u64::from(copy));
        match &mut record {
            Record::Begin(it) => (it.time, it.repeat) = (it.time + nanos, it.repeat || copy != 0),
            Record::Clock(it) => it.time += nanos,
            Record::ThreadTime(it) => it.time += nanos,
            Record::ProcessEnd(it) => it.time += nanos,
            Record::End(it) => it.time += nanos,
            _ => {}
        }
        let mut packed = Vec::new();
        match record {
            Record::Segment(it) => {
                let number = it.number + self.segments * copy;
                encoder.start_segment(Segment { number, time: it.time + nanos, ..it });
            }
            Record::Samples(it) => {
                let mut packer = SamplePacker::default();
                for tick in TickReader::samples(it.packed.0) {
                    let tick = tick?;
                    packer.pack(&mut packed, Ticked { time: tick.time + periods, ..tick });
                }
                encoder.put_samples(Samples {
                    first: it.first + ticks,
                    packed: Text(&packed),
                    ..it
                });
            }
            Record::StackWalks(it) => {
                let mut packer = AnswerPacker::default();
                for answer in AnswerReader::new(it.packed.0) {
                    let answer = answer?;
                    packer.pack(&mut packed, Answer { first: answer.first + ticks, ..answer });
                }
                encoder.put_samples(StackWalks { packed: Text(&packed), ..it });
            }
            Record::Source(_) => {}
            _ => encoder.put(record),
        }
        Ok(())
    }
}
