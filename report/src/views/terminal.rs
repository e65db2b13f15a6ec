//! The views for a terminal.

pub mod annotate;
pub mod calls;
mod cells;
mod counters;
mod counts;
pub mod diff;
pub mod gc;
mod heading;
pub mod labels;
pub mod layout;
pub mod stalls;
pub mod summary;
pub mod tree;
