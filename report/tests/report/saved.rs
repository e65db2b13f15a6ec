//! A saved window has the figures that its input has under that window, and little else.

use std::cell::Cell;
use std::io::Cursor;
use std::time::Duration;

use opscope_format::Scanner;
use opscope_format::State::Interpreter;
use opscope_format::heap::{Deaths, Event};
use opscope_format::record::{Counting, Ending, ProcessEnd, Rounds};
use opscope_report::export::html;
use opscope_report::synthetic::Recording;
use opscope_report::{
    Error, Filter, Options, Profile, Time, annotate, calls, labels, merge, stalls, summary, tree,
};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::bounded::{minutes, without_first};
use crate::exports::{exports_of, select};
use crate::filters::seconds;
use crate::filters::server::server;
use crate::filters::windows::Counted;
use crate::view::{json, page, problems, report};

fn try_save(inputs: &[&[u8]], filter: &Filter) -> Result<(Vec<u8>, Vec<&'static str>), Error> {
    let mut out = Vec::new();
    let left_out =
        merge::save_window(inputs.len(), |at| Ok(Cursor::new(inputs[at])), filter, &mut out)?;
    Ok((out, left_out))
}

fn save(input: &[u8], filter: &Filter) -> Vec<u8> {
    try_save(&[input], filter).unwrap().0
}

fn between(from: f64, to: f64) -> Filter {
    Filter { from: seconds(from), to: seconds(to), ..Filter::default() }
}

fn last(seconds: u64) -> Filter {
    Filter { last: Some(Duration::from_secs(seconds)), ..Filter::default() }
}

/// The JSON without what tells of the file, and not of the selected time.
fn figures(profile: &Profile) -> Value {
    let mut report = json(profile);
    let of_file = ["complete", "caveats", "filter", "notes", "runs"];
    report.as_object_mut().unwrap().retain(|key, _| !of_file.contains(&key.as_str()));
    report["vms"].as_array_mut().unwrap().retain(|vm| vm["samples"]["total"] != 0);
    report
}

/// The first line of each terminal view, and all after its heading.
fn screens(profile: &Profile) -> Vec<String> {
    let screen = page(|page| {
        summary::write(profile, 100, page)?;
        tree::write(profile, None, page)?;
        stalls::write(profile, 100, page)?;
        calls::write(profile, &calls::select(profile, "serve"), 100, page)?;
        annotate::write(profile, &annotate::select(profile, None), page)?;
        profile.by_label("route").map_or(Ok(()), |by| labels::write(profile, &by, 100, page))
    });
    let of_file = ["Selected by", "A saved", "Older samples", "Incomplete", "  If the program"];
    screen
        .lines()
        .filter(|line| !line.is_empty() && !of_file.iter().any(|it| line.starts_with(it)))
        .map(Into::into)
        .collect()
}

fn assert_same(inputs: &[&[u8]], filter: Filter) {
    let saved = select(&try_save(inputs, &filter).unwrap().0, Filter::default());
    let input = select(&inputs.concat(), filter.clone());
    assert_eq!(figures(&saved), figures(&input), "{filter}");
    assert_eq!(screens(&saved), screens(&input), "{filter}");
    assert_eq!(exports_of(&saved), exports_of(&input), "{filter}");
    assert!(saved.tables.complete(), "{filter}");
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 12,
        failure_persistence: None,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_window_has_the_same_figures_in_every_view(from in 0.0..0.9, length in 0.01..0.5) {
        assert_same(&[&server().0], between(10.0 * from, 10.0 * (from + length)));
        assert_same(&[&minutes(3).finish()], between(180.0 * from, 180.0 * (from + length)));
    }
}

#[test]
fn a_window_is_saved_from_live_bounded_and_several_files_and_from_a_saved_one() {
    let (live, ended) = (minutes(4).unfinished(), minutes(2).finish());
    assert_same(&[&live], last(70));
    assert_same(&[&without_first(2, &live)], last(30));
    assert_same(&[&without_first(2, &live)], last(3000));
    assert_same(&[&ended, &minutes(3).finish()], between(100.0, 130.0));
    assert_same(&[&save(&live, &last(100))], between(100.0, 150.0));
    let only_one =
        select(&try_save(&[&ended, &live], &between(200.0, 210.0)).unwrap().0, Filter::default());
    assert_eq!((only_one.tables.runs.len(), only_one.heading.nanos), (1, 10_000_000_000));
}

#[test]
fn a_window_keeps_its_times_and_says_what_it_is() {
    let saved = save(&minutes(3).finish(), &between(100.0, 130.0));
    let profile = select(&saved, Filter::default());
    assert!(report(&profile).contains("A saved window: this has the time from 100 to 130 s"));
    assert_eq!((problems(&profile), &json(&profile)["runs"][0]["from"]), (vec![], &json!(100.0)));
    let from = Some(Time::OfDay { clock: Duration::from_secs(120), utc_offset: |_| 0 });
    assert_eq!(select(&saved, Filter { from, ..Filter::default() }).heading.nanos, 10_000_000_000);

    let cells = |file: &[u8], filter| {
        let (options, mut page) =
            (Options { filter, slices: true, ..Options::default() }, Vec::new());
        html::write(&Profile::read(file, &options).unwrap(), &mut page).unwrap();
        let page = String::from_utf8(page).unwrap();
        page[page.find(r#""slices":{"#).unwrap()..page.find(r#""scopes":"#).unwrap()].to_owned()
    };
    assert_eq!(
        cells(&saved, Filter::default()),
        cells(&minutes(3).finish(), between(100.0, 130.0))
    );
}

#[test]
fn a_window_of_an_hour_has_and_reads_only_what_it_needs() {
    let (hour, bytes, mut saved) = (minutes(60).finish(), Cell::new(0), Vec::new());
    let open = |_| Ok(Counted(Cursor::new(&hour[..]), &bytes));
    merge::save_window(1, open, &between(1810.0, 1813.0), &mut saved).unwrap();
    // The index takes one pass over the headers.
    assert!(bytes.get() < hour.len() / 2 * 3, "{} of {}", bytes.get(), hour.len());
    assert!(saved.len() < 3 * hour.len() / 3600 * 2 + 1000, "{} of {}", saved.len(), hour.len());
    let tables = select(&saved, Filter::default()).tables;
    let texts = Vec::from_iter(tables.sources.iter().map(|it| it.bytes()));
    assert_eq!((texts, tables.blocks.len()), (vec![&b"serve()"[..], b"text of minute 30."], 2));
}

#[test]
fn a_call_that_outlasts_the_window_keeps_its_stack_and_a_measured_rate_stays() {
    let mut recording = Recording::new(1000);
    let [main, f] =
        ["main", "f"].map(|name| recording.function(name, "a.lua", 1, &[("X", 1)]).at(0));
    recording.ticks(5000, f).tell_time().ticks(5000, f).tell_time().walk(10_000, false, &[main, f]);
    assert_same(&[&recording.finish()], between(1.0, 2.0));
    recording.record(Rounds { time: 10_000_000_000, rounds: 5000 });
    assert_same(&[&recording.finish()], between(1.0, 2.0));
}

#[test]
fn what_a_window_cannot_have_is_named_and_damage_stays_marked() {
    let mut recording = Recording::new(1000);
    let f = recording.function("f", "a.lua", 1, &[("X", 1)]).at(0);
    recording.record(Counting { vm: 0, on: true, time: 0 });
    recording.trace([Event::Start { deaths: Deaths::Explicit, time: 0 }]);
    recording.sample(1000, Interpreter, &[f]).flush().lose_packet().sample(1000, Interpreter, &[f]);
    let (saved, left_out) = try_save(&[&recording.finish()], &last(1)).unwrap();
    assert_eq!(left_out, ["exact counts", "the GC trace"]);
    let profile = select(&saved, Filter::default());
    assert_eq!(problems(&profile), ["Incomplete: 1 packet of the recording lost or damaged."]);
    assert!(profile.heap.is_none() && profile.counts.is_none());
    assert!(
        Scanner::new(&saved[..]).next_packet().is_ok_and(|it| it.unwrap().header.sequence == 0)
    );

    let old = Recording::version_1(1000).ticks(2000, f).finish();
    assert!(matches!(try_save(&[&old], &last(1)), Err(Error::NoSegments)));
    let beyond = try_save(&[&recording.finish()], &between(5.0, 6.0));
    assert!(matches!(beyond, Err(Error::NothingSelected { .. })));
}

#[test]
fn the_last_samples_of_a_process_that_ends_in_the_first_flush_keep_their_code() {
    let mut recording = minutes(1);
    let f = recording.function("f", "a.lua", 1, &[("X", 1)]).at(0);
    recording.record(ProcessEnd { process: 1, time: 60_500_000_000, ending: Ending::Exited });
    recording.sample(50, Interpreter, &[f]).label_counts(&[(1, 1)]).tell_time();
    assert_same(&[&recording.finish()], between(60.1, 61.0));
}
