//! Feeds the recorder regions that a hostile program has changed, for a fuzzer.
//!
//! Random bytes would be refused at the first link. So this runs a small VM once, and keeps the
//! region's words at several stages of its life. An input then picks stages, overwrites some of
//! their words, and says when the recorder ticks and drains.

use std::sync::Arc;

use opscope_core::Place;

use crate::describing::Form;
use crate::options::Plan;
use crate::recorder::{Recorder, Target};
use crate::region::layout::{Entry, Header, Kind, Number, Seat};
use crate::region::{FIRST_EXTENT, Offset, SHARDS};
use crate::vm::registry::Registry;
use crate::{
    Birth, Deaths, Description, Event, Extent, Flag, Instruction, JitBlock, MemorySink, Options,
    Profiler,
};

/// The most words that are kept of one entry.
const KEPT_WORDS: usize = 256;

type Words = &'static [Number<u32>];

/// A region, and the values that its words had at each stage.
pub struct Hostile {
    registry: &'static Registry,
    forms: &'static [&'static Form],
    /// The header and each entry, with its offset.
    parts: Vec<(u32, Words)>,
    stages: Vec<Vec<(Words, Vec<u32>)>>,
}

impl Hostile {
    /// Runs a VM that has `code` in the first of `forms`, with `text` for its source.
    pub fn new(forms: &'static [&'static Form], code: &[u8], text: &[u8]) -> Self {
        let profiler = Profiler::new();
        let registry = profiler.registry();
        let mut hostile = Self { registry, forms, parts: Vec::new(), stages: Vec::new() };
        let space = profiler.code_space(["LOAD", "ADD"]);
        let (vm, extent) =
            (space.vm("main"), Extent { place: Place::At(0x1000), length: 8, stride: 1 });
        let first = space
            .register_stored(extent, &space.store(forms[0], code, Some(text)), 0)
            .expect("it fits");
        vm.counts(&first, 24)[0].increment();
        registry.begin(Self::plan(0).wants(), 0);
        vm.start_trace(Deaths::Explicit);
        hostile.keep_stage();

        let description =
            Description { instructions: vec![Instruction::new(0, 1)], ..Description::default() };
        let described = postcard::to_allocvec(&description).unwrap_or_default();
        let stored = space.store(&crate::describing::DESCRIBED, &described, Some(text));
        let second = space
            .register_stored(Extent { place: Place::At(0x2000), ..extent }, &stored, 0)
            .expect("it fits");
        vm.publish(vm.enter(&first).sample(0x1001));
        vm.name_flag(Flag::new(20).expect("it is a flag"), "flag");
        vm.set_label("key", "value");
        second.patch(0, 0).expect("there are epochs left");
        vm.jit_counts(&second, vec![JitBlock::default()])[0].increment();
        vm.trace(Event::Allocate { address: 16, kind: 1, size: 8, birth: Birth::Tenured });
        hostile.seats().for_each(|seat| seat.probe.request(3));
        let print = space.native("print");
        vm.walk(|frames| {
            _ = frames.native(print)
                && frames.code(second.sample(0x2000))
                && frames.code(first.sample(0x1001))
        });
        hostile.keep_stage();

        drop((second, stored, space.vm("brief")));
        hostile.keep_stage();
        drop((first, vm, space));
        hostile.keep_stage();
        // Its region must never serve another profiler.
        std::mem::forget(profiler);
        hostile
    }

    fn plan(mode: u8) -> Plan {
        let options = Options {
            hz: Some(1000),
            counts: mode & 1 == 0,
            gc: mode & 2 == 0,
            ..Options::DEFAULT
        };
        Plan::new(options, Some("hostile".into())).expect("the options are sound")
    }

    /// Every entry there has ever been. Nothing is freed, since no death is acknowledged.
    fn entries(&self) -> impl Iterator<Item = (usize, Offset, &'static Entry)> + use<> {
        let region = self.registry.region;
        (0..SHARDS).flat_map(move |shard| {
            let (arena, header) = (region.arena(shard), region.header());
            [&header.rosters[shard], &header.journals[shard]].into_iter().flat_map(move |journal| {
                let mut reader = opscope_core::journal::Reader::default();
                std::iter::from_fn(move || {
                    reader.next(journal, |number| arena.link(number), |_| false)
                })
                .filter(|number| number % Entry::ALIGNMENT == 0)
                .filter_map(move |number| Some((shard, Offset(number), arena.get(Offset(number))?)))
            })
        })
    }

    fn seats(&self) -> impl Iterator<Item = &'static Seat> + use<> {
        let region = self.registry.region;
        let seats = self.entries().filter(|(.., entry)| Kind::of(entry) == Some(Kind::Seat));
        seats.filter_map(|(shard, at, _)| region.arena(shard).get(at))
    }

    fn keep_stage(&mut self) {
        let header = std::ptr::from_ref(self.registry.header()).cast();
        // SAFETY: the header is never freed, and consists of atomics and of padding that started as zeros.
        let header =
            unsafe { std::slice::from_raw_parts(header, size_of::<Header>() / size_of::<u32>()) };
        let entries = self.entries().filter_map(|(shard, at, entry)| {
            let words = (entry.size.get() as usize).div_ceil(size_of::<u32>()).min(KEPT_WORDS);
            Some((at.0, self.registry.region.arena(shard).slice(at, words)?))
        });
        self.parts = [(0, header)].into_iter().chain(entries).collect();
        let values =
            |&(_, words): &(_, Words)| (words, words.iter().map(|word| word.get()).collect());
        self.stages.push(self.parts.iter().map(values).collect());
    }

    fn restore(&self, stage: usize) {
        for (words, values) in &self.stages[stage % self.stages.len()] {
            words.iter().zip(values).for_each(|(word, &value)| word.set(value));
        }
    }

    /// Runs a recorder on the region as `input` changes it, and returns the recording.
    pub fn record(&self, input: &[u8]) -> Vec<u8> {
        self.restore(self.stages.len() - 1);
        self.restore(0);
        let (&mode, input) = input.split_first().unwrap_or((&0, &[]));
        let (sink, plan) = (MemorySink::default(), Self::plan(mode));
        let (region, describers) = (self.registry.region.clone(), Arc::new(self.forms));
        let target =
            Arc::new(Target { number: 0, parent: None, pid: plan.process, region, describers });
        let recorder = Recorder::new(plan, Box::new(sink.clone()));
        recorder.add(&target).expect("it is not attached");
        for &[step, part, word, ref value @ ..] in input.as_chunks::<7>().0 {
            let (value, (_, words)) =
                (u32::from_le_bytes(*value), self.parts[usize::from(part) % self.parts.len()]);
            let word = &words[usize::from(word) % words.len()];
            match step % 8 {
                0 => self.restore(part.into()),
                1 => recorder.round(),
                2 => _ = recorder.drain(&target),
                3 => {
                    word.set(self.parts[value as usize % self.parts.len()].0 + u32::from(step & 8))
                }
                4 => word.set(word.get().wrapping_add(value as i8 as u32)),
                5 => word.set(FIRST_EXTENT + value % FIRST_EXTENT),
                _ => word.set(value),
            }
        }
        recorder.stop();
        recorder.finish();
        // A thread that followed a process may still be at work when the recording ends.
        recorder.add(&target).expect("it is not attached");
        recorder.drain(&target);
        #[cfg(target_os = "linux")]
        recorder.flush();
        recorder.write_out(Some(&target));
        assert!(!recorder.close().is_err_and(|error| error.to_string().contains("panicked")));
        sink.bytes()
    }
}

#[cfg(test)]
mod tests {
    use opscope_format::record::Ending;
    use opscope_report::Profile;

    use super::*;
    use crate::describing::DESCRIBED;

    fn hostile() -> Hostile {
        static FORMS: [&Form; 1] = [&DESCRIBED];
        let instructions =
            (0..8).map(|at| Instruction { counter: Some(at), ..Instruction::new(at, 0) }).collect();
        let description =
            Description { name: Some("f".into()), instructions, ..Description::default() };
        Hostile::new(&FORMS, &postcard::to_allocvec(&description).unwrap(), b"text")
    }

    fn read(recording: &[u8]) -> Profile {
        Profile::read(recording, &opscope_report::Options { heap: true, ..Default::default() })
            .unwrap()
    }

    /// Goes through the stages, with two ticks and a drain at each.
    fn honest_input() -> Vec<u8> {
        let steps = (1..4).flat_map(|stage| [0, 1, 1, 2].map(|step| [step, stage, 0, 0, 0, 0, 0]));
        [0].into_iter().chain(steps.flatten()).collect()
    }

    #[test]
    fn an_untouched_region_reads_as_the_vm_that_made_it() {
        let profile = read(&hostile().record(&honest_input()));
        let f = profile.functions.iter().find(|row| profile.tables[row.function].name == "f");
        assert_eq!(f.map(|row| row.own.all.samples), Some(4));
        assert!(profile.heap.is_some_and(|heap| heap.events >= 2));
        assert_eq!(profile.tables.processes[0].ending, None);
        assert!(profile.tables.complete() && profile.tables.runs.len() == 1);
    }

    #[test]
    fn any_changes_leave_a_complete_recording_and_many_are_noticed() {
        let (hostile, mut random, mut damaged) = (hostile(), fastrand::Rng::with_seed(5), 0);
        for _ in 0..1000 {
            let mut input = honest_input();
            for _ in 0..3 {
                let at = 1 + 7 * random.usize(..input.len() / 7);
                let change = [
                    random.u8(3..8),
                    random.u8(..),
                    random.u8(..20),
                    random.u8(..),
                    random.u8(..),
                    0,
                    random.u8(..),
                ];
                input.splice(at..at, change);
            }
            let profile = read(&hostile.record(&input));
            assert!(profile.tables.complete());
            damaged += u32::from(profile.tables.processes[0].ending == Some(Ending::Damaged));
        }
        assert!(damaged > 100, "{damaged}");
    }
}
