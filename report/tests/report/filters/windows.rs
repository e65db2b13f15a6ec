//! Ranges of time: in several runs, by the clock, and without reading what is before them.

use std::cell::Cell;
use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::time::Duration;

use opscope_format::Spot;
use opscope_format::State::Interpreter;
use opscope_report::synthetic::Recording;
use opscope_report::{Filter, Options, Profile, Time, annotate};

use super::server::server;
use super::{read, seconds};
use crate::view::{json, page};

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
    assert_eq!(crate::view::stacks(&read(&recording.finish(), &filter)), ["main;f 1000"]);
}

/// A file that counts the bytes which are read after the first reading has gone through it.
struct Counted<'a>(Cursor<&'a [u8]>, &'a Cell<usize>);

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

/// The profile of the last half second, and the bytes that the last reading took.
fn last_half_second(recording: &[u8]) -> (Profile, usize) {
    let filter = Filter { last: Some(Duration::from_millis(500)), ..Filter::default() };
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
