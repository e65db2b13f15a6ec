//! Samples stay with their code, whenever it comes and goes.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use opscope_std::{Describe, Description, Extent, Place, Refused, Sample};

use crate::rig::{
    BY_HAND, COUNTING, Figures, Rig, executed, figures, function, opcodes, own, place,
};

#[test]
fn code_from_before_and_after_the_start_keeps_its_name_and_source_when_dropped() {
    let rig = Rig::new();
    let before = rig.function("before");
    let take = rig.record(BY_HAND);
    let after = rig.function("after");
    take.run(&rig.vm, &before, 0, 2);
    take.run(&rig.vm, &after, 3, 1);
    drop((before, after, rig));
    let profile = take.finish();
    assert_eq!(own(&profile), figures([("before", 2), ("after", 1)]));
    let source = profile.tables[profile.functions[0].function].source.unwrap();
    assert_eq!(profile.tables[source].line_bytes(1).unwrap(), b"load before");
}

#[test]
fn blocks_that_take_turns_at_one_address_keep_their_own_samples_and_counts() {
    for options in [BY_HAND, COUNTING] {
        let rig = Rig::new();
        let take = rig.record(options);
        let (mut samples, mut counted) = (Figures::new(), Figures::new());
        for number in 0..3000 {
            let (name, start) = (format!("chunk{number}"), 0x1000 + number as usize % 3);
            let code = place(&rig.space, &name, Place::At(start), 4);
            take.run(&rig.vm, &code, start + 1, number % 4);
            samples.extend((number % 4 > 0).then(|| (name.clone(), number % 4)));
            if rig.vm.is_counting() {
                let counts = rig.vm.counts(&code, 4);
                (0..number % 5).for_each(|_| counts[0].increment());
                counted.insert(name, number % 5);
            }
        }
        let profile = take.finish();
        assert_eq!(own(&profile), samples);
        assert_eq!(opcodes(&profile), figures([("ADD", 4500)]));
        assert_eq!(executed(&profile), counted);
    }
}

#[test]
fn only_sampled_code_is_described() {
    #[derive(Default)]
    struct Lazy(AtomicU32);

    impl Describe for Lazy {
        fn describe(&self, index: u32) -> Description {
            self.0.fetch_add(1, Ordering::Relaxed);
            function(&format!("f{index}"))
        }
    }

    let (rig, lazy) = (Rig::new(), Arc::new(Lazy::default()));
    let take = rig.record(BY_HAND);
    let extent = Extent { place: Place::Fresh(0x4000), length: 16, stride: 4 };
    for index in 0..40_000 {
        let code = rig.space.register_at(extent, lazy.clone(), index).unwrap();
        take.run(&rig.vm, &code, 0x4008, u64::from(index == 777));
    }
    let profile = take.finish();
    assert_eq!(own(&profile), figures([("f777", 1)]));
    assert_eq!(opcodes(&profile), figures([("CALL", 1)]));
    assert_eq!((lazy.0.load(Ordering::Relaxed), Arc::strong_count(&lazy)), (1, 1));
}

#[test]
fn samples_keep_the_opcode_that_they_ran_through_patches() {
    let rig = Rig::new();
    let code = rig.function("f");
    code.patch(0, 3).unwrap();
    code.patch(0, 1).unwrap();
    let take = rig.record(BY_HAND);
    take.run(&rig.vm, &code, 0, 5);
    code.patch(0, 2).unwrap();
    take.run(&rig.vm, &code, 0, 3);
    code.patch(0, 0).unwrap();
    take.run(&rig.vm, &code, 0, 1);
    drop(code);
    assert_eq!(opcodes(&take.finish()), figures([("ADD", 5), ("CALL", 3), ("LOAD", 1)]));
}

#[test]
fn a_full_space_refuses_code_until_there_is_a_gap() {
    let rig = Rig::new();
    let take = rig.record(BY_HAND);
    let third = Sample::MAX_LOCATION / 3 - 2;
    let [first, second, last] =
        ["first", "second", "last"].map(|name| place(&rig.space, name, Place::INDEXED, third));
    let extent = Extent { place: Place::INDEXED, length: third, stride: 1 };
    let refused = rig.space.register_at(extent, Arc::new(function("extra")), 0);
    assert_eq!(refused.err(), Some(Refused::Full));
    take.run(&rig.vm, &second, 0, 2);
    let gap = second.start();
    drop(second);
    let heir = place(&rig.space, "heir", Place::INDEXED, third);
    assert_eq!(heir.start(), gap);
    for (code, ticks) in [(&first, 1), (&heir, 3), (&last, 4)] {
        take.run(&rig.vm, code, 0, ticks);
    }
    assert_eq!(
        own(&take.finish()),
        figures([("first", 1), ("second", 2), ("heir", 3), ("last", 4)])
    );
}

#[test]
fn an_address_that_does_not_fit_is_refused() {
    let extent = Extent { place: Place::At(Sample::MAX_LOCATION - 1), length: 4, stride: 1 };
    let refused = Rig::new().space.register_at(extent, Arc::new(function("f")), 0);
    assert_eq!(refused.err(), Some(Refused::DoesNotFit));
}

#[test]
fn a_description_may_own_other_handles() {
    struct Owner(#[expect(dead_code)] opscope_std::Code);

    impl Describe for Owner {
        fn describe(&self, _: u32) -> Description {
            function("outer")
        }
    }

    let rig = Rig::new();
    let take = rig.record(COUNTING);
    let (extent, owner) =
        (Extent { place: Place::INDEXED, length: 4, stride: 1 }, Owner(rig.function("inner")));
    let code = rig.space.register_at(extent, Arc::new(owner), 0).unwrap();
    assert!(rig.vm.is_counting());
    rig.vm.counts(&code, 4)[0].increment();
    drop((code, rig));
    assert_eq!(executed(&take.finish()), figures([("inner", 0), ("outer", 1)]));
}
