//! What a recording holds of source text, and of the files that it came from.

use opscope_format::Scanner;
use opscope_format::record::Omitted;
use opscope_report::Profile;
use opscope_std::{Describe, Description, Extent, Form, Instruction, Options, Place, Source};

use crate::rig::{BY_HAND, Rig, figures, function, own, read};

/// The bytes of all records, decompressed.
fn records(recording: &[u8]) -> Vec<u8> {
    let (mut scanner, mut scratch, mut all) = (Scanner::new(recording), Vec::new(), Vec::new());
    while let Some(packet) = scanner.next_packet().unwrap() {
        all.extend(packet.payload(&mut scratch).unwrap().unwrap());
    }
    all
}

fn occurrences(recording: &[u8], text: &str) -> usize {
    records(recording).windows(text.len()).filter(|part| *part == text.as_bytes()).count()
}

/// A block whose text, operand and name each hold a word that starts with `word`.
fn marked(word: &str, data: bool) -> Description {
    let instruction =
        Instruction { text: format!("{word}-operand").as_bytes().into(), ..Instruction::new(0, 0) };
    Description {
        name: Some(format!("t[\"{word}-key\"].f").into()),
        source: Some(format!("{word}-text").into_bytes().into()),
        path: Some(format!("/real/{data}.src").into()),
        instructions: vec![instruction],
        data,
        ..Description::default()
    }
}

#[test]
fn text_and_constants_are_recorded_only_as_far_as_the_options_say() {
    for (source, code, data) in [(Source::Code, 1, 0), (Source::None, 0, 0), (Source::All, 1, 1)] {
        let rig = Rig::new();
        let take = rig.record(Options { source, ..BY_HAND });
        for (word, data) in [("code", false), ("secret", true)] {
            take.run(&rig.vm, &rig.space.register(marked(word, data)).unwrap(), 0, 1);
        }
        take.recording.stop().unwrap();
        let bytes = take.sink.bytes();
        for part in ["text", "operand", "key"] {
            let found =
                ["code", "secret"].map(|word| occurrences(&bytes, &format!("{word}-{part}")));
            assert_eq!(found, [code, data], "{part} with {source:?}");
        }
        let profile = read(&bytes);
        assert_eq!(own(&profile).values().sum::<u64>(), 1 + u64::from(code == 1));
        let file = profile
            .tables
            .files
            .iter()
            .find(|file| file.path.as_deref() == Some(b"/real/true.src"))
            .unwrap();
        assert_eq!(file.hash, Some(xxhash_rust::xxh3::xxh3_128(b"secret-text").to_be_bytes()));
        let reason = if code == 1 { Omitted::Data } else { Omitted::NoSource };
        assert_eq!(file.omitted, (data == 0).then_some(reason));
    }
}

/// Packs a block as its name.
static NAMED: Form = Form {
    tag: *b"Test",
    expand: |name, text| {
        let description =
            Description { source: text.map(Into::into), ..function(str::from_utf8(&name).ok()?) };
        Some(Box::new(description) as Box<dyn Describe>)
    },
};

const EXTENT: Extent = Extent { place: Place::INDEXED, length: 4, stride: 1 };

fn has_text(profile: &Profile, name: &str) -> bool {
    let function = profile.tables.functions.iter().find(|function| function.name == name).unwrap();
    function.source.is_some()
}

#[test]
fn past_its_budget_a_profiler_leaves_text_out_until_other_text_has_gone() {
    let rig = Rig::new();
    let load = |name: &str, fill: u8| {
        let stored = rig.space.store(&NAMED, name.as_bytes(), Some(&vec![fill; 12 << 20]));
        rig.space.register_stored(EXTENT, &stored, 0).unwrap()
    };
    let [first, second, twin, third] =
        [("first", b'a'), ("second", b'b'), ("twin", b'a'), ("third", b'c')]
            .map(|(name, fill)| load(name, fill));
    drop(second);
    let fourth = load("fourth", b'd');
    let take = rig.record(BY_HAND);
    [&first, &twin, &third, &fourth].into_iter().for_each(|code| take.run(&rig.vm, code, 0, 1));
    let profile = take.finish();
    assert_eq!(
        ["first", "twin", "third", "fourth"].map(|name| has_text(&profile, name)),
        [true, true, false, true]
    );
}

#[test]
fn packed_code_that_does_not_expand_is_counted_as_lost() {
    let rig = Rig::new();
    let take = rig.record(BY_HAND);
    let code =
        rig.space.register_stored(EXTENT, &rig.space.store(&NAMED, b"\xff", None), 0).unwrap();
    take.run(&rig.vm, &code, 0, 3);
    take.recording.stop().unwrap();
    let profile = read(&take.sink.bytes());
    assert_eq!((profile.states.unattributed.samples, profile.tables.runs[0].losses.code), (3, 1));
}

#[test]
fn each_segment_defines_all_that_it_refers_to_but_the_text() {
    let rig = Rig::new();
    let (code, print) = (rig.function("f"), rig.space.native("print"));
    code.patch(2, 1).unwrap();
    let take = rig.record(Options { counts: true, ..BY_HAND });
    let (counts, call) = (rig.vm.counts(&code, 4), rig.vm.call(&code));
    assert!(rig.vm.is_counting());
    call.publish(2);
    // Stacks that never repeat fill a segment after about 530 walks.
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..800 {
        counts[0].increment();
        take.tick(1);
        rig.vm.walk(|frames| {
            _ = frames.code(code.sample(2))
                && (0..500).all(|_| frames.code(code.sample(random.usize(..4))))
                && frames.native(print)
        });
    }
    take.recording.stop().unwrap();
    let bytes = take.sink.bytes();
    assert_eq!(own(&read(&bytes)), figures([("f", 800)]));
    assert_eq!(occurrences(&bytes, "load f\n"), 1);

    let (mut scanner, mut segments, mut text) =
        (Scanner::new(&bytes[..]), Vec::<Vec<u8>>::new(), Vec::new());
    while let Some(packet) = scanner.next_packet().unwrap() {
        use opscope_format::packet::Contents;
        segments.extend((packet.header.contents == Contents::SegmentStart).then(Vec::new));
        let kept = if packet.header.contents == Contents::Text {
            &mut text
        } else {
            segments.last_mut().unwrap()
        };
        kept.extend(packet.bytes);
    }
    assert_eq!(segments.len(), 2);
    let last = read(&[&text[..], &segments[1]].concat());
    let samples = last.states.total().samples;
    assert!((200..300).contains(&samples), "{samples}");
    assert_eq!(
        (own(&last), crate::rig::opcodes(&last)),
        (figures([("f", samples)]), figures([("ADD", samples)]))
    );
    assert!(
        last.functions.iter().any(
            |row| last.tables[row.function].name == "print" && row.total.samples >= samples - 1
        )
    );
    assert!(has_text(&last, "f") && last.tables.vms[0].name == "main");
    assert!(last.counts.unwrap().functions[0].executions[0].abs_diff(samples) <= 40);
}

#[test]
fn code_that_found_no_room_before_a_recording_is_counted_in_it_while_it_lives() {
    let rig = Rig::new();
    let load = |bytes: &[u8]| {
        rig.space.register_stored(EXTENT, &rig.space.store(&NAMED, bytes, None), 0).unwrap()
    };
    let too_long = vec![b'x'; 45 << 20];
    let (kept, dropped) = (load(&too_long), load(&too_long));
    drop(dropped);
    let take = rig.record(BY_HAND);
    take.run(&rig.vm, &kept, 0, 3);
    take.recording.stop().unwrap();
    let profile = read(&take.sink.bytes());
    assert_eq!((profile.states.unattributed.samples, profile.tables.runs[0].losses.code), (3, 1));
}
