//! Both ways of counting, against a count made one step at a time.

use std::cell::Cell;

use opscope_report::Profile;
use opscope_std::Profiler;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use tiny_vm::{Counting, Error, Host, HostFunction, Machine, Op, Profiled, Program};

use crate::programs::{Reference, Steps, functions, host_result, program};
use crate::{Session, counts, host, read};

const ALWAYS: (u32, u32) = (0, u32::MAX);

fn config(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() }
}

/// Runs `f0` for three arguments, in a whole recording or else counting only inside `window`.
fn count(
    codes: &[Vec<Op>],
    counting: Counting,
    window: (u32, u32),
    prepare: fn(&mut Profiled),
) -> (Vec<Option<i32>>, Option<Profile>) {
    let calls = Cell::new(0);
    let fuel: HostFunction = ("fuel", &|vm, _| {
        calls.update(|calls| calls + 1);
        if calls.get() == window.0 {
            vm.start_counting();
        } else if calls.get() - 1 == window.1 {
            vm.stop_counting();
        }
        host_result(calls.get() - 1).ok_or(Error::Thrown(0))
    });
    let session = (window == ALWAYS).then(Session::by_hand);
    let profiler = session.as_ref().map_or_else(Profiler::new, |it| it.profiler.clone());
    let (functions, natives) = (functions(codes), [fuel]);
    let program = Program::new(&functions).unwrap();
    let mut host = host(&profiler, program, &natives, counting);
    prepare(&mut host);
    let machine = Machine::new(program, &[], &host);
    let results = (0..3).map(|argument| machine.run(0, argument).ok()).collect();
    host.handle().stop_counting();
    let results_of_query = host.handle().count_results().map(|results| read(&results));
    (results, session.map(|session| session.finish()).or(results_of_query))
}

fn check(codes: &[Vec<Op>], window: (u32, u32), prepare: fn(&mut Profiled)) {
    let mut reference = Reference::new(codes, Profiled::MAX_DEPTH, window);
    let expected: Vec<_> = (0..3).map(|argument| reference.run(0, argument, 0)).collect();
    for counting in [Counting::Instructions, Counting::Blocks] {
        let (results, profile) = count(codes, counting, window, prepare);
        assert_eq!(results, expected);
        for (number, (code, expected)) in codes.iter().zip(&reference.steps).enumerate() {
            let mut steps = vec![Steps::default(); code.len()];
            if let Some(counts) = profile.as_ref().and_then(|it| counts(it, &format!("f{number}")))
            {
                steps.iter_mut().zip(&counts.executions).for_each(|(it, &n)| it.executed = n);
                for edge in counts.edges.iter().filter(|edge| edge.index == 0) {
                    if let Op::JumpIf(..) = code[edge.from as usize] {
                        steps[edge.from as usize].taken = edge.count.unwrap();
                    }
                }
            }
            assert_eq!(&steps, expected, "f{number}, counting {counting:?}");
        }
    }
}

fn window() -> impl Strategy<Value = (u32, u32)> {
    (1..12u32, 0..40u32).prop_map(|(start, length)| (start, start + length))
}

proptest! {
    #![proptest_config(config(150))]

    #[test]
    fn a_recording_has_the_single_step_counts(codes in program()) {
        check(&codes, ALWAYS, |_| {});
    }

    #[test]
    fn counts_are_exact_in_frames_running_at_start_and_stop(codes in program(), window in window()) {
        check(&codes, window, |_| {});
    }
}

#[cfg(feature = "jit")]
proptest! {
    #![proptest_config(config(30))]

    #[test]
    fn machine_code_keeps_results_and_counts_exact(codes in program(), window in window()) {
        check(&codes, ALWAYS, |host| host.compile_after = Some(0));
        check(&codes, window, |host| host.compile_after = Some(2));
    }
}
