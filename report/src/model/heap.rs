//! The GC analyser: who allocates, what survives, and how long the collector pauses.
//!
//! It runs when [`Options::heap`](crate::Options::heap) asks for it, in memory that follows the
//! live objects and not the events. Its result is a [`HeapProfile`].

mod analyser;
mod cohorts;
mod collector;
mod gate;
mod groups;
mod objects;
mod population;
mod profile;
mod rows;
mod series;
mod summary;
mod trace;

pub(crate) use analyser::Analyser;
pub use profile::{Collection, Collections, Doubts, Figure, Generations, Heap, HeapProfile};
pub use profile::{Pause, Pauses, Point, Slice};
pub use rows::{Class, Counts, Kind, Lifetimes, Origin, Row, Site, Type};
