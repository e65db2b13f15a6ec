//! Takes in the ticks, walks and tallies of the run being read.

use std::collections::{BTreeMap, VecDeque};

use opscope_format::record::{Gap, LabelCounts, Lost, Record};
use opscope_format::{
    Answer, AnswerReader, CountReader, Malformed, Spot, State, Status, TickReader, Ticked,
    WalkReader, Walked,
};

use super::join::{Join, Joining};
use super::shared::{Cursor, SharedStacks};
use super::tallies::Tallies;
use crate::Options;
use crate::model::selection::Selection;
use crate::model::tables::{Placeholder, Run, Tables, VmId};
use crate::model::time::{Context, ContextId, Gathering, Leaf, Samples, Settings, Stack, Ticks};

const NANOS: f64 = 1e9;

/// The longest run of missed ticks, in seconds, that is taken for a late sampler. Samples
/// stand for that time too: those that cover it, or else all of the run's. A longer one is a stopped process, and no sample's time.
const LATE: f64 = 0.1;

/// By how many of its own periods the time of a tick may be off.
const JITTER: u64 = 2;

/// The most seconds between a tick and a walk that it borrows callers from.
const NEAR: f64 = 1.0;

/// How much of a run's ticks and walks may wait for later definitions: minutes of a serial line.
const HELD_BYTES: usize = 4 << 20;

/// The most base periods in a recording, which keeps every sum of them from overflowing. It is
/// over a thousand years of 10,000 VMs at 10 kHz.
const MAX_PERIODS: u64 = 1 << 62;

/// The samples of a recording that is being read.
pub(super) struct Sampling {
    gathering: Gathering,
    /// The VMs of the run being read.
    vms: BTreeMap<VmId, VmSampling>,
    held: VecDeque<(VmId, Batch, Box<[u8]>)>,
    held_bytes: usize,
    /// The stacks of the segment being read.
    shared: SharedStacks,
    /// How many more base periods the recording may have.
    periods_left: u64,
}

/// Which record a batch of version 1 is from. Only those are held back, since only a serial line
/// sends definitions after the ticks in them. Epochs make a late look-up as right as a prompt one.
#[derive(Clone, Copy)]
enum Batch {
    Ticks { first: u64 },
    Walks,
}

fn held_size(packed: &[u8]) -> usize {
    size_of::<(VmId, Batch, Box<[u8]>)>() + packed.len()
}

/// So many seconds in the base periods of `run`.
fn periods(run: &Run, seconds: f64) -> u64 {
    run.rate().map_or(u64::MAX, |rate| (rate * seconds) as u64)
}

/// One VM's ticks, as far as they are in the selected time. Times and lengths are in base periods.
#[derive(Default)]
struct VmSampling {
    join: Join,
    tallies: Option<Box<Tallies>>,
    /// The periods that have a tick, and those that a late sampler missed and no tick covers.
    taken: u64,
    late: u64,
    /// The missed periods that no tick follows.
    untold: u64,
    /// The start of the first tick and the time of the last.
    span: Option<(u64, u64)>,
    /// The period of the last tick.
    period: u32,
    /// The number of its latest stretch without waiting, and whether that goes on.
    stretch: u32,
    is_in_stretch: bool,
    /// The context of the last tick, which is most often the next one's too.
    context: Option<(Context, ContextId)>,
}

impl Sampling {
    pub(super) fn new(options: &Options, selection: Selection) -> Self {
        let (vms, held, held_bytes, shared) = Default::default();
        let gathering = Gathering::new(options, selection);
        Self { gathering, vms, held, held_bytes, shared, periods_left: MAX_PERIODS }
    }

    pub(super) fn record(
        &mut self,
        tables: &mut Tables,
        record: &Record<'_>,
    ) -> Result<(), Malformed> {
        match *record {
            Record::Segment(_) => self.shared.clear(),
            Record::Samples(samples) => {
                let vm = tables.vm(samples.vm);
                self.ticks(tables, vm, samples.first, TickReader::samples(samples.packed.0))?;
            }
            Record::Stacks(stacks) => self.shared.define(stacks)?,
            Record::StackWalks(walks) => {
                let vm = tables.vm(walks.vm);
                self.answers(tables, vm, walks.packed.0)?;
            }
            Record::Ticks(it) => {
                self.hold(tables, it.vm, Batch::Ticks { first: it.first }, it.packed.0)
            }
            Record::Walks(walks) => self.hold(tables, walks.vm, Batch::Walks, walks.packed.0),
            Record::LabelCounts(counts) => self.label_counts(tables, counts)?,
            Record::Tally(tally) => {
                let vm = self.vms.entry(tables.vm(tally.vm)).or_default();
                vm.tallies.get_or_insert_default().add(tally.bucket, tally.ticks);
            }
            Record::Gap(Gap { of, lost: Lost::Ticks, count }) => {
                let (vm, run) = (tables.vm(of), tables.current_run());
                if self
                    .gathering
                    .selection
                    .window(run)
                    .as_saved(&tables[run])
                    .contains(tables.time())
                {
                    let untold = &mut self.vms.entry(vm).or_default().untold;
                    *untold = untold.saturating_add(count);
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Takes in how often labels were set between the last flush and this one.
    fn label_counts(&mut self, tables: &mut Tables, it: LabelCounts<'_>) -> Result<(), Malformed> {
        let (vm, run, selection) =
            (tables.vm(it.vm), tables.current_run(), &self.gathering.selection);
        let window = selection.window(run).as_saved(&tables[run]);
        let is_inside = window.contains(it.time);
        let is_at_edge = window.has_edge_between(tables.time(), it.time);
        if !selection.has_vm(vm) || !is_inside && !is_at_edge {
            return Ok(());
        }
        for entry in CountReader::new(it.packed.0) {
            let (set, increase) = entry?;
            let [count, in_doubt] = [is_inside, is_at_edge].map(|it| if it { increase } else { 0 });
            if let Some(label) = tables.label_set(set) {
                self.gathering.set_label(vm, label, Settings { count, in_doubt });
            }
        }
        Ok(())
    }

    fn hold(&mut self, tables: &mut Tables, vm: u32, batch: Batch, packed: &[u8]) {
        self.held.push_back((tables.vm(vm), batch, packed.into()));
        self.held_bytes += held_size(packed);
        self.release(tables, HELD_BYTES);
    }

    /// Takes the oldest held batches, until no more than `limit` bytes of them are left.
    fn release(&mut self, tables: &mut Tables, limit: usize) {
        while let Some((vm, batch, packed)) = self.held.pop_front_if(|_| self.held_bytes > limit) {
            self.held_bytes -= held_size(&packed);
            let read = match batch {
                Batch::Ticks { first } => self.ticks(tables, vm, first, TickReader::new(&packed)),
                Batch::Walks => self.walks(tables, vm, &packed),
            };
            if read.is_err() {
                let run = tables[vm].run;
                tables.runs[run.index()].lost_packets += 1;
            }
        }
    }

    fn walks(&mut self, tables: &mut Tables, vm: VmId, packed: &[u8]) -> Result<(), Malformed> {
        let (mut reader, near) = (WalkReader::new(packed), periods(&tables[tables[vm].run], NEAR));
        while let Some((walk, kept)) = reader.read()? {
            let mut out = Joining { tables, gathering: &mut self.gathering, near };
            self.vms.entry(vm).or_default().join.walk(&mut out, vm, walk, kept);
            self.tidy(tables, near);
        }
        Ok(())
    }

    /// Takes in walks with shared stacks. The ticks of a walk whose stack is lost get no callers.
    fn answers(&mut self, tables: &mut Tables, vm: VmId, packed: &[u8]) -> Result<(), Malformed> {
        let (mut cursor, near) = (Cursor::default(), periods(&tables[tables[vm].run], NEAR));
        for answer in AnswerReader::new(packed) {
            let Answer { first, ticks, epoch, stack } = answer?;
            let join = &mut self.vms.entry(vm).or_default().join;
            join.walked = true;
            if join.waits_before(first.saturating_add(ticks))
                && let Some(kept) = cursor.go_to(&self.shared, stack)
            {
                let walk = Walked { first, ticks, epoch, cut: false, frames: &cursor.frames };
                join.walk(
                    &mut Joining { tables, gathering: &mut self.gathering, near },
                    vm,
                    walk,
                    kept,
                );
                self.tidy(tables, near);
            }
        }
        Ok(())
    }

    /// Keeps the stacks and the stretches that are in memory within bounds.
    #[inline]
    fn tidy(&mut self, tables: &mut Tables, near: u64) {
        let Self { gathering, vms, .. } = self;
        gathering.trim_stalls(|vm, stretch| {
            let VmSampling { join, is_in_stretch, .. } = &vms[&vm];
            stretch >= join.stretch && (*is_in_stretch || join.waits_before(u64::MAX))
        });
        if gathering.is_full() {
            // Ticks that are yet to be read may be a little older than the latest.
            let latest = vms.values().filter_map(|vm| vm.span).map(|(_, last)| last).max();
            let now = latest.unwrap_or(0).saturating_sub(near);
            let mut out = Joining { tables, gathering, near };
            vms.values_mut().for_each(|vm| vm.join.forget_before(&mut out, now));
            gathering.make_room(tables, |visit| {
                vms.values_mut().for_each(|vm| vm.join.visit_stacks(visit))
            });
        }
    }

    /// Takes in ticks, the first of which has this `number`.
    fn ticks(
        &mut self,
        tables: &mut Tables,
        vm: VmId,
        mut number: u64,
        ticks: TickReader<'_>,
    ) -> Result<(), Malformed> {
        let (run, selection) = (tables[vm].run, &self.gathering.selection);
        let (window, slices) = (selection.window(run).as_saved(&tables[run]), selection.slices);
        let ((earliest, latest), is_selected) = (window.ticks(), selection.has_vm(vm));
        let (late, near) = (periods(&tables[run], LATE), periods(&tables[run], NEAR));
        let sampling = self.vms.entry(vm).or_default();
        if !self.gathering.has_timeline() {
            sampling.join.unanswered.compact();
        }
        let mut out = Joining { tables, gathering: &mut self.gathering, near };
        sampling.join.give_up_on_walks(&mut out);
        // The slice of the last tick, and some times that are in it.
        let (mut slice, mut first, mut last) = (0, u64::MAX, u64::MAX);
        for tick in ticks {
            let mut tick = tick?;
            let periods = tick.count.saturating_mul(tick.period.into());
            self.periods_left = self.periods_left.checked_sub(periods).ok_or(Malformed)?;
            let next = number.wrapping_add(tick.count);
            let is_late = tick.missed <= late;
            if earliest != 0 {
                number = number.wrapping_add(take_up_to(&mut tick, earliest - 1).count);
                tick.missed =
                    tick.missed.min(tick.time.saturating_sub(earliest).max(tick.covered()));
            }
            while tick.count != 0 && tick.time <= latest {
                if let Some(slices) = slices.filter(|_| !(first..=last).contains(&tick.time)) {
                    (first, (slice, last)) = (tick.time, slices.find(window, tick.time));
                }
                let part = take_up_to(&mut tick, last.min(latest));
                let taken = part.count * u64::from(part.period);
                let uncovered = if is_late { part.missed - part.covered() } else { 0 };
                sampling.taken += taken;
                sampling.late = sampling.late.saturating_add(uncovered);
                if let Some(slices) = slices {
                    let counts = &mut out.tables.runs[run.index()].slice_ticks;
                    slices.count_ticks(counts, window, (slice, part.time), (taken, uncovered));
                }
                if is_selected {
                    sampling.tick(&mut out, (vm, slice), number, &part, late);
                }
                number = number.wrapping_add(part.count);
            }
            number = next;
        }
        self.tidy(tables, near);
        Ok(())
    }

    /// Adds the ticks that still wait of a VM whose process has ended, and forgets its walks.
    pub(super) fn depart(&mut self, tables: &mut Tables, vm: VmId) {
        let Some(sampling) = self.vms.get_mut(&vm) else { return };
        let (join, near) =
            (std::mem::take(&mut sampling.join), periods(&tables[tables[vm].run], NEAR));
        (sampling.join.walked, sampling.is_in_stretch) = (join.walked, false);
        join.finish(&mut Joining { tables, gathering: &mut self.gathering, near });
    }

    /// Gives the run's ticks that still wait their stacks, and the run its period.
    pub(super) fn end_run(&mut self, tables: &mut Tables) {
        self.release(tables, 0);
        self.shared.clear();
        let id = tables.current_run();
        let near = periods(&tables[id], NEAR);
        let (mut taken, mut late) = (0.0, 0.0);
        let tells_missed = !self.gathering.selection.filter.picks_samples();
        for (vm, sampling) in std::mem::take(&mut self.vms) {
            let tallied = sampling.tallies.as_ref().map_or((0, 0), |it| (it.taken(), it.missed));
            let untold = sampling.untold.saturating_add(tallied.1);
            taken += sampling.taken as f64 + tallied.0 as f64;
            late += sampling.late as f64 + untold as f64;
            if !self.gathering.selection.has_vm(vm) {
                continue;
            }
            let facts = self.gathering.vm(vm);
            facts.stacks = sampling.join.walked;
            facts.missed = if tells_missed { untold } else { 0 };
            facts.span =
                sampling.span.map(|it| (tables[id].time_of(it.0), tables[id].time_of(it.1)));
            let mut out = Joining { tables, gathering: &mut self.gathering, near };
            sampling.join.finish(&mut out);
            sampling.tallies.into_iter().for_each(|tallies| tallies.finish(vm, &mut out));
        }
        let run = &mut tables.runs[id.index()];
        let stretch = if taken > 0.0 { (taken + late) / taken } else { 1.0 };
        run.period = run.rate().map_or(0, |rate| (stretch * NANOS / rate).round() as u64);
        self.gathering.end_run(tables, id);
    }

    /// Whether any tick waits for a walk.
    pub(super) fn is_waiting(&self) -> bool {
        self.vms.values().any(|vm| vm.join.waits_before(u64::MAX))
    }

    pub(super) fn finish(self, tables: &Tables) -> (Selection, Samples) {
        self.gathering.finish(tables)
    }
}

/// Takes from equal ticks in a row those whose time is at most `last`.
#[inline]
fn take_up_to(tick: &mut Ticked, last: u64) -> Ticked {
    let count = match last.checked_sub(tick.time) {
        None => return Ticked { count: 0, ..*tick },
        Some(_) if tick.count == 1 => 1,
        Some(room) => tick.count.min((room / u64::from(tick.period)).saturating_add(1)),
    };
    let taken = Ticked { count, ..*tick };
    tick.time = tick.time.saturating_add(count * u64::from(tick.period));
    (tick.count, tick.missed) = (tick.count - count, 0);
    taken
}

impl VmSampling {
    /// Takes in ticks from the one with the number `first`. A gap of over `late` ends a stretch.
    #[inline]
    fn tick(
        &mut self,
        out: &mut Joining<'_>,
        (vm, slice): (VmId, u16),
        first: u64,
        tick: &Ticked,
        late: u64,
    ) {
        let Ticked { spot, epoch, period, count, missed, .. } = *tick;
        let (location, state) = (spot.location(), (spot != Spot::IDLE).then(|| spot.state()));
        let in_code = location >= Spot::MIN_LOCATION;
        let site = if in_code { out.tables.resolve(vm, location, epoch).0 } else { None };
        let opcode = site.and_then(|site| out.tables[site.block].opcode_at(site.offset, epoch));
        let status = if state.is_some() { tick.status } else { Status::Unknown };
        let (flag, labels) = (Some(tick.flags.bucket()), out.tables.label_set(tick.labels));
        let context = Context { vm, slice, state, status, flag, labels };
        let known = self.context.filter(|(last, _)| *last == context);
        let (_, context) = *self.context.insert(
            known.unwrap_or_else(|| (context, out.gathering.context_id(out.tables, context))),
        );

        let covered = tick.covered();
        let (start, last) =
            (tick.time.saturating_sub(u64::from(period) - covered), tick.last_time());
        let (earliest, before) = self.span.unwrap_or((start, start));
        self.span = Some((earliest, before.max(last)));
        let runs = state.is_some() && status != Status::Waiting;
        // A gap with no missed tick after it is a pause.
        let jitter = JITTER * (u64::from(period) + u64::from(self.period));
        let longest_gap = if missed == 0 { jitter } else { late.max(jitter) };
        if runs && !(self.is_in_stretch && start.saturating_sub(before) <= longest_gap) {
            self.stretch = self.stretch.wrapping_add(1);
        }
        (self.is_in_stretch, self.period) = (runs, period);

        let leaf = Leaf {
            context,
            code: site.map(|site| (site, out.frame(site))),
            opcode: opcode.filter(|_| state != Some(State::Host)),
            unattributed: state.is_some() && opcode.is_none() && location != 0,
            period,
            stretch: runs.then_some(self.stretch),
        };
        let numbers = (first, first.saturating_add(count - 1));
        let ticks = Ticks { leaf, numbers, times: (tick.time, last), count, missed, covered };
        let stack = match (site, location, state) {
            (.., None) => Stack::EMPTY,
            (Some(_), ..) | (_, 0, Some(State::Host | State::Helper)) => {
                return self.join.unanswered.ticks.push_back(ticks);
            }
            _ => out.placeholder(Stack::EMPTY, Placeholder::Unknown),
        };
        out.gathering.add(out.tables, &ticks, stack, false);
    }
}
