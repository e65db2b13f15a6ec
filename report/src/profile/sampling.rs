//! Takes in each VM's ticks, walks and tallies.

use std::collections::VecDeque;

use opscope_format::record::{Bucket, Record};
use opscope_format::{
    Answer, AnswerReader, Malformed, Spot, State, Status, TickReader, Ticked, WalkReader, Walked,
};
use rustc_hash::FxHashMap;

use super::backlog::{Leaf, Ticks};
use super::buckets::Buckets;
use super::join::Join;
use super::shared::{Cursor, SharedStacks};
use super::stacks::Stack;
use super::totals::Totals;
use super::{Charge, Moment, Profile, Weight};
use crate::Options;
use crate::tables::{RunId, Site, Tables, VmId};

const NANOS: f64 = 1e9;

/// The longest run of missed ticks, in seconds, that is taken for a late sampler. The samples
/// around it stand for that time too. A longer one is a stopped process, and no sample's time.
const LATE: f64 = 0.1;

/// How much of a run's ticks and walks may wait for repeated definitions: minutes of a serial line.
const HELD_BYTES: usize = 4 << 20;

/// The most base periods in a recording, which keeps every sum of them from overflowing. It is
/// over a thousand years of 10,000 VMs at 10 kHz.
const MAX_PERIODS: u64 = 1 << 62;

/// The samples of a recording that is being read.
pub(crate) struct Sampling {
    options: Options,
    vms: Vec<VmSampling>,
    held: VecDeque<(VmId, Batch, Box<[u8]>)>,
    held_bytes: usize,
    /// The stacks of the segment being read, and its run.
    shared: SharedStacks,
    shared_run: RunId,
    /// How many more base periods the recording may have.
    periods_left: u64,
}

/// Which record a batch of version 1 is from. Only those are held back, since only a serial line
/// sends definitions after the ticks in them.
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
    /// The timeline, without its stacks, and with times in base periods.
    pub(super) moments: Vec<Moment>,
    /// The missed ticks that were in long gaps.
    stopped: u64,
    /// Tallies by code number and offset, whose definitions may come after them.
    instructions: FxHashMap<(u64, u32, State), u64>,
}

impl Sampling {
    pub(crate) fn new(options: &Options) -> Self {
        let (vms, held, held_bytes, shared, shared_run) = Default::default();
        Self {
            options: options.clone(),
            vms,
            held,
            held_bytes,
            shared,
            shared_run,
            periods_left: MAX_PERIODS,
        }
    }

    pub(crate) fn record(
        &mut self,
        tables: &mut Tables,
        record: &Record<'_>,
    ) -> Result<(), Malformed> {
        let run = tables.current_run();
        if std::mem::replace(&mut self.shared_run, run) != run
            || matches!(record, Record::Segment(_))
        {
            self.shared = SharedStacks::default();
        }
        match record {
            Record::Samples(samples) => {
                let vm = tables.vm(samples.vm);
                self.ticks(tables, vm, samples.first, TickReader::samples(samples.packed.0))?;
            }
            Record::Stacks(stacks) => self.shared.define(*stacks)?,
            Record::StackWalks(walks) => {
                let vm = tables.vm(walks.vm);
                self.answers(tables, vm, walks.packed.0)?;
            }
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
                    bucket => vm.buckets.add(bucket, Weight::in_periods(ticks, 1)),
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Takes a batch, or holds it back while its run lacks packets: the definitions in those may
    /// yet be repeated, and epochs make a late look-up as right as a prompt one.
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
            return self.read_batch(tables, vm, batch, packed);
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
            if self.read_batch(tables, vm, batch, &packed).is_err() {
                let run = tables[vm].run;
                tables.runs[run.index()].lost_packets += 1;
            }
        }
    }

    fn read_batch(
        &mut self,
        tables: &mut Tables,
        vm: VmId,
        batch: Batch,
        packed: &[u8],
    ) -> Result<(), Malformed> {
        match batch {
            Batch::Ticks { first } => self.ticks(tables, vm, first, TickReader::new(packed)),
            Batch::Walks => {
                let (join, mut reader) = (&mut self.vm(vm).join, WalkReader::new(packed));
                while let Some((walk, kept)) = reader.read()? {
                    join.walk(tables, vm, walk, kept);
                }
                Ok(())
            }
        }
    }

    /// Takes in walks with shared stacks. The ticks of a walk whose stack is lost get no callers.
    fn answers(&mut self, tables: &mut Tables, vm: VmId, packed: &[u8]) -> Result<(), Malformed> {
        self.vm(vm).join.walked = true;
        let (join, mut cursor) = (&mut self.vms[vm.index()].join, Cursor::default());
        for answer in AnswerReader::new(packed) {
            let Answer { first, ticks, epoch, stack } = answer?;
            if let Some(kept) = cursor.go_to(&self.shared, stack) {
                let walk = Walked { first, ticks, epoch, cut: false, frames: &cursor.frames };
                join.walk(tables, vm, walk, kept);
            }
        }
        Ok(())
    }

    /// Takes in ticks, the first of which has this `number`.
    fn ticks(
        &mut self,
        tables: &mut Tables,
        vm: VmId,
        mut number: u64,
        ticks: TickReader<'_>,
    ) -> Result<(), Malformed> {
        let late = tables[tables[vm].run].rate().map_or(u64::MAX, |rate| (rate * LATE) as u64);
        self.vm(vm).join.begin_ticks();
        let sampling = &mut self.vms[vm.index()];
        for tick in ticks {
            let tick = tick?;
            let periods = Weight::in_periods(tick.count, tick.period).nanos;
            self.periods_left = self.periods_left.checked_sub(periods).ok_or(Malformed)?;
            if tick.missed > late {
                sampling.stopped = sampling.stopped.saturating_add(tick.missed);
            }
            sampling.tick(tables, vm, number, &tick);
            number = number.wrapping_add(tick.count);
        }
        Ok(())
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
            self.vm(VmId::at(at)).buckets.miss(vm.losses.ticks);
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
            let states = sampling.buckets.states;
            let (taken, late) = &mut taken_and_late[vm.run.index()];
            *taken += states.total().nanos as f64;
            *late += states.missed.saturating_sub(sampling.stopped) as f64;
        }
        for (run, (taken, late)) in tables.runs.iter_mut().zip(taken_and_late) {
            let Some(rate) = run.rate() else { continue };
            let stretch = if taken > 0.0 { (taken + late) / taken } else { 1.0 };
            run.period = (stretch * NANOS / rate).round() as u64;
        }
    }
}

impl VmSampling {
    #[inline]
    fn tick(&mut self, tables: &mut Tables, vm: VmId, first: u64, tick: &Ticked) {
        let Ticked { spot, epoch, period, count, .. } = *tick;
        let (location, state, running) = (spot.location(), spot.state(), spot != Spot::IDLE);
        let in_code = location >= Spot::MIN_LOCATION;
        let site = if in_code { tables.resolve(vm, location, epoch).0 } else { None };
        let opcode = site.and_then(|site| tables[site.block].opcode_at(site.offset, epoch));
        self.buckets.tick(tick, opcode);
        let status = if running { tick.status } else { Status::Unknown };
        let moment = self.moments.len() as u32;
        if self.join.ledger.timeline.is_some() {
            self.moments.push(Moment {
                time: tick.time,
                count,
                period,
                stack: None,
                state: running.then_some(state),
                status,
                flag: tick.flags.bucket(),
                labels: tables.label_set(tick.labels),
            });
        }
        let leaf =
            Leaf { site, line: self.join.line(tables, site), state, status, period, callers: None };
        let ticks = Ticks { leaf, first, last: first.saturating_add(count - 1), count, moment };
        match (site, location, state) {
            _ if !running => {}
            (Some(_), ..) | (_, 0, State::Host | State::Helper) => self.join.tick(ticks),
            _ => self.join.ledger.unknown(ticks),
        }
    }

    /// Gives every running tick a stack.
    fn finish(&mut self, tables: &Tables, vm: VmId) {
        self.join.finish();
        let join = &mut self.join;
        let tallied = |site, line, state, count| {
            let leaf =
                Leaf { site, line, state, status: Status::Unknown, period: 1, callers: None };
            Ticks { leaf, first: 0, last: 0, count, moment: u32::MAX }
        };
        for (&(code, offset, state), &count) in &self.instructions {
            let site = tables.block(vm, code).map(|block| Site { block, offset });
            let ticks = tallied(site, join.line(tables, site), state, count);
            if site.is_some() {
                join.ledger.make_do(ticks, Stack::EMPTY);
            } else {
                join.ledger.unknown(ticks);
                self.buckets.add(Bucket::Unattributed, Weight::in_periods(count, 1));
            }
        }
        // A sender that counts by itself may tell the state of more ticks than it tells the place
        // of.
        let (states, mut placed) = (self.buckets.states, Charge::default());
        for own in join.ledger.stacks.entries.iter().filter_map(|entry| entry.own.as_deref()) {
            placed += *own;
        }
        for (state, all, placed) in [
            (
                State::Interpreter,
                states.interpreter + states.jit,
                placed.all - placed.helper - placed.host,
            ),
            (State::Helper, states.helper, placed.helper),
            (State::Host, states.host, placed.host),
        ] {
            join.ledger.unknown(tallied(None, 0, state, (all - placed).samples));
        }
    }
}
