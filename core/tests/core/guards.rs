//! What the slot holds around calls.

use std::panic::{AssertUnwindSafe, catch_unwind};

use opscope_core::{Code, Place, Probe, Sample, Space, State};

fn two_blocks(space: &Space) -> [Code; 2] {
    [10, 20].map(|length| space.registrar().unwrap().register(Place::INDEXED, length).unwrap())
}

#[test]
fn a_return_restores_the_caller_and_the_last_one_is_idle() {
    let (space, probe) = (Space::new(), Probe::new());
    let ([outer, inner], vm) = (two_blocks(&space), probe.vm().unwrap());
    let slot = || probe.tick(&space).sample;
    assert_eq!(slot(), Sample::IDLE);
    let call = vm.call(&outer);
    call.publish(4);
    let nested = vm.call(&inner);
    nested.publish(19);
    assert_eq!(slot().location(), inner.start() + 19);
    drop(nested);
    assert_eq!(slot(), outer.sample(4));
    drop(call);
    assert_eq!(slot(), Sample::IDLE);
}

#[test]
fn a_host_call_from_compiled_code_is_no_helper() {
    let (space, probe) = (Space::new(), Probe::new());
    let ([code, callback], vm) = (two_blocks(&space), probe.vm().unwrap());
    let at = |state| code.sample(3).with_state(state);
    vm.publish(vm.enter(&code).sample(3).with_state(State::Jit));
    let host = vm.host_call();
    assert_eq!(vm.save(), at(State::Host));
    let call = vm.call(&callback);
    call.publish(0);
    assert_eq!(vm.save().state(), State::Interpreter);
    drop(call);
    let helper = vm.helper_call();
    assert_eq!(vm.save(), at(State::Helper));
    drop(helper);
    assert_eq!(vm.save(), at(State::Host));
    drop(host);
    assert_eq!(vm.save(), at(State::Jit));
}

#[test]
fn a_host_call_that_no_instruction_made_is_not_idle() {
    let probe = Probe::new();
    let vm = probe.vm().unwrap();
    let _host = vm.host_call();
    assert_ne!(vm.save(), Sample::IDLE);
    assert_eq!((vm.save().state(), vm.save().location()), (State::Host, 0));
}

#[test]
fn a_panic_restores_the_slot_and_so_does_a_saved_sample() {
    let (space, probe) = (Space::new(), Probe::new());
    let ([outer, inner], vm) = (two_blocks(&space), probe.vm().unwrap());
    let call = vm.call(&outer);
    call.publish(1);
    let unwound = catch_unwind(AssertUnwindSafe(|| {
        let _host = vm.host_call();
        std::panic::resume_unwind(Box::new(()));
    }));
    assert!(unwound.is_err());
    let saved = vm.save();
    assert_eq!(saved, outer.sample(1));

    // A `longjmp` skips the guards.
    vm.publish(vm.enter(&inner).sample(2));
    std::mem::forget(vm.host_call());
    vm.publish(saved);
    assert_eq!(probe.tick(&space).sample, outer.sample(1));
}

#[test]
fn generated_code_writes_through_the_addresses() {
    let (space, probe) = (Space::new(), Probe::new());
    let ([code, _], vm) = (two_blocks(&space), probe.vm().unwrap());
    let sample = code.sample(7).with_state(State::Jit);
    // SAFETY: both words live in `probe`, and no other thread has it.
    unsafe {
        vm.slot_address().write(sample.word());
        vm.flags_address().write(1 << 20);
    }
    let tick = probe.tick(&space);
    assert_eq!((tick.sample, tick.flags.bucket()), (sample, 21));
}

#[test]
fn a_probe_has_one_writer_at_a_time() {
    let probe = Probe::new();
    let vm = probe.vm();
    assert!(vm.is_some() && probe.vm().is_none() && probe.vm().is_none());
    drop(vm);
    assert!(probe.vm().is_some());
}
