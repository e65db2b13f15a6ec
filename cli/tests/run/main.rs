//! `opscope run` and `opscope attach`, run as a user runs them.
#![cfg(target_os = "linux")]

mod attach;
mod drop_in;
#[allow(dead_code, reason = "the tests of `opscope lua` use the rest")]
#[path = "../lua/project.rs"]
mod project;
#[allow(dead_code, reason = "the tests of `opscope lua` use the rest")]
#[path = "../lua/linux/rig.rs"]
mod rig;
mod signals;
mod trees;
