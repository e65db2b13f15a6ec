//! Callers, the call tree, stalls, and what used the CPU.

use opscope_format::State::{Helper, Host, Interpreter};
use opscope_format::record::{Label, Samples, Text};
use opscope_format::{SamplePacker, Spot, Status, Ticked};
use opscope_report::synthetic::{Code, Recording};
use opscope_report::{Filter, annotate, calls, stalls, tree};
use serde_json::json;

use crate::filters::{self, seconds, words};
use crate::view::{json, page, problems, read, report, stacks};

fn program() -> (Recording, [Code; 4]) {
    let mut recording = Recording::new(1000);
    recording.status = Status::Running;
    let code = [("main", 10), ("serve", 20), ("rebuild", 30), ("sort", 40)].map(|(name, line)| {
        recording.function(name, "a.lua", line, &[("CALL", line + 1), ("CALL", line + 2)])
    });
    (recording, code)
}

/// A server that waits 90 ms for each request of 10 ms. The fifth takes 400 ms.
fn server() -> Recording {
    let (mut recording, [main, serve, rebuild, sort]) = program();
    let (wait, gc) = (recording.native("epoll:wait"), recording.helper("[gc]"));
    for request in 0..20 {
        recording.status = Status::Waiting;
        recording.sample(90, Host, &[main.at(0), wait]).status = Status::Running;
        recording.sample(8, Interpreter, &[main.at(1), serve.at(0)]);
        recording.sample(2, Helper, &[main.at(1), serve.at(0), gc]);
        if request == 4 {
            recording.sample(
                290,
                Interpreter,
                &[main.at(1), serve.at(1), rebuild.at(1), sort.at(0)],
            );
            recording.status = Status::Preempted;
            recording.sample(100, Helper, &[main.at(1), serve.at(1), rebuild.at(0), gc]);
        }
    }
    recording
}

/// What a view has after its heading.
fn body(screen: &str) -> &str {
    screen.split_once("\n\n").unwrap().1
}

#[test]
fn a_server_that_mostly_waits_shows_what_used_the_cpu() {
    let screen = report(&server().profile());
    let expected = "\
On the CPU, as shares of its 490 ms:

   Self  Samples   Total  Function  Where
  59.2%      290   59.2%  sort      a.lua:40
  32.7%      160  100.0%  serve     a.lua:20
   8.2%       40    8.2%  [gc]
";
    assert!(screen.contains(expected), "{screen}");
    assert!(
        screen.contains("Waiting or preempted, 79.5% of 2.39 s:") && screen.contains("epoll:wait")
    );
}

#[test]
fn a_helper_has_its_callers_with_the_lines_of_the_calls() {
    let profile = server().profile();
    let screen = page(|page| calls::write(&profile, &calls::select(&profile, "[gc]"), 25, page));
    let expected = "\
[gc]
self 5.9%, total 5.9%; the shares below are of these 140 samples

  Share  Samples     Time  Called by  Where     Mostly from
  71.4%      100   100 ms  rebuild    a.lua:30  line 31
  28.6%       40  40.0 ms  serve      a.lua:20  line 21
";
    assert_eq!(body(&screen).trim_end(), expected.trim_end());
    let screen = page(|page| calls::write(&profile, &calls::select(&profile, "serve"), 1, page));
    assert!(
        screen.contains("66.1%      390  390 ms  rebuild  a.lua:30  line 22\n  And 1 more"),
        "{screen}"
    );
}

#[test]
fn the_tree_has_the_heaviest_calls_under_their_callers() {
    let profile = server().profile();
    let expected = "   Total  Samples   Self  Function
  100.0%    2,390         main  a.lua:10
   75.3%    1,800  75.3%    epoll:wait
   24.7%      590   6.7%    serve  a.lua:20
   16.3%      390             rebuild  a.lua:30
  Not shown: 3 lighter calls. --top N shows the N heaviest.
";
    assert_eq!(body(&page(|page| tree::write(&profile, Some(4), page))), expected);
}

#[test]
fn a_line_has_its_time_with_its_callees() {
    let profile = server().profile();
    let listing =
        page(|page| annotate::write(&profile, &annotate::select(&profile, Some("serve")), page));
    let words = |line: &str| Vec::from_iter(line.split_whitespace()).join(" ");
    let lines = Vec::from_iter(listing.lines().map(words));
    assert_eq!(lines[4..6], ["100.0% 200 40 33.9% 200 21", "66.1% 390 22"], "{listing}");
}

#[test]
fn a_stall_lasts_through_preemption_and_its_window_holds_only_its_code() {
    let recording = server().finish();
    let profile = read(&recording).unwrap();
    let found = &json(&profile)["stalls"];
    let first = ["from", "to", "function", "samples"].map(|key| &found[0][key]);
    assert_eq!(first, [&json!(0.49), &json!(0.89), &json!("sort"), &json!(400)]);
    assert_eq!((found.as_array().unwrap().len(), &found[1]["samples"]), (20, &json!(10)));
    let screen = page(|page| stalls::write(&profile, 2, page));
    assert!(
        screen.contains("72.5%  sort      a.lua:40  rebuild")
            && screen.contains("25.0%  rebuild   a.lua:30  serve      [gc]")
            && screen.contains("--from 0.49 --to 0.89"),
        "{screen}"
    );

    let window = Filter { from: seconds(0.49), to: seconds(0.89), ..Filter::default() };
    let expected = [
        "main;serve 8",
        "main;serve;[gc] 2",
        "main;serve;rebuild;[gc] 100",
        "main;serve;rebuild;sort 290",
    ];
    assert_eq!(stacks(&filters::read(&recording, &window)), expected);
    let focused =
        filters::read(&recording, &Filter { focus: words(&["rebuild"]), ..Filter::default() });
    assert_eq!(Vec::from_iter(focused.stalls.iter().map(|it| it.to - it.from)), [390_000_000]);
}

#[test]
fn idling_and_a_stopped_process_end_a_stall() {
    let (mut recording, [main, ..]) = program();
    recording.sample(30, Interpreter, &[main.at(0)]).ticks(1, Spot::IDLE);
    recording.sample(20, Interpreter, &[main.at(0)]).missed = 5000;
    recording.sample(4, Interpreter, &[main.at(0)]).missed = 2;
    let profile = recording.sample(4, Interpreter, &[main.at(0)]).profile();
    assert_eq!(
        Vec::from_iter(profile.stalls.iter().map(|it| (it.to - it.from) / 1_000_000)),
        [30, 20, 10]
    );
}

#[test]
fn a_pause_ends_a_stall() {
    let (mut recording, [main, ..]) = program();
    let (mut packer, mut packed) = (SamplePacker::default(), Vec::new());
    for time in (1..=30).chain(81..=100) {
        packer.pack(&mut packed, Ticked { spot: main.at(0), epoch: 4, time, ..Ticked::default() });
    }
    let profile = recording.record(Samples { vm: 0, first: 0, packed: Text(&packed) }).profile();
    assert_eq!(Vec::from_iter(profile.stalls.iter().map(|it| it.weight.samples)), [30, 20]);
}

#[test]
fn the_longest_stalls_are_found_among_many_with_or_without_stacks() {
    for has_stacks in [true, false] {
        let (mut recording, [main, serve, ..]) = program();
        for request in 0..40_000 {
            let length = if request % 10_000 == 77 { 50 + request / 10_000 } else { 2 };
            recording.ticks(length, serve.at(0));
            if has_stacks {
                recording.walk(length, false, &[main.at(0), serve.at(0)]);
            }
            recording.ticks(1, Spot::IDLE);
        }
        let stalls = read(&recording.finish()).unwrap().stalls;
        let lengths = Vec::from_iter(stalls.iter().map(|it| (it.to - it.from) / 1_000_000));
        assert_eq!((&lengths[..5], lengths.len()), (&[53, 52, 51, 50, 2][..], 100));
    }
}

#[test]
fn callers_are_borrowed_only_from_nearby_and_under_the_same_labels() {
    let (mut recording, [main, serve, rebuild, sort]) = program();
    recording.record(Label { set: 1, key: Text(b"route"), value: Text(b"/a") });
    let returned = |recording: &mut Recording, count| {
        recording.ticks(count, sort.at(0)).walk(count, false, &[main.at(0)]);
    };
    recording.sample(1, Interpreter, &[main.at(0), serve.at(0), sort.at(0)]);
    returned(&mut recording, 2);
    recording.labels = 1;
    returned(&mut recording, 4);
    recording.labels = 0;
    recording.sample(1500, Interpreter, &[main.at(1)]);
    returned(&mut recording, 8);
    recording.sample(1500, Interpreter, &[main.at(1)]);
    returned(&mut recording, 16);
    let profile =
        recording.sample(1, Interpreter, &[main.at(0), rebuild.at(0), sort.at(0)]).profile();
    let expected =
        ["[caller unknown];sort 12", "main 3000", "main;rebuild;sort 17", "main;serve;sort 3"];
    assert_eq!(stacks(&profile), expected);
    assert_eq!(json(&profile)["samples"]["borrowed"], 18);
    let filter = Filter { focus: words(&["rebuild"]), ..Filter::default() };
    let focused = filters::read(&recording.finish(), &filter);
    assert!(problems(&focused)[0].starts_with("12 samples lack some callers"));
    assert!(report(&profile).contains("18 samples (0.6%) borrowed"), "{}", report(&profile));
}
