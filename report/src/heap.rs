//! The GC analyser: who allocates, what survives, and how long the collector pauses.

mod profile;
mod rows;

pub use profile::{Collection, Collections, Doubts, Figure, Generations, Heap, HeapProfile};
pub use profile::{Pause, Pauses, Point, Slice};
pub use rows::{Class, Counts, Kind, Lifetimes, Origin, Row, Site, Type};
