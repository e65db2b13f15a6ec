//! Exact counts.

use std::ffi::c_char;

use opscope_std::{Code, Counter, Counts, Vm};

use crate::arguments::{array, given, optional_string, unused};
use crate::status::{Outcome, Status, ask, bad, free, guard, make};

/// The most counters that one block can have.
pub const OPSCOPE_MAX_COUNTERS: usize = 1 << 26;

/// A basic block of machine code that a JIT compiled.
#[repr(C)]
pub struct JitBlock {
    /// The offset of the first instruction that it stands for.
    pub offset: u32,
    /// Its machine code as text, or null.
    pub text: *const c_char,
    /// The blocks that can run next, by their index in the compilation.
    pub successors: *const u32,
    /// How many those are.
    pub successor_count: usize,
    /// Room for later members. Leave it zero.
    pub reserved: [usize; 4],
}

fn in_one_space<'a>(vm: Option<&'a Vm>, code: Option<&'a Code>) -> Outcome<(&'a Vm, &'a Code)> {
    let (vm, code) = (given(vm, "vm")?, given(code, "code")?);
    if code.is_in(vm.code_space()) {
        Ok((vm, code))
    } else {
        Err(bad("code is not in the VM's space"))
    }
}

/// Whether `vm` should count instructions now. It can change whenever a walk is requested.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_is_counting(vm: Option<&Vm>) -> bool {
    ask(|| given(vm, "vm").map(Vm::is_counting))
}

/// Whether counting has started or stopped since the last call. If so, the VM discards its JIT code,
/// which was compiled with or without counters.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_take_counting_change(vm: Option<&Vm>) -> bool {
    ask(|| given(vm, "vm").map(Vm::take_counting_change))
}

/// This VM's own `count` counters for `code`, whose instructions name them by index.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_counts_new(
    vm: Option<&Vm>,
    code: Option<&Code>,
    count: usize,
) -> Option<Box<Counts>> {
    make(|| {
        let (vm, code) = in_one_space(vm, code)?;
        if count > OPSCOPE_MAX_COUNTERS {
            return Err(bad(format_args!("{count} counters are more than {OPSCOPE_MAX_COUNTERS}")));
        }
        Ok(vm.counts(code, count))
    })
}

/// One counter of hits for each of the `count` basic blocks in a new compilation of `code`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opscope_jit_counts_new(
    vm: Option<&Vm>,
    code: Option<&Code>,
    blocks: *const JitBlock,
    count: usize,
) -> Option<Box<Counts>> {
    let copy = |block: &JitBlock| {
        unused(&block.reserved, "opscope_jit_block")?;
        // SAFETY: the caller vouches for the block's pointers.
        let (text, successors) = unsafe {
            (
                optional_string(block.text),
                array(block.successors, block.successor_count, "successors")?,
            )
        };
        if let Some(stray) = successors.iter().find(|&&index| index as usize >= count) {
            return Err(bad(format_args!("successor {stray} is not among the {count} blocks")));
        }
        let (successors, text) = (successors.into(), text.unwrap_or_default().into());
        Ok(opscope_std::JitBlock { offset: block.offset, successors, text, ..Default::default() })
    };
    make(|| {
        let (vm, code) = in_one_space(vm, code)?;
        // SAFETY: the caller vouches for the array.
        let blocks = unsafe { array(blocks, count, "blocks") }?;
        Ok(vm.jit_counts(code, blocks.iter().map(copy).collect::<Outcome<_>>()?))
    })
}

/// The array for `opscope_count`. It stays in place as long as `counts`.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_counters(counts: Option<&Counts>) -> *mut Counter {
    ask(|| Ok(given(counts, "counts")?.as_ptr().cast_mut()))
}

/// Frees counters. Their totals outlive them.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_counts_free(counts: Option<Box<Counts>>) {
    free(counts);
}

/// Starts counting for the VM's own query, and drops earlier results, unless that is under way.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_pccount_start(vm: Option<&Vm>) -> Status {
    guard(|| given(vm, "vm").map(Vm::start_counting))
}

/// Gathers the counts since `opscope_pccount_start`. A recording that counts goes on doing so.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_pccount_stop(vm: Option<&Vm>) -> Status {
    guard(|| given(vm, "vm").map(Vm::stop_counting))
}

/// Drops the results, if there are any.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_pccount_purge(vm: Option<&Vm>) -> Status {
    guard(|| given(vm, "vm").map(Vm::purge_counts))
}
