//! Which lines, functions and branches of one file ran.

use std::collections::BTreeMap;

use super::{FunctionCounts, add, lines};
use crate::model::tables::Instruction;

#[derive(Debug, Default)]
pub(crate) struct File {
    /// How often each line was entered.
    pub(crate) lines: BTreeMap<u32, u64>,
    pub(crate) functions: BTreeMap<Place, Function>,
    /// How often each branch went each way, by its line, function and instruction.
    pub(crate) branches: BTreeMap<(u32, Place, u32), Vec<u64>>,
}

/// What tells a function from the others in its file, the same in each load of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place {
    pub(crate) line: u32,
    instructions: usize,
    /// How many others with that line and size come before it.
    nth: usize,
}

#[derive(Debug)]
pub(crate) struct Function {
    pub(crate) name: Box<[u8]>,
    pub(crate) calls: u64,
}

impl File {
    /// Adds a function, or without a name the top level.
    pub(super) fn add(
        &mut self,
        name: Option<&[u8]>,
        line: u32,
        instructions: &[Instruction],
        counts: &FunctionCounts,
    ) {
        let entries = lines::entries(instructions, counts);
        let Some(&first) = entries.keys().next() else { return };
        for (line, entered) in entries {
            add(self.lines.entry(line).or_default(), entered);
        }
        let mut place = Place { line, instructions: instructions.len(), nth: 0 };
        if let Some(name) = name {
            place.line = if line == 0 { first } else { line };
            let alike =
                self.functions.range(place..=Place { nth: usize::MAX, ..place }).next_back();
            place.nth = alike.map_or(0, |(last, _)| last.nth + 1);
            self.functions.insert(place, Function { name: name.into(), calls: counts.calls() });
        }
        let reachable = lines::reachable(counts);
        for ways in counts.edges.chunk_by(|a, b| a.from == b.from) {
            let at = ways[0].from;
            let Instruction { branch, line, .. } = instructions[at as usize];
            if branch
                && reachable[at as usize]
                && line != 0
                && ways.len() > 1
                && let Some(taken) = ways.iter().map(|way| way.count).collect()
            {
                self.add_branch((line, place, at), taken);
            }
        }
    }

    fn add_branch(&mut self, branch: (u32, Place, u32), taken: Vec<u64>) {
        let totals = self.branches.entry(branch).or_insert_with(|| vec![0; taken.len()]);
        totals.iter_mut().zip(taken).for_each(|(total, more)| add(total, more));
    }

    /// Drops what lies past the text, such as the return that a VM gives an empty script.
    pub(super) fn keep_within(&mut self, line_count: u32) {
        self.lines.retain(|&line, _| line <= line_count);
        self.functions.retain(|place, _| place.line <= line_count);
        self.branches.retain(|&(line, ..), _| line <= line_count);
    }

    /// Whether it has all the lines, functions and branches of `other`.
    pub(super) fn contains(&self, other: &Self) -> bool {
        other.lines.keys().all(|line| self.lines.contains_key(line))
            && other.functions.keys().all(|place| self.functions.contains_key(place))
            && other.branches.keys().all(|branch| self.branches.contains_key(branch))
    }

    /// Adds the counts of a file that it [contains](Self::contains).
    pub(super) fn absorb(&mut self, other: Self) {
        for (line, entered) in other.lines {
            add(self.lines.entry(line).or_default(), entered);
        }
        for (place, Function { calls, .. }) in other.functions {
            self.functions.entry(place).and_modify(|function| add(&mut function.calls, calls));
        }
        for (branch, taken) in other.branches {
            self.add_branch(branch, taken);
        }
    }
}
