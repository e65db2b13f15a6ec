//! For generated histories of a moving, generational heap, every table equals the model's.

use std::collections::BTreeMap;

use opscope_format::heap::{Birth, Deaths, Event, MAX_NAME};
use opscope_report::heap::{Class, Collections, Counts, Doubts, Origin, Pauses, Row, Site};
use opscope_report::synthetic::Recording;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::model::{Group, Model, Object, UNOWNED, kind, of};

const KINDS: u8 = 3;
const CLASSES: [u64; 3] = [0, 7, u64::MAX];

fn class(number: u64) -> Class {
    Class { name: format!("class {number}"), flags: number as u32, finalizer: number == 7 }
}

/// Tells the recording and the model the same story.
struct History {
    recording: Recording,
    model: Model,
    dice: fastrand::Rng,
    swept: bool,
    time: u64,
    /// Where the function that is loaded now starts.
    code: u64,
    collections: Collections,
    checks: u64,
}

impl History {
    fn new(swept: bool, census: usize) -> Self {
        let mut history = Self {
            recording: Recording::new(0),
            model: Model::default(),
            dice: fastrand::Rng::with_seed(census as u64),
            swept,
            time: 0,
            code: 0x1000,
            collections: Collections::default(),
            checks: 0,
        };
        let deaths = if swept { Deaths::NurserySwept } else { Deaths::Explicit };
        history.tell(Event::Start { deaths, time: 0 });
        for number in (0..KINDS).chain([UNOWNED]) {
            history.tell(Event::Kind { kind: number, size: 0, name: kind(number).name.as_bytes() });
        }
        for number in CLASSES {
            let Class { name, flags, finalizer } = class(number);
            history.tell(Event::Class { class: number, flags, finalizer, name: name.as_bytes() });
        }
        history.tell(Event::Unowned { kind: UNOWNED, bytes: 500 });
        history.model.unowned.live_bytes = 500;
        history.model.used(false, 0, 500);
        history.load_code();
        (0..census).for_each(|_| _ = history.allocate(true));
        history
    }

    fn tell(&mut self, event: Event<'_>) {
        self.recording.trace([event]);
    }

    fn later(&mut self) -> u64 {
        self.time += self.dice.u64(1..1000);
        self.time
    }

    /// Loads a function with a new file where the last one was.
    fn load_code(&mut self) {
        self.recording.location = self.code;
        let file = format!("{}.lua", self.recording.epoch + 1);
        self.recording.function("f", file, 1, &[("NEW", 1), ("NEW", 1), ("NEW", 2)]);
        self.tell(Event::Epoch { epoch: self.recording.epoch });
    }

    /// Addresses crowd in a few places at any alignment, so they come back, or lie far apart.
    fn address(&mut self) -> u64 {
        let crowded = [0, 0x7fff_ffff_ff00, (1 << 48) - 99, 0xffff_8000_0000_1000, u64::MAX - 99];
        let wish = match self.dice.choice(0..8).and_then(|at| crowded.get(at)) {
            Some(base) => base.wrapping_add(self.dice.u64(..64) << self.dice.u32(..7)),
            None => self.dice.u64(..),
        };
        self.model.vacant(wish)
    }

    fn size(&mut self) -> u64 {
        let bits = if self.dice.u8(..) == 0 { 40 } else { 9 };
        self.dice.u64(..1 << bits)
    }

    fn some_object(&mut self) -> Option<u64> {
        self.dice.choice(self.model.live.keys()).copied()
    }

    fn allocate(&mut self, found: bool) -> u64 {
        let (address, size, young) = (self.address(), self.size(), self.dice.u8(..4) != 0);
        let (kind, offset) = (self.dice.u8(..KINDS), self.dice.u64(..4));
        let file = Some(format!("{}.lua", self.recording.epoch));
        let line = Some(1 + offset as u32 / 2);
        let (location, site) = match offset {
            _ if found => (0, Site { origin: Origin::Census, ..Site::default() }),
            3 => (0, Site { origin: Origin::Host, ..Site::default() }),
            _ => (self.code + offset, Site { file, line, function: "f".into(), ..Site::default() }),
        };
        let births = [Birth::Tenured, Birth::Nursery, Birth::FoundTenured, Birth::FoundInNursery];
        let birth = births[2 * usize::from(found) + usize::from(young)];
        self.tell(Event::Site { location });
        self.tell(Event::Allocate { address, kind, size, birth });
        let (model, bytes) = (&mut self.model, if found { 0 } else { size });
        if !found {
            model.past.push(model.now);
            model.now.allocations += 1;
            *of(&mut model.now.allocated, young) += size;
        }
        model.used(young, 0, size);
        model.live.insert(address, model.objects.len());
        let (born, born_young) = (model.now.allocations, young);
        let blank = Object::default();
        model.objects.push(Object {
            address,
            site,
            kind,
            size,
            born_young,
            young,
            born,
            bytes,
            ..blank
        });
        address
    }

    fn free(&mut self, address: u64) {
        self.tell(Event::Free { address });
        self.model.kill(address);
    }

    fn resize(&mut self, address: u64) {
        let size = self.size();
        self.tell(Event::Resize { address, size });
        let object = &mut self.model.objects[self.model.live[&address]];
        let (old, young) = (std::mem::replace(&mut object.size, size), object.young);
        object.bytes += size.saturating_sub(old);
        *of(&mut self.model.now.allocated, young) += size.saturating_sub(old);
        self.model.used(young, old, size);
    }

    fn make_group(&mut self) {
        let number = self.dice.choice(CLASSES).unwrap();
        let object = self.some_object().filter(|_| self.dice.u8(..4) != 0);
        let group = object.unwrap_or_else(|| self.address());
        let name = match object.map(|at| &self.model.objects[self.model.live[&at]]) {
            Some(object) => format!("[type from {}]", object.site),
            None => format!("[unnamed class {number}]"),
        };
        self.tell(Event::Group { group, class: number, flags: 0 });
        self.model.live_groups.insert(group, self.model.groups.len());
        self.model.groups.push(Group { class: class(number), name });
    }

    fn some_group(&mut self) -> Option<(u64, usize)> {
        self.dice.choice(&self.model.live_groups).map(|(&address, &group)| (address, group))
    }

    fn minor_collection(&mut self) {
        let young = self.model.live.values().map(|&index| &self.model.objects[index]);
        let young = Vec::from_iter(young.filter(|it| it.young).map(|it| it.address));
        let (dead, living): (Vec<u64>, _) = young.into_iter().partition(|_| self.dice.bool());
        for address in dead {
            if self.swept { self.model.kill(address) } else { self.free(address) }
        }
        for from in living {
            let to = if self.dice.bool() { from } else { self.address() };
            let promote = self.dice.bool();
            self.tell(if promote { Event::Promote { from, to } } else { Event::Move { from, to } });
            let object = self.model.relocate(from, to);
            if promote {
                object.young = false;
                let size = object.size;
                self.model.used(true, size, 0);
                self.model.used(false, 0, size);
            }
        }
    }

    /// One step of a major collection, which frees and compacts some of the heap.
    fn major_step(&mut self) {
        for from in Vec::from_iter(self.model.live.keys().copied()) {
            match self.dice.u8(..8) {
                0 => self.free(from),
                1 => {
                    let to = self.address();
                    self.tell(Event::Move { from, to });
                    self.model.relocate(from, to);
                }
                _ => {}
            }
        }
    }

    fn collect(&mut self, major: bool, steps: usize) {
        let (before, start) = (self.model.now.allocations, self.later());
        self.tell(Event::CollectionStart { major, time: start });
        for _ in 0..steps {
            let (start, stall, end) = (self.later(), self.dice.u64(..50), self.later());
            self.time += stall;
            self.tell(Event::PauseStart { time: start });
            self.major_step();
            self.tell(Event::Stall { nanoseconds: stall });
            self.tell(Event::PauseEnd { time: end + stall });
            self.model.pauses.push(end - start);
            self.allocate(false);
        }
        if major {
            self.major_step()
        } else {
            self.minor_collection()
        }
        let time = self.later();
        self.tell(Event::CollectionEnd { major, time });
        self.model.pauses.extend((steps == 0).then_some(time - start));
        *if major { &mut self.collections.major } else { &mut self.collections.minor } += 1;
        for &index in self.model.live.values() {
            let object = &mut self.model.objects[index];
            let covered = if object.born_young { !(major && self.swept) } else { major };
            object.survived |= covered && object.born <= before;
        }
    }

    fn account(&mut self) {
        let (bytes, time) = (self.size(), self.later());
        let old = std::mem::replace(&mut self.model.unowned.live_bytes, bytes);
        self.model.unowned.bytes += bytes.saturating_sub(old);
        self.model.now.allocated.tenured += bytes.saturating_sub(old);
        self.model.used(false, old, bytes);
        self.tell(Event::Unowned { kind: UNOWNED, bytes });
        self.tell(Event::Total { bytes: self.model.now.used.total(), time });
        self.checks += 1;
    }

    fn step(&mut self, sort: u8, seed: u64) {
        self.dice.seed(seed);
        match (sort, self.some_object(), self.some_group()) {
            (0, Some(address), _) => self.free(address),
            (1 | 2, Some(address), _) => self.resize(address),
            (3, Some(address), _) => {
                self.tell(Event::Finalizer { address });
                self.model.retype(address).finalizer = true;
            }
            (4, Some(address), _) => {
                self.tell(Event::Finalize { address });
                self.model.objects[self.model.live[&address]].finalized += 1;
            }
            (5..=9, Some(address), group) => {
                let group = group.filter(|_| sort != 5);
                self.tell(Event::Object { address, group: group.map_or(0, |(at, _)| at) });
                self.model.retype(address).group = group.map(|(_, index)| index);
            }
            (10, _, Some((group, index))) => {
                let length = self.dice.choice([0, 1, 6, 7, 300, MAX_NAME]).unwrap();
                self.model.groups[index].name = "n".repeat(length);
                self.tell(Event::GroupName { group, name: &vec![b'n'; length] });
            }
            (11, _, Some((address, _))) if !self.model.live.contains_key(&address) => {
                self.tell(Event::Free { address });
                self.model.live_groups.remove(&address);
            }
            (12 | 13, ..) => self.make_group(),
            (14, ..) => self.collect(false, 0),
            (15, ..) => self.collect(true, seed as usize % 3),
            (16, ..) => self.account(),
            (17, ..) => self.load_code(),
            (18, ..) if seed.is_multiple_of(4) => {
                for _ in 0..self.dice.u32(..300) {
                    let address = self.allocate(false);
                    if self.dice.u8(..8) != 0 {
                        self.free(address);
                    }
                }
            }
            _ => _ = self.allocate(false),
        }
    }
}

fn keyed<K: Ord + Clone>(rows: &[Row<K>]) -> BTreeMap<K, Counts> {
    assert!(rows.is_sorted_by(|a, b| a.counts.bytes >= b.counts.bytes));
    let table = BTreeMap::from_iter(rows.iter().map(|row| (row.key.clone(), row.counts.clone())));
    assert_eq!(table.len(), rows.len());
    table
}

fn check(history: &mut History) {
    let profile = history.recording.profile();
    let (mut heap, model) = (profile.heap.unwrap(), &mut history.model);
    for Row { key, .. } in &mut heap.sites {
        assert_eq!(key.code.take().and_then(|it| profile.tables[it].file.clone()), key.file);
    }
    assert_eq!(heap.doubts, Doubts { checks: history.checks, ..Doubts::default() });
    assert_eq!(keyed(&heap.sites), model.table(|it, _| Some(it.site.clone()), None));
    assert_eq!(keyed(&heap.kinds), model.table(|it, _| Some(kind(it.kind)), Some(kind(UNOWNED))));
    assert_eq!(keyed(&heap.classes), model.table(|_, group| Some(group?.class.clone()), None));
    assert_eq!(keyed(&heap.types), model.types());
    let finalizer = |it: &Object, group: Option<&Group>| {
        Some(it.finalizer || group.is_some_and(|group| group.class.finalizer))
    };
    assert_eq!(keyed(&heap.finalizers), model.table(finalizer, None));
    let total = model.table(|_, _| Some(()), Some(())).remove(&());
    assert_eq!(heap.total, Some(total.unwrap_or_default()));
    assert_eq!(heap.collections, history.collections);
    assert_eq!(
        (heap.peak_bytes, heap.final_bytes),
        (Some(model.peak), Some(model.now.used.total()))
    );

    let trace = &heap.heaps[0];
    assert_eq!(Vec::from_iter(trace.pauses.iter().map(|pause| pause.duration)), model.pauses);
    model.pauses.sort_unstable();
    let count = model.pauses.len();
    let rank = |share: f64| model.pauses[(count as f64 * share).ceil() as usize - 1];
    let pauses = (count != 0).then(|| {
        let (count, total) = (count as u64, model.pauses.iter().sum());
        Pauses { count, total, median: rank(0.5), p99: rank(0.99), longest: rank(1.0) }
    });
    assert_eq!(heap.pauses, pauses);

    let ends = model.past.iter().skip(100).step_by(100).chain([&model.now]);
    let mut slices = trace.slices.clone();
    for at in 1..slices.len() {
        slices[at].allocated.nursery += slices[at - 1].allocated.nursery;
        slices[at].allocated.tenured += slices[at - 1].allocated.tenured;
    }
    assert_eq!(slices, Vec::from_iter(ends.copied()));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 128,
        rng_seed: RngSeed::Fixed(0x6c_7ace),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_table_equals_the_models(
        swept: bool,
        census in 0..20usize,
        steps in prop::collection::vec((0..26u8, any::<u64>()), 0..300),
    ) {
        let mut history = History::new(swept, census);
        steps.into_iter().for_each(|(sort, seed)| history.step(sort, seed));
        check(&mut history);
    }
}

#[test]
fn every_table_equals_the_models_when_thousands_of_objects_lie_far_apart() {
    for swept in [false, true] {
        let mut history = History::new(swept, 3000);
        (0..3000).for_each(|_| _ = history.allocate(false));
        (0..100).for_each(|seed| history.step((seed * 7 % 26) as u8, seed));
        check(&mut history);
    }
}
