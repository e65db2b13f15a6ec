//! The sampling thread, code registry and recorder of the opscope VM profiler.

mod description;
mod perf;

pub use description::{Description, Instruction, Successor};
pub use perf::{PerfCount, PerfEvent, PerfEvents, PerfMeasurement, Unmeasured};
