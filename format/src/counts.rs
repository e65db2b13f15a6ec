//! A batch of increases of counters.
//!
//! Each is two integers: how many counters lie between it and the one before, wrapping at 2^32, and
//! the increase. A batch starts before counter 0.

use crate::wire::{Malformed, take};

/// Packs `increases` into one batch.
#[cfg(feature = "std")]
pub(crate) fn pack(out: &mut impl crate::wire::Bytes, increases: impl Iterator<Item = (u32, u64)>) {
    let mut next = 0;
    for (counter, increase) in increases {
        crate::wire::put(out, (counter.wrapping_sub(next), increase));
        next = counter.wrapping_add(1);
    }
}

/// The counters of a [`Counts`](crate::record::Counts) record, each with its increase. It ends
/// after an error.
#[derive(Debug)]
pub struct CountReader<'a> {
    packed: &'a [u8],
    next: u32,
}

impl<'a> CountReader<'a> {
    /// Reads the batch in `packed`.
    pub fn new(packed: &'a [u8]) -> Self {
        Self { packed, next: 0 }
    }

    #[inline]
    fn read(&mut self) -> Result<(u32, u64), Malformed> {
        let (skipped, increase) = take(&mut self.packed)?;
        let counter = self.next.wrapping_add(skipped);
        self.next = counter.wrapping_add(1);
        Ok((counter, increase))
    }
}

impl Iterator for CountReader<'_> {
    type Item = Result<(u32, u64), Malformed>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        (!self.packed.is_empty()).then(|| self.read().inspect_err(|_| self.packed = &[]))
    }
}
