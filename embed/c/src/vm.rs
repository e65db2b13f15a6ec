//! A VM's handle.

use std::ffi::c_void;

use opscope_std::{Sample, Vm};

use crate::status::{Status, ask, guard};

/// The words that the inline functions work on. They last as long as `vm`.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_vm_probe(vm: Option<&Vm>) -> *mut c_void {
    // The slot is the probe's first word.
    vm.map_or(std::ptr::null_mut(), |vm| vm.slot_address().cast())
}

/// Says that the calling thread runs `vm` from now on, so that its waiting can be told.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_vm_bind_thread(vm: Option<&Vm>) -> Status {
    guard(|| vm.map(Vm::bind_thread))
}

/// Answers `opscope_walk_requested` with the stack, innermost frame first.
///
/// A frame of code is its sample; a native function's is its number with `OPSCOPE_HOST`, and a
/// helper's with `OPSCOPE_HELPER`. More than `OPSCOPE_MAX_DEPTH` frames mark the stack as cut.
///
/// # Safety
///
/// `frames` points to `count` samples.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opscope_walk(
    vm: Option<&Vm>,
    frames: *const Sample,
    count: usize,
) -> Status {
    guard(|| {
        let frames = match count {
            0 => &[],
            _ if frames.is_null() => return None,
            // SAFETY: the caller vouches for the array.
            _ => unsafe { std::slice::from_raw_parts(frames, count) },
        };
        vm.map(|vm| vm.walk(|walk| _ = frames.iter().all(|&frame| walk.push(frame))))
    })
}

/// Whether `vm` should count instructions now.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_is_counting(vm: Option<&Vm>) -> bool {
    ask(|| vm.is_some_and(Vm::is_counting))
}
