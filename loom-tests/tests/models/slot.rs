//! A tick sees only words that the VM published.

use loom::thread;
use modelled::{Flag, Flags, Place, Probe, Sample, Space, State};

use crate::{Plain, shared};

/// Whether `seen` is `history` with some entries left out or repeated.
fn follows<T: PartialEq>(seen: &[T], mut history: &[T]) -> bool {
    seen.iter().all(|seen| {
        let at = history.iter().position(|entry| entry == seen);
        at.inspect(|&at| history = &history[at..]).is_some()
    })
}

/// Catches a guard that stores the state and the location in two steps.
#[test]
fn no_sample_is_torn_or_invented() {
    loom::model(|| {
        let (space, probe) = (shared(Space::new()), shared(Probe::new()));
        let [outer, inner] =
            [10, 10].map(|size| space.registrar().unwrap().register(Place::INDEXED, size).unwrap());
        let vm = probe.vm().unwrap();
        let sampler = thread::spawn(|| [probe.tick(space).sample, probe.tick(space).sample]);
        {
            let call = vm.call(&outer);
            call.publish(3);
            let _host = vm.host_call();
            vm.call(&inner).publish(5);
        }
        let (calling, host) = (outer.sample(3), outer.sample(3).with_state(State::Host));
        let history = [Sample::IDLE, calling, host, inner.sample(5), host, calling, Sample::IDLE];
        let seen = sampler.join().unwrap();
        assert!(follows(&seen, &history), "{seen:?}");
    });
}

/// Catches a flag that is set by clearing it first.
#[test]
fn no_flag_word_is_seen_that_never_existed() {
    loom::model(|| {
        let (space, probe) = (shared(Space::new()), shared(Probe::new()));
        let [low, initial, high] = [3, 16, 32].map(|number| Flag::new(number).unwrap());
        let vm = probe.vm().unwrap();
        let sampler = thread::spawn(|| [probe.tick(space).flags, probe.tick(space).flags]);
        vm.set_flag(low);
        drop(vm.scoped_flag(initial));
        let scope = vm.scoped_flag(high);
        vm.clear_flag(low);
        drop(scope);
        let history = [0x8000, 0x8004, 0x8000_8004, 0x8000_8000, 0x8000].map(Flags);
        let seen = sampler.join().unwrap();
        assert!(follows(&seen, &history), "{seen:x?}");
    });
}

/// Catches a relaxed store or load of the label set's number.
#[test]
fn whoever_sees_the_number_of_a_label_set_finds_that_set() {
    loom::model(|| {
        let (probe, set) = (shared(Probe::new()), Plain::shared());
        let vm = thread::spawn(|| {
            set.set(7);
            probe.vm().unwrap().publish_label_set(1);
        });
        let sampler = thread::spawn(|| assert!(probe.label_set() == 0 || set.get() == 7));
        [vm, sampler].into_iter().for_each(|thread| thread.join().unwrap());
    });
}
