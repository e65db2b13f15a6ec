//! Allocation sites as views list them: with the memory that has no site, so that they add up to the
//! whole heap.

use crate::model::heap::{Counts, HeapProfile};
use crate::model::tables::FunctionId;

pub(super) struct SiteRow {
    /// `file:line`, or what stands in for it.
    pub(super) label: String,
    pub(super) function: Option<FunctionId>,
    pub(super) line: u32,
    pub(super) allocations: Allocations,
}

/// Objects and bytes: those allocated, and those alive at the end.
#[derive(Clone, Copy, Default, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Allocations {
    pub(super) allocated: u64,
    pub(super) bytes: u64,
    pub(super) live: u64,
    pub(super) live_bytes: u64,
}

impl From<&Counts> for Allocations {
    fn from(counts: &Counts) -> Self {
        let Counts { allocated, bytes, live, live_bytes, .. } = *counts;
        Self { allocated: allocated.total(), bytes, live, live_bytes }
    }
}

/// The sites of `heap`, and then the memory that belongs to no object.
pub(super) fn rows(heap: &HeapProfile) -> Vec<SiteRow> {
    let sites = heap.sites.iter().map(|row| SiteRow {
        label: row.key.to_string(),
        function: row.key.code,
        line: row.key.line.unwrap_or(0),
        allocations: (&row.counts).into(),
    });
    let unowned = (heap.unowned != Counts::default()).then(|| SiteRow {
        label: "[no object]".into(),
        function: None,
        line: 0,
        allocations: (&heap.unowned).into(),
    });
    sites.chain(unowned).collect()
}
