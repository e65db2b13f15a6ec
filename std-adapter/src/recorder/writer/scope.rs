//! What the parts of the writer pass around while they work on one arena.

use super::run::Run;
use crate::describing::Describer;
use crate::recorder::headroom;
use crate::recorder::journal::Damaged;
use crate::region::Arena;

/// The most bytes of packets that may wait for the sink. No program's code comes near it.
const MOST_PENDING: usize = 256 << 20;

/// What the work on one arena needs of its process and its run.
pub(super) struct Scope<'a> {
    pub(super) run: &'a mut Run,
    pub(super) arena: Arena<'a>,
    pub(super) describer: &'a mut Describer,
    /// Whether every block is written as soon as it is born.
    pub(super) all_code: &'a mut bool,
}

impl Scope<'_> {
    /// Makes sure that a recorder in the program's process can grow by `bytes`, or gives up.
    pub(super) fn reserve(&mut self, bytes: usize) -> Result<(), Damaged> {
        self.run.out_of_memory |= !self.arena.region.is_foreign() && !headroom::is_available(bytes);
        if self.run.out_of_memory { Err(Damaged) } else { Ok(()) }
    }

    /// Whether so much has been written at once that the region must be hostile.
    pub(super) fn is_overwhelmed(&self) -> bool {
        self.run.out.encoder.pending() > MOST_PENDING
    }
}
