//! The recording reader, with every analysis and view: no input makes one panic or run away.
//!
//! Checksums would stop nearly every input at the door, so the first byte picks a way round them.

#![no_main]

use std::io::{Cursor, sink};
use std::time::Duration;

use libfuzzer_sys::fuzz_target;
use opscope_format::heap::{Deaths, Event};
use opscope_format::packet::{self, Compression, Contents, Header};
use opscope_format::record::{self, Record};
use opscope_format::{Scanner, State};
use opscope_report::counts::{Coverage, Selection};
use opscope_report::diff::{self, Diff, Measure};
use opscope_report::export::{firefox, folded, html, lcov, pccount, pprof};
use opscope_report::page::Page;
use opscope_report::synthetic::Recording;
use opscope_report::{Filter, Options, Profile, Time};
use opscope_report::{annotate, calls, gc, json, labels, merge, stalls, summary, tree};

/// All the tags, and a few that are unknown.
const TAGS: u8 = 43;

fuzz_target!(|data: &[u8]| {
    let Some((&mode, data)) = data.split_first() else { return };
    let mut bytes = if mode & 4 == 0 { beginning(mode & 64 != 0) } else { Vec::new() };
    match mode % 4 {
        0 => bytes.extend(data),
        1 => add_packets(&mut bytes, data),
        2 => add_records(&mut bytes, data, data.into()),
        _ => add_records(&mut bytes, data, data.iter().map(small).collect()),
    }
    let options = Options {
        filter: if mode & 8 == 0 { Filter::default() } else { filter(data.len()) },
        timeline: mode & 128 == 0,
        slices: mode & 128 != 0,
        stack_lines: mode & 16 != 0,
        heap: true,
        no_source: mode & 32 != 0,
        live: Vec::from_iter((data.len() % 3 == 0).then_some(0)),
    };
    let _ = merge::append(&bytes[..], &mut sink());
    let mut saved = Vec::new();
    if options.filter.has_window()
        && merge::save_window(1, |_| Ok(Cursor::new(&bytes)), &options.filter, &mut saved).is_ok()
    {
        let _ = Profile::read(&saved[..], &Options::default());
    }
    if let Ok(profile) = Profile::read(&bytes[..], &options) {
        show(profile).unwrap();
    }
});

fn filter(choice: usize) -> Filter {
    let (all, time) = (Filter::default(), Duration::from_millis(2));
    match choice % 9 {
        0 => Filter { vm: Some("1".into()), ..all },
        1 => Filter { cpu: true, ..all },
        2 => Filter { from: Some(Time::SinceStart(time)), ..all },
        3 => Filter { to: Some(Time::OfDay { clock: time, utc_offset: |_| 3600 }), ..all },
        4 => Filter { last: Some(time), ..all },
        5 => Filter { flags: vec!["16".into()], ..all },
        6 => Filter { focus: vec!["f".into()], ..all },
        7 => Filter { labels: vec![("k".into(), "v".into())], ..all },
        _ => Filter { ignore: vec!["a.lua:1".into()], ..all },
    }
}

/// The first packets of a run that has begun, with small numbers that the input easily refers to.
fn beginning(serial: bool) -> Vec<u8> {
    let mut recording = if serial { Recording::version_1(1000) } else { Recording::new(1000) };
    recording.location = 2;
    recording.add_source("f()\nreturn 1");
    let main = recording.function("", "a.lua", 0, &[("CALL", 1), ("RETURN", 2)]);
    let f = recording.function("f", "a.lua", 1, &[("TEST", 1), ("ADD", 1), ("RETURN", 2)]);
    let (key, value) = (record::Text(b"k"), record::Text(b"v"));
    recording.record(record::Label { set: 1, key, value }).labels = 1;
    recording.sample(2, State::Interpreter, &[main.at(0), f.at(1)]);
    recording.record(record::Counting { vm: 0, on: true, time: 0 });
    recording.trace([Event::Start { deaths: Deaths::Explicit, time: 0 }]).unfinished()
}

fn add_packet(bytes: &mut Vec<u8>, header: Header, payload: &[u8]) {
    bytes.extend(Header { length: payload.len() as u32, ..header }.encode());
    bytes.extend(payload);
    bytes.extend(packet::checksum(payload));
}

/// Reads `data` as packets, each a coding, a sequence number, a length and a stored payload.
fn add_packets(bytes: &mut Vec<u8>, mut data: &[u8]) {
    while let Some((&[coding, sequence, length], rest)) = data.split_first_chunk() {
        let payload;
        (payload, data) = rest.split_at(rest.len().min(length.into()));
        let compression = [Compression::None, Compression::Lz4, Compression::Deflate];
        let contents = [Contents::Records, Contents::SegmentStart, Contents::Text, Contents::Heap];
        let (compression, contents) =
            (compression[coding as usize % 3], contents[coding as usize >> 6]);
        let header = Header { compression, contents, sequence: sequence.into(), length: 0 };
        add_packet(bytes, header, payload);
    }
}

/// Puts each record in `data` in a packet, and passes over the bytes that start none.
///
/// `fields` is as long as `data`, and stands in for it in all but the tags.
fn add_records(bytes: &mut Vec<u8>, data: &[u8], mut fields: Vec<u8>) {
    let (mut scanner, mut sequence, mut at) = (Scanner::new(&bytes[..]), 0, 0);
    while let Ok(Some(_)) = scanner.next_packet() {
        sequence += 1;
    }
    while at < data.len() {
        fields[at] = data[at] % TAGS;
        // The length of a record that has one is too long to be made small.
        if fields[at] >= record::Segment::TAG && at + 1 < data.len() {
            fields[at + 1] = data[at + 1] % 48;
        }
        let mut rest = &fields[at..];
        if Record::decode(&mut rest).is_ok() {
            let (compression, end) = (Compression::None, data.len() - rest.len());
            let header = Header { compression, contents: Contents::Records, sequence, length: 0 };
            add_packet(bytes, header, &fields[at..end]);
            (at, sequence) = (end, sequence.wrapping_add(1));
        } else {
            at += 1;
        }
    }
}

/// Makes most bytes small, so that options and lengths are valid and numbers refer to something.
fn small(byte: &u8) -> u8 {
    match byte {
        ..0xa0 => byte & 1,
        0xa0..0xf0 => byte & 7,
        _ => 0xff,
    }
}

fn show(profile: Profile) -> std::io::Result<()> {
    let (out, text) = (&mut sink(), &mut sink());
    let page = &mut Page::new(text, true);
    summary::write(&profile, 10, page)?;
    let functions = calls::select(&profile, "f");
    calls::write(&profile, &functions, 10, page)?;
    tree::write(&profile, None, page)?;
    stalls::write(&profile, 10, page)?;
    let by = profile.by_label("k").ok();
    by.iter().try_for_each(|by| labels::write(&profile, by, 10, page))?;
    json::write_with(&profile, json::Extras { calls: Some(&functions), tree: true, by: by.as_ref() }, out)?;
    annotate::write(&profile, &annotate::select(&profile, None), page)?;
    for measure in [Measure::Cpu, Measure::Wall, Measure::Counts] {
        let changes = Diff::new(&profile, &profile, measure);
        diff::write(&changes, 10, page)?;
        diff::write_json(&changes, out)?;
    }
    gc::write(&profile, 10, page)?;
    json::gc::write(&profile, out)?;
    folded::write(&profile, out)?;
    firefox::write(&profile, out)?;
    pprof::write(&profile, out)?;
    pprof::write_heap(&profile, out)?;
    html::write(&profile, out)?;
    let files = Selection::new("/project".as_ref(), &[], &[], &[]).unwrap();
    lcov::write(&Coverage::new(&profile, &files), out)?;
    pccount::write(&profile, out)
}
