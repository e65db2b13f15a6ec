//! The samples under each label, and how often it was set.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::samples::ContextCell;
use super::{Total, Weight};
use crate::model::tables::{Tables, VmId};
use crate::model::{Figures, Profile};
use crate::{Error, text};

/// The share of a count that may belong to the time on the other side of a window's edges, for the
/// selected time to be divided by it.
const FEW_IN_DOUBT: f64 = 0.1;

/// The samples that have one label.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LabelSamples {
    /// The label's key.
    pub key: String,
    /// Its value.
    pub value: String,
    /// Its samples.
    pub weight: Weight,
    /// The part of them that was neither idle, waiting nor preempted.
    pub on_cpu: Weight,
    /// How often the selected VMs set it in the selected time. It is `None` if the recording does not
    /// tell, or the filter goes by functions, flags or another key, which settings do not have.
    pub count: Option<u64>,
    /// Whether the count is of the same time as the samples, near enough.
    divides: bool,
}

impl LabelSamples {
    /// The nanoseconds for each time that it was set, and the part of those on a CPU. There are none
    /// without samples, or in a window whose edges put too much of the count in doubt.
    pub fn each(&self) -> Option<(f64, f64)> {
        let count = self.count.filter(|_| self.divides && self.weight.nanos != 0)? as f64;
        Some((self.weight.nanos as f64 / count, self.on_cpu.nanos as f64 / count))
    }
}

/// The time that is not idle, by the values of one key.
#[derive(Clone, Debug)]
pub struct ByLabel<'a> {
    /// The key.
    pub key: &'a str,
    /// Its values, the heaviest first. There is at least one.
    pub values: Vec<&'a LabelSamples>,
    /// The samples that are not idle and lack the key.
    pub without: Total,
    /// Those and the samples of all values, which shares are of.
    pub whole: Total,
}

/// How often a label was set. A recorder tells that at each flush, and no more exactly.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Settings {
    /// As the flushes in the selected time tell it.
    pub(crate) count: u64,
    /// As those tell it that cover time on both sides of an edge of the selected time.
    pub(crate) in_doubt: u64,
}

impl std::ops::AddAssign for Settings {
    fn add_assign(&mut self, other: Self) {
        self.count = self.count.saturating_add(other.count);
        self.in_doubt = self.in_doubt.saturating_add(other.in_doubt);
    }
}

/// The contexts of `vms` that have samples, each with those.
fn cells<'a>(
    figures: &'a Figures,
    vms: &'a [VmId],
) -> impl Iterator<Item = (&'a ContextCell, Total)> {
    let cells = figures.samples.contexts.iter().filter(|it| !it.weight.is_zero());
    cells.filter(|it| vms.binary_search(&it.context.vm).is_ok()).map(|it| match it.context.state {
        Some(_) => (it, Total::new(it.context.status, it.weight)),
        None => (it, Total { all: it.weight, on_cpu: Weight::ZERO }),
    })
}

/// The labels of `vms`, which are in the recording's order.
pub(crate) fn label_rows(tables: &Tables, figures: &Figures, vms: &[VmId]) -> Vec<LabelSamples> {
    let (selection, filter) = (&figures.selection, &figures.selection.filter);
    let is_counted = |key: &String| {
        filter.flags.is_empty()
            && !filter.needs_stacks()
            && filter.labels.iter().all(|it| it.0 == *key)
    };
    let mut sums = BTreeMap::<_, (Total, Settings)>::new();
    for (cell, total) in cells(figures, vms) {
        for label in cell.context.labels.into_iter().flat_map(|set| &tables[set]) {
            sums.entry(label).or_default().0 += total;
        }
    }
    for (&(vm, set), &settings) in &figures.samples.settings {
        for label @ (key, value) in tables[set].iter().filter(|_| vms.binary_search(&vm).is_ok()) {
            if is_counted(key)
                && (filter.labels.is_empty() || filter.labels.iter().any(|it| it.1 == *value))
            {
                sums.entry(label).or_default().1 += settings;
            }
        }
    }
    // Samples may then be under a label that was set before the selected time.
    let lacks_start = vms
        .iter()
        .map(|&vm| tables[vm].run)
        .any(|run| selection.window(run).within(&tables[run]).is_some_and(|(from, _)| from != 0));
    let rows = sums.into_iter().filter(|(_, (total, set))| !total.all.is_zero() || set.count != 0);
    let mut rows = Vec::from_iter(rows.map(|((key, value), (total, set))| {
        let in_doubt = set.in_doubt.saturating_add(lacks_start.into());
        LabelSamples {
            key: key.clone(),
            value: value.clone(),
            weight: total.all,
            on_cpu: total.on_cpu,
            count: (is_counted(key) && (set.count != 0 || lacks_start)).then_some(set.count),
            divides: set.count != 0 && in_doubt as f64 <= FEW_IN_DOUBT * set.count as f64,
        }
    }));
    rows.sort_by_key(|it| Reverse((it.weight, it.count)));
    rows
}

impl Profile {
    /// Its time by the values of the label `key`, which is safe text.
    pub fn by_label(&self, key: &str) -> Result<ByLabel<'_>, Error> {
        let values = Vec::from_iter(self.labels.iter().filter(|it| it.key == key));
        let Some(first) = values.first() else {
            let keys = BTreeSet::from_iter(self.labels.iter().map(|it| &it.key));
            let known = text::list(keys.into_iter().cloned());
            let part = if self.filter().is_empty() { "recording" } else { "selection" };
            return Err(Error::NoSuchKey { wanted: key.into(), part, known });
        };
        let (vms, mut without) =
            (Vec::from_iter(self.vms.iter().map(|it| it.vm)), Total::default());
        for (ContextCell { context, .. }, total) in cells(&self.figures, &vms) {
            let has_key = context.labels.is_some_and(|set| self.tables[set].contains_key(key));
            if context.state.is_some() && !has_key {
                without += total;
            }
        }
        let mut whole = without;
        values.iter().for_each(|it| whole += Total { all: it.weight, on_cpu: it.on_cpu });
        Ok(ByLabel { key: &first.key, values, without, whole })
    }
}
