//! pprof's format. That our messages are pprof's own is for `.ci/checks/viewers` to show.

#[path = "../../../src/views/exports/pprof/messages.rs"]
mod messages;

use std::io::{self, Read, Write};

use opscope_format::{State, Status};
use opscope_report::export::pprof;
use opscope_report::synthetic::Recording;
use opscope_report::{Filter, Profile};
use prost::Message;

use super::{Stacks, add_up, after, every_state, labelled, read, select, traced};

struct Decoded(messages::Profile);

impl Decoded {
    fn new(recording: &[u8]) -> Self {
        Self::of(&read(recording), pprof::write)
    }

    fn of(profile: &Profile, write: fn(&Profile, &mut dyn Write) -> io::Result<()>) -> Self {
        let (mut packed, mut plain) = (Vec::new(), Vec::new());
        write(profile, &mut packed).unwrap();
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

    /// A function's name as the formats without fields for its place have it.
    fn placed_name(&self, function: &messages::Function) -> String {
        let (name, file) = (self.text(function.name), self.text(function.filename));
        let line = Some(function.start_line)
            .filter(|&it| it != 0)
            .map_or("".into(), |it| format!(":{it}"));
        match name.split_once(" #") {
            _ if file.is_empty() => name.into(),
            Some((name, number)) => format!("{name} ({file}{line}) #{number}"),
            None => format!("{name} ({file}{line})"),
        }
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
            let state = sample.label.first().map_or("-", |label| self.text(label.text));
            let frames = Vec::from_iter(self.frames(sample).into_iter().map(place));
            format!("{:?} {state} {}", sample.value, frames.join(" "))
        });
        rows.collect()
    }
}

pub fn stacks(profile: &Profile) -> Stacks {
    let profile = Decoded::of(profile, pprof::write);
    assert_eq!(profile.text(0), "");
    add_up(profile.0.sample.iter().map(|sample| {
        let names = profile.frames(sample).into_iter().map(|(it, _)| profile.placed_name(it));
        (names.collect(), sample.value[0] as u64)
    }))
}

#[test]
fn samples_have_their_time_state_files_and_lines() {
    let profile = Decoded::new(&every_state().finish());
    assert_eq!(profile.types(), ["samples", "wall", "cpu"]);
    assert_eq!(profile.text(profile.0.default_sample_type), "wall");
    assert_eq!((profile.0.period, profile.0.duration_nanos), (1_000_000, 20_000_000));
    let mut listing = profile.listing();
    listing.sort();
    let expected = [
        "[1, 1000000, 1000000] helper a.lua:2 a.lua:4 [gc]",
        "[1, 1000000, 1000000] vm a.lua:2",
        "[2, 2000000, 2000000] host a.lua:2 a.lua:5 read",
        "[3, 3000000, 0] waiting a.lua:2 a.lua:5 read",
        "[4, 4000000, 0] idle [idle]",
        "[4, 4000000, 4000000] vm a.lua:2 a.lua:4",
        "[5, 5000000, 5000000] vm a.lua:1 a.lua:4",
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
        "[2, 2000000, 2000000] vm a.lua:1",
        "[2, 2000000, 2000000] helper a.lua:1",
        "[4, 4000000, 0] waiting a.lua:1",
        "[4, 4000000, 0] waiting a.lua:1",
        "[8, 8000000, 0] preempted a.lua:1",
        "[8, 8000000, 0] preempted a.lua:1",
    ];
    assert_eq!(Decoded::new(&recording.finish()).listing(), expected);
}

#[test]
fn a_trace_adds_what_each_site_allocated_and_kept() {
    let profile = Decoded::new(&traced().finish());
    let heap = ["alloc_objects", "alloc_space", "inuse_objects", "inuse_space"];
    assert_eq!(profile.types()[3..], heap);
    let expected = [
        "[10, 10000000, 10000000, 0, 0, 0, 0] vm a.lua:2",
        "[0, 0, 0, 3, 300, 1, 100] - a.lua:2",
        "[0, 0, 0, 0, 0, 0, 50] - [no object]",
    ];
    assert_eq!(profile.listing(), expected);
}

#[test]
fn an_incomplete_recording_says_so_in_a_comment() {
    let profile = Decoded::new(&every_state().unfinished());
    assert!(profile.text(profile.0.comment[0]).starts_with("Incomplete"));
}

#[test]
fn the_heap_alone_has_the_types_of_a_go_heap_profile() {
    let profile = Decoded::of(&read(&traced().finish()), pprof::write_heap);
    assert_eq!(profile.types(), ["alloc_objects", "alloc_space", "inuse_objects", "inuse_space"]);
    let period = profile.0.period_type.as_ref().unwrap();
    assert_eq!([period.name, period.unit].map(|it| profile.text(it)), ["space", "bytes"]);
    assert_eq!(profile.listing(), ["[3, 300, 1, 100] - a.lua:2", "[0, 0, 0, 50] - [no object]"]);
}

#[test]
fn a_name_is_bare_unless_another_function_has_it() {
    let mut recording = Recording::new(1000);
    for (name, file, line) in [
        ("list.sort", "lib/list.lua", 1),
        ("new", "lib/list.lua", 5),
        ("new", "lib/set.min.lua", 5),
        ("(main)", "v1.2/init.lua", 0),
        ("(main)", "v1.3/init.lua", 0),
    ] {
        let function = recording.function(name, file, line, &[("ADD", 9)]);
        recording.ticks(1, function.at(0));
    }
    let profile = Decoded::new(&recording.finish());
    let names = Vec::from_iter(profile.0.function.iter().map(|it| profile.text(it.name)));
    let expected = [
        "list.sort",
        "new (list:5)",
        "new (set_min:5)",
        "(main) (v1_2/init)",
        "(main) (v1_3/init)",
    ];
    assert_eq!(names, expected);
}

#[test]
fn samples_have_their_vm_flag_and_labels() {
    let mut recording = labelled();
    recording.add_vm("worker");
    (recording.labels, recording.flags.0) = (0, 0);
    let profile = read(&recording.ticks(1, opscope_format::Spot::IDLE).finish());
    let labels = |profile: &Profile| {
        let profile = Decoded::of(profile, pprof::write);
        let label = |it: &messages::Label| match it.number {
            0 => format!("{}={}", profile.text(it.key), profile.text(it.text)),
            number => format!("{}={number}", profile.text(it.key)),
        };
        Vec::from_iter(profile.0.sample.iter().map(|it| {
            format!("{} {}", it.value[0], Vec::from_iter(it.label.iter().map(label)).join(" "))
        }))
    };
    let expected = [
        "20 state=vm vm=main vm_number=1 flag=parsing route=/a label_state=new",
        "10 state=vm vm=main vm_number=1 flag=16 route=/b label_state=new",
        "1 state=idle vm=worker vm_number=2",
    ];
    assert_eq!(labels(&profile), expected);
    assert_eq!(labels(&profile.of_vms(&[profile.vms[1].vm])), ["1 state=idle vm=worker"]);
}

#[test]
fn a_filter_sets_the_length_the_types_and_a_comment() {
    let recording = every_state().finish();
    let part = Decoded::of(&select(&recording, after(5)), pprof::write);
    assert_eq!(part.0.duration_nanos, 15_000_000);
    assert_eq!(part.text(part.0.comment[0]), "Selected by --from 0.005.");
    let on_cpu = Decoded::of(&select(&recording, Filter { cpu: true, ..after(5) }), pprof::write);
    assert_eq!(on_cpu.types(), ["samples", "cpu"]);
    assert_eq!(on_cpu.0.duration_nanos, 15_000_000);
    assert_eq!(on_cpu.0.sample.iter().map(|it| it.value[1]).sum::<i64>(), 8_000_000);
}
