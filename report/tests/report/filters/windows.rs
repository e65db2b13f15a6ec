//! Ranges of time: in several runs, by the clock, and without reading what is before them.

use std::cell::Cell;
use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::time::Duration;

use opscope_format::Spot;
use opscope_format::State::Interpreter;
use opscope_format::record::{Clock, Opcode, Text, Vm};
use opscope_report::synthetic::Recording;
use opscope_report::{Filter, Options, Profile, Time, annotate};

use super::server::server;
use super::{read, seconds, words};
use crate::view::{json, page, problems, report, stacks};

const HOUR: u64 = 3600;

/// A run of so many hours at 1 Hz, which begins so many hours after 1970 did.
fn hours(start: u64, length: u64) -> Vec<u8> {
    let mut recording = Recording::midway(1, 0);
    recording.unix_time = start * HOUR * 1_000_000_000;
    recording.segment().add_vm("main");
    recording.equal_ticks(length * HOUR, Spot::IDLE).finish()
}

fn hours_between(recording: &[u8], times: [Option<u64>; 2], utc_offset: fn(i64) -> i32) -> u64 {
    let clock = |hour| Time::OfDay { clock: Duration::from_secs(hour * HOUR), utc_offset };
    let [from, to] = times.map(|time| time.map(clock));
    let profile = read(recording, &Filter { from, to, ..Filter::default() });
    assert_eq!(profile.heading.nanos, profile.states.idle.nanos);
    profile.states.idle.samples / HOUR
}

#[test]
fn a_time_of_day_is_on_the_day_of_the_recording() {
    let night = hours(240 + 20, 10);
    assert_eq!(hours_between(&night, [Some(23), Some(2)], |_| 0), 3);
    assert_eq!(hours_between(&night, [Some(1), None], |_| 0), 5);
    assert_eq!(hours_between(&night, [None, Some(22)], |_| 0), 2);
    assert_eq!(hours_between(&night, [Some(19), Some(7)], |_| 0), 10);
    assert_eq!(hours_between(&night, [Some(1), None], |_| -3 * 3600), 2);
    let noon = Time::OfDay { clock: Duration::from_secs(12 * HOUR), utc_offset: |_| 0 };
    let options =
        Options { filter: Filter { from: Some(noon), ..Filter::default() }, ..Options::default() };
    let refusal = Profile::read(&night[..], &options).unwrap_err().to_string();
    assert!(refusal.ends_with("the recording is from 20:00:00 to 06:00:00"), "{refusal}");
    let backwards = [23, 22]
        .map(|hour| Time::OfDay { clock: Duration::from_secs(hour * HOUR), utc_offset: |_| 0 });
    let [from, to] = backwards.map(Some);
    let options =
        Options { filter: Filter { from, to, ..Filter::default() }, ..Options::default() };
    assert!(Profile::read(&night[..], &options).is_err());
    let outside = Filter {
        to: Some(Time::OfDay { clock: Duration::from_secs(7 * HOUR), utc_offset: |_| 0 }),
        ..Filter::default()
    };
    assert!(problems(&read(&night, &outside))[0].contains("cuts off nothing"));
    // The clocks go forward at 1:00.
    let summer = |unix| if unix < 265 * HOUR as i64 { 0 } else { 3600 };
    assert_eq!(hours_between(&night, [Some(0), Some(4)], summer), 3);
    assert_eq!(hours_between(&hours(240, 60), [Some(9), None], |_| 0), 3);
}

#[test]
fn seconds_count_from_each_runs_start_and_the_clock_is_one_for_all() {
    let both = [hours(240, 4), hours(243, 2)].concat();
    let hours = |filter| read(&both, &filter).states.idle.samples / HOUR;
    assert_eq!(hours(Filter { from: seconds(HOUR as f64), ..Filter::default() }), 3 + 1);
    assert_eq!(hours(Filter { last: Some(Duration::from_secs(HOUR)), ..Filter::default() }), 2);
    assert_eq!(hours_between(&both, [Some(2), Some(4)], |_| 0), 2 + 1);
}

#[test]
fn a_call_that_outlasts_the_window_still_has_its_stack() {
    let mut recording = Recording::new(1000);
    let [main, f] = ["main", "f"].map(|name| recording.function(name, "a.lua", 1, &[("X", 1)]));
    recording.ticks(5000, f.at(0)).segment().ticks(5000, f.at(0));
    recording.walk(10_000, false, &[main.at(0), f.at(0)]).sample(1, Interpreter, &[main.at(0)]);
    let filter = Filter { from: seconds(1.0), to: seconds(2.0), ..Filter::default() };
    assert_eq!(stacks(&read(&recording.finish(), &filter)), ["main;f 1000"]);
}

/// A file that counts the bytes which are read after the first reading has gone through it.
pub struct Counted<'a>(pub Cursor<&'a [u8]>, pub &'a Cell<usize>);

impl Read for Counted<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|length| self.1.set(self.1.get() + length))
    }
}

impl Seek for Counted<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.0.seek(to)
    }
}

fn last_half_second(recording: &[u8]) -> (Profile, usize) {
    counted(recording, Filter { last: Some(Duration::from_millis(500)), ..Filter::default() })
}

/// The profile, and the bytes that the last reading took.
pub fn counted(recording: &[u8], filter: Filter) -> (Profile, usize) {
    let (options, bytes) = (Options { filter, ..Options::default() }, Cell::new(0));
    let open = |_| {
        bytes.set(0);
        Ok(Counted(Cursor::new(recording), &bytes))
    };
    (Profile::read_files(1, open, &options).unwrap(), bytes.get())
}

#[test]
fn a_window_reads_only_its_segments_and_gives_what_reading_all_gives() {
    let (recording, _) = server();
    let (skipping, bytes) = last_half_second(&recording);
    assert!(bytes < recording.len() / 4, "{bytes} of {}", recording.len());
    let (whole, bytes) = last_half_second(&[b"a log line\n", &recording[..]].concat());
    assert!(bytes > recording.len());
    assert_eq!(json(&skipping), json(&whole));
    let listing = page(|page| annotate::write(&skipping, &annotate::select(&skipping, None), page));
    assert!(listing.contains("line 12"), "{listing}");
}

#[test]
fn a_window_of_a_file_that_is_cut_anywhere_gives_what_reading_all_gives() {
    let (recording, _) = server();
    for length in (recording.len() / 2..recording.len()).step_by(997) {
        let logged = [b"a log line\n", &recording[..length]].concat();
        let filter = Filter { from: seconds(3.2), ..Filter::default() };
        assert_eq!(json(&read(&recording[..length], &filter)), json(&read(&logged, &filter)));
    }
}

/// A hundred segments of ten seconds. `parse` runs in the first, and `parse_header` in all.
fn long_run() -> Vec<u8> {
    let (mut recording, mut random) = (Recording::midway(1000, 0), fastrand::Rng::with_seed(1));
    for segment in 0..100 {
        recording.segment().record(Vm { vm: 0, space: 0, name: Text(b"main") });
        for (opcode, name) in (0..).zip([b"X", b"Y"]) {
            recording.record(Opcode { space: 0, opcode, name: Text(name) });
        }
        let name = if segment == 0 { "parse" } else { "parse_header" };
        let code = recording.function(name, "lib/a.lua", 1, &[("X", 1), ("Y", 1)]);
        (0..1000).for_each(|_| _ = recording.sample(1, Interpreter, &[code.at(random.u32(..2))]));
        recording
            .equal_ticks(9000, Spot::IDLE)
            .record(Clock { time: (segment + 1) * 10_000_000_000 });
    }
    recording.finish()
}

#[test]
fn a_window_stops_reading_soon_after_its_end() {
    let (recording, all) = (long_run(), Filter::default());
    let filter = Filter { from: seconds(25.0), to: seconds(45.0), ..all };
    let (skipping, bytes) = counted(&recording, filter.clone());
    assert!(bytes <= 64 << 10 && recording.len() > 128 << 10, "{bytes} of {}", recording.len());
    assert_eq!(json(&skipping), json(&read(&[b"a log line\n", &recording[..]].concat(), &filter)));
    assert_eq!((skipping.states.running().samples, skipping.tables.complete()), (2000, true));
}

#[test]
fn a_name_means_the_same_in_every_window() {
    let recording = long_run();
    let late = |name| Filter { from: seconds(990.0), ignore: words(&[name]), ..Filter::default() };
    assert_eq!(read(&recording, &late("parse")).states.running().samples, 1000);
    for (name, is_a_guess) in [("header", true), ("./a.lua", false), ("lib/", false)] {
        let profile = read(&recording, &late(name));
        assert!(profile.states.running().is_zero(), "{name}");
        assert_eq!(report(&profile).contains("is taken for parse_header"), is_a_guess);
    }
}
