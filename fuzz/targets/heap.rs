//! The GC analyser: any events at all give tables that agree with each other.

#![no_main]

use std::io::sink;

use libfuzzer_sys::fuzz_target;
use opscope_format::HeapPacker;
use opscope_format::heap::{Deaths, Event, Word};
use opscope_format::record::{Heap, Text};
use opscope_report::export::csv;
use opscope_report::heap::{Counts, HeapProfile, Row};
use opscope_report::page::Page;
use opscope_report::synthetic::Recording;
use opscope_report::{gc, json};

/// The tags that the format has, and two that it has not.
const TAGS: u8 = 35;

fuzz_target!(|data: &[u8]| {
    let Some((&mode, data)) = data.split_first() else { return };
    let mut recording = Recording::new(0);
    recording.location = 2;
    recording.function("f", "a.lua", 1, &[("NEW", 1), ("NEW", 2)]);
    let deaths = [Deaths::Explicit, Deaths::NurserySwept, Deaths::Untraced].get(mode as usize % 4);
    recording.trace(deaths.map(|&deaths| Event::Start { deaths, time: 0 }));

    let (mut shapes, mut addresses) = (Vec::new(), Vec::new());
    if mode & 4 == 0 {
        let mut packer = HeapPacker::default();
        let words = data.as_chunks().0.iter().map(|&bytes| word(bytes));
        words.for_each(|word| packer.pack(&mut shapes, &mut addresses, word));
    } else {
        (shapes, addresses) = (data[..data.len() / 2].into(), data[data.len() / 2..].into());
    }
    recording.record(Heap { vm: 0, shapes: Text(&shapes), addresses: Text(&addresses) });

    let profile = recording.profile();
    check(profile.heap.as_ref().unwrap());
    gc::write(&profile, 5, &mut Page::new(&mut sink(), true)).unwrap();
    json::gc::write(&profile, &mut sink()).unwrap();
    csv::sheets(&profile).iter().for_each(|sheet| sheet.write(&mut sink()).unwrap());
});

/// A word with one of 256 payloads of all sizes, so that events often name the same address.
fn word([tag, extra, payload]: [u8; 3]) -> Word {
    let payload = (u64::from(payload & 15) << (3 * (payload >> 4))) & ((1 << 48) - 1);
    Word(u64::from(tag % TAGS) << 56 | u64::from(extra % 8) << 48 | payload)
}

fn sum<K>(rows: &[Row<K>]) -> Counts {
    rows.iter().fold(Counts::default(), |mut sum, row| {
        sum += &row.counts;
        sum
    })
}

fn check(heap: &HeapProfile) {
    for trace in &heap.heaps {
        assert!(trace.points.is_sorted_by_key(|point| point.time));
        assert!(trace.points.iter().all(|point| Some(point.bytes) <= trace.peak_bytes));
        assert!(trace.final_bytes <= trace.peak_bytes);
        assert!(trace.pauses.len() as u64 <= trace.pause_count);
        assert!(trace.pauses.iter().all(|pause| pause.duration <= trace.end - pause.start));
    }
    if let Some(pauses) = heap.pauses {
        assert!([pauses.median, pauses.p99, pauses.longest, pauses.total].is_sorted());
    }
    let Some(total) = &heap.total else { return };
    assert_eq!([&sum(&heap.kinds), &sum(&heap.types)], [total; 2]);
    assert_eq!(sum(&heap.sites), sum(&heap.finalizers));
    assert_eq!(sum(&heap.sites).live, total.live);
    if heap.heaps.len() != 1 {
        return;
    }
    for counts in heap.types.iter().map(|row| &row.counts) {
        assert_eq!(counts.allocated.total() + counts.found.total(), counts.freed + counts.live);
        assert!(counts.survived + counts.died_young <= counts.allocated.total());
        assert!(counts.promotion_rate() <= Some(1.0));
    }
    if heap.doubts.touched.is_empty() {
        assert_eq!(heap.final_bytes, Some(total.live_bytes));
    }
}
