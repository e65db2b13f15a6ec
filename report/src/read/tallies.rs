//! Takes in the ticks that a sender, such as a small firmware, has counted itself.
//!
//! It counts them by state, by opcode, by flag and by instruction, each apart from the others.

use std::collections::BTreeMap;

use opscope_format::State;
use opscope_format::record::Bucket;
use rustc_hash::FxHashMap;

use super::join::Joining;
use crate::model::tables::{Placeholder, Site, VmId};
use crate::model::time::{Context, Stack, Weight};

/// The tallies of one VM, kept until its run ends since their code may be defined after them.
#[derive(Default)]
pub(super) struct Tallies {
    /// By state, or `None` for idle.
    states: FxHashMap<Option<State>, u64>,
    opcodes: FxHashMap<(u32, State), u64>,
    flags: BTreeMap<u8, u64>,
    /// By code number and offset.
    instructions: FxHashMap<(u64, u32, State), u64>,
    unattributed: u64,
    pub(super) missed: u64,
}

impl Tallies {
    pub(super) fn add(&mut self, bucket: Bucket, ticks: u32) {
        *match bucket {
            Bucket::Idle => self.states.entry(None).or_default(),
            Bucket::State(state) => self.states.entry(Some(state)).or_default(),
            Bucket::Opcode(opcode) => self.opcodes.entry((opcode, State::Interpreter)).or_default(),
            Bucket::Helper(opcode) => self.opcodes.entry((opcode, State::Helper)).or_default(),
            Bucket::Flag(flag @ ..=32) => self.flags.entry(flag).or_default(),
            Bucket::Flag(_) => return,
            Bucket::Instruction { code, offset, state } => {
                self.instructions.entry((code, offset, state)).or_default()
            }
            Bucket::Unattributed => &mut self.unattributed,
            Bucket::Missed => &mut self.missed,
        } += u64::from(ticks);
    }

    /// How many ticks were taken.
    pub(super) fn taken(&self) -> u64 {
        self.states.values().sum()
    }

    /// Adds them to the profile, and gives every running tick a stack.
    pub(super) fn finish(self, vm: VmId, out: &mut Joining<'_>) {
        let weight = |ticks| Weight::in_periods(ticks, 1);
        let context = |out: &mut Joining<'_>, state| {
            out.gathering.context_id(out.tables, Context::tallied(vm, Some(state)))
        };
        // Interpreted and compiled code may be told apart in one kind of tally and not in another.
        let coarse = |state| if state == State::Jit { State::Interpreter } else { state };
        let (mut unplaced, mut unattributed) = (FxHashMap::<_, u64>::default(), self.unattributed);
        for (state, ticks) in self.states {
            out.gathering.count(out.tables, (vm, state), weight(ticks), Weight::ZERO);
            state.inspect(|&state| *unplaced.entry(coarse(state)).or_default() += ticks);
        }
        for ((opcode, state), ticks) in self.opcodes {
            let context = context(out, state);
            out.gathering.place(context, None, Some(opcode), weight(ticks));
        }
        let unknown = out.placeholder(Stack::EMPTY, Placeholder::Unknown);
        for ((code, offset, state), ticks) in self.instructions {
            let (context, block) = (context(out, state), out.tables.block(vm, code));
            let frame = block.map(|block| out.frame(Site { block, offset }));
            let stack = frame.map_or(unknown, |it| out.under(Stack::EMPTY, Some(it), state));
            out.gathering.place(
                context,
                frame.map(|it| (it.function, offset)),
                None,
                weight(ticks),
            );
            out.gathering.end_in(context, stack, weight(ticks));
            unattributed += if frame.is_none() { ticks } else { 0 };
            unplaced.entry(coarse(state)).and_modify(|left| *left = left.saturating_sub(ticks));
        }
        // A sender may tell the state of more ticks than it tells the place of.
        for (state, ticks) in unplaced.into_iter().filter(|&(_, ticks)| ticks != 0) {
            let context = context(out, state);
            out.gathering.end_in(context, unknown, weight(ticks));
        }
        out.gathering.count(out.tables, (vm, None), Weight::ZERO, weight(unattributed));
        let facts = out.gathering.vm(vm);
        (facts.tallies, facts.tallied_flags) = (true, self.flags.into_iter().collect());
    }
}
