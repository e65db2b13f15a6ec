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

/// A frame under its callers. A function that calls from two lines has a node for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Node {
    /// Its caller, or `None` for an outermost frame.
    pub parent: Option<NodeId>,
    /// Its function.
    pub function: FunctionId,
    /// The line that is running or calling, or 0.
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
