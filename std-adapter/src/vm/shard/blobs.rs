//! Stores equal bytes once in a shard, so that VMs which load the same code share it.

use super::{Locked, Tier};
use crate::region::Offset;
use crate::region::layout::Blob;

impl Locked {
    /// A reference to the blob of `bytes`, which is added unless an equal one is alive.
    pub(in crate::vm) fn blob(
        &mut self,
        tier: Tier,
        form: u32,
        text: Offset,
        bytes: &[u8],
    ) -> Option<Offset> {
        let seed = u64::from(form) << 32 | u64::from(text.0);
        let hash = xxhash_rust::xxh3::xxh3_128(bytes) ^ u128::from(seed);
        if let Some(&known) = self.state.blobs.get(&hash) {
            self.retain(known);
            return Some(known);
        }
        self.state.blobs.try_reserve(1).ok()?;
        let arena = self.arena;
        let at = self.try_add(tier, [text, Offset::NONE], bytes.len(), |blob: &Blob, at| {
            blob.form.set(form);
            blob.hash[0].set((hash >> 64) as u64);
            blob.hash[1].set(hash as u64);
            arena.set_bytes::<Blob>(at, bytes);
        })?;
        self.state.blobs.insert(hash, at);
        Some(at)
    }
}
