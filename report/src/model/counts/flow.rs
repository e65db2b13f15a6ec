//! Works out a block's executions and edges from its counters.
//!
//! A running VM's counters are not all read at one moment, so the last ones of a killed run can
//! disagree a little, and every difference saturates.

use super::{Edge, FunctionCounts, add, sum};
use crate::model::tables::{Block, Instruction};

/// Whether the block has counters, and nothing that they depend on is lost. `None` is a loss.
pub(super) fn is_counted(block: &Block) -> Option<bool> {
    let has_edges = |it: &Instruction| {
        it.successors.as_ref().is_none_or(|to| to.known.len() >= to.declared as usize)
    };
    (block.whole() && block.instructions.iter().all(has_edges))
        .then(|| block.instructions.first().is_some_and(|first| first.counter.is_some()))
}

/// The counts of `instructions`, given the total of each counter.
pub(super) fn derive(instructions: &[Instruction], total: impl Fn(u32) -> u64) -> FunctionCounts {
    let mut executions = Vec::with_capacity(instructions.len());
    let mut completions = Vec::with_capacity(instructions.len());
    let mut edges = Vec::with_capacity(instructions.len());
    let mut ways_in = vec![0_usize; instructions.len()];
    for (from, instruction) in (0..).zip(instructions) {
        let inherited = completions.last().copied().unwrap_or(0);
        let executed = instruction.counter.map_or(inherited, &total);
        executions.push(executed);
        completions.push(executed.saturating_sub(instruction.throws.map_or(0, &total)));
        for (index, (to, counter)) in (0..).zip(successors(instructions, from as usize)) {
            ways_in[to] += 1;
            edges.push(Edge { from, index, to: to as u32, count: counter.map(&total) });
        }
    }
    for edges in edges.chunk_by_mut(|a, b| a.from == b.from) {
        let completed = completions[edges[0].from as usize];
        fill_in(edges, completed, &executions, &ways_in);
    }
    FunctionCounts { executions, edges, ..FunctionCounts::default() }
}

/// The index of each successor of the instruction at index `from`, and its edge's counter.
fn successors(
    instructions: &[Instruction],
    from: usize,
) -> impl Iterator<Item = (usize, Option<u32>)> {
    let instruction = &instructions[from];
    let falls_through = instruction.successors.is_none() && from + 1 < instructions.len();
    let listed = instruction.successors.iter().flat_map(|to| &to.known).filter_map(|successor| {
        let to = instructions.binary_search_by_key(&successor.offset, |it| it.offset).ok()?;
        Some((to, successor.counter))
    });
    falls_through.then_some((from + 1, None)).into_iter().chain(listed)
}

/// Gives counts to those of one instruction's edges that have no counter, where they follow.
fn fill_in(edges: &mut [Edge], completed: u64, executions: &[u64], ways_in: &[usize]) {
    let unknown = |edges: &[Edge]| edges.iter().filter(|edge| edge.count.is_none()).count();
    if unknown(edges) > 1 {
        for edge in edges.iter_mut().filter(|edge| edge.count.is_none()) {
            let to = edge.to as usize;
            // Calls enter at the first instruction too.
            let only_way = to != 0 && ways_in[to] == 1;
            edge.count = (only_way || executions[to] == 0).then_some(executions[to]);
        }
    }
    let rest = completed.saturating_sub(sum(edges.iter().filter_map(|edge| edge.count)));
    if rest == 0 || unknown(edges) == 1 {
        for edge in edges.iter_mut().filter(|edge| edge.count.is_none()) {
            // A call that is suspended, or ends the program, neither throws nor goes on.
            edge.count = Some(rest.min(executions[edge.to as usize]));
        }
    }
}

impl FunctionCounts {
    /// Adds the counts of another block of the same function, or of another VM.
    pub(super) fn add_flow(&mut self, other: Self) {
        self.executions.resize(other.executions.len(), 0);
        self.executions.iter_mut().zip(other.executions).for_each(|(total, more)| add(total, more));
        self.edges.extend(other.edges);
        self.edges.sort();
        self.edges.dedup_by(|next, kept| {
            let same = (next.from, next.index, next.to) == (kept.from, kept.index, kept.to);
            if same {
                kept.count = kept.count.zip(next.count).map(|(a, b)| a.saturating_add(b));
            }
            same
        });
    }
}
