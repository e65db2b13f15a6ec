//! The GC trace: a collector's events, as 64-bit words in a ring.

mod tracer;

pub use opscope_format::heap::{Birth, Deaths, Event, MAX_NAME};
#[doc(hidden)]
pub use opscope_format::heap::{Decoder, Word};
pub use tracer::Tracer;
