//! What got slower or faster.

use opscope_report::Profile;
use opscope_report::diff::Diff;
use opscope_report::synthetic::Recording;

use crate::view::page;

/// A profile of functions, each with its name, line and milliseconds, and an opcode of its name.
fn profile(hz: u32, file: &str, source: &str, functions: &[(&str, u32, u64)]) -> Profile {
    let mut recording = Recording::new(hz);
    recording.add_source(source);
    for &(name, line, millis) in functions {
        let function = recording.function(name, file, line, &[(name, line)]);
        recording.ticks(millis * u64::from(hz) / 1000, function.at(0));
    }
    recording.profile()
}

fn changes<'a>(diff: &Diff<'a>) -> Vec<(&'a str, f64, bool)> {
    diff.functions
        .iter()
        .map(|it| (&*it.function.name, it.own.nanos() / 1e6, it.own.is_noise()))
        .collect()
}

#[test]
fn time_is_compared_across_rates_and_noise_is_marked() {
    let old = profile(1000, "a", "", &[("steady", 1, 4000), ("worse", 2, 100), ("gone", 3, 50)]);
    let new = profile(10_000, "a", "", &[("steady", 1, 4150), ("worse", 2, 200), ("rare", 4, 2)]);
    let diff = Diff::new(&old, &new);
    let expected = [
        ("worse", 100.0, false),
        ("gone", -50.0, false),
        ("steady", 150.0, true),
        ("rare", 2.0, true),
    ];
    assert_eq!(changes(&diff), expected);
    assert_eq!(diff.opcodes.iter().map(|it| it.name).collect::<Vec<_>>(), expected.map(|it| it.0));
    let shown = page(|page| diff.write(10, page));
    assert!(shown.contains("100 ms   200 ms   +100 ms  +100.0%  slower  worse"), "{shown}");
}

#[test]
fn functions_are_followed_when_an_edit_moves_them_or_their_file() {
    let old = profile(1000, "a", "before", &[("f", 1, 100), ("?", 5, 200), ("?", 9, 300)]);
    let functions = [("f", 3, 100), ("?", 7, 200), ("?", 11, 600)];
    for new in [profile(1000, "a", "after", &functions), profile(1000, "b", "after", &functions)] {
        assert_eq!(
            changes(&Diff::new(&old, &new)),
            [("?", 300.0, false), ("?", 0.0, true), ("f", 0.0, true)]
        );
    }
}

#[test]
fn namesakes_in_an_unchanged_file_are_different_functions() {
    let [old, new] = [5, 9].map(|line| profile(1000, "a", "same", &[("?", line, 200)]));
    assert_eq!(changes(&Diff::new(&old, &new)), [("?", -200.0, false), ("?", 200.0, false)]);
}
