//! Stands for `counter.rs` on the targets that `perf-event` does not build for.

use super::{PerfEvent, Source, Unmeasured};

pub(super) fn open(_: PerfEvent, _: Option<u32>) -> Result<Box<dyn Source>, Unmeasured> {
    Err(Unmeasured::Unsupported)
}
