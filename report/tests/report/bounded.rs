//! Files whose oldest segments are dropped, and files that are still being written.

use std::time::Duration;

use opscope_format::State::Interpreter;
use opscope_format::packet::Contents;
use opscope_format::record::{Bounded, Opcode, Process, Text, ThreadTime, Vm, VmProcess};
use opscope_format::{Scanner, Spot, Status, Texts};
use opscope_report::synthetic::Recording;
use opscope_report::{Filter, Options, Profile, annotate, merge};
use serde_json::json;

use crate::filters::windows::counted;
use crate::filters::{read, seconds};
use crate::labels::label;
use crate::view::{json, page, problems, report};

/// So many minutes of a server under `--keep`, a segment each. It flushes twice a second, and works for
/// half of the time: in `serve`, and in a function of that minute with a text of its own.
pub fn minutes(count: u32) -> Recording {
    let (mut recording, mut random) = (Recording::midway(100, 0), fastrand::Rng::with_seed(3));
    recording.unix_time = 86_400 * 1_000_000_000;
    let mut first_text = None;
    for minute in 0..count {
        recording.segment().record(Bounded { bytes: 1 << 20 }).vm = 1;
        let (folder, command) = (Text(b"/"), Text(b"server"));
        recording.record(Process { process: 1, parent: None, pid: 9, time: 0, folder, command });
        recording.record(Vm { vm: 1, space: 0, name: Text(b"lua") });
        recording.record(VmProcess { vm: 1, process: 1 });
        recording.record(Opcode { space: 0, opcode: 0, name: Text(b"X") });
        label(&mut recording, 1, "route", "/a");
        recording.source =
            *first_text.get_or_insert_with(|| recording.add_source("serve()").source);
        (recording.epoch, recording.location) = (0, 0x1000);
        let serve = recording.function("serve", "server.lua", 1, &[("X", 1); 8]);
        (recording.epoch, recording.location) = ((minute + 1).into(), u64::from(minute + 2) << 12);
        recording.add_source(format!("text of minute {minute}."));
        let job = recording.function(format!("job{minute}"), "job.lua", 1, &[("X", 1); 8]);
        for _ in 0..120 {
            (recording.status, recording.labels) = (Status::Running, 1);
            for _ in 0..25 {
                let stack = [serve, job, job].map(|it| it.at(random.u32(..8)));
                recording.sample(1, Interpreter, &stack[..random.usize(1..=3)]);
            }
            (recording.labels, recording.period) = (0, 5);
            recording.equal_ticks(5, Spot::IDLE).period = 1;
            let (time, cpu, preempted) = (recording.time(), Some(250_000_000), Some(0));
            recording.record(ThreadTime { process: 1, thread: 0, time, cpu, preempted });
            recording.label_counts(&[(1, 5)]).tell_time();
        }
    }
    recording
}

/// What a recorder leaves of a file when it drops so many segments.
pub fn without_first(segments: usize, file: &[u8]) -> Vec<u8> {
    let (mut packets, mut starts, mut at) = (Scanner::new(file), Vec::new(), 0);
    while let Some(packet) = packets.next_packet().unwrap() {
        starts.extend((packet.header.contents == Contents::SegmentStart).then_some(at));
        at += packet.bytes.len();
    }
    let (dropped, kept) = file.split_at(starts[segments]);
    [&Texts::wanted_by(kept).unwrap().packets_from(dropped).unwrap(), kept].concat()
}

#[test]
fn a_run_without_its_first_segments_is_complete_and_says_what_is_kept() {
    let kept = without_first(3, &minutes(5).finish());
    let mut merged = Vec::new();
    merge::append(&kept[..], &mut merged).unwrap();
    for file in [kept, merged] {
        let profile = read(&file, &Filter::default());
        let figures = json(&profile);
        let told = ["complete", "caveats", "seconds", "cpu_seconds"].map(|key| &figures[key]);
        assert_eq!(json!(told), json!([true, [], 120.0, 60.0]));
        let note = "dropped by --keep: this has the time from 180 to 300 s after the run's start.";
        assert!(report(&profile).contains(note), "{}", report(&profile));
        let listing =
            page(|page| annotate::write(&profile, &annotate::select(&profile, None), page));
        assert!(listing.contains("serve()") && listing.contains("text of minute 3."), "{listing}");
        assert_eq!(
            read(&file, &Filter { from: seconds(290.0), ..Filter::default() }).heading.nanos,
            10_000_000_000
        );
    }
    assert!(!report(&minutes(1).profile()).contains("--keep"));
}

#[test]
fn the_last_seconds_of_a_bounded_file_are_found_by_its_index() {
    let whole = minutes(40).finish();
    let last = || Filter { last: Some(Duration::from_secs(5)), ..Filter::default() };
    let kept = without_first(5, &whole);
    let (profile, bytes) = counted(&kept, last());
    assert!(bytes < kept.len() / 20, "{bytes} of {}", kept.len());
    let [ours, theirs] = [&profile, &read(&whole, &last())].map(json);
    for key in ["complete", "caveats", "seconds", "functions", "labels"] {
        assert_eq!(ours[key], theirs[key], "{key}");
    }
}

#[test]
fn a_file_that_a_recorder_holds_is_still_being_recorded_and_another_is_cut() {
    let file = minutes(1).unfinished();
    let files = [&file[..file.len() - 3]; 2];
    let problems = |live: &[usize]| {
        let options = Options { live: live.into(), ..Options::default() };
        problems(
            &Profile::read_files(2, |at| Ok(std::io::Cursor::new(files[at])), &options).unwrap(),
        )
    };
    let (live, cut) =
        ("This is still being recorded.", "Incomplete: the recording stops before its run ended.");
    assert_eq!(
        [problems(&[0, 1]), problems(&[1]), problems(&[])],
        [&[live][..], &[live, cut], &[cut]]
    );
}
