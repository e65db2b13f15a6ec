//! A small register VM that shows how to embed opscope.
//!
//! The interpreter needs no `std` and has no `unsafe`. Each of its lines that is there only for the
//! profiler ends in `// opscope`. `docs/embedding.md` walks through them.

#![cfg_attr(not(feature = "std"), no_std)]
#![deny(unsafe_code)]

mod describe;
mod heap;
mod hooks;
mod interpreter;
#[cfg(feature = "jit")]
#[allow(unsafe_code)]
mod jit;
#[cfg(feature = "std")]
mod profiled;
mod program;

pub use describe::Described;
pub use heap::{KINDS, Pair};
pub use hooks::{Counting, Counts, Hooks, Leaf};
pub use interpreter::{Error, Frame, Host, Machine};
#[cfg(feature = "jit")]
pub use jit::COMPILED;
#[cfg(feature = "std")]
pub use profiled::{HostFunction, Profiled};
pub use program::{Function, Invalid, OPCODES, Op, Program, REGISTERS};
