//! What got slower or faster.

use opscope_format::Status;
use opscope_format::record::{Begin, Text};
use opscope_report::Profile;
use opscope_report::diff::{self, Design, Diff, Measure};
use opscope_report::synthetic::Recording;

use crate::view::{page, read};

/// A run of functions, each with its name, line and milliseconds, and an opcode of its name.
fn run(hz: u32, file: &str, source: &str, functions: &[(&str, u32, u64)]) -> Recording {
    let mut recording = Recording::new(hz);
    recording.add_source(source).status = Status::Running;
    for &(name, line, millis) in functions {
        let opcode = name.split(':').next().unwrap();
        let function = recording.function(name, file, line, &[(opcode, line)]);
        recording.equal_ticks(millis * u64::from(hz) / 1000, function.at(0));
    }
    recording
}

/// A run in which the functions `f0`, `f1` and so on take so many milliseconds.
fn timed(millis: impl IntoIterator<Item = f64>) -> Recording {
    let named: Vec<_> = (0..).zip(millis).map(|(at, it)| (format!("f{at}"), at, it)).collect();
    run(10_000, "a", "", &Vec::from_iter(named.iter().map(|it| (&*it.0, it.1, it.2 as u64))))
}

fn merged(runs: impl IntoIterator<Item = Recording>) -> Profile {
    read(&Vec::from_iter(runs.into_iter().flat_map(|run| run.finish()))).unwrap()
}

fn changes<'a>(diff: &Diff<'a>) -> Vec<(&'a str, f64, bool)> {
    let functions = diff.functions.iter();
    functions.map(|it| (&*it.function.name, it.own.amount() / 1e6, it.own.is_noise())).collect()
}

/// The functions and opcodes that have a verdict, and `whole` if that has.
fn verdicts(old: &Profile, new: &Profile) -> Vec<String> {
    let diff = Diff::new(old, new, Measure::Cpu);
    let functions = diff.functions.iter().map(|it| (it.function.name.clone(), it.own));
    let opcodes = diff.opcodes.iter().map(|it| (it.name.to_uppercase(), it.change));
    let all = functions.chain(opcodes).chain([("whole".into(), diff.whole)]);
    all.filter(|(_, change)| !change.is_noise()).map(|(name, _)| name).collect()
}

/// Runs of 30 functions, of which the second does `factor` times its work. The machine's speed drifts by
/// up to 4% for all of them, and varies by up to 6% for each run and 3% for each function.
fn noisy(random: &mut fastrand::Rng, runs: usize, factor: f64) -> Profile {
    let mut within = |most: f64| 1.0 + most * (random.f64() * 2.0 - 1.0);
    let drift = within(0.04);
    merged((0..runs).map(|_| {
        let speed = drift * within(0.06);
        let work = |at: u32| 2000.0 / f64::from(at + 1) * if at == 1 { factor } else { 1.0 };
        timed((0..30).map(|at| work(at) * speed * within(0.03)))
    }))
}

#[test]
fn time_is_compared_across_rates_and_noise_is_marked() {
    let old = run(1000, "a", "", &[("steady", 1, 4000), ("worse", 2, 100), ("gone", 3, 50)]);
    let new = run(10_000, "a", "", &[("steady", 1, 4400), ("worse", 2, 300), ("rare", 4, 2)]);
    let (old, new) = (old.profile(), new.profile());
    let diff = Diff::new(&old, &new, Measure::Cpu);
    let expected = [
        ("worse", 200.0, false),
        ("gone", -50.0, false),
        ("steady", 400.0, true),
        ("rare", 2.0, true),
    ];
    assert_eq!(changes(&diff), expected);
    // An opcode's time can double with the place of the sampler.
    assert_eq!(verdicts(&old, &new), ["worse", "gone"]);
    let shown = page(|page| diff::write(&diff, 10, page));
    assert!(shown.contains("100 ms   300 ms   +200 ms  +200.0%"), "{shown}");
    assert!(shown.contains("25% to 60% for a machine's usual noise"), "{shown}");
}

#[test]
fn a_program_on_a_noisy_machine_does_not_differ_from_itself() {
    let mut random = fastrand::Rng::with_seed(1);
    for runs in [[1, 1], [3, 1], [2, 2], [3, 3], [2, 6], [10, 10]] {
        for _ in 0..20 {
            let [old, new] = runs.map(|runs| noisy(&mut random, runs, 1.0));
            assert_eq!(verdicts(&old, &new), [""; 0], "{runs:?}");
        }
    }
}

#[test]
fn with_one_run_a_side_a_slower_machine_and_time_that_moves_to_a_callee_are_noise() {
    let called = |millis: [u64; 3]| {
        let mut recording = timed([]);
        let [main, sort, compare, other] = ["main", "sort", "compare", "other"]
            .map(|it| recording.function(it, "a", 1, &[(it, 1)]).at(0));
        for (stack, millis) in
            [&[main, sort][..], &[main, sort, compare], &[main, other]].into_iter().zip(millis)
        {
            recording.equal_ticks(millis * 10, stack[stack.len() - 1]).walk(
                millis * 10,
                false,
                stack,
            );
        }
        recording.profile()
    };
    let old = called([170, 60, 770]);
    for new in [called([255, 90, 1155]), called([130, 100, 770])] {
        let diff = Diff::new(&old, &new, Measure::Cpu);
        assert!(diff.functions.iter().all(|it| it.total.unwrap().is_noise()), "{diff:?}");
        assert_eq!(verdicts(&old, &new), [""; 0]);
    }
}

#[test]
fn a_fifth_more_in_one_function_is_found_from_three_runs_a_side_and_nothing_else_is() {
    let mut random = fastrand::Rng::with_seed(2);
    let found = (0..40).map(|_| {
        let [old, new] = [1.0, 1.2].map(|factor| noisy(&mut random, 3, factor));
        verdicts(&old, &new)
    });
    let found = Vec::from_iter(found.filter(|it| !it.is_empty()));
    assert!(found.len() >= 36 && found.iter().all(|it| *it == ["f1"]), "{found:?}");
}

#[test]
fn a_change_of_a_few_time_slices_is_noise_if_the_sampler_was_crowded() {
    for (missed, expected) in [(0, &["f"][..]), (500, &[])] {
        let [old, new] = [100, 300].map(|ticks| {
            let mut recording = timed([100.0]);
            let f = recording.function("f", "a", 9, &[("X", 9)]).at(0);
            recording.missed = missed;
            recording.equal_ticks(ticks, f).profile()
        });
        assert_eq!(verdicts(&old, &new), expected);
    }
}

#[test]
fn three_merged_runs_equal_one() {
    let (three, one) =
        (merged([990.0, 1000.0, 1010.0].map(|it| timed([it]))), merged([timed([1000.0])]));
    let diff = Diff::new(&three, &one, Measure::Cpu);
    assert_eq!((diff.runs, diff.whole.old, diff.whole.amount()), ([3, 1], 1e9, 0.0));
    assert_eq!(diff.functions[0].total.unwrap().old, 1e9);
}

#[test]
fn the_margin_is_students_interval_and_the_allowance() {
    let [old, new] =
        [1000.0, 2000.0].map(|mean| merged([-30.0, 0.0, 30.0].map(|it| timed([mean + it]))));
    // The tables have 4.604 for 99% at four degrees of freedom.
    let expected = 4.604 * (2.0 * 900.0 / 3.0f64).sqrt() + 100.0;
    assert!((Diff::new(&old, &new, Measure::Cpu).whole.margin / 1e6 - expected).abs() < 0.1);
}

#[test]
fn a_change_in_everything_may_be_the_machine_unless_the_runs_took_turns() {
    let side = |millis: f64, starts: [u64; 3]| {
        merged(starts.map(|unix_time| {
            let mut run = timed([millis; 2]);
            let (hz, program) = (10_000, Text(b"test"));
            run.record(Begin {
                repeat: true,
                time: 0,
                hz,
                waiting: true,
                unix_time,
                process: 1,
                program,
            });
            run
        }))
    };
    let (old, new) = (side(1000.0, [1, 2, 3]), side(1200.0, [4, 5, 6]));
    assert_eq!(Diff::new(&old, &new, Measure::Cpu).design, Design::Consecutive);
    assert_eq!(verdicts(&old, &new), [""; 0]);
    let (old, new) = (side(1000.0, [1, 3, 5]), side(1200.0, [2, 4, 6]));
    assert_eq!(verdicts(&old, &new), ["f0", "f1", "whole"]);
}

#[test]
fn the_gate_sees_a_function_that_stands_out_where_the_whole_does_not() {
    let side = |first: f64| merged([0.9, 1.0, 1.1].map(|it| timed([first * it, 1000.0 * it])));
    let (old, new) = (side(1000.0), side(1200.0));
    assert_eq!(verdicts(&old, &new), ["f0"]);
    let diff = Diff::new(&old, &new, Measure::Cpu);
    assert!(diff.has_grown_over(0.09) && !diff.has_grown_over(0.11));
    let (old, new) = (merged([timed([1000.0])]), merged([timed([1200.0])]));
    assert!(!Diff::new(&old, &new, Measure::Cpu).has_grown_over(0.0));
}

#[test]
fn waiting_and_preempted_time_count_only_when_asked_for() {
    let [old, new] = [0, 500].map(|ticks| {
        let mut recording = Recording::new(1000);
        let f = recording.function("f", "a", 1, &[("X", 1)]).at(0);
        for (status, ticks) in
            [(Status::Running, 100), (Status::Waiting, ticks), (Status::Preempted, ticks)]
        {
            recording.status = status;
            recording.ticks(ticks, f);
        }
        recording.profile()
    });
    for (measure, nanos) in [(Measure::Cpu, 0.0), (Measure::Wall, 1e9)] {
        let diff = Diff::new(&old, &new, measure);
        let (f, opcode) = (&diff.functions[0], &diff.opcodes[0]);
        assert_eq!(
            [diff.whole, f.own, f.total.unwrap(), opcode.change].map(|it| it.amount()),
            [nanos; 4]
        );
        assert_eq!(diff.caveats, []);
    }
}

#[test]
fn what_a_side_cannot_tell_is_said() {
    let mut early = Recording::version_1(1000);
    let f = early.function("f", "a", 1, &[("X", 1)]).at(0);
    let (old, new) = (early.ticks(100, f).profile(), merged([timed([100.0]), Recording::new(0)]));
    let diff = Diff::new(&old, &new, Measure::Cpu);
    assert_eq!((diff.runs, diff.whole.amount()), ([1, 1], 0.0));
    assert!(diff.caveats[0].problem.contains("old runs do not tell when a VM was preempted"));
    assert!(diff.caveats[1].problem.contains("leave out 1 new run with no sampling rate"));
}

#[test]
fn functions_are_followed_when_an_edit_moves_them_or_their_file() {
    let old = [("f", 1, 100), ("<anonymous:5>", 5, 200), ("<anonymous:6>", 6, 300)];
    let new = [("f", 2, 100), ("<anonymous:6>", 6, 200), ("<anonymous:7>", 7, 600)];
    let old = run(1000, "a", "before", &old).profile();
    for file in ["a", "b"] {
        let new = run(1000, file, "after", &new).profile();
        let mut found = changes(&Diff::new(&old, &new, Measure::Cpu));
        found.sort_by_key(|it| it.0);
        let expected =
            [("<anonymous:6>", 0.0, true), ("<anonymous:7>", 300.0, false), ("f", 0.0, true)];
        assert_eq!(found, expected);
    }
}

#[test]
fn a_new_namesake_does_not_take_an_old_function_s_place() {
    let old = run(1000, "a", "before", &[("<anonymous:5>", 5, 200)]).profile();
    let mut new = run(1000, "a", "after", &[("<anonymous:6>", 6, 200)]);
    let added = new.function("<anonymous:5>", "a", 5, &[("OTHER", 5)]);
    let new = new.ticks(50, added.at(0)).profile();
    let expected = [("<anonymous:5>", 50.0, false), ("<anonymous:6>", 0.0, true)];
    assert_eq!(changes(&Diff::new(&old, &new, Measure::Cpu)), expected);
}

#[test]
fn namesakes_in_an_unchanged_file_are_different_functions() {
    let [old, new] = [5, 9].map(|line| run(1000, "a", "same", &[("?", line, 200)]).profile());
    let expected = [("?", -200.0, false), ("?", 200.0, false)];
    assert_eq!(changes(&Diff::new(&old, &new, Measure::Cpu)), expected);
}
