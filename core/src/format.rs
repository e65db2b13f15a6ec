//! The recording format, the same for a file and a serial line.
//!
//! A recording is a sequence of [frames](frame), each of which holds whole [records](record).
//! Ticks, walks and GC events are too many for a record each, so they are packed in batches.

mod dictionary;
mod field;
pub mod frame;
mod heap;
pub mod record;
mod ticks;
mod walks;
mod wire;

pub use dictionary::Spot;
pub use heap::{HeapPacker, HeapWords};
pub use ticks::{TickPacker, TickReader, Ticked};
pub use walks::{WalkPacker, WalkReader, Walked};
pub use wire::{Bytes, Malformed};
