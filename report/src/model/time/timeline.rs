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
}

/// One sample, or several equal ones in a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Moment {
    /// The time of the first, in nanoseconds since its run began, to within two base periods. It
    /// never goes back.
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

/// The timeline of each VM that has samples.
pub(super) fn timelines(
    tables: &Tables,
    mut settled: Vec<Settled>,
    context: impl Fn(ContextId) -> Context,
) -> Vec<Timeline> {
    settled.sort_by_key(|it| (context(it.context).vm, it.number));
    let of_vms = settled.chunk_by(|a, b| context(a.context).vm == context(b.context).vm);
    let timelines = of_vms.map(|settled| {
        let (vm, mut latest) = (context(settled[0].context).vm, 0);
        let moments =
            settled.iter().map(|&Settled { time, count, period, stack, context: id, .. }| {
                // A tick's time may step back a little in the recording.
                let time = time.max(latest);
                latest = time.saturating_add((count - 1) * u64::from(period));
                let Context { state, status, flag, labels, .. } = context(id);
                let (time, stack) = (tables[tables[vm].run].time_of(time), stack.node());
                Moment {
                    time,
                    count,
                    period,
                    stack,
                    state,
                    status,
                    flag: flag.unwrap_or(0),
                    labels,
                }
            });
        Timeline { vm, moments: moments.collect() }
    });
    timelines.collect()
}
