//! Allocation sites as the exports show them: tied to functions, and adding up to the whole heap.

use rustc_hash::FxHashMap;

use crate::model::heap::{Counts, HeapProfile, Origin, Site};
use crate::model::tables::{FunctionId, Tables};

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

/// The sites of `heap`, and then the memory that belongs to no object and so has no site.
pub(super) fn rows(tables: &Tables, heap: &HeapProfile) -> Vec<SiteRow> {
    let mut functions: FxHashMap<_, Option<FunctionId>> =
        heap.sites.iter().filter_map(|row| Some((key(&row.key)?, None))).collect();
    for (at, function) in tables.functions.iter().enumerate() {
        let Some(block) = function.block else { continue };
        for same_line in tables[block].instructions.chunk_by(|a, b| a.line == b.line) {
            let key = (function.name.as_str(), function.file.as_deref(), same_line[0].line);
            if let Some(found) = functions.get_mut(&key) {
                found.get_or_insert(FunctionId::at(at));
            }
        }
    }

    let total = heap.total.as_ref().map(Allocations::from).unwrap_or_default();
    let mut rest = Allocations { allocated: 0, live: 0, ..total };
    let mut rows = Vec::new();
    for row in &heap.sites {
        rest.bytes = rest.bytes.saturating_sub(row.counts.bytes);
        rest.live_bytes = rest.live_bytes.saturating_sub(row.counts.live_bytes);
        rows.push(SiteRow {
            label: row.key.to_string(),
            function: key(&row.key).and_then(|key| functions[&key]),
            line: row.key.line.unwrap_or(0),
            allocations: (&row.counts).into(),
        });
    }
    if rest != Allocations::default() {
        rows.push(SiteRow {
            label: "[no object]".into(),
            function: None,
            line: 0,
            allocations: rest,
        });
    }
    rows
}

fn key(site: &Site) -> Option<(&str, Option<&str>, u32)> {
    let key = (site.function.as_str(), site.file.as_deref(), site.line.unwrap_or(0));
    (site.origin == Origin::Code).then_some(key)
}
