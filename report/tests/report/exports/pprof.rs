//! pprof's format. That our messages are pprof's own is for `.ci/checks/viewers` to show.

#[path = "../../../src/views/exports/pprof/messages.rs"]
mod messages;

use std::io::Read;

use opscope_format::{State, Status};
use opscope_report::export::pprof;
use opscope_report::synthetic::Recording;
use prost::Message;

use super::{Stacks, add_up, every_state, read, traced};

struct Decoded(messages::Profile);

impl Decoded {
    fn new(recording: &[u8]) -> Self {
        let (mut packed, mut plain) = (Vec::new(), Vec::new());
        pprof::write(&read(recording), &mut packed).unwrap();
        flate2::read::GzDecoder::new(&packed[..]).read_to_end(&mut plain).unwrap();
        Self(messages::Profile::decode(&plain[..]).unwrap())
    }

    fn text(&self, index: i64) -> &str {
        &self.0.string_table[index as usize]
    }

    /// Each frame's function and line, outermost first.
    fn frames(&self, sample: &messages::Sample) -> Vec<(&messages::Function, i64)> {
        let lines = (sample.location_id.iter().rev())
            .map(|&id| self.0.location[id as usize - 1].line.as_ref().unwrap());
        lines.map(|it| (&self.0.function[it.function_id as usize - 1], it.line)).collect()
    }

    fn types(&self) -> Vec<&str> {
        self.0.sample_type.iter().map(|it| self.text(it.name)).collect()
    }

    /// Each sample's values and label, and its frames as `file:line`, or by name without a file.
    fn listing(&self) -> Vec<String> {
        let place = |(function, line): (&messages::Function, _)| match self.text(function.filename)
        {
            "" => self.text(function.name).to_owned(),
            file => format!("{file}:{line}"),
        };
        let rows = self.0.sample.iter().map(|sample| {
            let state = sample.label.as_ref().map_or("-", |label| self.text(label.text));
            let frames = Vec::from_iter(self.frames(sample).into_iter().map(place));
            format!("{:?} {state} {}", sample.value, frames.join(" "))
        });
        rows.collect()
    }
}

pub fn stacks(recording: &[u8]) -> Stacks {
    let profile = Decoded::new(recording);
    assert_eq!(profile.text(0), "");
    add_up(profile.0.sample.iter().map(|sample| {
        let names = profile.frames(sample).into_iter().map(|(it, _)| profile.text(it.name).into());
        (names.collect(), sample.value[0] as u64)
    }))
}

#[test]
fn samples_have_their_time_state_files_and_lines() {
    let profile = Decoded::new(&every_state().finish());
    assert_eq!(profile.types(), ["samples", "wall"]);
    assert_eq!(profile.text(profile.0.default_sample_type), "wall");
    assert_eq!((profile.0.period, profile.0.duration_nanos), (1_000_000, 20_000_000));
    let mut listing = profile.listing();
    listing.sort();
    let expected = [
        "[1, 1000000] helper a.lua:2 a.lua:4 [gc]",
        "[1, 1000000] vm a.lua:2",
        "[2, 2000000] host a.lua:2 a.lua:5 read",
        "[3, 3000000] waiting a.lua:2 a.lua:5 read",
        "[4, 4000000] idle [idle]",
        "[4, 4000000] vm a.lua:2 a.lua:4",
        "[5, 5000000] vm a.lua:1 a.lua:4",
    ];
    assert_eq!(listing, expected);
}

#[test]
fn a_sample_off_the_cpu_has_that_label_in_any_state() {
    let mut recording = Recording::new(1000);
    let f = recording.function("f", "a.lua", 1, &[("ADD", 1)]);
    recording.period = 2;
    for (count, status) in [(1, Status::Running), (2, Status::Waiting), (4, Status::Preempted)] {
        recording.status = status;
        recording.sample(count, State::Interpreter, &[f.at(0)]).sample(
            count,
            State::Helper,
            &[f.at(0)],
        );
    }
    let expected = [
        "[1, 2000000] vm a.lua:1",
        "[1, 2000000] helper a.lua:1",
        "[4, 8000000] waiting a.lua:1",
        "[8, 16000000] preempted a.lua:1",
    ];
    assert_eq!(Decoded::new(&recording.finish()).listing(), expected);
}

#[test]
fn a_trace_adds_what_each_site_allocated_and_kept() {
    let profile = Decoded::new(&traced().finish());
    let heap = ["alloc_objects", "alloc_space", "inuse_objects", "inuse_space"];
    assert_eq!(profile.types()[2..], heap);
    let expected = [
        "[10, 10000000, 0, 0, 0, 0] vm a.lua:2",
        "[0, 0, 3, 300, 1, 100] - a.lua:2",
        "[0, 0, 0, 0, 0, 50] - [no object]",
    ];
    assert_eq!(profile.listing(), expected);
}

#[test]
fn an_incomplete_recording_says_so_in_a_comment() {
    let profile = Decoded::new(&every_state().unfinished());
    assert!(profile.text(profile.0.comment[0]).starts_with("Incomplete"));
}
