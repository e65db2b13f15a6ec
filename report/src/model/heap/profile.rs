//! What the analyser finds. Times are nanoseconds since the run began, and sizes are bytes.

use serde::Serialize;

use super::{Class, Counts, Kind, Row, Site, Type};
use crate::model::tables::{RunId, VmId};

/// The GC traces of a recording. The tables add up all its VMs and runs.
///
/// Under a filter of time, they are as if each trace began and ended with that time.
///
/// Each table is in falling order of bytes allocated.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HeapProfile {
    /// How many events were read.
    pub events: u64,
    /// All objects and all memory together, or `None` if the traces have only pauses and totals.
    pub total: Option<Counts>,
    /// The part of `total` that belongs to no object, and so is in no site. It has only bytes.
    pub unowned: Counts,
    /// Objects by the line that allocated them.
    pub sites: Vec<Row<Site>>,
    /// Objects by kind.
    pub kinds: Vec<Row<Kind>>,
    /// The objects that have a group, by its class.
    pub classes: Vec<Row<Class>>,
    /// Objects by type.
    pub types: Vec<Row<Type>>,
    /// Objects by whether they have a finalizer.
    pub finalizers: Vec<Row<bool>>,
    /// How many collections ended.
    pub collections: Collections,
    /// All pauses, or `None` if there was none.
    pub pauses: Option<Pauses>,
    /// The largest size that any one heap had, if that is known.
    pub peak_bytes: Option<u64>,
    /// The sum of the heaps' last sizes, if they are known.
    pub final_bytes: Option<u64>,
    /// Each trace over time, in the order of their starts.
    pub heaps: Vec<Heap>,
    /// The most nanoseconds by which an edge of the selected time may be late for allocations and
    /// frees, which are placed by the timestamps around them. It is 0 if no edge falls among them.
    pub blur: u64,
    /// How far the figures can be trusted.
    pub doubts: Doubts,
}

/// One value for the young generation and one for the old.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Generations<T> {
    /// For the young generation.
    pub nursery: T,
    /// For the old generation, or for a heap without generations.
    pub tenured: T,
}

impl<T> Generations<T> {
    #[inline(always)]
    pub(super) fn of(&mut self, young: bool) -> &mut T {
        if young { &mut self.nursery } else { &mut self.tenured }
    }
}

impl Generations<u64> {
    /// The sum of the two.
    pub fn total(&self) -> u64 {
        self.nursery.saturating_add(self.tenured)
    }
}

/// How many collections ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Collections {
    /// Those of the young generation.
    pub minor: u64,
    /// Those of the whole heap.
    pub major: u64,
}

/// Exact figures over all pauses, however many. A quantile is the duration of that rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Pauses {
    /// How many there were.
    pub count: u64,
    /// Their sum.
    pub total: u64,
    /// The duration that half of them do not exceed.
    pub median: u64,
    /// The duration that 99 in 100 do not exceed.
    pub p99: u64,
    /// The longest.
    pub longest: u64,
}

/// One trace of one VM over time. Its series are bounded, and in order of time.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Heap {
    /// Its run.
    pub run: RunId,
    /// Its VM.
    pub vm: VmId,
    /// The VM's [number](crate::tables::Vm::number).
    pub number: usize,
    /// The VM's name.
    pub name: String,
    /// When the trace started.
    pub start: u64,
    /// The last time in it.
    pub end: u64,
    /// The heap's size. A long trace keeps the lowest and highest point of each stretch of time.
    pub points: Vec<Point>,
    /// The pauses. A long trace keeps the longest of each stretch of time.
    pub pauses: Vec<Pause>,
    /// How many pauses there were, kept or not.
    pub pause_count: u64,
    /// The collections. A long trace keeps the longest of each stretch of time.
    pub collections: Vec<Collection>,
    /// How many collections there were, kept or not.
    pub collection_count: Collections,
    /// The heap by equal numbers of allocations, except that the last slice may be shorter.
    pub slices: Vec<Slice>,
    /// Its largest size, if that is known.
    pub peak_bytes: Option<u64>,
    /// Its last size, if that is known.
    pub final_bytes: Option<u64>,
}

/// The heap's size at one time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Point {
    /// When.
    pub time: u64,
    /// The size.
    pub bytes: u64,
}

/// A time in which the collector kept the program from running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pause {
    /// When it started.
    pub start: u64,
    /// How long it took, without any wait for the recording's writer.
    pub duration: u64,
}

/// A collection. An incremental one spans many pauses, and the program runs between them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Collection {
    /// When it started.
    pub start: u64,
    /// When it ended.
    pub end: u64,
    /// Whether it covered the whole heap.
    pub major: bool,
}

/// A run of allocations. Memory that belongs to no object counts as tenured.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Slice {
    /// How many objects the trace had allocated by its end.
    pub allocations: u64,
    /// The bytes allocated in it.
    pub allocated: Generations<u64>,
    /// The bytes in use at its end.
    pub used: Generations<u64>,
}

/// What is missing from the traces or does not add up, and which figures that touches.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Doubts {
    /// How many events the VMs could not write.
    pub dropped: u64,
    /// At how many places events are missing: those, and ones in lost or damaged packets.
    pub gaps: u64,
    /// How many events named an object that was not there, or put one in the place of another.
    pub unmatched: u64,
    /// How often live bytes were checked against the VM's own total.
    pub checks: u64,
    /// How often the two differed.
    pub disagreements: u64,
    /// The largest difference, in bytes.
    pub worst_disagreement: u64,
    /// The figures that may be wrong. The others are exact.
    pub touched: Vec<Figure>,
}

/// A family of figures in a [`HeapProfile`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Figure {
    /// Objects and bytes allocated.
    Allocated,
    /// Objects and bytes still alive, and objects freed.
    Live,
    /// Lifetimes, survival and promotion.
    Lifetimes,
    /// Pauses and collections.
    Pauses,
    /// The heap's peak size.
    Peak,
    /// The heap's final size.
    Final,
}
