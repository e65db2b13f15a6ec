//! The sample encoding: a word in the slot, and ticks and walks in a batch.

#![no_main]

use libfuzzer_sys::fuzz_target;
use opscope_core::{Place, Sample, Space, State};
use opscope_format::{
    AnswerPacker, AnswerReader, SamplePacker, TickPacker, TickReader, Ticked, WalkPacker,
    WalkReader,
};

fuzz_target!(|data: &[u8]| {
    if let Some([first, second]) = data.as_chunks().0.first_chunk() {
        words(u64::from_le_bytes(*first), u64::from_le_bytes(*second));
    }
    ticks(data);
    samples(data);
    walks(data);
    answers(data);
});

fn words(word: u64, location: u64) {
    for (word, width) in [(word >> 32, 32), (word, 64)] {
        let (state, found) = State::decode(word, width);
        assert_eq!(state.encode(found, width), Some(word));
        match state.encode(location, width) {
            Some(word) => assert_eq!(State::decode(word, width), (state, location)),
            None => assert!(location >> (width - 2) != 0),
        }
    }
    // A block that is accepted never publishes a word that reads as another state, or as idle.
    let (pc, length) = (word as usize, (location as usize).max(1));
    for place in [Place::At(pc), Place::Fresh(pc)] {
        if let Ok(code) = Space::new().registrar().unwrap().register(place, length) {
            for offset in [0, length - 1] {
                let sample = code.sample(pc.wrapping_add(offset));
                assert_eq!(Some(sample), Sample::new(State::Interpreter, code.start() + offset));
                assert!(sample.location() >= Sample::MIN_LOCATION);
            }
        }
    }
}

/// Whatever ticks the bytes read as come back from a batch of their own.
fn ticks(data: &[u8]) {
    let ticks = Vec::from_iter(TickReader::new(data).map_while(Result::ok));
    let (mut packer, mut packed) = (TickPacker::<8>::default(), Vec::new());
    ticks.iter().for_each(|&tick| packer.pack(&mut packed, tick));
    assert_same(ticks, TickReader::new(&packed));
}

/// The same for samples.
fn samples(data: &[u8]) {
    let ticks = Vec::from_iter(TickReader::samples(data).map_while(Result::ok));
    let (mut packer, mut packed) = (SamplePacker::default(), Vec::new());
    ticks.iter().for_each(|&tick| packer.pack(&mut packed, tick));
    assert_same(ticks, TickReader::samples(&packed));
}

fn assert_same(ticks: Vec<Ticked>, mut reader: TickReader<'_>) {
    for tick in ticks {
        let again = reader.next().unwrap().unwrap();
        assert!(again.time.abs_diff(tick.time) <= 2 * u64::from(tick.period));
        assert_eq!(Ticked { time: tick.time, ..again }, tick);
    }
    assert!(reader.next().is_none());
}

/// The same for walks.
fn walks(data: &[u8]) {
    let (mut reader, mut packer, mut packed) =
        (WalkReader::new(data), WalkPacker::<8>::default(), Vec::new());
    while let Ok(Some((walk, _))) = reader.read() {
        packer.pack(&mut packed, walk);
    }
    let (mut reader, mut again) = (WalkReader::new(data), WalkReader::new(&packed));
    while let Ok(Some((walk, _))) = reader.read() {
        assert_eq!(again.read().unwrap().unwrap().0, walk);
    }
    assert_eq!(again.read(), Ok(None));
}

/// The same for walks with shared stacks.
fn answers(data: &[u8]) {
    let answers = Vec::from_iter(AnswerReader::new(data).map_while(Result::ok));
    let (mut packer, mut packed) = (AnswerPacker::default(), Vec::new());
    answers.iter().for_each(|&answer| packer.pack(&mut packed, answer));
    assert_eq!(AnswerReader::new(&packed).collect::<Result<Vec<_>, _>>(), Ok(answers));
}
