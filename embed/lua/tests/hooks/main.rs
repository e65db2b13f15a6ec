//! The hooks in Lua, with ticks driven by hand so that every figure is exact.
#![cfg(feature = "report")]

mod chunks;
mod counts;
mod heap;
mod labels;
mod rig;
mod stacks;
