//! The stacks that the walks of one segment refer to by number.

use std::ops::RangeInclusive;

use opscope_format::record::Stacks;
use opscope_format::{Malformed, SharedStack, Spot, StackReader};

/// An index into [`SharedStacks::nodes`].
type Index = u32;

#[derive(Clone, Copy)]
struct Node {
    caller: Option<Index>,
    spot: Spot,
    /// How many frames are further out.
    depth: u16,
}

/// The stacks whose definitions, and those of all their callers, have been read.
#[derive(Default)]
pub(super) struct SharedStacks {
    /// By rising number.
    nodes: Vec<Node>,
    /// The numbers of consecutive nodes, and the index of the first. Only damage makes a second range.
    ranges: Vec<(RangeInclusive<u32>, Index)>,
}

impl SharedStacks {
    pub(super) fn clear(&mut self) {
        self.nodes.clear();
        self.ranges.clear();
    }

    pub(super) fn define(&mut self, record: Stacks<'_>) -> Result<(), Malformed> {
        for stack in StackReader::new(record) {
            let SharedStack { number, caller, spot } = stack?;
            let highest = self.ranges.last().map_or(0, |(numbers, _)| *numbers.end());
            let Some(caller) = self.find(caller).filter(|_| number > highest) else { continue };
            let depth = self.frames(caller);
            if depth == SharedStack::MAX_FRAMES {
                return Err(Malformed);
            }
            match self.ranges.last_mut() {
                Some((numbers, _)) if number == highest + 1 => *numbers = *numbers.start()..=number,
                _ => self.ranges.push((number..=number, self.nodes.len() as Index)),
            }
            self.nodes.push(Node { caller, spot, depth: depth as u16 });
        }
        Ok(())
    }

    /// The innermost node of a stack, which the empty one lacks, or `None` if the stack is lost.
    #[inline]
    fn find(&self, number: u32) -> Option<Option<Index>> {
        if number == 0 {
            return Some(None);
        }
        let (numbers, first) =
            self.ranges.get(self.ranges.partition_point(|it| *it.0.end() < number))?;
        number.checked_sub(*numbers.start()).map(|offset| Some(first + offset))
    }

    fn frames(&self, innermost: Option<Index>) -> usize {
        innermost.map_or(0, |at| usize::from(self.nodes[at as usize].depth) + 1)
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
        while let Some(Node { caller, spot, depth }) = next.map(|at| stacks.nodes[at as usize])
            && let depth = usize::from(depth)
            && self.path[depth] != next
        {
            (self.path[depth], self.frames[depth]) = (next, spot);
            next = caller;
        }
        Some(stacks.frames(next))
    }
}
