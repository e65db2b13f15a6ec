//! The C interface of opscope, the profiler that a VM's author embeds. See `include/opscope.h`.
//!
//! A handle is a pointer to the `opscope-std` value of the same name, so a Rust program can make a
//! [`Vm`](opscope_std::Vm) and hand its address to C hooks as an `opscope_vm *`.

mod heap;
mod status;
mod vm;
