//! The call tree by function alone, in the order in which a flame graph draws it.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::{CallTree, Weight};
use crate::model::tables::FunctionId;

/// A function under its callers, from whichever of their lines.
pub(crate) struct Entry {
    pub(crate) function: FunctionId,
    /// How many callers it has above it.
    pub(crate) depth: usize,
    pub(crate) own: Weight,
    pub(crate) total: Weight,
}

#[derive(Default)]
struct Branch {
    function: FunctionId,
    own: Weight,
    total: Weight,
    children: Vec<usize>,
}

/// The entries depth first, with the heaviest of each function's callees first.
pub(crate) fn outline(tree: &CallTree) -> Vec<Entry> {
    const ROOT: usize = 0;
    let mut branches = vec![Branch::default()];
    let mut known = FxHashMap::default();
    let mut branch_of = Vec::with_capacity(tree.nodes.len());
    for node in &tree.nodes {
        let parent = node.parent.map_or(ROOT, |parent| branch_of[parent.index()]);
        let at = *known.entry((parent, node.function)).or_insert_with(|| {
            let at = branches.len();
            branches.push(Branch { function: node.function, ..Branch::default() });
            branches[parent].children.push(at);
            at
        });
        branches[at].own += node.own;
        branches[at].total += node.total;
        branch_of.push(at);
    }

    let mut entries = Vec::with_capacity(branches.len());
    let mut pending = vec![(ROOT, 0)];
    while let Some((at, level)) = pending.pop() {
        let mut children = std::mem::take(&mut branches[at].children);
        children.sort_by_key(|&child| (Reverse(branches[child].total), branches[child].function));
        pending.extend(children.iter().rev().map(|&child| (child, level + 1)));
        if at != ROOT {
            let Branch { function, own, total, .. } = branches[at];
            entries.push(Entry { function, depth: level - 1, own, total });
        }
    }
    entries
}
