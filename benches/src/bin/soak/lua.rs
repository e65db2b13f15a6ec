//! A Lua state that can move between threads.

use std::ffi::{CStr, CString};

use anyhow::{Result, bail};
use opscope_lua::ffi::{self, lua_State};

pub struct Lua(*mut lua_State);

// SAFETY: a state belongs to no thread, and only its one owner uses it.
unsafe impl Send for Lua {}

impl Lua {
    pub fn new(name: &str, generational: bool) -> Self {
        // SAFETY: the state is used only once it is known to exist.
        unsafe {
            let state = ffi::luaL_newstate();
            assert!(!state.is_null(), "no memory for a Lua state");
            ffi::luaL_openlibs(state);
            if generational {
                ffi::lua_gc(state, ffi::LUA_GCGEN, 0, 0);
            }
            opscope_lua::vm(state).rename(name);
            Self(state)
        }
    }

    pub fn run(&mut self, file: &str, text: &str) -> Result<()> {
        let name = CString::new(format!("@{file}"))?;
        // SAFETY: the state is open with an empty stack, and the calls are protected.
        unsafe {
            if ffi::luaL_loadbuffer(self.0, text.as_ptr().cast(), text.len(), name.as_ptr()) != 0
                || ffi::lua_pcall(self.0, 0, 0, 0) != 0
            {
                let message = ffi::luaL_tolstring(self.0, -1, std::ptr::null_mut());
                bail!("{}", CStr::from_ptr(message).to_string_lossy());
            }
        }
        Ok(())
    }
}

impl Drop for Lua {
    fn drop(&mut self) {
        // SAFETY: the state is open, and is not used again.
        unsafe { ffi::lua_close(self.0) }
    }
}
