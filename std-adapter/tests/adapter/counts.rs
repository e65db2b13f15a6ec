//! Exact counts, in recordings and in a VM's own query.

use opscope_report::counts::{PcCountError, PcCounts};
use opscope_std::{Counts, JitBlock, Vm};

use crate::rig::{BY_HAND, COUNTING, Rig, eventually, executed, figures, so_far};

fn execute(counts: &Counts, times: u64) {
    (0..times).for_each(|_| counts.iter().for_each(|counter| counter.increment()));
}

fn results(vm: &Vm) -> PcCounts {
    vm.count_results().map(|bytes| PcCounts::read(&bytes).unwrap()).unwrap_or_default()
}

#[test]
fn vms_on_several_threads_count_shared_code_exactly() {
    let rig = Rig::new();
    let (code, take) = (rig.function("shared"), rig.record(COUNTING));
    std::thread::scope(|scope| {
        for vm in (0..4).map(|_| rig.space.vm("worker")) {
            let code = &code;
            scope.spawn(move || {
                assert!(vm.is_counting());
                execute(&vm.counts(code, 4), 50_000);
            });
        }
    });
    assert_eq!(executed(&take.finish()), figures([("shared", 800_000)]));
}

#[test]
fn each_recording_has_only_the_counts_of_its_own_time() {
    let rig = Rig::new();
    let code = rig.function("f");
    let counts = rig.vm.counts(&code, 4);
    for times in [10, 3] {
        let take = rig.record(COUNTING);
        assert!(rig.vm.is_counting());
        execute(&counts, times);
        assert_eq!(executed(&take.finish()), figures([("f", 4 * times)]));
    }
    // The VM has not looked up since the last one stopped.
    let take = rig.record(BY_HAND);
    assert!(!rig.vm.is_counting());
    assert!(take.finish().counts.is_none());
}

#[test]
fn counters_that_are_asked_for_again_go_on_from_their_totals() {
    let rig = Rig::new();
    let (code, take) = (rig.function("f"), rig.record(COUNTING));
    assert!(rig.vm.is_counting());
    execute(&rig.vm.counts(&code, 4), 5);
    execute(&rig.vm.counts(&code, 4), 2);
    assert_eq!(executed(&take.finish()), figures([("f", 28)]));
}

#[test]
fn counts_reach_the_recording_before_it_stops() {
    let rig = Rig::new();
    let (code, take) = (rig.function("f"), rig.record(COUNTING));
    assert!(rig.vm.is_counting());
    let counts = rig.vm.counts(&code, 4);
    execute(&counts, 5);
    eventually(|| executed(&so_far(&take.sink.bytes())) == figures([("f", 20)]));
}

#[test]
fn start_stop_and_purge_act_only_in_their_own_states() {
    let rig = Rig::new();
    let (vm, code, unused) = (&rig.vm, rig.function("f"), rig.function("unused"));
    let (counts, _unused) = (vm.counts(&code, 4), vm.counts(&unused, 4));
    let state = || (vm.is_counting(), vm.take_counting_change(), results(vm).count());
    let summary = |interp| {
        Ok(format!(r#"{{"file":"f.src","line":1,"name":"f","totals":{{"interp":{interp}}}}}"#))
    };

    vm.stop_counting();
    vm.purge_counts();
    assert_eq!(state(), (false, false, 0));
    assert_eq!(results(vm).summary(0), Err(PcCountError::NoResults));

    vm.start_counting();
    assert_eq!(state(), (true, true, 0));
    execute(&counts, 2);
    vm.start_counting();
    vm.purge_counts();
    assert_eq!(state(), (true, false, 0));
    execute(&counts, 1);

    vm.stop_counting();
    assert_eq!(state(), (false, true, 1));
    vm.stop_counting();
    assert_eq!(state(), (false, false, 1));
    assert_eq!(results(vm).summary(0), summary(12));
    assert_eq!(results(vm).contents(1), Err(PcCountError::OutOfRange { index: 1, count: 1 }));

    vm.start_counting();
    assert_eq!(state(), (true, true, 0));
    execute(&counts, 5);
    drop((counts, code));
    vm.stop_counting();
    assert_eq!(results(vm).summary(0), summary(20));

    vm.purge_counts();
    assert_eq!(state(), (false, true, 0));
    assert_eq!(results(vm).summary(0), Err(PcCountError::NoResults));
}

#[test]
fn a_query_inside_a_counting_recording_takes_nothing_from_it() {
    let rig = Rig::new();
    let (code, take) = (rig.function("f"), rig.record(COUNTING));
    let counts = rig.vm.counts(&code, 4);
    execute(&counts, 1);
    rig.vm.start_counting();
    execute(&counts, 2);
    rig.vm.stop_counting();
    assert!(rig.vm.is_counting());
    execute(&counts, 4);
    assert!(results(&rig.vm).summary(0).unwrap().contains(r#""interp":8"#));
    assert_eq!(executed(&take.finish()), figures([("f", 28)]));
}

#[test]
fn each_compilation_has_its_own_blocks_and_hits() {
    let rig = Rig::new();
    let (code, take) = (rig.function("f"), rig.record(COUNTING));
    assert!(rig.vm.is_counting());
    for hits in [3, 5] {
        let entry =
            JitBlock { offset: 0, successors: vec![1], text: b"nop".into(), ..JitBlock::default() };
        let exit = JitBlock { offset: 3, ..JitBlock::default() };
        execute(&rig.vm.jit_counts(&code, vec![entry, exit]), hits);
    }
    let counts = take.finish().counts.unwrap();
    let blocks = counts.functions[0].jit.iter();
    let blocks: Vec<_> = blocks.map(|it| (it.compilation, it.successors.len(), it.hits)).collect();
    assert_eq!(blocks, [(1, 1, 3), (1, 0, 3), (2, 1, 5), (2, 0, 5)]);
}

#[test]
fn a_query_holds_only_what_ran_during_it_however_many_came_before() {
    let rig = Rig::new();
    let take = rig.record(BY_HAND);
    let query = || {
        rig.vm.start_counting();
        execute(&rig.vm.counts(&rig.function("f"), 4), 1);
        rig.vm.stop_counting();
        rig.vm.count_results().unwrap().len()
    };
    let sizes: Vec<_> = (0..5000).map(|_| query()).collect();
    // Only the numbers of the block and its location grow.
    assert!(sizes[4999] <= sizes[0] + 16, "{} and then {}", sizes[0], sizes[4999]);
    assert_eq!(executed(&take.finish()), figures([("f", 4 * 5000)]));
}
