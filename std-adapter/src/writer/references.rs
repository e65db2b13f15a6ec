//! The locations that a drain's ticks and walks refer to.

use opscope_format::Spot;

/// Locations in one code space, each with an epoch in which it was seen.
#[derive(Default)]
pub(super) struct References(Vec<(u64, u64)>);

impl References {
    #[inline]
    pub(super) fn add(&mut self, spot: Spot, epoch: u64) {
        let reference = (spot.location(), epoch);
        if self.0.last() != Some(&reference) {
            self.0.push(reference);
        }
    }

    /// Gives each reference once, by rising location, and leaves none.
    pub(super) fn take(&mut self) -> Vec<(u64, u64)> {
        let mut references = std::mem::take(&mut self.0);
        references.sort_unstable();
        references.dedup();
        references
    }
}
