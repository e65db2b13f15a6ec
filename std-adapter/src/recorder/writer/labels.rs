//! Gives the label sets of all VMs their numbers in the segment, and writes how often labels were set.

use std::collections::BTreeMap;
use std::sync::Arc;

use opscope_format::Encoder;
use opscope_format::record::{self, Text};
use rustc_hash::FxHashMap;

use crate::region::layout::{LabelPair, LabelSet, LabelValues};
use crate::region::{Arena, Offset};

/// A key and its value.
type Pair = Arc<(Vec<u8>, Vec<u8>)>;

/// The label sets that the present segment has defined.
#[derive(Default)]
pub(super) struct SegmentLabels(FxHashMap<Vec<Pair>, u32>);

impl SegmentLabels {
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    fn number(&mut self, encoder: &mut Encoder, mut pairs: Vec<Pair>) -> u32 {
        pairs.sort_unstable();
        let set = self.0.len() as u32 + 1;
        *self.0.entry(pairs).or_insert_with_key(|pairs| {
            for (key, value) in pairs.iter().map(|pair| &**pair) {
                encoder.put(record::Label { set, key: Text(key), value: Text(value) });
            }
            set
        })
    }
}

/// One VM's pairs and sets, by the numbers that the VM has given them.
#[derive(Default)]
pub(super) struct LabelLog {
    pairs: BTreeMap<(u32, u32), PairLog>,
    sets: FxHashMap<u32, LabelValues>,
}

struct PairLog {
    at: Offset,
    pair: Pair,
    /// The part of its count that is written, or is from before the recording.
    known: u64,
}

impl LabelLog {
    pub(super) fn add_pair(&mut self, arena: Arena<'_>, at: Offset) -> Option<()> {
        let entry = arena.entry::<LabelPair>(at)?;
        let text = arena.bytes::<LabelPair>(at, 2 * LabelPair::MOST_BYTES)?;
        let (key, value) = text.split_at_checked(entry.key_bytes.get() as usize)?;
        let log =
            PairLog { at, pair: Arc::new((key.into(), value.into())), known: entry.baseline.get() };
        self.pairs.insert((entry.key.get(), entry.value.get()), log);
        Some(())
    }

    pub(super) fn add_set(&mut self, set: &LabelSet) {
        self.sets.insert(set.number.get(), set.values.each_ref().map(|value| value.get() as u16));
    }

    /// The segment's number for one of the VM's sets, which is defined if the segment lacks it.
    pub(super) fn number(&self, set: u32, known: &mut SegmentLabels, encoder: &mut Encoder) -> u32 {
        let Some(values) = self.sets.get(&set) else { return 0 };
        let pairs =
            (0..).zip(values).filter_map(|(key, &value)| self.pairs.get(&(key, value.into())));
        known.number(encoder, pairs.map(|log| log.pair.clone()).collect())
    }

    /// By how much each pair's count has grown since the last call.
    pub(super) fn take_counts(&mut self, arena: Arena<'_>) -> impl Iterator<Item = (&Pair, u64)> {
        self.pairs.values_mut().filter_map(move |PairLog { at, pair, known }| {
            let total = arena.get::<LabelPair>(*at)?.count.get();
            let increase = total.saturating_sub(std::mem::replace(known, total));
            (increase != 0).then_some((&*pair, increase))
        })
    }

    /// [`LabelLog::take_counts`], with each pair as the segment's number of the set that has it alone.
    pub(super) fn numbered_counts(
        &mut self,
        arena: Arena<'_>,
        known: &mut SegmentLabels,
        encoder: &mut Encoder,
    ) -> Vec<(u32, u64)> {
        let numbered =
            |(pair, count): (&Pair, _)| (known.number(encoder, vec![pair.clone()]), count);
        let mut counts = Vec::from_iter(self.take_counts(arena).map(numbered));
        counts.sort_unstable();
        counts
    }
}
