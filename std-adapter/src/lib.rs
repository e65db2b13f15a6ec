//! The sampling thread, code registry and recorder of the opscope VM profiler.

mod description;

pub use description::{Description, Instruction, Successor};
