//! What the recorder knows of a process besides its region.

use std::sync::Arc;

use crate::describing::Describers;
use crate::region::Region;

/// A process that the recorder follows.
pub(crate) struct Target {
    /// Its number in the recording, and its parent's.
    pub(crate) number: u32,
    pub(crate) parent: Option<u32>,
    pub(crate) pid: u32,
    pub(crate) region: Arc<Region>,
    pub(crate) describers: Arc<dyn Describers>,
}
