//! The GC trace: a collector's events, as 64-bit words.

pub(crate) mod batch;
mod event;
mod word;

pub use event::{Birth, Deaths, Event};
#[doc(hidden)]
pub use word::tag;
pub use word::{Decoder, MAX_NAME, Word};
