//! The GC trace: what a collector tells, as 64-bit words in a ring.

mod event;
mod tracer;
pub(crate) mod word;

pub use event::{Birth, Deaths, Event};
pub use tracer::Tracer;
pub use word::{Decoder, MAX_NAME, Word};
