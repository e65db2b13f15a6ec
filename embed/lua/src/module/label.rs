//! `opscope.label`
//!
//! The probe has the labels of the running coroutine, and each other one keeps its own; the hooks
//! swap them. So this only sets the VM's label, and remembers in its result whose that was.

use std::ffi::CStr;

use mlua_sys::*;
use opscope_c::contain;
use opscope_std::{Labels, SavedLabel};

use super::{set_functions, text};
use crate::vm;

/// The name of the results' metatable.
const TYPE: &CStr = c"opscope.label";

unsafe extern "C" {
    fn opscope_lua_push_running(state: *mut lua_State);
    fn opscope_lua_kept_labels(thread: *mut lua_State) -> *mut Labels;
}

/// Pushes the function. Its upvalue is the results' metatable.
pub(super) unsafe fn open(state: *mut lua_State) {
    // SAFETY: the caller is a C function with free stack slots.
    unsafe {
        luaL_newmetatable(state, TYPE.as_ptr());
        set_functions(state, &[(c"__close", close)]);
        lua_newtable(state);
        set_functions(state, &[(c"close", close)]);
        lua_setfield(state, -2, c"__index".as_ptr());
        lua_pushcclosure(state, label, 1);
    }
}

functions! {
    fn label(state) {
        let key = text::argument(state, 1);
        luaL_checkany(state, 2);
        let value = (lua_type(state, 2) != LUA_TNIL).then(|| text::argument(state, 2));
        // The result comes first, so that running out of memory leaves the label as it was.
        let saved = lua_newuserdatauv(state, size_of::<SavedLabel>(), 1).cast::<SavedLabel>();
        opscope_lua_push_running(state);
        lua_setiuservalue(state, -2, 1);
        let vm = vm(state);
        let set = || Some(value.map_or_else(|| vm.clear_label(key), |value| vm.set_label(key, value)));
        saved.write(contain(set).unwrap_or_default());
        lua_pushvalue(state, lua_upvalueindex(1));
        lua_setmetatable(state, -2);
        1
    }

    fn close(state) {
        let saved = luaL_checkudata(state, 1, TYPE.as_ptr()).cast::<SavedLabel>();
        let (vm, saved) = (vm(state), saved.replace(SavedLabel::default()));
        lua_getiuservalue(state, 1, 1);
        // The debug library can replace a user value.
        let owner = lua_tothread(state, -1);
        if owner.is_null() {
            return 0;
        }
        contain(|| match opscope_lua_kept_labels(owner).as_mut() {
            None => vm.restore_label(saved),
            Some(kept) => {
                let running = vm.labels();
                vm.switch_labels(*kept);
                vm.restore_label(saved);
                *kept = vm.labels();
                vm.switch_labels(running);
            }
        });
        0
    }
}
