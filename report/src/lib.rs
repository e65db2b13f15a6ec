//! Tables and exports from opscope recordings.

pub mod heap;
