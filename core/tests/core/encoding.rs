//! The word in the slot.

use opscope_core::{Sample, State};
use opscope_format::Spot;
use proptest::prelude::*;

use crate::{integer, seeded, state};

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_location_round_trips_or_is_refused(state in state(), location in integer()) {
        for width in [32, 64] {
            let word = state.encode(location, width);
            prop_assert_eq!(word.is_some(), location < 1 << (width - 2));
            if let Some(word) = word {
                prop_assert!(u128::from(word) < 1 << width);
                prop_assert_eq!(State::decode(word, width), (state, location));
            }
        }
    }

    #[test]
    fn every_word_is_one_sample(word: u64) {
        for (word, width) in [(word >> 32, 32), (word, 64)] {
            let (state, location) = State::decode(word, width);
            prop_assert_eq!(state.encode(location, width), Some(word));
        }
    }

    #[test]
    fn a_new_state_replaces_the_old(old in state(), new in state(), location in integer()) {
        let location = location as usize;
        let sample = Sample::new(old, location);
        prop_assert_eq!(sample.is_some(), location <= Sample::MAX_LOCATION);
        if let Some(sample) = sample.map(|sample| sample.with_state(new)) {
            prop_assert_eq!((sample.state(), sample.location()), (new, location));
            let spot = Spot::from(sample);
            prop_assert_eq!((spot.state(), spot.location()), (new, location as u64));
        }
    }
}

#[test]
fn the_first_location_past_the_last_is_refused() {
    assert_eq!(State::Jit.encode((1 << 30) - 1, 32), Some(0xbfff_ffff));
    assert_eq!(State::Jit.encode(1 << 30, 32), None);
    assert_eq!(State::Host.encode((1 << 62) - 1, 64), Some(u64::MAX >> 1));
    assert_eq!(State::Host.encode(1 << 62, 64), None);
}
