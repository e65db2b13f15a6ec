//! Hands Rust's strings to Lua, whose errors would jump over their destructors.

use std::ffi::c_int;

use mlua_sys::*;

/// Pushes the text, or raises the error as a message with the script's position.
///
/// # Safety
///
/// A C function is running in `state` with free stack slots, and no caller owns a destructor.
pub(super) unsafe fn push(state: *mut lua_State, text: Result<String, String>) {
    let failed = text.is_err();
    let (Ok(text) | Err(text)) = text;
    // SAFETY: nothing can raise an error outside the protected call until the text is dropped.
    unsafe {
        lua_pushcfunction(state, copy);
        lua_pushlightuserdata(state, (&raw const text).cast_mut().cast());
        let status = lua_pcall(state, 1, 1, 0);
        drop(text);
        if status != LUA_OK {
            lua_error(state);
        }
        if failed {
            luaL_error(state, c"%s".as_ptr(), lua_tostring(state, -1));
        }
    }
}

unsafe extern "C-unwind" fn copy(state: *mut lua_State) -> c_int {
    // SAFETY: `push` passes its string.
    unsafe {
        let text = &*lua_touserdata(state, 1).cast::<String>();
        lua_pushlstring(state, text.as_ptr().cast(), text.len());
    }
    1
}

/// The bytes of a string argument, which live as long as the call.
///
/// # Safety
///
/// As for [`push`].
pub(super) unsafe fn argument<'a>(state: *mut lua_State, index: c_int) -> &'a [u8] {
    let mut length = 0;
    // SAFETY: Lua returns only with a string of this length.
    unsafe {
        let start = luaL_checklstring(state, index, &mut length);
        std::slice::from_raw_parts(start.cast(), length)
    }
}
