//! The call tree: each stack that has samples, once.

use std::ops::Index;

use super::{Charge, Weight};
use crate::tables::FunctionId;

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
    pub own: Charge,
    /// The samples whose stack ends here or further in, which is never none.
    pub total: Weight,
}

/// The stacks of all samples but the idle ones. Without walks, each function is outermost.
#[derive(Debug, Default)]
pub struct CallTree {
    /// The nodes, each after its parent.
    pub nodes: Vec<Node>,
}

impl CallTree {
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

    /// The self and total time of each of `functions`. A node counts towards the total only if its
    /// function is not further out too, which one depth-first pass tells.
    pub(super) fn function_times(&self, functions: usize) -> Vec<(Charge, Weight)> {
        let mut first_child = vec![None; self.nodes.len()];
        let mut next_sibling = vec![None; self.nodes.len()];
        let mut first_root = None;
        for (id, node) in self.iter() {
            let first =
                node.parent.map_or(&mut first_root, |parent| &mut first_child[parent.index()]);
            next_sibling[id.index()] = first.replace(id);
        }
        let mut times = vec![<(Charge, Weight)>::default(); functions];
        let mut open = vec![0u32; functions];
        let (mut next, mut path) = (first_root, Vec::new());
        loop {
            if let Some(id) = next {
                let (node, function) = (&self[id], self[id].function.index());
                times[function].0 += node.own;
                if open[function] == 0 {
                    times[function].1 += node.total;
                }
                open[function] += 1;
                path.push(id);
                next = first_child[id.index()];
            } else if let Some(id) = path.pop() {
                open[self[id].function.index()] -= 1;
                next = next_sibling[id.index()];
            } else {
                return times;
            }
        }
    }
}

impl Index<NodeId> for CallTree {
    type Output = Node;

    fn index(&self, node: NodeId) -> &Node {
        &self.nodes[node.index()]
    }
}
