//! Loom, with atomics that can weaken one ordering, to show that the models notice.
//!
//! With `OPSCOPE_WEAKEN=core/src/ring.rs:170`, an access on that line is relaxed and a fence there
//! does nothing. `.ci/checks/loom-mutants` tries every line of the core that orders anything.

pub use loom::{cell, model, thread};

/// What the core and the models synchronise with.
pub mod sync {
    pub use loom::sync::Mutex;

    pub mod atomic;
}
