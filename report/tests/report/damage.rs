//! Recordings that are cut, damaged, or none at all.

use std::io::{self, Read, Write};

use flate2::write::DeflateEncoder;
use opscope_format::State::Interpreter;
use opscope_format::packet::{self, Compression, Contents, HEADER_BYTES, Header, MAX_PAYLOAD};
use opscope_format::record::{Bucket, Code, Encode, Tally};
use opscope_report::synthetic::Recording;
use opscope_report::{Options, Profile, annotate};

use crate::view::{json, page, read, report};

/// Definitions, then five packets of ten samples each, then the end.
fn packets() -> Vec<Vec<u8>> {
    let mut recording = Recording::version_1(1000);
    let f = recording.add_source("f()\nx()").function("f", "a.lua", 1, &[("CALL", 1), ("ADD", 2)]);
    for _ in 0..5 {
        recording.flush().sample(10, Interpreter, &[f.at(0), f.at(1)]);
    }
    let mut rest = &recording.flush().finish()[..];
    let mut next = || {
        let length = Header::decode(rest.first_chunk()?).unwrap().length as usize;
        Some(rest.split_off(..HEADER_BYTES + length + 4)?.to_vec())
    };
    std::iter::from_fn(&mut next).collect()
}

fn header(compression: Compression, sequence: u16, length: usize) -> [u8; HEADER_BYTES] {
    Header { compression, contents: Contents::Records, sequence, length: length as u32 }.encode()
}

fn packet(compression: Compression, sequence: u16, stored: &[u8]) -> Vec<u8> {
    [&header(compression, sequence, stored.len())[..], stored, &packet::checksum(stored)].concat()
}

fn deflate(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = DeflateEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn payload(packet: &[u8]) -> &[u8] {
    &packet[HEADER_BYTES..packet.len() - 4]
}

#[test]
fn a_cut_at_any_byte_keeps_the_whole_packets_and_is_marked() {
    let packets = packets();
    let bytes = packets.concat();
    for cut in 1..bytes.len() {
        let whole =
            (1..packets.len()).filter(|&count| packets[..count].concat().len() <= cut).count();
        let profile = read(&bytes[..cut]).unwrap();
        assert_eq!(profile.states.total().samples, 10 * whole.saturating_sub(1) as u64, "{cut}");
        assert_eq!(json(&profile)["complete"], false);
        assert!(report(&profile).contains("Incomplete"));
    }
    assert!(read(&bytes).unwrap().tables.complete());
    for cut in 1..packets[0].len() {
        assert!(!read(&[&bytes, &bytes[..cut]].concat()).unwrap().tables.complete(), "{cut}");
    }
}

#[test]
fn a_changed_or_dropped_byte_costs_one_packet() {
    for at in 0..packets()[3].len() {
        let (mut changed, mut dropped) = (packets(), packets());
        changed[3][at] ^= 0x10;
        dropped[3].remove(at);
        for packets in [changed, dropped] {
            let profile = read(&packets.concat()).unwrap();
            assert_eq!(profile.states.total().samples, 40, "{at}");
            assert_eq!(
                crate::view::problems(&profile),
                ["Incomplete: 1 packet of the recording lost or damaged."]
            );
        }
    }
}

#[test]
fn log_text_between_packets_costs_nothing_even_a_byte_at_a_time() {
    struct Trickle<'a>(&'a [u8]);
    impl Read for Trickle<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            self.0.read(&mut buffer[..1])
        }
    }
    let log = &b"boot \x89OPS: all is well so far\r\n"[..];
    let bytes = [log, &packets().join(log), log].concat();
    let profile = Profile::read(Trickle(&bytes), &Options::default()).unwrap();
    assert_eq!(json(&profile), json(&read(&packets().concat()).unwrap()));
}

#[test]
fn compressed_packets_read_as_plain_ones_do() {
    let mut packed = packets();
    packed[0] = packet(Compression::Deflate, 0, &deflate(payload(&packed[0])));
    let plain = payload(&packed[1]);
    let block =
        [&(plain.len() as u32).to_le_bytes()[..], &lz4_flex::block::compress(plain)].concat();
    packed[1] = packet(Compression::Lz4, 1, &block);
    assert_eq!(json(&read(&packed.concat()).unwrap()), json(&read(&packets().concat()).unwrap()));
}

#[test]
fn gc_packets_are_not_opened_unless_wanted() {
    let mut packets = packets();
    let header =
        Header { compression: Compression::Lz4, contents: Contents::Heap, sequence: 2, length: 1 };
    packets[2] = [&header.encode()[..], b"?", &packet::checksum(b"?")].concat();
    assert!(read(&packets.concat()).unwrap().tables.complete());
    let options = Options { heap: true, ..Options::default() };
    assert!(!Profile::read(&packets.concat()[..], &options).unwrap().tables.complete());
}

#[test]
fn a_restart_is_a_new_run_even_without_its_first_packet() {
    let (mut before, mut after) = (Recording::new(1000), Recording::midway(1000, 1));
    let f = before.function("f", "a", 1, &[("ADD", 1)]);
    before.ticks(9, f.at(0)).begin(true);
    after.begin(true).record(Tally { vm: 0, bucket: Bucket::Idle, ticks: 1 });
    for after in [after.finish(), packets().concat()] {
        let profile = read(&[before.unfinished(), after].concat()).unwrap();
        assert_eq!(
            profile.tables.runs.iter().map(|run| run.lost_packets).collect::<Vec<_>>(),
            [0, 0]
        );
    }
}

#[test]
fn what_is_no_recording_is_refused_by_name() {
    let refusal = |bytes: &[u8]| read(bytes).unwrap_err().to_string();
    assert!(refusal(b"").contains("empty"));
    assert!(refusal(b"print('hello')\n").contains("not an opscope recording"));
    assert!(refusal(b"\x89PNG\r\n\x1a\n\x89").contains("not an opscope recording"));
    let endless = Profile::read(io::repeat(0), &Options::default()).unwrap_err();
    assert!(endless.to_string().contains("not an opscope recording"));

    let mut newer = header(Compression::None, 0, 0);
    newer[4] += 1;
    let check = packet::checksum(&newer[..12]);
    newer[12..].copy_from_slice(&check[..2]);
    assert!(refusal(&newer).contains("format version 3"));
}

#[test]
fn absurd_sizes_are_refused_or_cost_nothing() {
    for bytes in [
        header(Compression::None, 0, u32::MAX as usize).to_vec(),
        packet(Compression::Lz4, 0, &[0xff; 8]),
        packet(Compression::Deflate, 0, &deflate(&vec![0; 2 * MAX_PAYLOAD])),
    ] {
        assert!(read(&bytes).unwrap_err().to_string().contains("the limit is 4194304"));
    }
    let (mut records, most) = (Vec::new(), u32::MAX);
    let (name, file, source) = (None, None, Some(most));
    Code {
        space: most,
        code: u64::MAX,
        start: 3,
        length: u64::MAX,
        stride: 0,
        instructions: most,
        name,
        file,
        line: most,
        last_line: most,
        source,
    }
    .encode(&mut records);
    let profile = read(&packet(Compression::None, 0, &records)).unwrap();
    assert_eq!(profile.tables.blocks[0].instructions.capacity(), 0);
}

#[test]
fn headers_nested_in_each_other_take_linear_time() {
    let mut bytes = header(Compression::None, 0, 1 << 20).repeat(200_000);
    bytes.extend(vec![0; 1 << 20]);
    bytes.extend(packets().concat());
    assert_eq!(read(&bytes).unwrap().states.total().samples, 50);
}

#[test]
fn scrambled_records_in_sound_packets_never_panic() {
    let (mut random, packets) = (fastrand::Rng::with_seed(11), packets());
    let options = Options { timeline: true, heap: true, ..Options::default() };
    for _ in 0..1000 {
        let mut payloads: Vec<_> = packets.iter().map(|packet| payload(packet).to_vec()).collect();
        for _ in 0..3 {
            let payload = &mut payloads[random.usize(..packets.len())];
            let at = random.usize(..payload.len());
            let huge = [0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 1];
            let new = [&[random.u8(..24)][..], &huge, &huge[5..]][random.usize(..3)].to_vec();
            payload.splice(at..=at, new);
        }
        let bytes: Vec<_> =
            (0..).zip(&payloads).flat_map(|(at, it)| packet(Compression::None, at, it)).collect();
        let profile = Profile::read(&bytes[..], &options).unwrap();
        assert!(json(&profile).is_object() && !report(&profile).is_empty());
        page(|page| annotate::write(&profile, &annotate::select(&profile, Some("")), page));
    }
}
