//! Hardware and kernel counters: their totals, the rates between them, and why some are missing.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::tables::{RunId, Tables};
use crate::text;

/// A hardware or kernel counter.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Counter {
    /// The event's name, such as `page_faults`.
    pub event: String,
    /// Its total, or `None` unless every part of it was measured.
    pub value: Option<u64>,
    /// Whether some of it is scaled up from part of the time.
    pub scaled: bool,
    /// Why it was not measured and what would help, or nothing.
    pub reason: String,
    /// What there is to say beside it: its rate, its scaling, or why it is missing.
    pub note: String,
}

/// The counters of `runs`, in the order that they were first measured.
pub(super) fn add_up(tables: &Tables, runs: &BTreeSet<RunId>) -> Vec<Counter> {
    let (mut counters, mut known) = (Vec::<Counter>::new(), FxHashMap::default());
    for part in runs.iter().flat_map(|&run| &tables[run].measurements) {
        let at = *known.entry(&part.event).or_insert_with(|| {
            let event = part.event.clone();
            counters.push(Counter { event, value: Some(0), ..Counter::default() });
            counters.len() - 1
        });
        let total = &mut counters[at];
        total.value = total.value.zip(part.value).map(|(sum, part)| sum.saturating_add(part));
        total.scaled |= part.scaled;
        if total.reason.is_empty() {
            total.reason.clone_from(&part.reason);
        }
    }
    for at in 0..counters.len() {
        let it = &counters[at];
        let rate = it.value.and_then(|value| rate(&counters, &it.event, value));
        let scaled = it.scaled.then(|| "scaled up from part of the time".into());
        let reason = (!it.reason.is_empty()).then(|| it.reason.clone());
        counters[at].note = Vec::from_iter([rate, scaled, reason].into_iter().flatten()).join("; ");
    }
    counters
}

/// What an event's total comes to beside the one that it is a part or a product of.
fn rate(counters: &[Counter], event: &str, value: u64) -> Option<String> {
    let per = |base: &str| {
        let base = counters.iter().find(|it| it.event == base)?.value?;
        (base != 0).then(|| value as f64 / base as f64)
    };
    Some(match event {
        "instructions" => format!("{:.2} per cycle", per("cpu_cycles")?),
        "cache_misses" => {
            format!("{} of cache references", text::percent(per("cache_references")?))
        }
        "branch_misses" => format!("{} of branches", text::percent(per("branch_instructions")?)),
        _ => return None,
    })
}
