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
mod labels;
#[cfg(feature = "report")]
mod pccount;
mod perf;
mod recording;
mod status;
mod vm;

#[doc(hidden)]
pub use status::contain;

/// Programs are compiled with these sizes. So a new member takes whole words from the start of its
/// structure's `reserved`, never padding, which a program need not zero. Its default is zero.
#[cfg(target_pointer_width = "64")]
#[test]
fn structures_keep_their_sizes() {
    assert_eq!(size_of::<recording::Options>(), 72);
    assert_eq!(size_of::<description::Extent>(), 56);
    assert_eq!(size_of::<description::Description>(), 112);
    assert_eq!(size_of::<description::Instruction>(), 64);
    assert_eq!(size_of::<description::Successor>(), 24);
    assert_eq!(size_of::<counts::JitBlock>(), 64);
}
