//! The encoder's packets, as the scanner finds them.

use std::collections::HashMap;

use opscope_format::packet::{Contents, MAX_PAYLOAD};
use opscope_format::record::{Clock, End, Heap, Record, Samples, Segment, Text};
use opscope_format::{
    Answer, AnswerPacker, AnswerReader, CountReader, Description, Encoder, Instruction, MAX_DEPTH,
    PACKET_BYTES, Placement, Scanner, SharedStack, Spot, StackReader, State, Successor,
};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::{integer, seeded};

/// Flushes, and gives `visit` each record with the contents of its packet.
fn read(encoder: &mut Encoder, mut visit: impl FnMut(Contents, Record<'_>)) {
    encoder.flush();
    let (pending, bytes) = (encoder.pending(), encoder.take());
    assert_eq!((pending, encoder.pending()), (bytes.len(), 0));
    let (mut scanner, mut scratch) = (Scanner::new(&bytes[..]), Vec::new());
    while !bytes.is_empty()
        && let Some(packet) = scanner.next_packet().unwrap()
    {
        let mut records = packet.payload(&mut scratch).unwrap().unwrap();
        while !records.is_empty() {
            visit(packet.header.contents, Record::decode(&mut records).unwrap());
        }
    }
    assert_eq!(scanner.skipped(), 0);
}

/// The frames of each stack that the encoder has defined since it was last read.
fn stacks(encoder: &mut Encoder) -> HashMap<u32, Vec<Spot>> {
    let mut stacks = HashMap::from([(0, Vec::new())]);
    read(encoder, |_, record| {
        let Record::Stacks(record) = record else { return };
        for SharedStack { number, caller, spot } in StackReader::new(record).map(Result::unwrap) {
            let frames = [&stacks[&caller][..], &[spot]].concat();
            assert!(stacks.insert(number, frames).is_none());
        }
    });
    stacks
}

fn frame(location: u64) -> Spot {
    Spot::new(State::Interpreter, location)
}

#[test]
fn definitions_go_first_and_the_end_goes_last() {
    let mut encoder = Encoder::new();
    encoder.start_segment(Segment { number: 0, time: 0, hz: 1 });
    encoder.stack(&[frame(2)]);
    encoder.put_samples(Samples { vm: 0, first: 0, packed: Text(b"") });
    encoder.put_text(0, b"");
    encoder.put(Clock { time: 0 });
    encoder.put_heap(Heap { vm: 0, shapes: Text(b""), addresses: Text(b"") });
    encoder.put(End { time: 0, sampler_cpu: None, writer_cpu: None });
    let mut order = Vec::new();
    read(&mut encoder, |contents, record| {
        order.push(format!("{} in {contents:?}", format!("{record:?}").split('(').next().unwrap()));
    });
    let expected = "Segment in SegmentStart, Clock in SegmentStart, Heap in Heap, Source in Text, \
                    Stacks in Records, Samples in Records, End in Records";
    assert_eq!(order.join(", "), expected);
}

#[test]
fn text_and_counts_longer_than_a_packet_are_split() {
    let text = Vec::from_iter((0..MAX_PAYLOAD + 7).map(|at| (at / 1000) as u8));
    let counts = Vec::from_iter((0..500_000).map(|counter| (counter, u64::MAX)));
    let mut encoder = Encoder::new();
    encoder.put_text(1, &text);
    encoder.put_counts(0, 1, 0, counts.iter().copied());
    let (mut text_again, mut counts_again) = (Vec::new(), Vec::new());
    read(&mut encoder, |_, record| match record {
        Record::Source(piece) => {
            assert!(piece.at as usize == text_again.len() && piece.bytes.0.len() <= PACKET_BYTES);
            text_again.extend_from_slice(piece.bytes.0);
        }
        Record::Counts(it) => {
            counts_again.extend(CountReader::new(it.packed.0).map(Result::unwrap))
        }
        other => panic!("{other:?}"),
    });
    assert!(text_again == text && counts_again == counts);
}

#[test]
fn operands_are_left_out_on_request_and_successors_stay() {
    let successors = Some([Successor { offset: 0, counter: Some(1) }][..].into());
    let jump = Instruction { text: b"key"[..].into(), successors, ..Instruction::new(0, 7) };
    let description = Description { instructions: vec![jump], ..Description::default() };
    for (operands, expected) in [(true, "key"), (false, "")] {
        let (mut encoder, mut seen) = (Encoder::new(), Vec::new());
        let at = Placement { space: 0, code: 1, start: 2, length: 1, stride: 1 };
        encoder.put_code(at, &description, None, operands);
        read(&mut encoder, |_, record| match record {
            Record::Instruction(it) => seen.push(String::from_utf8_lossy(it.text.0).into_owned()),
            Record::Edge(edge) => seen.push(format!("to {}", edge.to)),
            _ => {}
        });
        assert_eq!(seen, [expected, "to 0"]);
    }
}

#[test]
fn a_stack_that_is_too_deep_keeps_its_innermost_frames() {
    let (mut encoder, frames) = (Encoder::new(), Vec::from_iter((2..1000).map(frame)));
    let number = encoder.stack(&frames);
    let expected = [&[Spot::IDLE], &frames[frames.len() - MAX_DEPTH..]].concat();
    assert_eq!(stacks(&mut encoder)[&number], expected);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn each_segment_defines_each_of_its_stacks_once(
        segments in vec(vec((vec((2..5u64).prop_map(frame), 0..7), any::<bool>()), 0..40), 1..4),
    ) {
        let (mut encoder, mut highest) = (Encoder::new(), 0);
        for (number, walks) in (0..).zip(segments) {
            encoder.start_segment(Segment { number, time: 0, hz: 1 });
            let mut numbers = HashMap::new();
            for (frames, flush) in walks {
                let number = encoder.stack(&frames);
                prop_assert!(number > highest || frames.is_empty());
                prop_assert_eq!(*numbers.entry(frames).or_insert(number), number);
                if flush {
                    encoder.flush();
                }
            }
            let defined = stacks(&mut encoder);
            prop_assert_eq!(defined.len() - 1, encoder.stacks());
            for (frames, number) in numbers {
                prop_assert_eq!(&defined[&number], &frames);
                highest = highest.max(number);
            }
        }
    }

    #[test]
    fn answers_round_trip(fields in vec([integer(), integer(), integer(), integer()], 0..40)) {
        let answers = fields.into_iter().map(|[first, ticks, epoch, stack]| {
            Answer { first, ticks: ticks >> 1, epoch, stack: stack as u32 }
        });
        let mut packer = AnswerPacker::default();
        for batch in Vec::from_iter(answers).chunks(15) {
            let mut packed = Vec::new();
            packer.clear();
            batch.iter().for_each(|&answer| packer.pack(&mut packed, answer));
            prop_assert_eq!(Vec::from_iter(AnswerReader::new(&packed).map(Result::unwrap)), batch);
        }
    }

    #[test]
    fn counts_round_trip_in_any_order_without_their_zeros(
        mut counts in vec((integer().prop_map(|bits| bits as u32), integer()), 0..20),
    ) {
        let (mut encoder, mut again) = (Encoder::new(), Vec::new());
        encoder.put_counts(0, 1, 0, counts.iter().copied());
        read(&mut encoder, |_, record| {
            let Record::Counts(record) = record else { panic!("{record:?}") };
            assert!(!record.packed.0.is_empty());
            again.extend(CountReader::new(record.packed.0).map(Result::unwrap));
        });
        counts.retain(|&(_, increase)| increase != 0);
        prop_assert_eq!(again, counts);
    }
}
