//! What the VMs did, by their own account.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The name of the VMs that last from before the recording until after it.
pub const LASTING: &str = "lasting";

#[derive(Default, Deserialize, Serialize)]
pub struct Ledger {
    /// How many VMs there were in all.
    pub vms: u64,
    /// How many chunks were run.
    pub chunks: u64,
    /// The turns of the loops in each file. Each turn makes one table.
    pub turns: BTreeMap<String, u64>,
    /// The process's memory at rest, after each quarter of the run.
    pub memory: Vec<Memory>,
}

/// In bytes.
#[derive(Clone, Copy, Deserialize, Serialize)]
pub struct Memory {
    pub allocated: u64,
    pub resident: u64,
    /// The most that has been resident.
    pub peak: u64,
}
