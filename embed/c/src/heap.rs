//! The GC trace. Without a trace, each event returns at once.

use std::ffi::{c_char, c_void};

use opscope_std::{Birth, Deaths, Event, Vm};

use crate::arguments::{array, given, string};
use crate::status::{Outcome, Status, ask, bad, guard};

/// Every death has an `opscope_gc_free`.
pub const OPSCOPE_DEATHS_EXPLICIT: u32 = 0;
/// A nursery object that is not promoted or moved during a minor collection is dead at its end.
pub const OPSCOPE_DEATHS_NURSERY_SWEPT: u32 = 1;
/// The trace has no objects, only pauses and totals.
pub const OPSCOPE_DEATHS_UNTRACED: u32 = 2;

/// The object is allocated in the young generation.
pub const OPSCOPE_BIRTH_NURSERY: u32 = 0;
/// It is allocated in the old generation, or in a heap without generations.
pub const OPSCOPE_BIRTH_TENURED: u32 = 1;
/// The census at the start of the trace finds it in the young generation.
pub const OPSCOPE_BIRTH_FOUND_IN_NURSERY: u32 = 2;
/// The census finds it elsewhere.
pub const OPSCOPE_BIRTH_FOUND_TENURED: u32 = 3;

#[inline(always)]
fn trace<'a>(vm: Option<&Vm>, event: impl FnOnce(&Vm) -> Outcome<Event<'a>>) -> Status {
    guard(|| {
        let vm = given(vm, "vm")?;
        if vm.is_tracing() {
            vm.trace(event(vm)?);
        }
        Ok(())
    })
}

fn address(object: *const c_void) -> u64 {
    object.addr() as u64
}

/// Starts a GC trace if a recording has asked for one since the last call, and tells so.
///
/// Call it where the heap can be walked. On `true`, give the kinds, and then the objects that exist.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_gc_start(vm: Option<&Vm>, deaths: u32) -> bool {
    ask(|| {
        let deaths = match deaths {
            OPSCOPE_DEATHS_EXPLICIT => Deaths::Explicit,
            OPSCOPE_DEATHS_NURSERY_SWEPT => Deaths::NurserySwept,
            OPSCOPE_DEATHS_UNTRACED => Deaths::Untraced,
            _ => return Err(bad("deaths is none of the OPSCOPE_DEATHS_ constants")),
        };
        Ok(given(vm, "vm")?.start_trace(deaths))
    })
}

/// Whether the trace is still on. Keep the answer, so that a hook is one branch when it is off.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_gc_is_tracing(vm: Option<&Vm>) -> bool {
    ask(|| given(vm, "vm").map(Vm::is_tracing))
}

/// An object appears, at the instruction in the slot unless `birth` says that a census found it.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_gc_allocate(
    vm: Option<&Vm>,
    object: *const c_void,
    kind: u8,
    size: usize,
    birth: u32,
) -> Status {
    trace(vm, |_| {
        let birth = match birth {
            OPSCOPE_BIRTH_NURSERY => Birth::Nursery,
            OPSCOPE_BIRTH_TENURED => Birth::Tenured,
            OPSCOPE_BIRTH_FOUND_IN_NURSERY => Birth::FoundInNursery,
            OPSCOPE_BIRTH_FOUND_TENURED => Birth::FoundTenured,
            _ => return Err(bad("birth is none of the OPSCOPE_BIRTH_ constants")),
        };
        Ok(Event::Allocate { address: address(object), kind, size: size as u64, birth })
    })
}

/// Names a kind of allocation, whose objects have `size` bytes, or 0 if that varies.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opscope_gc_kind(
    vm: Option<&Vm>,
    kind: u8,
    size: usize,
    name: *const c_char,
) -> Status {
    // SAFETY: the caller vouches for the name.
    let name = || unsafe { string(name, "name") };
    trace(vm, |_| Ok(Event::Kind { kind, size: size as u64, name: name()? }))
}

/// An object, with the memory that it owns, has a new size.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_gc_resize(vm: Option<&Vm>, object: *const c_void, size: usize) -> Status {
    trace(vm, |_| Ok(Event::Resize { address: address(object), size: size as u64 }))
}

/// An object dies.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_gc_free(vm: Option<&Vm>, object: *const c_void) -> Status {
    trace(vm, |_| Ok(Event::Free { address: address(object) }))
}

/// An object enters the old generation. `to` is `from` if it does not move.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_gc_promote(
    vm: Option<&Vm>,
    from: *const c_void,
    to: *const c_void,
) -> Status {
    trace(vm, |_| Ok(Event::Promote { from: address(from), to: address(to) }))
}

/// An object moves within its generation.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_gc_move(
    vm: Option<&Vm>,
    from: *const c_void,
    to: *const c_void,
) -> Status {
    trace(vm, |_| Ok(Event::Move { from: address(from), to: address(to) }))
}

/// Describes a class, once, before its first group.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opscope_gc_class(
    vm: Option<&Vm>,
    id: usize,
    flags: u32,
    finalizer: bool,
    name: *const c_char,
) -> Status {
    // SAFETY: the caller vouches for the name.
    let name = || unsafe { string(name, "name") };
    trace(vm, |_| Ok(Event::Class { class: id as u64, flags, finalizer, name: name()? }))
}

/// Describes a group, which is a type, once, before its first object.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_gc_group(
    vm: Option<&Vm>,
    group: *const c_void,
    class_id: usize,
    flags: u32,
) -> Status {
    trace(vm, |_| Ok(Event::Group { group: address(group), class: class_id as u64, flags }))
}

/// Names a group, with `length` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opscope_gc_group_name(
    vm: Option<&Vm>,
    group: *const c_void,
    name: *const c_char,
    length: usize,
) -> Status {
    // SAFETY: the caller vouches for the name.
    let name = || unsafe { array(name.cast(), length, "name") };
    trace(vm, |_| Ok(Event::GroupName { group: address(group), name: name()? }))
}

/// An object gets a group, or none if that is null.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_gc_object(
    vm: Option<&Vm>,
    object: *const c_void,
    group: *const c_void,
) -> Status {
    trace(vm, |_| Ok(Event::Object { address: address(object), group: address(group) }))
}

/// An object gets a finalizer.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_gc_finalizer(vm: Option<&Vm>, object: *const c_void) -> Status {
    trace(vm, |_| Ok(Event::Finalizer { address: address(object) }))
}

/// An object's finalizer runs.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_gc_finalize(vm: Option<&Vm>, object: *const c_void) -> Status {
    trace(vm, |_| Ok(Event::Finalize { address: address(object) }))
}

/// A collection starts. If no pause overlaps it, it is one pause itself.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_gc_collection_start(vm: Option<&Vm>, major: bool) -> Status {
    trace(vm, |vm| Ok(Event::CollectionStart { major, time: vm.now() }))
}

/// A collection ends.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_gc_collection_end(vm: Option<&Vm>, major: bool) -> Status {
    trace(vm, |vm| Ok(Event::CollectionEnd { major, time: vm.now() }))
}

/// The collector takes over from the program.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_gc_pause_start(vm: Option<&Vm>) -> Status {
    trace(vm, |vm| Ok(Event::PauseStart { time: vm.now() }))
}

/// The program goes on.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_gc_pause_end(vm: Option<&Vm>) -> Status {
    trace(vm, |vm| Ok(Event::PauseEnd { time: vm.now() }))
}

/// The size of the whole heap, by the VM's own accounts.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_gc_total(vm: Option<&Vm>, bytes: usize) -> Status {
    trace(vm, |vm| Ok(Event::Total { bytes: bytes as u64, time: vm.now() }))
}

/// The size of the memory that belongs to no object, which counts as `kind`.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_gc_unowned(vm: Option<&Vm>, kind: u8, bytes: usize) -> Status {
    trace(vm, |_| Ok(Event::Unowned { kind, bytes: bytes as u64 }))
}

/// The program is over, and the VM is about to tear its heap down. The trace ends here.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_gc_end(vm: Option<&Vm>) -> Status {
    trace(vm, |vm| Ok(Event::End { time: vm.now() }))
}
