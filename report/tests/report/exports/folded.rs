//! Folded stacks.

use opscope_format::State::Host;
use opscope_report::Profile;
use opscope_report::export::folded;
use opscope_report::synthetic::Recording;

use super::{Stacks, add_up, every_state, read};

fn export(recording: &[u8]) -> String {
    write(&read(recording))
}

fn write(profile: &Profile) -> String {
    let mut out = Vec::new();
    folded::write(profile, &mut out).unwrap();
    String::from_utf8(out).unwrap()
}

/// Reads as flame graph tools do, which skip comments, trim, and look for a second count.
pub fn stacks(profile: &Profile) -> Stacks {
    let text = write(profile);
    add_up(text.lines().filter(|line| !line.starts_with('#')).map(|line| {
        let (stack, count) = line.rsplit_once(' ').unwrap();
        assert!(
            stack.rsplit_once(' ').is_none_or(|(_, end)| end.parse::<f64>().is_err()),
            "{line}"
        );
        (stack.trim().split(';').map(String::from).collect(), count.parse().unwrap())
    }))
}

#[test]
fn each_stack_is_one_line_whichever_lines_made_its_calls() {
    let expected = "\
(main) (a.lua) 1
(main) (a.lua);work (a.lua:3) 9
(main) (a.lua);work (a.lua:3);read 5
(main) (a.lua);work (a.lua:3);[gc] 1
[idle] 4
";
    assert_eq!(export(&every_state().finish()), expected);
}

#[test]
fn what_a_reader_would_misread_is_escaped() {
    let mut recording = Recording::new(1000);
    for name in ["a;b", r"a\x3bb", "step 12", "two\nlines", "# note"] {
        let native = recording.native(name);
        recording.sample(1, Host, &[native]);
    }
    let expected = r"a\x3bb 1
a\x5cx3bb 1
step\x2012 1
two\x0alines 1
\x23 note 1
";
    assert_eq!(export(&recording.finish()), expected);
}

#[test]
fn runs_at_different_rates_share_the_total_out_by_time() {
    let run = |hz, name, samples| {
        let mut recording = Recording::new(hz);
        let function = recording.function(name, "a.lua", 1, &[("ADD", 1)]);
        recording.ticks(samples, function.at(0)).finish()
    };
    let merged = [run(10_000, "one second", 10_000), run(1000, "three seconds", 3000)].concat();
    assert_eq!(export(&merged), "three seconds (a.lua:1) 9750\none second (a.lua:1) 3250\n");
}
