//! The selected samples of a recording, in cells that every row is a sum of.

use opscope_format::{State, Status};
use rustc_hash::FxHashMap;

use super::cells::Cells;
use super::stacks::{Stack, Stacks};
use super::totals::Subject;
use super::{Settings, Stall, Timeline, Total, Weight};
use crate::model::tables::{FunctionId, LabelSetId, RunId, VmId};

/// All that is known of a sample but its code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Context {
    pub(crate) vm: VmId,
    /// Its slice of time, or 0 if there are no slices.
    pub(crate) slice: u16,
    /// `None` if the VM was idle.
    pub(crate) state: Option<State>,
    pub(crate) status: Status,
    /// The highest flag that was set, or 0. It is `None` for ticks that the sender counted itself, which
    /// have no slice or labels either; their flags are in [`VmFacts::tallied_flags`].
    pub(crate) flag: Option<u8>,
    pub(crate) labels: Option<LabelSetId>,
}

impl Context {
    /// The context of ticks that the sender counted itself.
    pub(crate) fn tallied(vm: VmId, state: Option<State>) -> Self {
        Self { vm, slice: 0, state, status: Status::Unknown, flag: None, labels: None }
    }
}

/// An index into [`Samples::contexts`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ContextId(pub(super) u32);

impl ContextId {
    #[inline]
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

/// The samples in one context.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ContextCell {
    pub(crate) context: Context,
    pub(crate) weight: Weight,
    /// The base periods that they stand for, and those that were missed just before them.
    pub(crate) periods: u64,
    pub(crate) missed: u64,
    /// The part whose code is not known, and the part that has another moment's callers.
    pub(crate) unattributed: Weight,
    pub(crate) borrowed: Weight,
}

/// The instruction that samples found, as far as it is known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Place {
    /// Its function and offset.
    pub(crate) code: Option<(FunctionId, u32)>,
    /// The opcode that it had then, in its VM's space. Host samples have none.
    pub(crate) opcode: Option<u32>,
}

/// What is known of a VM's samples beside their cells.
#[derive(Clone, Debug, Default)]
pub(crate) struct VmFacts {
    /// Whether it gave call stacks.
    pub(crate) stacks: bool,
    /// Whether a sample is known to have been on a CPU, so that the recorder could tell.
    pub(crate) seen_running: bool,
    /// The start of its first sample and the end of its last, in nanoseconds.
    pub(crate) span: Option<(u64, u64)>,
    /// Whether its sender counted ticks itself, and how many of those each flag has.
    pub(crate) tallies: bool,
    pub(crate) tallied_flags: Vec<(u8, u64)>,
    /// The missed base periods that no sample follows.
    pub(crate) missed: u64,
}

/// The selected samples. Until their run ends, their weights are in base periods.
#[derive(Debug, Default)]
pub(crate) struct Samples {
    /// A context whose samples the filter leaves out is here too, with none.
    pub(crate) contexts: Vec<ContextCell>,
    /// The samples that are not idle. Each stack is also a [node](Stack::node) of the profile's tree.
    pub(crate) by_stack: Cells<Stack>,
    pub(crate) by_place: Cells<Place>,
    /// How often each VM set each label, as the set with that pair alone.
    pub(super) settings: FxHashMap<(VmId, LabelSetId), Settings>,
    /// The total time of each function, for each run.
    pub(crate) run_totals: Vec<(RunId, FunctionId, Total)>,
    /// The samples that a filter on functions has judged by a stack that lacks some frames.
    pub(crate) in_doubt: Weight,
    pub(crate) timelines: Vec<Timeline>,
    pub(super) stacks: Stacks,
    /// The function `[pruned]`, if any stack has it.
    pub(crate) pruned: Option<FunctionId>,
    pub(super) totals: FxHashMap<Subject, Total>,
    pub(super) stalls: Vec<Stall>,
    pub(super) vms: FxHashMap<VmId, VmFacts>,
}

impl Samples {
    pub(crate) fn context(&self, id: ContextId) -> Context {
        self.contexts[id.index()].context
    }

    /// The function that a stack ends in.
    pub(crate) fn function(&self, stack: Stack) -> FunctionId {
        self.stacks.link(stack).frame.function
    }

    /// The samples by context and stack, in a fixed order. Idle ones have no stack.
    #[cfg(any(feature = "firefox", feature = "pprof"))]
    pub(crate) fn cells(&self) -> impl Iterator<Item = (Context, Option<super::NodeId>, Weight)> {
        let running =
            self.by_stack.iter().map(|(id, stack, it)| (self.context(id), stack.node(), it));
        let idle = self.contexts.iter().filter(|it| it.context.state.is_none());
        running.chain(idle.map(|it| (it.context, None, it.weight))).filter(|it| !it.2.is_zero())
    }

    /// The innermost frame of a stack in the tree of all selected VMs, and the stack that called it.
    #[cfg(any(feature = "firefox", feature = "pprof"))]
    pub(crate) fn frame(&self, node: super::NodeId) -> (super::Frame, Option<super::NodeId>) {
        let link = self.stacks.link(node.into());
        (link.frame, link.caller.node())
    }

    pub(crate) fn vm(&self, vm: VmId) -> &VmFacts {
        static NONE: VmFacts = VmFacts {
            stacks: false,
            seen_running: false,
            span: None,
            tallies: false,
            tallied_flags: Vec::new(),
            missed: 0,
        };
        self.vms.get(&vm).unwrap_or(&NONE)
    }
}
