//! A VM's handle.

use std::ffi::c_char;

use opscope_core::Probe;
use opscope_std::{CodeSpace, Flag, Sample, Vm};

use crate::arguments::{array, given, string};
use crate::status::{Status, ask, bad, free, guard, make};

/// A VM that runs `space`'s code, on the calling thread. Reports tell VMs apart by number and `name`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opscope_vm_new(
    space: Option<&CodeSpace>,
    name: *const c_char,
) -> Option<Box<Vm>> {
    // SAFETY: the caller vouches for the string.
    make(|| Ok(given(space, "space")?.vm(unsafe { string(name, "name") }?)))
}

/// Frees a VM, and its probe.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_vm_free(vm: Option<Box<Vm>>) {
    free(vm);
}

/// The words that the inline functions work on. They last as long as `vm`.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_vm_probe(vm: Option<&Vm>) -> *mut Probe {
    // The slot is the probe's first word.
    ask(|| Ok(given(vm, "vm")?.slot_address().cast()))
}

/// Says that the calling thread runs `vm` from now on, so that its waiting can be told.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_vm_bind_thread(vm: Option<&Vm>) -> Status {
    guard(|| given(vm, "vm").map(Vm::bind_thread))
}

/// Gives the VM another name in reports.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opscope_vm_rename(vm: Option<&Vm>, name: *const c_char) -> Status {
    guard(|| {
        // SAFETY: the caller vouches for the string.
        given(vm, "vm")?.rename(unsafe { string(name, "name") }?);
        Ok(())
    })
}

/// Gives a flag, from 1 to 32, a name in reports.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opscope_name_flag(
    vm: Option<&Vm>,
    flag: u32,
    name: *const c_char,
) -> Status {
    guard(|| {
        let flag =
            Flag::new(flag).ok_or_else(|| bad(format_args!("flag {flag} is not from 1 to 32")))?;
        // SAFETY: the caller vouches for the string.
        given(vm, "vm")?.name_flag(flag, unsafe { string(name, "name") }?);
        Ok(())
    })
}

/// Leaves the VM out of the ticks until `opscope_resume`. Counts and GC events go on.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_pause(vm: Option<&Vm>) -> Status {
    guard(|| given(vm, "vm").map(Vm::pause))
}

/// Ends an `opscope_pause`.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_resume(vm: Option<&Vm>) -> Status {
    guard(|| given(vm, "vm").map(Vm::resume))
}

/// Answers `opscope_walk_requested` with the stack, innermost frame first.
///
/// A frame of code is its sample, in the interpreter's state; `opscope_native` gives the others.
/// More than `OPSCOPE_MAX_DEPTH` frames mark the stack as cut, and so does `OPSCOPE_IDLE` in place
/// of some that are left out.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opscope_walk(
    vm: Option<&Vm>,
    frames: *const Sample,
    count: usize,
) -> Status {
    guard(|| {
        // SAFETY: the caller vouches for the array.
        let frames = unsafe { array(frames, count, "frames") }?;
        given(vm, "vm")?.walk(|walk| _ = frames.iter().all(|&frame| walk.push(frame)));
        Ok(())
    })
}
