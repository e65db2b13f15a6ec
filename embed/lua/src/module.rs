//! The Lua module `opscope`.
//!
//! Lua raises errors by `longjmp`, so no function here owns a destructor while it calls into Lua.

/// Defines functions for Lua to call. Each body runs with its arguments on the stack of a live
/// state, with free slots above them, and may raise an error.
macro_rules! functions {
    ($(fn $name:ident($state:ident) $body:block)*) => {$(
        unsafe extern "C-unwind" fn $name($state: *mut lua_State) -> std::ffi::c_int {
            // SAFETY: Lua calls it as the macro's description says.
            unsafe { $body }
        }
    )*};
}

mod label;
mod measurement;
mod pccount;
mod text;

use std::ffi::{CStr, c_int};

use mlua_sys::*;
use opscope_std::Flag;

use crate::memory::has_room;
use crate::vm;

pub use measurement::to_measurement;

/// Opens the module `opscope`. It is in `package.preload` already; a host that leaves out the
/// `package` library can pass this to `luaL_requiref`.
///
/// # Safety
///
/// Only Lua may call it, as a `lua_CFunction`.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn luaopen_opscope(state: *mut lua_State) -> c_int {
    // SAFETY: a C function has free stack slots, and each `open` pushes one table.
    unsafe {
        lua_newtable(state);
        set_functions(
            state,
            &[
                (c"set_flag", set_flag),
                (c"clear_flag", clear_flag),
                (c"name_flag", name_flag),
                (c"name_vm", name_vm),
                (c"pause", pause),
                (c"resume", resume),
            ],
        );
        label::open(state);
        lua_setfield(state, -2, c"label".as_ptr());
        pccount::open(state);
        lua_setfield(state, -2, c"pccount".as_ptr());
        measurement::open(state);
        lua_setfield(state, -2, c"PerfMeasurement".as_ptr());
    }
    1
}

/// Puts functions in the table on top of the stack.
unsafe fn set_functions(state: *mut lua_State, functions: &[(&CStr, lua_CFunction)]) {
    for &(name, function) in functions {
        // SAFETY: the caller is a C function with free stack slots.
        unsafe {
            lua_pushcfunction(state, function);
            lua_setfield(state, -2, name.as_ptr());
        }
    }
}

/// Raises Lua's memory error unless `bytes`, and a margin, can be allocated. Call it before work
/// whose allocations cannot fail, which would abort the program.
unsafe fn ensure_room(state: *mut lua_State, bytes: usize) {
    const MARGIN: usize = 16 << 10;
    if !has_room(bytes.saturating_add(MARGIN)) {
        // SAFETY: the caller is a C function with a free stack slot, and owns no destructor. Lua
        // always holds this string, and takes an error with it for a memory error.
        unsafe {
            lua_pushstring(state, c"not enough memory".as_ptr());
            lua_error(state);
        }
    }
}

/// The flag in the first argument.
unsafe fn flag(state: *mut lua_State) -> Flag {
    // SAFETY: the caller is a C function, and the check returns only if there is a flag.
    unsafe {
        let flag = luaL_checkinteger(state, 1).try_into().ok().and_then(Flag::new);
        luaL_argcheck(state, flag.is_some().into(), 1, c"flags are numbered from 1 to 32".as_ptr());
        flag.unwrap_unchecked()
    }
}

functions! {
    fn set_flag(state) {
        vm(state).set_flag(flag(state));
        0
    }

    fn clear_flag(state) {
        vm(state).clear_flag(flag(state));
        0
    }

    fn name_flag(state) {
        vm(state).name_flag(flag(state), text::argument(state, 2));
        0
    }

    fn name_vm(state) {
        vm(state).rename(text::argument(state, 1));
        0
    }

    fn pause(state) {
        vm(state).pause();
        0
    }

    fn resume(state) {
        vm(state).resume();
        0
    }
}
