//! The flags, against a set of numbers.

use std::collections::BTreeSet;

use opscope_core::{Flag, Probe, Space};
use proptest::prelude::*;

use crate::seeded;

#[derive(Clone, Copy, Debug)]
enum Step {
    Set(u32),
    Clear(u32),
    Enter(u32),
    Leave,
}

fn step() -> impl Strategy<Value = Step> {
    let number = || prop_oneof![1..=32u32, 15..=17u32];
    prop_oneof![
        number().prop_map(Step::Set),
        number().prop_map(Step::Clear),
        number().prop_map(Step::Enter),
        Just(Step::Leave),
    ]
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_tick_counts_the_highest_flag_set(steps in prop::collection::vec(step(), 0..80)) {
        let (space, probe) = (Space::new(), Probe::new());
        let (vm, flag) = (probe.vm().unwrap(), |number| Flag::new(number).unwrap());
        let (mut set, mut scopes) = (BTreeSet::from([16]), Vec::new());
        for step in steps {
            match step {
                Step::Set(number) => {
                    vm.set_flag(flag(number));
                    set.insert(number);
                }
                Step::Clear(number) => {
                    vm.clear_flag(flag(number));
                    set.remove(&number);
                }
                Step::Enter(number) => {
                    scopes.push((vm.scoped_flag(flag(number)), number, !set.insert(number)));
                }
                Step::Leave => match scopes.pop() {
                    Some((_scope, number, true)) => _ = set.insert(number),
                    Some((_scope, number, false)) => _ = set.remove(&number),
                    None => {}
                },
            }
            let flags = probe.tick(&space).flags;
            let seen = BTreeSet::from_iter((1..=32).filter(|&n| flags.contains(flag(n))));
            prop_assert_eq!(&seen, &set);
            prop_assert_eq!(u32::from(flags.bucket()), set.last().copied().unwrap_or(0));
        }
    }
}

#[test]
fn flags_are_numbered_from_1_to_32() {
    let masks = [0, 1, 32, 33, 257].map(|number| Flag::new(number).map(Flag::mask));
    assert_eq!(masks, [None, Some(1), Some(1 << 31), None, None]);
}
