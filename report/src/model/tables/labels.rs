//! Label sets, with a bound on the values of each key.

use std::collections::{BTreeMap, BTreeSet};

use opscope_format::record::OTHER_VALUES;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{LabelSetId, Tables};

/// The most values of one key that a profile keeps apart: the first that it meets. Any other reads as
/// [`OTHER_VALUES`].
pub const MAX_LABEL_VALUES: usize = 10_000;

/// The labels that a program has put on some samples: values by key, as safe text.
pub type LabelSet = BTreeMap<String, String>;

/// The sets and values so far.
#[derive(Debug, Default)]
pub(crate) struct Labels {
    sets: FxHashMap<LabelSet, LabelSetId>,
    values: FxHashMap<String, FxHashSet<String>>,
    /// The keys that had too many values for one VM, and those that had too many for the reader.
    pub(crate) cut_by_recorder: BTreeSet<String>,
    pub(crate) cut_by_reader: BTreeSet<String>,
}

impl Labels {
    /// Keeps these labels apart, however many others come before them.
    pub(crate) fn reserve(&mut self, labels: &[(String, String)]) {
        for (key, value) in labels {
            self.values.entry(key.clone()).or_default().insert(value.clone());
        }
    }

    /// `set` without the values that there is no room for.
    fn bounded(&mut self, mut set: LabelSet) -> LabelSet {
        for (key, value) in &mut set {
            let known = self.values.entry(key.clone()).or_default();
            if value == OTHER_VALUES {
                self.cut_by_recorder.insert(key.clone());
            } else if known.len() < MAX_LABEL_VALUES {
                known.insert(value.clone());
            } else if !known.contains(value) {
                self.cut_by_reader.insert(key.clone());
                *value = OTHER_VALUES.into();
            }
        }
        set
    }
}

impl Tables {
    /// The label set that has this number in the segment being read, if it is defined.
    #[inline]
    pub(crate) fn label_set(&mut self, number: u32) -> Option<LabelSetId> {
        let (set, id) = self.numbers.label_sets.get_mut(&number)?;
        Some(*id.get_or_insert_with(|| {
            let set = self.labels.bounded(set.clone());
            *self.labels.sets.entry(set).or_insert_with_key(|set| {
                self.label_sets.push(set.clone());
                LabelSetId::at(self.label_sets.len() - 1)
            })
        }))
    }
}
