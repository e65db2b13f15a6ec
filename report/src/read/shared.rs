//! The stacks that the walks of one segment refer to by number.

use opscope_format::record::Stacks;
use opscope_format::{Malformed, SharedStack, Spot, StackReader};
use rustc_hash::FxHashMap;

/// An index into [`SharedStacks::nodes`].
type Index = usize;

#[derive(Clone, Copy)]
struct Node {
    caller: Option<Index>,
    spot: Spot,
    /// How many frames are further out.
    depth: usize,
}

/// The stacks whose definitions, and those of all their callers, have been read.
#[derive(Default)]
pub(super) struct SharedStacks {
    nodes: Vec<Node>,
    numbers: FxHashMap<u32, Index>,
}

impl SharedStacks {
    pub(super) fn clear(&mut self) {
        self.nodes.clear();
        self.numbers.clear();
    }

    pub(super) fn define(&mut self, record: Stacks<'_>) -> Result<(), Malformed> {
        for stack in StackReader::new(record) {
            let SharedStack { number, caller, spot } = stack?;
            let Some(caller) = self.find(caller) else {
                self.numbers.remove(&number);
                continue;
            };
            let depth = self.frames(caller);
            if depth == SharedStack::MAX_FRAMES {
                return Err(Malformed);
            }
            self.numbers.insert(number, self.nodes.len());
            self.nodes.push(Node { caller, spot, depth });
        }
        Ok(())
    }

    /// The innermost node of a stack, which the empty one lacks, or `None` if the stack is lost.
    fn find(&self, number: u32) -> Option<Option<Index>> {
        if number == 0 { Some(None) } else { self.numbers.get(&number).copied().map(Some) }
    }

    fn frames(&self, innermost: Option<Index>) -> usize {
        innermost.map_or(0, |at| self.nodes[at].depth + 1)
    }
}

/// The frames of one stack after another, outermost first.
#[derive(Default)]
pub(super) struct Cursor {
    pub(super) frames: Vec<Spot>,
    /// The node of each frame.
    path: Vec<Option<Index>>,
}

impl Cursor {
    /// Moves to the stack with this `number`, unless it is lost, and returns how many outer frames
    /// it shares with the stack before. It takes time for the other frames only.
    pub(super) fn go_to(&mut self, stacks: &SharedStacks, number: u32) -> Option<usize> {
        let mut next = stacks.find(number)?;
        self.path.resize(stacks.frames(next), None);
        self.frames.resize(self.path.len(), Spot::IDLE);
        while let Some(Node { caller, spot, depth }) = next.map(|at| stacks.nodes[at])
            && self.path[depth] != next
        {
            (self.path[depth], self.frames[depth]) = (next, spot);
            next = caller;
        }
        Some(stacks.frames(next))
    }
}
