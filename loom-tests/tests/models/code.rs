//! A sample belongs to the block that lived at its location, also when another lives there now.
//!
//! The old block only ever publishes `OLD_PC` and the new one `NEW_PC`, so a location tells whose a
//! sample really is, and the epoch tells whose a report would take it to be.

use loom::sync::Mutex;
use loom::thread;
use modelled::{Code, Place, Probe, Sample, Space, Tick};

use crate::shared;

const START: usize = 100;
const OLD_PC: usize = START + 1;
const NEW_PC: usize = START + 2;

fn register(space: &Space) -> Code {
    space.registrar().unwrap().register(Place::At(START), 10).unwrap()
}

#[track_caller]
fn assert_charged_rightly(tick: Tick) {
    match tick.sample.location() {
        OLD_PC => assert_eq!(tick.epoch, 1, "the old block's sample goes to the new one"),
        NEW_PC => assert_eq!(tick.epoch, 2, "the new block's sample goes to the old one"),
        location => assert!(location < Sample::MIN_LOCATION),
    }
}

/// Catches a relaxed store or first load of the epoch, and a tick without its fence.
#[test]
fn a_place_is_used_again_by_the_same_vm() {
    loom::model(|| {
        let (space, probe) = (shared(Space::new()), shared(Probe::new()));
        let vm = probe.vm().unwrap();
        let sampler = thread::spawn(|| probe.tick(space));
        vm.call(&register(space)).publish(OLD_PC);
        vm.call(&register(space)).publish(NEW_PC);
        assert_charged_rightly(sampler.join().unwrap());
    });
}

/// Catches `Vm::enter` without its fence.
#[test]
fn a_place_in_shared_code_is_used_again_by_another_vm() {
    loom::model(|| {
        let space = shared(Space::new());
        let probes = shared([Probe::new(), Probe::new()]);
        let [guest, owner] = probes.each_ref().map(|probe| probe.vm().unwrap());
        let old = register(space);
        let (left, new) = (shared(Mutex::new(false)), shared(Mutex::new(None)));
        let guest = thread::spawn(move || {
            guest.call(&old).publish(OLD_PC);
            *left.lock().unwrap() = true;
            thread::yield_now();
            let new = *new.lock().unwrap();
            if let Some(new) = new {
                guest.call(&new).publish(NEW_PC);
            }
        });
        let owner = thread::spawn(move || {
            if *left.lock().unwrap() {
                let code = register(space);
                *new.lock().unwrap() = Some(code);
                owner.call(&code).publish(NEW_PC);
            }
        });
        let sampler = thread::spawn(|| assert_charged_rightly(probes[0].tick(space)));
        [guest, owner, sampler].into_iter().for_each(|thread| thread.join().unwrap());
    });
}

/// Catches `Registrar::advance` without its fence.
#[test]
fn an_opcode_is_rewritten_while_its_block_runs() {
    loom::model(|| {
        let (space, probe) = (shared(Space::new()), shared(Probe::new()));
        let (vm, code) = (probe.vm().unwrap(), register(space));
        let call = vm.call(&code);
        let sampler = thread::spawn(|| probe.tick(space));
        call.publish(OLD_PC);
        call.publish(START);
        space.registrar().unwrap().advance().unwrap();
        call.publish(NEW_PC);
        let tick = sampler.join().unwrap();
        if tick.sample.location() != START {
            assert_charged_rightly(tick);
        }
    });
}
