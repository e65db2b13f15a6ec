//! Giving code its locations.

use opscope_core::{Place, Refused, Sample, Space, State};

#[test]
fn fresh_blocks_do_not_overlap_whatever_their_pcs() {
    let space = Space::new();
    let mut registrar = space.registrar().unwrap();
    let mut end = Sample::MIN_LOCATION;
    for (id, pc) in (1..).zip([0, 0, 0xf000_0001, usize::MAX - 9]) {
        let code = registrar.register(Place::Fresh(pc), 10).unwrap();
        assert_eq!((code.id(), code.start(), space.epoch()), (id, end, id));
        assert_eq!(code.sample(pc + 9).word(), end + 9);
        end += code.length() + 1;
    }
}

#[test]
fn a_pc_just_past_a_block_is_in_no_other_block_and_no_other_state() {
    let space = Space::new();
    let mut registrar = space.registrar().unwrap();
    let [first, retired, last] = [(); 3].map(|()| registrar.register(Place::INDEXED, 10).unwrap());
    registrar.reuse(first.start() + first.length()..last.start());
    assert_eq!(registrar.register(Place::INDEXED, 11), Err(Refused::Full));
    let heir = registrar.register(Place::INDEXED, 10).unwrap();
    registrar.reuse(Sample::MAX_LOCATION - 20..usize::MAX);
    let top =
        (1..30).rev().find_map(|length| registrar.register(Place::INDEXED, length).ok()).unwrap();
    let blocks = [first, retired, heir, last, top];
    for past in blocks.map(|code| code.sample(code.length())) {
        assert_eq!(past.state(), State::Interpreter);
        assert!(
            !blocks
                .iter()
                .any(|it| (it.start()..it.start() + it.length()).contains(&past.location()))
        );
    }
}

#[test]
fn a_given_place_that_does_not_fit_is_refused_and_changes_nothing() {
    let space = Space::new();
    let mut registrar = space.registrar().unwrap();
    let last = Sample::MAX_LOCATION;
    for (pc, length) in [(0, 1), (1, 1), (last, 2), (last + 1, 1), (8, usize::MAX)] {
        assert_eq!(registrar.register(Place::At(pc), length), Err(Refused::DoesNotFit));
    }
    assert_eq!(space.epoch(), 0);
    assert_eq!(registrar.register(Place::At(last), 1).unwrap().sample(last).word(), last);
}

#[test]
fn the_two_kinds_of_place_do_not_mix() {
    for [first, second] in [[Place::At(64), Place::INDEXED], [Place::INDEXED, Place::At(64)]] {
        let space = Space::new();
        let mut registrar = space.registrar().unwrap();
        registrar.register(first, 1).unwrap();
        assert_eq!(registrar.register(second, 1), Err(Refused::MixedPlaces));
    }
}

#[test]
fn a_full_space_goes_on_in_retired_locations() {
    let space = Space::new();
    let mut registrar = space.registrar().unwrap();
    let all = Sample::MAX_LOCATION - Sample::MIN_LOCATION;
    registrar.register(Place::INDEXED, all).unwrap();
    assert_eq!(registrar.register(Place::INDEXED, 1), Err(Refused::Full));
    registrar.reuse(99..111);
    let code = registrar.register(Place::INDEXED, 10).unwrap();
    assert_eq!((code.id(), code.start()), (2, 100));
    assert_eq!(registrar.register(Place::INDEXED, 1), Err(Refused::Full));
}

#[test]
fn a_space_has_one_registrar_at_a_time() {
    let space = Space::new();
    let registrar = space.registrar();
    assert!(registrar.is_some() && space.registrar().is_none());
    drop(registrar);
    assert_eq!(space.registrar().unwrap().advance(), Ok(1));
}
