//! What to take from a recording.

use super::Filter;

/// What to take from a recording.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The part of it to keep.
    pub filter: Filter,
    /// Whether to keep each sample, in [`Profile::timelines`](crate::Profile::timelines).
    pub timeline: bool,
    /// Whether to keep the samples apart by slices of time, which the page's timeline needs.
    pub slices: bool,
    /// Whether the frames of [`Profile::tree`](crate::Profile::tree) have lines. A recursion that
    /// calls from two lines then has a stack for each way down, so the tree is pruned sooner.
    pub stack_lines: bool,
    /// Whether to analyse the GC trace. Without this, its packets are not even decompressed.
    pub heap: bool,
    /// Whether to leave out all source text, operands and machine code, so that no view has them.
    pub no_source: bool,
    /// The indexes of the recordings that a recorder is still writing, whose lack of an end is no fault.
    pub live: Vec<usize>,
}

impl Options {
    /// Whether a recording is read twice: first for its names and its length, which the filter or the
    /// slices depend on.
    pub fn read_twice(&self) -> bool {
        let Filter { vm, flags, .. } = &self.filter;
        self.slices
            || vm.is_some()
            || !flags.is_empty()
            || self.filter.has_window()
            || self.filter.needs_stacks()
    }
}
