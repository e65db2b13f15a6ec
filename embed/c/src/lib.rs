//! The C interface of opscope, the profiler that a VM's author embeds. See `include/opscope.h`,
//! which is generated from these modules, and opens with the contract of every `unsafe` function.
//!
//! A handle is a pointer to the `opscope-std` value of the same name, so a Rust program can make a
//! [`Vm`](opscope_std::Vm) and hand its address to C hooks as an `opscope_vm *`.

mod arguments;
mod code;
mod counts;
mod description;
mod heap;
#[cfg(feature = "report")]
mod pccount;
mod perf;
mod recording;
mod status;
mod vm;
