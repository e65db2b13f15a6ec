//! The VM's side: all that runs on the program's own threads.
//!
//! It keeps no thread, descriptor or signal handler, and writes no file. It puts what a recorder
//! needs in the [region](crate::region), whether or not one is reading. When memory or the
//! [budget](shard::Tier) runs out, an entry is left out and counted as lost, and the VM runs on.

mod allocator;
mod code;
mod counts;
#[cfg(unix)]
pub(crate) mod fork;
mod handle;
#[cfg(target_os = "linux")]
mod inheritance;
#[cfg(target_os = "linux")]
pub(crate) mod joining;
mod labels;
mod names;
mod query;
pub(crate) mod registry;
mod shard;
mod space;
mod trace;
mod trace_state;
mod walks;

pub use code::{Code, Extent, Stored};
pub use counts::Counts;
pub use handle::Vm;
pub use labels::{Labels, SavedLabel, ScopedLabel};
pub use space::CodeSpace;
