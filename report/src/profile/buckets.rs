//! One VM's counts by state, opcode and flag, in the core's tally.

use opscope_core::{State, Tally};
use opscope_format::record::Bucket;
use opscope_format::{Spot, Ticked};
use rustc_hash::FxHashMap;

use super::{FlagSamples, States, Weight};
use crate::tables::Vm;

/// Opcode numbers can be anything, so the tally counts them by order of appearance.
#[derive(Debug)]
pub(super) struct Buckets {
    tally: Tally<u64, Vec<[u64; 2]>>,
    places: FxHashMap<u32, u32>,
    waiting: u64,
}

impl Default for Buckets {
    fn default() -> Self {
        Self { tally: Tally::new(Vec::new()), places: FxHashMap::default(), waiting: 0 }
    }
}

impl Buckets {
    /// Counts a tick that found `opcode`, and tells whether it is waiting.
    #[inline]
    pub(super) fn tick(&mut self, tick: &Ticked, opcode: Option<u32>) -> bool {
        let place = opcode.map(|opcode| self.place(opcode));
        self.tally.miss(tick.missed);
        self.tally.count(tick.spot, tick.flags, 1, |_| place);
        let waiting = (tick.status == opscope_format::Status::Waiting)
            && tick.spot != Spot::IDLE
            && tick.spot.state() == State::Host;
        self.waiting += u64::from(waiting);
        waiting
    }

    /// Adds ticks that the sender has counted.
    pub(super) fn add(&mut self, bucket: Bucket, ticks: u64) {
        let bucket = match bucket {
            Bucket::Opcode(opcode) => Bucket::Opcode(self.place(opcode)),
            Bucket::Helper(opcode) => Bucket::Helper(self.place(opcode)),
            other => other,
        };
        self.tally.add(bucket, ticks);
    }

    #[inline]
    fn place(&mut self, opcode: u32) -> u32 {
        *self.places.entry(opcode).or_insert_with(|| {
            let cells = self.tally.storage_mut();
            cells.push([0; 2]);
            cells.len() as u32 - 1
        })
    }

    /// The counts by state, with `waiting` if the run tells that.
    pub(super) fn states(&self, period: u64, waiting: bool) -> States {
        let weight = |bucket| Weight::new(self.tally.get(bucket), period);
        States {
            interpreter: weight(Bucket::State(State::Interpreter)),
            jit: weight(Bucket::State(State::Jit)),
            helper: weight(Bucket::State(State::Helper)),
            host: weight(Bucket::State(State::Host)),
            idle: weight(Bucket::Idle),
            waiting: (waiting || self.waiting != 0).then(|| Weight::new(self.waiting, period)),
            unattributed: weight(Bucket::Unattributed),
            missed: self.tally.get(Bucket::Missed),
        }
    }

    /// Each opcode with all its ticks, and the part of them in helpers.
    pub(super) fn opcodes(&self) -> impl Iterator<Item = (u32, u64, u64)> {
        self.places.iter().map(|(&opcode, &place)| {
            let helper = self.tally.get(Bucket::Helper(place));
            (opcode, self.tally.get(Bucket::Opcode(place)) + helper, helper)
        })
    }

    /// The flags that have ticks, by the names that `vm` gives them.
    pub(super) fn flags(&self, vm: &Vm, period: u64) -> impl Iterator<Item = FlagSamples> {
        (0..=32).filter_map(move |flag| {
            let weight = Weight::new(self.tally.get(Bucket::Flag(flag)), period);
            let name = vm.flag_names.get(&flag).cloned();
            (!weight.is_zero()).then_some(FlagSamples { flag, name, weight })
        })
    }
}
