//! The call tree's shape, and the totals that were added up before it was pruned.

use serde::Serialize;

use super::Weight;
use super::catalogue::Catalogue;
use crate::Profile;

#[derive(Serialize)]
pub(super) struct Stacks {
    tree: Tree,
    totals: Vec<FunctionTotal>,
    /// The caller, its line, the callee, all samples, and those on a CPU.
    calls: Vec<(usize, u32, usize, Weight, Weight)>,
}

/// The nodes, a column to a field. The page numbers them from 1, and puts a root at 0.
#[derive(Default, Serialize)]
struct Tree {
    function: Vec<usize>,
    /// How many nodes back the parent is, which takes fewer digits than its number.
    back: Vec<usize>,
    /// The number of the function `[pruned]`, if a node has it.
    pruned: Option<usize>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct FunctionTotal {
    function: usize,
    all: Weight,
    on_cpu: Weight,
    lines: Vec<(u32, Weight)>,
}

impl Stacks {
    pub(super) fn new(profile: &Profile, catalogue: &mut Catalogue<'_>) -> Self {
        let totals = Vec::from_iter(profile.functions.iter().map(|it| FunctionTotal {
            function: catalogue.function(it.function),
            all: it.total.into(),
            on_cpu: it.total_on_cpu.into(),
            lines: it.line_totals.iter().map(|(&line, &weight)| (line, weight.into())).collect(),
        }));
        let calls = Vec::from_iter(profile.calls.iter().map(|it| {
            let (caller, callee) = (catalogue.function(it.caller), catalogue.function(it.callee));
            (caller, it.line, callee, it.total.all.into(), it.total.on_cpu.into())
        }));
        let pruned = profile.figures.samples.pruned.map(|function| catalogue.function(function));
        let mut tree = Tree { pruned, ..Tree::default() };
        for (id, node) in profile.tree.iter() {
            tree.function.push(catalogue.function(node.function));
            tree.back.push(node.parent.map_or(id.index() + 1, |it| id.index() - it.index()));
        }
        Self { tree, totals, calls }
    }
}
