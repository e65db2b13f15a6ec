//! Interned stacks, each of which is one frame on top of another stack.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHashMap;

use super::NodeId;
use crate::model::tables::FunctionId;

/// A function, and the line that is running or calling in it, or 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Frame {
    pub(crate) function: FunctionId,
    pub(crate) line: u32,
}

impl From<FunctionId> for Frame {
    fn from(function: FunctionId) -> Self {
        Self { function, line: 0 }
    }
}

impl Hash for Frame {
    /// One word, as this is hashed for every frame that is read.
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u64((self.function.index() as u64) << 32 | u64::from(self.line));
    }
}

/// One of some [`Stacks`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Stack(u32);

impl Stack {
    /// The stack with no frames.
    pub(crate) const EMPTY: Self = Self(0);

    /// Its index in a table that has an entry for each stack, the empty one first.
    #[inline]
    pub(super) fn index(self) -> usize {
        self.0 as usize
    }

    /// Its node in a tree that has all of these stacks.
    pub(crate) fn node(self) -> Option<NodeId> {
        self.0.checked_sub(1).map(NodeId)
    }
}

impl From<NodeId> for Stack {
    fn from(node: NodeId) -> Self {
        Self(node.0 + 1)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Link {
    pub(super) caller: Stack,
    pub(super) frame: Frame,
    /// The first stack that it led to. Most lead to one at most, which thus needs no hashing.
    first_callee: Stack,
}

#[derive(Debug)]
pub(super) struct Stacks {
    /// Each after its caller. The first stands for the empty stack.
    links: Vec<Link>,
    /// The stacks that are not their caller's first.
    known: FxHashMap<(Stack, Frame), Stack>,
}

impl Default for Stacks {
    fn default() -> Self {
        Self { links: vec![Link::default()], known: FxHashMap::default() }
    }
}

impl Stacks {
    /// How many there are, with the empty one.
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.links.len()
    }

    #[inline]
    pub(super) fn link(&self, stack: Stack) -> Link {
        self.links[stack.index()]
    }

    /// Those from the index `start` on but the empty one, each after its caller.
    pub(super) fn from(&self, start: usize) -> impl DoubleEndedIterator<Item = (Stack, Link)> {
        (start.max(1)..self.len()).map(|at| (Stack(at as u32), self.links[at]))
    }

    /// All but the empty one, each after its caller.
    pub(super) fn iter(&self) -> impl DoubleEndedIterator<Item = (Stack, Link)> {
        self.from(0)
    }

    /// The stack in which `caller` has called `frame`.
    #[inline]
    pub(super) fn push(&mut self, caller: Stack, frame: Frame) -> Stack {
        let new = Stack(self.links.len() as u32);
        let stack = match self.links[caller.index()].first_callee {
            Stack::EMPTY => {
                self.links[caller.index()].first_callee = new;
                new
            }
            first if self.links[first.index()].frame == frame => return first,
            _ => *self.known.entry((caller, frame)).or_insert(new),
        };
        if stack == new {
            self.links.push(Link { caller, frame, first_callee: Stack::EMPTY });
        }
        stack
    }

    /// Turns a figure for each stack into one for it and all that it leads to.
    pub(super) fn accumulate<T: Copy + std::ops::AddAssign>(&self, figures: &mut [T]) {
        for (stack, link) in self.iter().rev() {
            let part = figures[stack.index()];
            figures[link.caller.index()] += part;
        }
    }

    /// Adds the stacks that are `wanted` to `to`, each frame as `change` gives it, and returns the
    /// stack there for each stack here. The callers of a wanted stack must be wanted too.
    pub(super) fn copy(
        &self,
        to: &mut Self,
        wanted: impl Fn(Stack) -> bool,
        change: impl Fn(Frame) -> Frame,
    ) -> Vec<Stack> {
        let mut copies = vec![Stack::EMPTY; self.len()];
        for (stack, link) in self.iter().filter(|&(stack, _)| wanted(stack)) {
            copies[stack.index()] = to.push(copies[link.caller.index()], change(link.frame));
        }
        copies
    }

    /// Frees what only [`Stacks::push`] needs, which must not be called again.
    pub(super) fn close(&mut self) {
        self.known = FxHashMap::default();
    }
}
