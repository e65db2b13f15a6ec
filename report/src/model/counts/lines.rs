//! From instructions to source lines.

use std::collections::BTreeMap;

use super::{FunctionCounts, add};
use crate::model::tables::Instruction;

/// Which instructions can run: those that the first leads to, or one that did run, such as the
/// start of an exception handler.
pub(super) fn reachable(counts: &FunctionCounts) -> Vec<bool> {
    let FunctionCounts { executions, edges, .. } = counts;
    let mut reached = vec![false; executions.len()];
    let mut pending: Vec<_> =
        (0..reached.len()).filter(|&at| at == 0 || executions[at] != 0).collect();
    while let Some(at) = pending.pop() {
        if !std::mem::replace(&mut reached[at], true) {
            let first = edges.partition_point(|edge| (edge.from as usize) < at);
            let leaving = edges[first..].iter().take_while(|edge| edge.from as usize == at);
            pending.extend(leaving.map(|edge| edge.to as usize));
        }
    }
    reached
}

/// How often each line was entered: every execution of one of its instructions, except those that
/// came forward from another of them. So a loop within one line enters it on each round.
pub(super) fn entries(instructions: &[Instruction], counts: &FunctionCounts) -> BTreeMap<u32, u64> {
    let mut entered = counts.executions.clone();
    for edge in &counts.edges {
        let (from, to) = (edge.from as usize, edge.to as usize);
        if from < to && instructions[from].line == instructions[to].line {
            // Where the edge has no count, only the entries that are certain remain.
            entered[to] = entered[to].saturating_sub(edge.count.unwrap_or(counts.executions[from]));
        }
    }
    let mut lines = BTreeMap::new();
    let reachable = reachable(counts);
    for (at, instruction) in instructions.iter().enumerate() {
        if reachable[at] && instruction.line != 0 {
            let (entries, ran) = lines.entry(instruction.line).or_insert((0, false));
            add(entries, entered[at]);
            *ran |= counts.executions[at] != 0;
        }
    }
    lines.into_iter().map(|(line, (entries, ran))| (line, entries.max(ran.into()))).collect()
}
