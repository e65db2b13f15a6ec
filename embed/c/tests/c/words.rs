//! The hand-written header's layouts and words equal Rust's.

use std::ptr;

use opscope_core::{Counter, Flag, MAX_DEPTH, Probe, Sample, State};
use opscope_std::{PerfEvent, PerfEvents, PerfMeasurement};

use crate::program::run;

/// The offsets of the slot, the flags, and the words that a request and its answer change.
fn offsets() -> Vec<usize> {
    // Zeroed first, so that its padding can be read too.
    let storage = Box::<Probe>::new_zeroed();
    // SAFETY: a probe is integers, for which all bits zero is valid.
    let probe = unsafe { storage.assume_init_ref() };
    let base = ptr::from_ref(probe).cast::<usize>();
    let holding = |value| {
        // SAFETY: the words lie inside the probe, and no other thread has it.
        let holds = move |&at: &usize| unsafe { base.byte_add(at).read() } == value;
        (0..size_of::<Probe>()).step_by(size_of::<usize>()).find(holds).unwrap()
    };
    let vm = probe.vm().unwrap();
    probe.request(7);
    vm.take_requests();
    probe.request(8);
    let [slot, flags] =
        [vm.slot_address().addr(), vm.flags_address().addr()].map(|at| at - base.addr());
    vec![slot, flags, holding(8), holding(7)]
}

#[test]
fn the_headers_words_and_layouts_are_rusts() {
    let mut expected = offsets();
    expected.extend([size_of::<Counter>(), MAX_DEPTH, Sample::IDLE.word()]);
    let words = [State::Interpreter, State::Host, State::Jit, State::Helper]
        .map(|state| Sample::new(state, Sample::MAX_LOCATION).unwrap().word());
    expected.extend(words.iter().flat_map(|&from| words.map(|to| [from, to])).flatten());
    for flag in (0..=33).map(Flag::new) {
        expected.extend(flag.map_or([0, 0], |flag| [flag.mask() as usize, 1]));
    }
    let events = PerfEvent::ALL.map(PerfEvents::from).into_iter().chain([PerfEvents::ALL]);
    expected.extend(events.map(|events| events.bits() as usize));
    expected.push(PerfMeasurement::NUM_MEASURABLE_EVENTS);

    let printed: Vec<usize> =
        run("words", &[]).output.lines().map(|it| it.parse().unwrap()).collect();
    assert_eq!(printed, expected);
}
