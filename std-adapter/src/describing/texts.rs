//! Stores each source text once, and in a bounded file only as much text as that can hold.

use opscope_format::Encoder;
use rustc_hash::FxHashMap;

use super::Hash;

/// The texts that a recording has.
#[derive(Default)]
pub(crate) struct StoredTexts {
    /// The bound on the file. A fifth is for the text that a segment stores, and another for the text
    /// that it needs from earlier ones.
    pub(crate) keep: Option<u64>,
    known: FxHashMap<Hash, Known>,
    /// The bytes that the present segment has stored.
    new_bytes: u64,
}

struct Known {
    /// `None` if it is left out for as long as it stays in use.
    number: Option<u32>,
    /// Its bytes in a bounded file.
    bytes: u64,
    /// Whether the present segment has stored it, and whether that has used it.
    is_new: bool,
    is_used: bool,
}

impl StoredTexts {
    /// The number of a text, which is stored under `new_number` if need be, unless it has no room.
    pub(super) fn number(
        &mut self,
        encoder: &mut Encoder,
        text: &[u8],
        hash: Hash,
        new_number: impl FnOnce() -> u32,
    ) -> Option<u32> {
        if let Some(known) = self.known.get_mut(&hash) {
            known.is_used = true;
            return known.number;
        }
        let bytes = self.keep.map_or(0, |_| {
            let mut trial = Encoder::new();
            trial.put_text(0, text);
            trial.flush();
            trial.pending() as u64
        });
        if self.keep.is_some_and(|keep| self.new_bytes + bytes > keep / 5) {
            return None;
        }
        let number = new_number();
        encoder.put_text(number, text);
        self.new_bytes += bytes;
        self.known.insert(hash, Known { number: Some(number), bytes, is_new: true, is_used: true });
        Some(number)
    }

    /// Whether the segment should end, before its room for new text runs out.
    pub(crate) fn wants_new_segment(&self) -> bool {
        self.keep.is_some_and(|keep| self.new_bytes >= keep / 10)
    }

    /// Forgets all texts. One that is needed later is stored again.
    pub(super) fn forget(&mut self) {
        self.known = FxHashMap::default();
    }

    /// In a bounded file, lets go of the texts that the segment which ends has not used, and of the
    /// largest of those in steady use that are too much. Returns whether the file is bounded.
    pub(super) fn start_segment(&mut self) -> bool {
        let Some(keep) = self.keep else { return false };
        self.known.retain(|_, known| std::mem::take(&mut known.is_used));
        let mut steady = Vec::new();
        for known in self.known.values_mut() {
            if !std::mem::take(&mut known.is_new) && known.number.is_some() {
                steady.push(known);
            }
        }
        steady.sort_unstable_by_key(|known| known.bytes);
        let mut bytes = 0;
        for known in steady {
            bytes += known.bytes;
            known.number.take_if(|_| bytes > keep / 5);
        }
        self.new_bytes = 0;
        true
    }
}
