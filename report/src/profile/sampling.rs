//! Takes in each VM's ticks, walks and tallies.

use std::collections::VecDeque;

use opscope_core::{Sample, State};
use opscope_format::record::{Bucket, Record};
use opscope_format::{Malformed, Spot, TickReader, WalkReader};
use rustc_hash::FxHashMap;

use super::backlog::{Leaf, Ticks};
use super::buckets::Buckets;
use super::join::Join;
use super::stacks::{Hits, Stack};
use super::totals::Totals;
use super::{Moment, Profile};
use crate::Options;
use crate::tables::{Site, Tables, VmId};

const NANOS: f64 = 1e9;

/// The longest run of missed ticks, in seconds, that is taken for a late sampler. The samples
/// around it stand for that time too. A longer one is a stopped process, and no sample's time.
const LATE: f64 = 0.1;

/// How much of a run's ticks and walks may wait for repeated definitions: minutes of a serial line.
const HELD_BYTES: usize = 4 << 20;

/// The samples of a recording that is being read.
pub(crate) struct Sampling {
    options: Options,
    vms: Vec<VmSampling>,
    held: VecDeque<(VmId, Batch, Box<[u8]>)>,
    held_bytes: usize,
}

/// What packed bytes are.
#[derive(Clone, Copy)]
enum Batch {
    Ticks { first: u64 },
    Walks,
}

fn held_size(packed: &[u8]) -> usize {
    size_of::<(VmId, Batch, Box<[u8]>)>() + packed.len()
}

#[derive(Default)]
pub(super) struct VmSampling {
    pub(super) buckets: Buckets,
    pub(super) join: Join,
    /// The timeline, without its stacks, and with times in periods.
    pub(super) moments: Vec<Moment>,
    /// The missed ticks that were in long gaps.
    stopped: u64,
    /// Tallies by code number and offset, whose definitions may come after them.
    instructions: FxHashMap<(u64, u32, State), u64>,
}

impl Sampling {
    pub(crate) fn new(options: &Options) -> Self {
        Self { options: options.clone(), vms: Vec::new(), held: VecDeque::new(), held_bytes: 0 }
    }

    pub(crate) fn record(
        &mut self,
        tables: &mut Tables,
        record: &Record<'_>,
    ) -> Result<(), Malformed> {
        match record {
            Record::Ticks(ticks) => {
                self.batch(tables, ticks.vm, Batch::Ticks { first: ticks.first }, ticks.packed.0)?;
            }
            Record::Walks(walks) => self.batch(tables, walks.vm, Batch::Walks, walks.packed.0)?,
            Record::Tally(tally) => {
                let (vm, ticks) = (self.vm(tables.vm(tally.vm)), u64::from(tally.ticks));
                match tally.bucket {
                    Bucket::Instruction { code, offset, state } => {
                        *vm.instructions.entry((code, offset, state)).or_default() += ticks;
                    }
                    bucket => vm.buckets.add(bucket, ticks),
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Takes a batch, or holds it back while its run lacks packets: the definitions in those may yet
    /// be repeated, and epochs make a late look-up as right as a prompt one.
    fn batch(
        &mut self,
        tables: &mut Tables,
        vm: u32,
        batch: Batch,
        packed: &[u8],
    ) -> Result<(), Malformed> {
        let vm = tables.vm(vm);
        let run = &tables[tables[vm].run];
        if run.began && run.lost_packets == 0 {
            return self.vm(vm).batch(tables, vm, batch, packed);
        }
        self.held.push_back((vm, batch, packed.into()));
        self.held_bytes += held_size(packed);
        self.release(tables, HELD_BYTES);
        Ok(())
    }

    /// Takes the oldest held batches, until no more than `limit` bytes of them are left.
    fn release(&mut self, tables: &mut Tables, limit: usize) {
        while let Some((vm, batch, packed)) = self.held.pop_front_if(|_| self.held_bytes > limit) {
            self.held_bytes -= held_size(&packed);
            if self.vm(vm).batch(tables, vm, batch, &packed).is_err() {
                let run = tables[vm].run;
                tables.runs[run.index()].lost_packets += 1;
            }
        }
    }

    fn vm(&mut self, vm: VmId) -> &mut VmSampling {
        while self.vms.len() <= vm.index() {
            self.vms.push(VmSampling { join: Join::new(&self.options), ..VmSampling::default() });
        }
        &mut self.vms[vm.index()]
    }

    pub(crate) fn finish(mut self, mut tables: Tables) -> Profile {
        self.release(&mut tables, 0);
        for (at, vm) in tables.vms.iter().enumerate() {
            self.vm(VmId::at(at)).buckets.add(Bucket::Missed, vm.losses.ticks);
        }
        self.set_periods(&mut tables);
        let mut totals = Totals::new(tables);
        for (at, mut sampling) in self.vms.into_iter().enumerate() {
            let vm = VmId::at(at);
            if totals.tables()[vm].selected {
                sampling.finish(totals.tables(), vm);
                totals.add(vm, sampling);
            }
        }
        totals.finish()
    }

    fn set_periods(&self, tables: &mut Tables) {
        let mut taken_and_late = vec![(0.0, 0.0); tables.runs.len()];
        for (sampling, vm) in self.vms.iter().zip(&tables.vms) {
            let states = sampling.buckets.states(0, false);
            let (taken, late) = &mut taken_and_late[vm.run.index()];
            *taken += states.total().samples as f64;
            *late += states.missed.saturating_sub(sampling.stopped) as f64;
        }
        for (run, (taken, late)) in tables.runs.iter_mut().zip(taken_and_late) {
            let Some(hz @ 1..) = run.hz else { continue };
            let stretch = if taken > 0.0 { (taken + late) / taken } else { 1.0 };
            run.period = (stretch * NANOS / f64::from(hz)).round() as u64;
        }
    }
}

impl VmSampling {
    fn batch(
        &mut self,
        tables: &mut Tables,
        vm: VmId,
        batch: Batch,
        packed: &[u8],
    ) -> Result<(), Malformed> {
        match batch {
            Batch::Ticks { first } => self.ticks(tables, vm, first, packed),
            Batch::Walks => self.walks(tables, vm, packed),
        }
    }

    fn walks(&mut self, tables: &mut Tables, vm: VmId, packed: &[u8]) -> Result<(), Malformed> {
        let mut reader = WalkReader::new(packed);
        while let Some((walk, kept)) = reader.read()? {
            self.join.walk(tables, vm, walk, kept);
        }
        Ok(())
    }

    fn ticks(
        &mut self,
        tables: &mut Tables,
        vm: VmId,
        first: u64,
        packed: &[u8],
    ) -> Result<(), Malformed> {
        let late = tables[tables[vm].run].hz.map_or(u64::MAX, |hz| (f64::from(hz) * LATE) as u64);
        self.join.begin_ticks();
        for (index, tick) in (0..).zip(TickReader::new(packed)) {
            let tick = tick?;
            let (location, state) = (tick.spot.location(), tick.spot.state());
            let in_code = location >= Sample::MIN_LOCATION as u64;
            let site = if in_code { tables.resolve(vm, location, tick.epoch).0 } else { None };
            let opcode =
                site.and_then(|site| tables[site.block].opcode_at(site.offset, tick.epoch));
            let waiting = self.buckets.tick(&tick, opcode);
            if tick.missed > late {
                self.stopped = self.stopped.saturating_add(tick.missed);
            }
            let (running, moment) = (tick.spot != Spot::IDLE, self.moments.len() as u32);
            if let Some(stacks) = &mut self.join.ledger.timeline {
                stacks.push(Stack::EMPTY);
                let time = self.moments.last().map_or(0, |last| last.time).max(tick.time);
                let (state, flag) = (running.then_some(state), tick.flags.bucket());
                self.moments.push(Moment { time, stack: None, state, waiting, flag });
            }
            let leaf =
                Leaf { site, line: self.join.line(tables, site), state, waiting, callers: None };
            let ticks = Ticks { leaf, number: first.wrapping_add(index), count: 1, moment };
            match (site, location, state) {
                _ if !running => {}
                (Some(_), ..) | (_, 0, State::Host | State::Helper) => self.join.tick(ticks),
                _ => self.join.ledger.unknown(ticks),
            }
        }
        Ok(())
    }

    /// Gives every running tick a stack.
    fn finish(&mut self, tables: &Tables, vm: VmId) {
        self.join.finish();
        let join = &mut self.join;
        let tallied = |site, line, state, count| {
            let leaf = Leaf { site, line, state, waiting: false, callers: None };
            Ticks { leaf, number: 0, count, moment: u32::MAX }
        };
        for (&(code, offset, state), &count) in &self.instructions {
            let site = tables.block(vm, code).map(|block| Site { block, offset });
            let ticks = tallied(site, join.line(tables, site), state, count);
            if site.is_some() {
                join.ledger.make_do(ticks, Stack::EMPTY);
            } else {
                join.ledger.unknown(ticks);
                self.buckets.add(Bucket::Unattributed, count);
            }
        }
        // A sender that counts by itself may tell the state of more ticks than it tells the place of.
        let states = self.buckets.states(0, false);
        let placed =
            |part: fn(Hits) -> u64| join.ledger.stacks.entries.iter().map(|it| part(it.hits)).sum();
        let in_code = placed(|it| it.all - it.helper - it.host);
        for (state, all, placed) in [
            (State::Interpreter, states.interpreter + states.jit, in_code),
            (State::Helper, states.helper, placed(|it| it.helper)),
            (State::Host, states.host, placed(|it| it.host)),
        ] {
            join.ledger.unknown(tallied(None, 0, state, all.samples.saturating_sub(placed)));
        }
    }
}
