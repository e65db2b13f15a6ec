//! Packets, records and the batches of ticks and walks come back as they were written.

use opscope_format::packet::{self, BadHeader, Compression, Contents, Header};
use opscope_format::record::*;
use opscope_format::{Flags, MAX_DEPTH, SamplePacker, State, Status};
use opscope_format::{Spot, TickPacker, TickReader, Ticked, WalkPacker, WalkReader, Walked};
use proptest::collection::vec;
use proptest::prelude::{Just, Strategy, any, prop_assert, prop_assert_eq, prop_oneof, proptest};

use crate::{integer, seeded, state};

fn spot() -> impl Strategy<Value = Spot> {
    let location = prop_oneof![0..12u64, integer().prop_map(|bits| bits >> 2)];
    (state(), location).prop_map(|(state, at)| Spot::new(state, at))
}

/// Mostly `usual`, since a batch stores changes.
fn mostly(usual: u64) -> impl Strategy<Value = u64> {
    prop_oneof![3 => Just(usual), 1 => 0..5u64, 1 => integer()]
}

/// One record of each kind, each of whose fields takes the next of `integers`.
fn records<'a>(integers: &[u64], bytes: &'a [u8]) -> Vec<Record<'a>> {
    let next = std::cell::RefCell::new(integers.iter().copied().cycle());
    let long = || next.borrow_mut().next().unwrap();
    let (int, yes) = (|| long() as u32, || long() % 2 == 1);
    let text = || Text(&bytes[long() as usize % (bytes.len() + 1)..]);
    let state = State::decode(long(), 64).0;
    let buckets = [
        Bucket::Idle,
        Bucket::State(state),
        Bucket::Flag(int() as u8),
        Bucket::Opcode(int()),
        Bucket::Helper(int()),
        Bucket::Instruction { code: long(), offset: int(), state },
        Bucket::Unattributed,
        Bucket::Missed,
    ];
    let (vm, space, code, offset, time) = (int(), int(), long(), int(), long());
    let (name, line, opcode, counter) = (text(), int(), int(), yes().then(int));
    let mut records = vec![
        Record::Begin(Begin {
            repeat: yes(),
            time,
            hz: int(),
            waiting: yes(),
            unix_time: long(),
            process: int(),
            program: name,
        }),
        Record::Clock(Clock { time }),
        Record::End(End { time, sampler_cpu: yes().then(long), writer_cpu: yes().then(long) }),
        Record::Vm(Vm { vm, space, name }),
        Record::Opcode(Opcode { space, opcode, name }),
        Record::FlagName(FlagName { vm, flag: int() as u8, name }),
        Record::Native(Native { space, id: int(), name }),
        Record::Source(Source { source: int(), at: int(), bytes: text() }),
        Record::Code(Code {
            space,
            code,
            start: long(),
            length: long(),
            stride: int(),
            instructions: int(),
            name: yes().then(text),
            file: yes().then(text),
            line,
            last_line: int(),
            source: yes().then(int),
        }),
        Record::Instruction(Instruction {
            space,
            code,
            offset,
            opcode,
            line,
            edges: yes().then(int),
            branch: yes(),
            counter,
            throws: yes().then(int),
            text: text(),
        }),
        Record::Edge(Edge { space, code, from: int(), index: int(), to: int(), counter }),
        Record::Patch(Patch { space, code, offset, opcode, epoch: long() }),
        Record::Retire(Retire { space, code, epoch: long() }),
        Record::JitBlock(JitBlock {
            space,
            code,
            compilation: int(),
            id: int(),
            offset,
            text: name,
        }),
        Record::JitEdge(JitEdge { space, code, compilation: int(), from: int(), to: int() }),
        Record::Ticks(Ticks { vm, first: long(), packed: text() }),
        Record::Walks(Walks { vm, packed: text() }),
        Record::Counting(Counting { vm, on: yes(), time }),
        Record::Count(Count { vm, code, table: int(), counter: int(), total: long() }),
        Record::Heap(Heap { vm, shapes: text(), addresses: text() }),
        Record::Measurement(Measurement {
            event: name,
            value: yes().then(long),
            scaled: yes(),
            reason: text(),
        }),
    ];
    let (process, hash) = (int(), u128::from(long()).pow(2).to_le_bytes());
    records.extend([
        Record::Segment(Segment { number: int(), time, hz: int() }),
        Record::Process(Process {
            process,
            parent: counter,
            pid: int(),
            time,
            folder: text(),
            command: name,
        }),
        Record::VmProcess(VmProcess { vm, process }),
        Record::Unrecorded(Unrecorded { process, children: long() }),
        Record::ThreadTime(ThreadTime {
            process,
            thread: int(),
            time,
            cpu: yes().then(long),
            preempted: yes().then(long),
        }),
        Record::Rounds(Rounds { time, rounds: long() }),
        Record::Samples(Samples { vm, first: long(), packed: text() }),
        Record::Stacks(Stacks { first: int(), packed: text() }),
        Record::StackWalks(StackWalks { vm, packed: text() }),
        Record::Label(Label { set: int(), key: name, value: text() }),
        Record::Counts(Counts { vm, code, table: int(), packed: text() }),
        Record::Unknown(u8::MAX, text()),
    ]);
    let endings = [Ending::Exited, Ending::Vanished, Ending::Replaced, Ending::Damaged];
    records.extend(endings.map(|ending| Record::ProcessEnd(ProcessEnd { process, time, ending })));
    records.extend([None, Some(Omitted::Data), Some(Omitted::NoSource)].map(|omitted| {
        let (hash, path) = (yes().then_some(hash), yes().then(text));
        Record::File(File { source: int(), text: counter, hash, path, omitted })
    }));
    records.extend(buckets.map(|bucket| Record::Tally(Tally { vm, bucket, ticks: int() })));
    let losses = [Lost::Ticks, Lost::Walks, Lost::HeapEvents, Lost::Code];
    records.extend(losses.map(|lost| Record::Gap(Gap { of: vm, lost, count: long() })));
    records
}

fn check_ticks<const N: usize>(ticks: &[Ticked]) {
    let mut packer = TickPacker::<N>::default();
    for batch in ticks.chunks(150) {
        let mut packed = Vec::new();
        packer.clear();
        for &tick in batch {
            let before = packed.len();
            packer.pack(&mut packed, tick);
            assert!(packed.len() - before <= TickPacker::<N>::MAX_BYTES);
        }
        let read = Vec::from_iter(TickReader::new(&packed).map(Result::unwrap));
        assert_eq!(read.len(), batch.len());
        for (read, tick) in read.into_iter().zip(batch) {
            assert!(read.time.abs_diff(tick.time) <= 2);
            assert_eq!(Ticked { time: tick.time, ..read }, *tick);
        }
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn records_round_trip_and_a_cut_one_is_malformed(
        integers in vec(integer(), 1..40),
        bytes in vec(any::<u8>(), 0..200),
    ) {
        let (records, mut payload) = (records(&integers, &bytes), Vec::new());
        records.iter().for_each(|record| record.encode(&mut payload));
        let mut rest = &payload[..];
        for record in records {
            let before = rest;
            prop_assert_eq!(Record::decode(&mut rest), Ok(record));
            let cut = integers[0] as usize % (before.len() - rest.len());
            prop_assert!(Record::decode(&mut &before[..cut]).is_err());
        }
        prop_assert!(rest.is_empty());
    }

    #[test]
    fn a_header_round_trips_and_a_flipped_bit_shows(
        coding in 0..3usize,
        contents in 0..4usize,
        sequence: u16,
        length in integer().prop_map(|bits| bits as u32),
    ) {
        let compression = [Compression::None, Compression::Lz4, Compression::Deflate][coding];
        let kinds = [Contents::Records, Contents::SegmentStart, Contents::Text, Contents::Heap];
        let contents = kinds[contents];
        let header = Header { compression, contents, sequence, length };
        let fits = length as usize <= packet::MAX_PAYLOAD;
        let expected = if fits { Ok(header) } else { Err(BadHeader::TooLong(length)) };
        prop_assert_eq!(Header::decode(&header.encode()), expected);
        for bit in 0..8 * packet::HEADER_BYTES {
            let mut bytes = header.encode();
            bytes[bit / 8] ^= 1 << (bit % 8);
            prop_assert_eq!(Header::decode(&bytes), Err(BadHeader::NotAPacket));
        }
    }

    #[test]
    fn ticks_round_trip_also_when_the_dictionary_is_full(
        steps in vec((spot(), mostly(0), mostly(0x8000), any::<bool>(), mostly(0), mostly(1)), 0..200),
    ) {
        let mut tick = Ticked::default();
        let ticks = steps.into_iter().map(|(spot, newer, flags, waiting, missed, later)| {
            let (epoch, flags) = (tick.epoch.wrapping_add(newer), Flags(flags as u32));
            let status = if waiting { Status::Waiting } else { Status::Unknown };
            let time = tick.time.wrapping_add(later);
            tick = Ticked { spot, epoch, flags, status, missed, time, ..tick };
            tick
        });
        let ticks = Vec::from_iter(ticks);
        check_ticks::<2>(&ticks);
        check_ticks::<16>(&ticks);
        check_ticks::<2048>(&ticks);
    }

    #[test]
    fn samples_round_trip(
        steps in vec((spot(), 0..4usize, [0, 0, 0, 1, 0, 1].map(mostly)), 0..100),
    ) {
        let statuses = [Status::Unknown, Status::Running, Status::Preempted, Status::Waiting];
        let (mut packer, mut packed) = (SamplePacker::default(), Vec::new());
        let (mut tick, mut written) = (Ticked::default(), Vec::new());
        for (spot, status, [newer, missed, late, period, labels, count]) in steps {
            let (epoch, status) = (tick.epoch.wrapping_add(newer), statuses[status]);
            let (period, labels) = (period as u32, labels as u32);
            let steps = [missed, late, period.into()];
            let time = steps.into_iter().fold(tick.last_time(), u64::wrapping_add);
            tick = Ticked { spot, epoch, status, missed, time, period, labels, count, ..tick };
            packer.pack(&mut packed, tick);
            written.extend((count != 0).then_some(Ticked { period: period.max(1), ..tick }));
        }
        let read = Vec::from_iter(TickReader::samples(&packed).map(Result::unwrap));
        prop_assert_eq!(read.len(), written.len());
        for (read, tick) in read.into_iter().zip(written) {
            prop_assert!(read.time.abs_diff(tick.time) <= 2 * u64::from(tick.period));
            prop_assert_eq!(Ticked { time: tick.time, ..read }, tick);
        }
    }

    #[test]
    fn walks_round_trip(
        steps in vec((mostly(0), mostly(1), mostly(0), any::<bool>(), 0..6usize, vec(spot(), 0..6)), 0..40),
        deep in prop_oneof![Just(0), Just(MAX_DEPTH - 4)],
    ) {
        let (mut packer, mut packed) = (WalkPacker::<16>::default(), Vec::new());
        let (mut end, mut epoch, mut stack) = (0u64, 0u64, vec![Spot::IDLE; deep]);
        let mut written = Vec::new();
        for (skipped, ticks, newer, cut, returns, calls) in steps {
            stack.truncate(stack.len().saturating_sub(returns));
            stack.extend(calls);
            stack.truncate(MAX_DEPTH);
            let (first, ticks) = (end.wrapping_add(skipped), ticks >> 2 | ticks & 3);
            (end, epoch) = (first.wrapping_add(ticks), epoch.wrapping_add(newer));
            let walk = Walked { first, ticks, epoch, cut, frames: &[] };
            let kept = packer.pack(&mut packed, Walked { frames: &stack, ..walk });
            written.push((walk, stack.clone(), kept));
        }
        let mut reader = WalkReader::new(&packed);
        for (walk, frames, kept) in &written {
            prop_assert_eq!(reader.read(), Ok(Some((Walked { frames, ..*walk }, *kept))));
        }
        prop_assert_eq!(reader.read(), Ok(None));
    }
}

#[test]
fn unknown_records_and_extra_fields_are_skipped() {
    let mut payload = &[99, 2, 0xff, 0xff, Rounds::TAG, 4, 5, 6, 0xff, 0xff, Clock::TAG, 7][..];
    for expected in [
        Record::Unknown(99, Text(&[0xff, 0xff])),
        Record::Rounds(Rounds { time: 5, rounds: 6 }),
        Record::Clock(Clock { time: 7 }),
    ] {
        assert_eq!(Record::decode(&mut payload), Ok(expected));
    }
    // A field may not reach past its record's length.
    assert!(Record::decode(&mut &[Rounds::TAG, 1, 5, 6][..]).is_err());
}

#[test]
fn a_later_version_is_named() {
    let header = Header {
        compression: Compression::None,
        contents: Contents::Records,
        sequence: 0,
        length: 0,
    };
    let mut bytes = header.encode();
    bytes[4] = packet::VERSION + 1;
    let check = packet::checksum(&bytes[..12]);
    bytes[12..].copy_from_slice(&check[..2]);
    assert_eq!(Header::decode(&bytes), Err(BadHeader::Newer(packet::VERSION + 1)));
}

#[test]
fn the_checksum_is_the_usual_crc_32() {
    assert_eq!(packet::checksum(b"123456789"), 0xcbf4_3926_u32.to_le_bytes());
}
