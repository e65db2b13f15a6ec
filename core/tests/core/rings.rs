//! Rings, and the walks in them.

use std::collections::VecDeque;

use opscope_core::ring::{Ring, Word};
use opscope_core::{MAX_DEPTH, Probe, Space, Ticker, Walk};
use proptest::prelude::*;

use crate::seeded;

pub fn ring(words: usize) -> Ring<Vec<Word>> {
    Ring::new((0..words).map(|_| Word::new()).collect())
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_ring_is_a_bounded_queue(
        storage in 0..20usize,
        steps in prop::collection::vec((0..7usize, any::<bool>(), 0..7usize), 0..60),
    ) {
        let (ring, mut queue, mut next) = (ring(storage), VecDeque::new(), 0);
        let (mut writer, mut reader) = (ring.producer().unwrap(), ring.consumer().unwrap());
        let capacity = storage.checked_ilog2().map_or(0, |bits| 1 << bits);
        for (write, commit, read) in steps {
            let grant = writer.grant(write);
            prop_assert_eq!(grant.is_some(), queue.len() + write <= capacity);
            if let Some(mut grant) = grant {
                (next..next + write).for_each(|word| grant.put(word));
                if commit {
                    grant.commit();
                    queue.extend(next..next + write);
                }
                next += write;
            }
            let expected = Vec::from_iter(queue.drain(..read.min(queue.len())));
            prop_assert_eq!(Vec::from_iter(reader.read().take(read)), expected);
        }
    }
}

/// The walk of a stack `depth` deep through a ring of `words`, and its frames' numbers.
fn walk(words: usize, depth: usize) -> (Walk, Vec<usize>) {
    let (space, probe, ticks, walks) = (Space::new(), Probe::new(), ring(16), ring(words));
    let (vm, mut ticker) =
        (probe.vm().unwrap(), Ticker::new(&probe, ticks.producer().unwrap(), true));
    (0..2).for_each(|_| ticker.log(probe.tick(&space)));
    assert!(vm.walk_requested());
    vm.walk(&space, &mut walks.producer().unwrap(), |frames| {
        (0..depth as u32).all(|id| frames.native(id));
    });
    assert!(!vm.walk_requested());
    let mut reader = walks.consumer().unwrap();
    let mut log = reader.read();
    (Walk::read(&mut log).unwrap(), log.map(|word| word & 0xffff).collect())
}

#[test]
fn a_stack_is_cut_only_when_a_frame_is_left_out() {
    for (words, depth, kept) in
        [(4096, MAX_DEPTH, MAX_DEPTH), (4096, MAX_DEPTH + 1, MAX_DEPTH), (16, 3, 3), (16, 9, 3)]
    {
        let expected =
            Walk { walker: 0, after: 0, upto: 2, epoch: 0, depth: kept, cut: kept < depth };
        assert_eq!(walk(words, depth), (expected, Vec::from_iter(0..kept)));
    }
}

#[test]
fn a_tick_that_is_lost_asks_for_no_walk() {
    let (space, probe, ticks) = (Space::new(), Probe::new(), ring(4));
    Ticker::new(&probe, ticks.producer().unwrap(), true).log(probe.tick(&space));
    assert!(!probe.vm().unwrap().walk_requested());
    assert_eq!([0; 2].map(|_| ticks.consumer().unwrap().take_lost()), [1, 0]);
}
