//! Where one VM's ticks end up: each at a stack, at an instruction and in the timeline.

use opscope_format::State;
use rustc_hash::FxHashMap;

use super::backlog::{Leaf, Ticks};
use super::stacks::{Frame, Stack, Stacks};
use super::{Charge, Weight};
use crate::tables::Site;

#[derive(Debug, Default)]
pub(super) struct Ledger {
    pub(super) stacks: Stacks,
    /// In base periods.
    pub(super) instructions: FxHashMap<Site, Charge>,
    /// The stacks of the moments, in the order that they were settled, if there is a timeline.
    pub(super) timeline: Option<Vec<Settled>>,
}

/// The stack of some ticks of a moment. Equal ticks in a row can have different walks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Settled {
    pub(super) moment: u32,
    first: u64,
    pub(super) count: u64,
    pub(super) stack: Stack,
}

impl Ledger {
    /// Charges ticks, given what a walk showed for their need.
    #[inline]
    pub(super) fn serve(&mut self, ticks: Ticks, shown: Stack) {
        let stack = match (ticks.leaf.state, ticks.leaf.site) {
            (State::Interpreter | State::Jit, Some(site)) => {
                self.stacks.push(shown, Frame::Code(site.block, ticks.leaf.line))
            }
            _ => shown,
        };
        self.charge(ticks, stack);
    }

    /// Charges ticks whose need no walk meets, to their leaf under `callers`.
    pub(super) fn make_do(&mut self, ticks: Ticks, callers: Stack) {
        let mut stack = Stack::EMPTY;
        if let Some(site) = ticks.leaf.site {
            stack = self.stacks.push(callers, Frame::Code(site.block, ticks.leaf.line));
        }
        if ticks.leaf.state == State::Host {
            stack = self.stacks.push(stack, Frame::SomeNative);
        }
        if stack == Stack::EMPTY {
            return self.unknown(ticks);
        }
        self.charge(ticks, stack);
    }

    /// Charges ticks whose code is not known.
    pub(super) fn unknown(&mut self, ticks: Ticks) {
        let stack = self.stacks.push(Stack::EMPTY, Frame::Unknown);
        self.charge(ticks, stack);
    }

    #[inline]
    fn charge(&mut self, ticks: Ticks, stack: Stack) {
        let Ticks { leaf: Leaf { site, state, status, period, .. }, first, count, moment, .. } =
            ticks;
        let weight = Weight::in_periods(count, period);
        if let Some(at) = stack.index() {
            self.stacks.entries[at].own.get_or_insert_default().add(state, status, weight);
        }
        if let Some(site) = site {
            self.instructions.entry(site).or_default().add(state, status, weight);
        }
        if let Some(timeline) = &mut self.timeline {
            timeline.push(Settled { moment, first, count, stack });
        }
    }
}
