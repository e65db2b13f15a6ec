//! The time of functions, lines and calls with all that they call. A sample counts once for each,
//! however often a recursion has it on the stack.

use rustc_hash::FxHashMap;

use super::stacks::{Frame, Stack, Stacks};
use super::{Total, Weight};
use crate::model::tables::FunctionId;

/// What a total is of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Subject {
    Function(FunctionId),
    Line(Frame),
    /// A caller and its callee.
    Call(FunctionId, FunctionId),
    /// The same, from one line of the caller.
    CallFrom(Frame, FunctionId),
}

#[derive(Debug, Default)]
pub(super) struct Totals {
    sums: Vec<Sum>,
    indexes: FxHashMap<Subject, u32>,
    /// The indexes of the sums that a frame adds to, by its caller's frame and its own. An outermost
    /// frame has no calls, and repeats its other two.
    of_frames: FxHashMap<(Option<Frame>, Frame), [u32; 4]>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Sum {
    total: Total,
    /// How often its subject is on the stack being visited.
    depth: u32,
}

impl Totals {
    /// Adds samples, given for each of `stacks` those that end in it or further in. A stack counts for
    /// a subject only if none of its callers does, which one depth-first pass tells.
    pub(super) fn add(&mut self, stacks: &Stacks, samples: &[Total]) {
        let mut first_callee = vec![Stack::EMPTY; stacks.len()];
        let mut next_sibling = vec![Stack::EMPTY; stacks.len()];
        for (stack, link) in stacks.iter().filter(|(it, _)| samples[it.index()].all != Weight::ZERO)
        {
            next_sibling[stack.index()] =
                std::mem::replace(&mut first_callee[link.caller.index()], stack);
        }
        let (mut next, mut path) = (first_callee[Stack::EMPTY.index()], Vec::new());
        loop {
            if next != Stack::EMPTY {
                let link = stacks.link(next);
                let caller = (link.caller != Stack::EMPTY).then(|| stacks.link(link.caller).frame);
                let indexes = self.indexes_of(caller, link.frame);
                for at in indexes {
                    let sum = &mut self.sums[at as usize];
                    if sum.depth == 0 {
                        sum.total += samples[next.index()];
                    }
                    sum.depth += 1;
                }
                path.push((next, indexes));
                next = first_callee[next.index()];
            } else if let Some((done, indexes)) = path.pop() {
                indexes.into_iter().for_each(|at| self.sums[at as usize].depth -= 1);
                next = next_sibling[done.index()];
            } else {
                return;
            }
        }
    }

    #[inline]
    fn indexes_of(&mut self, caller: Option<Frame>, frame: Frame) -> [u32; 4] {
        *self.of_frames.entry((caller, frame)).or_insert_with(|| {
            let own = [Subject::Function(frame.function), Subject::Line(frame)];
            let calls = caller.map_or(own, |caller| {
                let callee = frame.function;
                [Subject::Call(caller.function, callee), Subject::CallFrom(caller, callee)]
            });
            [own[0], own[1], calls[0], calls[1]].map(|subject| {
                *self.indexes.entry(subject).or_insert_with(|| {
                    self.sums.push(Sum::default());
                    self.sums.len() as u32 - 1
                })
            })
        })
    }

    pub(super) fn into_iter(self) -> impl Iterator<Item = (Subject, Total)> {
        self.indexes.into_iter().map(move |(subject, at)| (subject, self.sums[at as usize].total))
    }
}
