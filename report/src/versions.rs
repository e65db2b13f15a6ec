//! Recordings of each format version, which every later release must read whole. They are never
//! made again: a change that they do not survive needs a new version, and a migration.

use std::collections::HashSet;

use opscope_format::Scanner;
use opscope_format::record::Record;

use crate::{Options, Profile};

/// Four merged runs: Lua, tiny-vm with its JIT, the C example and the firmware.
const VERSION_1: &[u8] = include_bytes!("../tests/recordings/version-1.opscope");

/// Checks that `recording` has a record with each of `tags`, and each kind of compression.
fn assert_covers(recording: &[u8], tags: impl IntoIterator<Item = u8>) {
    let (mut packets, mut scratch) = (Scanner::new(recording), Vec::new());
    let (mut seen, mut compressions) = (HashSet::new(), HashSet::new());
    while let Some(packet) = packets.next_packet().unwrap() {
        compressions.insert(packet.header.compression as u8);
        let mut records = packet.payload(&mut scratch).unwrap().unwrap();
        while let Some(&tag) = records.first() {
            Record::decode(&mut records).unwrap();
            seen.insert(tag);
        }
    }
    assert_eq!(Vec::from_iter(tags.into_iter().filter(|tag| !seen.contains(tag))), [0; 0]);
    assert_eq!(compressions.len(), 3);
}

/// The profile of a recording that must be complete.
fn read_whole(recording: &[u8]) -> Profile {
    let profile = Profile::read(recording, &Options { heap: true, ..Options::default() }).unwrap();
    assert!(profile.tables.complete());
    profile
}

#[test]
fn version_1_has_every_kind_of_record_and_compression() {
    assert_covers(VERSION_1, 1..=23);
}

#[test]
fn version_1_reads_whole() {
    let profile = read_whole(VERSION_1);
    assert_eq!((profile.tables.cpu_nanos(), profile.states.preempted), (None, None));
    let states = profile.states;
    let samples = [states.interpreter, states.jit, states.helper, states.host, states.idle];
    assert_eq!(samples.map(|it| it.samples), [16_713, 453, 1008, 421, 1706]);
    let waiting = states.waiting.unwrap().samples;
    assert_eq!((waiting, states.unattributed.samples, states.missed), (273, 0, 306));

    let named = |name| {
        let row = profile.functions.iter().find(|it| profile.tables[it.function].name == name);
        row.map(|it| (it.own.all.samples, it.total.samples))
    };
    assert_eq!(named("heavy"), Some((10_610, 10_610)));
    assert_eq!(named("pairs").map(|(own, _)| own), Some(277));
    assert!(named("[cut]").is_some() && named("os.execute").is_some());
    let flag = profile.flags.iter().find(|it| it.name.as_deref() == Some("building"));
    assert_eq!(flag.map(|it| (it.flag, it.weight.samples)), Some((17, 136)));

    let counts = profile.counts.as_ref().unwrap();
    assert_eq!(counts.executed(), 35_250_146);
    assert!(counts.functions.iter().any(|function| function.jit_hits() > 0));
    let heap = profile.heap.as_ref().unwrap();
    assert_eq!((heap.events, heap.collections.minor, heap.collections.major), (14_077, 41, 128));
    let site = &heap.sites[0];
    assert_eq!((site.key.line, site.counts.bytes, site.counts.live), (Some(11), 811_057, 3));
    assert_eq!(heap.doubts.disagreements, 0);
}
