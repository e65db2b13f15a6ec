//! Recordings of each format version, which every later release must read whole. They are never
//! made again: a change that they do not survive needs a new version, and a migration.

use std::collections::HashSet;

use opscope_format::Scanner;
use opscope_format::record::Record;

use crate::model::tables::{Ending, Omitted};
use crate::{Options, Profile};

/// Four merged runs: Lua, tiny-vm with its JIT, the C example and the firmware.
const VERSION_1: &[u8] = include_bytes!("../tests/recordings/version-1.opscope");

/// Four merged runs: a Lua script that forks twice, with counts and a GC trace; a host that ticks by
/// hand; a made-up run with labels and longer periods; and the firmware.
const VERSION_2: &[u8] = include_bytes!("../tests/recordings/version-2.opscope");

/// Two merged runs of a Lua script with labels, in version 2: one under `--keep`, and a saved
/// window of it.
const PARTS: &[u8] = include_bytes!("../tests/recordings/version-2-parts.opscope");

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
    let options = Options { heap: true, timeline: true, ..Options::default() };
    let profile = Profile::read(recording, &options).unwrap();
    assert!(profile.tables.complete());
    profile
}

/// The self and total samples of the function with this name.
fn samples_of(profile: &Profile, name: &str) -> Option<(u64, u64)> {
    let row = profile.functions.iter().find(|it| profile.tables[it.function].name == name);
    row.map(|it| (it.own.all.samples, it.total.samples))
}

#[test]
fn version_1_has_every_kind_of_record_and_compression() {
    assert_covers(VERSION_1, 1..=23);
}

#[test]
fn version_1_reads_whole() {
    let profile = read_whole(VERSION_1);
    assert_eq!((profile.heading.cpu_nanos, profile.states.preempted), (None, None));
    let states = profile.states;
    let samples = [states.interpreter, states.jit, states.helper, states.host, states.idle];
    assert_eq!(samples.map(|it| it.samples), [16_713, 453, 1008, 421, 1706]);
    let waiting = states.waiting.unwrap().samples;
    assert_eq!((waiting, states.unattributed.samples, states.missed), (273, 0, 306));

    let named = |name| samples_of(&profile, name);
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

#[test]
fn version_2_has_every_new_kind_of_record_and_each_compression() {
    assert_covers(VERSION_2, 24..=36);
}

#[test]
fn version_2_reads_with_its_samples_counts_and_objects() {
    let profile = read_whole(VERSION_2);
    let states = profile.states;
    let samples = [states.interpreter, states.helper, states.host, states.idle];
    assert_eq!(samples.map(|it| it.samples), [14_737, 32, 508, 1727]);
    assert_eq!([states.waiting, states.preempted].map(|it| it.unwrap().samples), [463, 2]);
    assert_eq!((states.unattributed.samples, states.missed), (0, 13));
    let functions = ["work", "parent", "worker", "doomed", "serve", "heavy"];
    let expected = [(354, 357), (0, 141), (0, 143), (0, 73), (7, 7), (10_636, 10_636)];
    assert_eq!(functions.map(|name| samples_of(&profile, name).unwrap()), expected);

    assert_eq!(profile.counts.as_ref().unwrap().executed(), 11_476_104);
    let heap = profile.heap.as_ref().unwrap();
    assert_eq!((heap.events, heap.collections.minor, heap.collections.major), (24_129, 68, 125));
    let site = &heap.sites[0];
    assert_eq!((site.key.line, site.counts.bytes, site.counts.live), (Some(5), 432_000, 294));
    assert_eq!(heap.doubts.disagreements, 0);
}

#[test]
fn version_2_reads_with_its_processes_and_files() {
    let tables = read_whole(VERSION_2).tables;
    let forked = &tables.processes[..3];
    let told = forked.iter().map(|it| (it.parent.map(|it| it.index()), it.ending, it.cpu.nanos()));
    let expected = [
        (None, Some(Ending::Exited), Some(15_806_172)),
        (Some(0), Some(Ending::Exited), Some(14_895_144)),
        (Some(0), Some(Ending::Vanished), Some(7_718_089)),
    ];
    assert_eq!(Vec::from_iter(told), expected);
    assert_eq!((&*forked[0].folder, forked[0].unrecorded), ("/tmp/shop", 1));
    assert_eq!(forked[0].command.last().unwrap(), "shop.lua");

    let file = |path: &[u8]| tables.files.iter().find(|it| it.path.as_deref() == Some(path));
    let script = file(b"/tmp/shop/shop.lua").unwrap();
    assert!(script.text.is_some() && script.hash.is_some());
    assert!(tables.files.iter().any(|it| it.omitted == Some(Omitted::Data) && it.text.is_none()));
}

#[test]
fn version_2_reads_with_its_rates_periods_and_labels() {
    let profile = read_whole(VERSION_2);
    let by_hand = &profile.tables.runs[1];
    assert_eq!((by_hand.by_hand(), by_hand.rate().map(f64::round)), (true, Some(98.0)));

    let moments = || profile.timelines.iter().flat_map(|it| &it.moments);
    assert_eq!(moments().filter(|it| it.period == 8).map(|it| it.count).sum::<u64>(), 3);
    assert_eq!(moments().filter(|it| it.labels.is_some()).map(|it| it.count).sum::<u64>(), 7);
    assert_eq!(profile.tables.label_sets, [[("route".into(), "/cart".into())].into()]);
}

#[test]
fn version_2_reads_with_its_label_counts_bound_and_window() {
    assert_covers(PARTS, 37..=39);
    let profile = read_whole(PARTS);
    let labels = profile.labels.iter().map(|it| (&*it.value, it.weight.samples, it.count));
    assert_eq!(Vec::from_iter(labels), [("/a", 5268, Some(1589)), ("/b", 2067, Some(1589))]);
    let runs = profile.tables.runs.iter().map(|run| (run.bounded, run.times));
    let end = 4_130_318_548;
    assert_eq!(Vec::from_iter(runs), [(true, Some((0, end))), (false, Some((200_000_000, end)))]);
}
