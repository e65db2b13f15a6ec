//! What holds on Linux, where the command's recorder is another process.

mod cpu;
mod forks;
mod likeness;
mod memory;
mod recorder;
pub mod rig;
