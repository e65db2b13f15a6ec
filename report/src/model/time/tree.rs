//! The call tree: each stack that has samples, once.

use std::ops::Index;

use super::Weight;
use super::stacks::Stacks;
use crate::model::tables::FunctionId;

/// A [`Node`], and so the stack that ends in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub(super) u32);

impl NodeId {
    /// Its index in [`CallTree::nodes`].
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A frame under its callers. With lines, a function that calls from two has a node for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Node {
    /// Its caller, or `None` for an outermost frame.
    pub parent: Option<NodeId>,
    /// Its function.
    pub function: FunctionId,
    /// The line that is running or calling, or 0, as it is without
    /// [`Options::stack_lines`](crate::Options::stack_lines).
    pub line: u32,
    /// The samples whose stack ends here.
    pub own: Weight,
    /// The samples whose stack ends here or further in, which is never none.
    pub total: Weight,
}

/// The stacks of all samples but the idle ones. Without walks, each function is outermost.
#[derive(Debug, Default)]
pub struct CallTree {
    /// The nodes, each after its parent.
    pub nodes: Vec<Node>,
    /// The samples that have `[pruned]` in the place of some callers, as there were too many different
    /// stacks to keep. Each still has its own innermost frame.
    pub pruned: Weight,
}

impl CallTree {
    /// The tree of those `stacks` that have samples, given those that end in each.
    pub(super) fn new(stacks: &Stacks, own: &[Weight], pruned: Option<FunctionId>) -> Self {
        let mut totals = own.to_vec();
        stacks.accumulate(&mut totals);
        let (mut tree, mut ids) = (Self::default(), vec![None; stacks.len()]);
        tree.nodes.reserve_exact(totals[1..].iter().filter(|total| !total.is_zero()).count());
        for (stack, link) in stacks.iter().filter(|(stack, _)| !totals[stack.index()].is_zero()) {
            let (at, function, line) = (stack.index(), link.frame.function, link.frame.line);
            ids[at] = Some(NodeId(tree.nodes.len() as u32));
            let parent = ids[link.caller.index()];
            tree.nodes.push(Node { parent, function, line, own: own[at], total: totals[at] });
            if Some(function) == pruned {
                tree.pruned += totals[at];
            }
        }
        tree
    }

    /// The nodes with their handles, each after its parent.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (NodeId, &Node)> {
        self.nodes.iter().enumerate().map(|(at, node)| (NodeId(at as u32), node))
    }

    /// All its samples. They are the running ones, give or take a round that a capture of a
    /// sender's own counts has only part of, so shares of functions and lines are of this.
    pub fn total(&self) -> Weight {
        self.nodes.iter().filter(|node| node.parent.is_none()).map(|node| node.total).sum()
    }

    /// The frames of the stack that ends in `leaf`, innermost first.
    pub fn stack(&self, leaf: NodeId) -> impl Iterator<Item = &Node> {
        std::iter::successors(Some(&self[leaf]), |node| Some(&self[node.parent?]))
    }
}

impl Index<NodeId> for CallTree {
    type Output = Node;

    fn index(&self, node: NodeId) -> &Node {
        &self.nodes[node.index()]
    }
}
