//! Time as a count, for formats whose readers take all samples to be equal.

use crate::Profile;
use crate::model::time::Weight;

/// Turns time into whole base periods of the mean length. Rounding the running sum keeps the total.
pub(super) struct Periods {
    /// The whole profile in both units.
    nanos: u64,
    periods: u64,
    so_far: Weight,
    given: u64,
}

impl Periods {
    pub(super) fn of(Profile { states, .. }: &Profile) -> Self {
        Self {
            nanos: states.total().nanos,
            periods: states.periods,
            so_far: Weight::ZERO,
            given: 0,
        }
    }

    /// The base periods of the next samples.
    pub(super) fn take(&mut self, weight: Weight) -> u64 {
        self.so_far += weight;
        let (periods, nanos) = (u128::from(self.periods), u128::from(self.nanos));
        let due = (u128::from(self.so_far.nanos) * periods + nanos / 2)
            .checked_div(nanos)
            .map_or(self.so_far.samples, |due| due as u64);
        due.saturating_sub(std::mem::replace(&mut self.given, due))
    }
}
