//! Each sample of a VM, in the order that they were taken.

use opscope_format::{State, Status};

use super::samples::{Context, ContextId};
use super::{NodeId, Stack};
use crate::model::tables::{LabelSetId, Tables, VmId};

/// The samples of one VM, in order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Timeline {
    /// The VM.
    pub vm: VmId,
    /// Its samples.
    pub moments: Vec<Moment>,
    /// If there were too many samples to keep apart, the nanoseconds within which their order is lost.
    pub grain: Option<u64>,
}

/// One sample, or several equal ones in a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Moment {
    /// The time of the first, in nanoseconds since its run began, to within two of its periods or the
    /// [grain](Timeline::grain). It never goes back.
    pub time: u64,
    /// How many samples it is, one period apart.
    pub count: u64,
    /// How many of its run's [base periods](crate::tables::Run::period) each of them stands for.
    pub period: u32,
    /// Its stack, or `None` if the VM was idle.
    pub stack: Option<NodeId>,
    /// The VM's state, or `None` if it was idle.
    pub state: Option<State>,
    /// The status of the VM's thread.
    pub status: Status,
    /// The highest flag that was set, or 0 for none.
    pub flag: u8,
    /// Its labels.
    pub labels: Option<LabelSetId>,
}

/// A [`Moment`] while the recording is read. They come in the order that their stacks are settled.
#[derive(Clone, Copy, Debug)]
pub(super) struct Settled {
    /// The number of its first tick, and that tick's time in base periods.
    pub(super) number: u64,
    pub(super) time: u64,
    pub(super) count: u64,
    pub(super) period: u32,
    pub(super) context: ContextId,
    pub(super) stack: Stack,
}

impl Settled {
    /// Its length in base periods.
    fn length(&self) -> u64 {
        self.count.saturating_mul(self.period.into())
    }
}

/// The samples of all VMs while the recording is read.
///
/// Once there are too many, the equal samples in each interval of time become one entry. That keeps
/// every total, and loses the order within an interval.
pub(super) struct Log {
    settled: Vec<Settled>,
    /// How many of the first have kept stacks, and not recent ones.
    moved: usize,
    /// The length of an interval in base periods, once there are intervals.
    grain: Option<u64>,
    /// The number of entries at which they are merged.
    limit: usize,
}

impl Log {
    /// About as many samples as a viewer shows without trouble.
    const ENTRIES: usize = 1 << 20;
    /// Intervals grow no longer once all the samples would fill only this many.
    const FEWEST_INTERVALS: u64 = 512;

    pub(super) fn new() -> Self {
        Self { settled: Vec::new(), moved: 0, grain: None, limit: Self::ENTRIES }
    }

    #[inline]
    pub(super) fn push(&mut self, settled: Settled) {
        self.settled.push(settled);
    }

    /// Whether it is time to call [`Log::move_recent`].
    #[inline]
    pub(super) fn is_full(&self) -> bool {
        self.settled.len() >= self.limit
    }

    /// Gives the entries with recent stacks the kept `copies` of those, and makes room.
    pub(super) fn move_recent(&mut self, copies: &[Stack]) {
        self.settled[self.moved..].iter_mut().for_each(|it| it.stack = copies[it.stack.index()]);
        if self.is_full() {
            let periods: u64 = self.settled.iter().map(Settled::length).sum();
            let mut grain = self.grain.unwrap_or(16);
            while self.merge(grain) > Self::ENTRIES / 4 * 3
                && grain < periods / Self::FEWEST_INTERVALS
            {
                grain *= 2;
            }
            self.limit = Self::ENTRIES.max(self.settled.len() / 3 * 4);
        }
        self.moved = self.settled.len();
    }

    /// Gives all entries the `copies` of their stacks in a pruned tree.
    pub(super) fn prune(&mut self, copies: &[Stack]) {
        self.settled.iter_mut().for_each(|it| it.stack = copies[it.stack.index()]);
    }

    /// Makes one entry of the equal ones in each interval, and returns how many are left.
    fn merge(&mut self, grain: u64) -> usize {
        let key = |it: &Settled| (it.time / grain, it.context, it.stack, it.period);
        self.settled.sort_unstable_by_key(key);
        self.settled.dedup_by(|next, kept| {
            let is_equal = key(next) == key(kept);
            if is_equal {
                (kept.number, kept.time) = (kept.number.min(next.number), kept.time.min(next.time));
                kept.count += next.count;
            }
            is_equal
        });
        self.grain = Some(grain);
        self.settled.len()
    }

    /// The timeline of each VM that has samples.
    pub(super) fn finish(
        mut self,
        tables: &Tables,
        context: impl Fn(ContextId) -> Context,
    ) -> Vec<Timeline> {
        let grain = self.grain.inspect(|&grain| _ = self.merge(grain));
        self.settled.sort_unstable_by_key(|it| {
            // In an interval, each flag and label stays in one piece, and what outlasts it comes last.
            let Context { vm, flag, labels, .. } = context(it.context);
            (vm, grain.map(|grain| (it.time / grain, it.length() > grain, flag, labels)), it.number)
        });
        let of_vms = self.settled.chunk_by(|a, b| context(a.context).vm == context(b.context).vm);
        of_vms.map(|settled| timeline(tables, settled, grain, &context)).collect()
    }
}

/// Lays out one VM's entries, in order. Those of an interval follow one another from its first tick.
fn timeline(
    tables: &Tables,
    settled: &[Settled],
    grain: Option<u64>,
    context: impl Fn(ContextId) -> Context,
) -> Timeline {
    let vm = context(settled[0].context).vm;
    let run = &tables[tables[vm].run];
    let (mut moments, mut latest) = (Vec::with_capacity(settled.len()), 0);
    for interval in settled.chunk_by(|a, b| grain.is_some_and(|it| a.time / it == b.time / it)) {
        // A tick's time may step back a little in the recording.
        let mut next = interval.iter().map(|it| it.time).min().unwrap_or(0).max(latest);
        for entry @ &Settled { count, period, stack, .. } in interval {
            let Context { state, status, flag, labels, .. } = context(entry.context);
            let (time, stack, flag) = (run.time_of(next), stack.node(), flag.unwrap_or(0));
            moments.push(Moment { time, count, period, stack, state, status, flag, labels });
            next = next.saturating_add(entry.length());
            latest = next - u64::from(period);
        }
    }
    Timeline { vm, moments, grain: grain.map(|grain| run.time_of(grain)) }
}
