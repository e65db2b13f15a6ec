//! GC events come back as they were written, through a ring and through a batch.

use opscope_core::heap::{Birth, Deaths, Decoder, Event, MAX_NAME, Tracer, Word};
use opscope_core::ring::Consumer;
use opscope_core::{Place, Probe, Space};
use opscope_format::{HeapPacker, HeapWords};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::rings::ring;
use crate::{integer, seeded};

const SORTS: usize = 25;

fn event(sort: usize, [a, b, c]: [u64; 3], name: &[u8]) -> Event<'_> {
    let (address, size, time, kind, flags, yes) = (a, b, a, c as u8, c as u32, c % 2 == 1);
    let births = [Birth::Nursery, Birth::Tenured, Birth::FoundInNursery, Birth::FoundTenured];
    let deaths = [Deaths::Explicit, Deaths::NurserySwept, Deaths::Untraced][c as usize % 3];
    let events: [Event<'_>; SORTS] = [
        Event::Start { deaths, time },
        Event::Kind { kind, size, name },
        Event::Allocate { address, kind, size, birth: births[name.len() % 4] },
        Event::Resize { address, size },
        Event::Free { address },
        Event::Promote { from: a, to: b },
        Event::Promote { from: a, to: a },
        Event::Move { from: a, to: b },
        Event::Class { class: a, flags, finalizer: yes, name },
        Event::Group { group: a, class: b, flags },
        Event::GroupName { group: a, name },
        Event::Object { address, group: b },
        Event::Finalizer { address },
        Event::Finalize { address },
        Event::CollectionStart { major: yes, time },
        Event::CollectionEnd { major: yes, time },
        Event::PauseStart { time },
        Event::PauseEnd { time },
        Event::Total { bytes: b, time },
        Event::Unowned { kind, bytes: b },
        Event::End { time },
        Event::Site { location: a },
        Event::Epoch { epoch: a },
        Event::Stall { nanoseconds: a },
        Event::Gap { events: a },
    ];
    events[sort]
}

#[track_caller]
fn assert_decodes(words: impl IntoIterator<Item = Word>, expected: &[Event<'_>]) {
    let (mut decoder, mut expected) = (Decoder::default(), expected.iter().copied());
    for word in words {
        let event = decoder.push(word);
        assert_eq!(event.is_some(), word.ends_event());
        assert!(event.is_none_or(|event| Some(event) == expected.next()), "{event:?}");
    }
    assert_eq!(expected.next(), None);
}

fn drain(reader: &mut Consumer<'_>) -> Vec<Word> {
    let mut log = reader.read();
    std::iter::from_fn(|| Word::read(&mut log)).collect()
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn events_round_trip_through_a_batch(
        fields in vec((0..SORTS, [integer(), integer(), integer()], vec(any::<u8>(), 0..20)), 0..80),
        alignment in 0..6u32,
    ) {
        let align = |[a, b, c]: [u64; 3]| [a << alignment, b << alignment, c];
        let events = fields.iter().map(|(sort, numbers, name)| event(*sort, align(*numbers), name));
        let events = Vec::from_iter(events);
        let (mut packer, mut shapes, mut addresses) = (HeapPacker::default(), vec![], vec![]);
        for event in &events {
            event.encode(|word| {
                let before = shapes.len() + addresses.len();
                packer.pack(&mut shapes, &mut addresses, word);
                assert!(shapes.len() + addresses.len() - before <= HeapPacker::MAX_BYTES);
            });
        }
        assert_decodes(HeapWords::new(&shapes, &addresses).map(Result::unwrap), &events);
        let mut words = HeapWords::new(&shapes, &addresses);
        for &expected in &events {
            prop_assert_eq!(words.find_event(|event| Some(event == expected)), Ok(Some(true)));
        }
        prop_assert_eq!(words.find_event(|_| Some(())), Ok(None));
    }

    #[test]
    fn an_event_never_takes_more_of_the_ring_than_is_free(sort in 0..SORTS, taken in 0..32usize) {
        let (space, probe, ring) = (Space::new(), Probe::new(), ring(32));
        let (vm, mut tracer) = (probe.vm().unwrap(), Tracer::new(ring.producer().unwrap()));
        vm.publish(opscope_core::Sample::from_word(opscope_core::Sample::MAX_LOCATION));
        space.registrar().unwrap().advance().unwrap();
        (0..taken).for_each(|_| tracer.trace(&vm, &space, Event::Free { address: 1 }));
        tracer.trace(&vm, &space, event(sort, [u64::MAX, u64::MAX - 1, 3], b"sixteen letters."));
        prop_assert!(ring.consumer().unwrap().read().len() <= 32);
    }
}

#[test]
fn a_name_is_cut_at_the_limit() {
    let (name, mut words) = (Vec::from_iter((0..MAX_NAME + 9).map(|at| at as u8)), Vec::new());
    Event::GroupName { group: 1, name: &name }.encode(|word| words.push(word));
    assert_decodes(words, &[Event::GroupName { group: 1, name: &name[..MAX_NAME] }]);
}

#[test]
fn a_site_is_told_when_it_changes_and_again_in_a_new_trace() {
    let (space, probe, ring) = (Space::new(), Probe::new(), ring(128));
    let code = space.registrar().unwrap().register(Place::At(40), 9).unwrap();
    let (vm, mut tracer) = (probe.vm().unwrap(), Tracer::new(ring.producer().unwrap()));
    let call = vm.call(&code);
    let start = Event::Start { deaths: Deaths::Explicit, time: 0 };
    let new = Event::Allocate { address: 8, kind: 1, size: 2, birth: Birth::Nursery };
    for (pc, event) in [(41, start), (41, new), (41, new), (42, new), (42, start), (42, new)] {
        call.publish(pc);
        tracer.trace(&vm, &space, event);
    }
    let (epoch, site) = (Event::Epoch { epoch: 1 }, |location| Event::Site { location });
    let expected = [start, epoch, site(41), new, new, site(42), new, start, epoch, site(42), new];
    assert_decodes(drain(&mut ring.consumer().unwrap()), &expected);
}
