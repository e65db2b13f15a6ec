//! Recordings and VMs start and end in any order.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Barrier, Mutex};
use std::thread;

use opscope_report::json;
use opscope_std::{Birth, Deaths, Error, Event, Options, Place, Profiler};

use crate::rig::{BY_HAND, COUNTING, Rig, figures, opcodes, own, place, read};

#[test]
fn a_recording_with_no_vm_or_no_tick_is_valid() {
    let sink = opscope_std::MemorySink::default();
    drop(Profiler::new().record(sink.clone(), Options::default()).unwrap());
    for profile in [read(&sink.bytes()), Rig::new().record(COUNTING).finish()] {
        assert!(profile.tables.complete() && profile.states.total().is_zero());
        json::write(&profile, &mut Vec::new()).unwrap();
    }
}

#[test]
fn recordings_start_and_stop_in_the_middle_of_a_call() {
    let rig = Rig::new();
    let code = rig.function("f");
    let call = rig.vm.call(&code);
    for (pc, opcode, ticks) in [(0, "LOAD", 40), (1, "ADD", 3), (2, "CALL", 100)] {
        call.publish(pc);
        let take = rig.record(BY_HAND);
        take.tick(ticks);
        take.recording.stop().unwrap();
        take.tick(64);
        let profile = take.finish();
        assert_eq!(own(&profile), figures([("f", ticks)]));
        assert_eq!(opcodes(&profile), figures([(opcode, ticks)]));
    }
}

#[test]
fn a_second_recording_is_refused_and_a_stopped_one_leaves_the_next_alone() {
    let rig = Rig::new();
    let first = rig.record(BY_HAND);
    assert!(matches!(rig.profiler.record(std::io::sink(), BY_HAND), Err(Error::AlreadyRecording)));
    first.recording.stop().unwrap();
    let second = rig.record(BY_HAND);
    second.tick(2);
    first.tick(64);
    drop(first);
    second.tick(3);
    assert_eq!(second.finish().states.idle.samples, 5);
}

#[test]
fn vms_that_are_made_moved_and_dropped_keep_exact_totals() {
    const THREADS: usize = 4;
    const ROUNDS: usize = 8;
    let rig = Rig::new();
    let (code, take) = (rig.function("shared"), rig.record(COUNTING));
    let (barrier, shelf) = (Barrier::new(THREADS + 1), Mutex::new(Vec::new()));
    // Each VM is made on one thread in one round, and runs and is dropped in the next.
    let work = |space: &opscope_std::CodeSpace| {
        for _ in 0..ROUNDS {
            shelf.lock().unwrap().extend([space.vm("worker"), space.vm("worker")]);
            barrier.wait();
            let vms = [(); 2].map(|()| shelf.lock().unwrap().remove(0));
            let calls = vms.each_ref().map(|vm| vm.call(&code));
            for (vm, call) in vms.iter().zip(&calls) {
                call.publish(1);
                vm.counts(&code, 4)[1].increment();
            }
            barrier.wait();
            barrier.wait();
        }
    };
    let space = rig.space.clone();
    drop(rig);
    thread::scope(|scope| {
        (0..THREADS).for_each(|_| _ = scope.spawn(|| work(&space)));
        for round in 1..=ROUNDS {
            barrier.wait();
            barrier.wait();
            take.tick(10 * round as u64);
            barrier.wait();
        }
    });
    let profile = take.finish();
    let totals: Vec<_> = profile.vms[1..].iter().map(|vm| vm.states.total().samples).collect();
    assert_eq!(totals, (0..64).map(|vm| 10 * (vm / 8 + 1)).collect::<Vec<_>>());
    assert_eq!(own(&profile), figures([("shared", 2880)]));
    assert_eq!(profile.counts.unwrap().executed(), 64);
}

#[test]
fn a_busy_vm_survives_recordings_that_come_and_go_on_another_thread() {
    let rig = Rig::new();
    let (vm, done) = (rig.space.vm("busy"), &AtomicBool::new(false));
    let work = move || {
        for turn in (0..2).cycle().take_while(|_| !done.load(Ordering::Relaxed)) {
            // Both lie at one address, and each is only ever at an opcode of its own.
            let code = place(vm.code_space(), ["even", "odd"][turn], Place::At(0x1000), 4);
            let call = vm.call(&code);
            call.publish(0x1000 + turn);
            vm.start_trace(Deaths::Explicit);
            for _ in 0..200 {
                vm.trace(Event::Allocate { address: 16, kind: 0, size: 8, birth: Birth::Tenured });
                vm.trace(Event::Free { address: 16 });
            }
            if vm.is_counting() {
                vm.counts(&code, 4)[turn].increment();
            }
            if vm.walk_requested() {
                vm.walk(|frames| _ = frames.code(vm.save()));
            }
        }
    };
    let profiles: Vec<_> = thread::scope(|scope| {
        scope.spawn(work);
        let record = |round: u32| {
            let (counts, gc) = (round.is_multiple_of(2), round.is_multiple_of(3));
            let take = rig.record(Options { counts, gc, ..Options::default() });
            thread::sleep(std::time::Duration::from_millis(5));
            (take.recording.stop(), take.sink)
        };
        let sinks = (0..40).map(record).collect();
        done.store(true, Ordering::Relaxed);
        sinks
    });
    for (stopped, sink) in profiles {
        stopped.unwrap();
        let profile = read(&sink.bytes());
        assert!(profile.tables.complete());
        let (own, opcodes) = (own(&profile), opcodes(&profile));
        assert_eq!((own.get("even"), own.get("odd")), (opcodes.get("LOAD"), opcodes.get("ADD")));
        let doubts = profile.heap.map(|heap| heap.doubts).unwrap_or_default();
        assert_eq!(doubts.dropped, 0);
    }
}
