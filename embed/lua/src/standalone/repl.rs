//! The interactive loop. Its text lives on Lua's stack, since any call here may raise an error.

use std::ffi::{CStr, c_char, c_int};
use std::mem::MaybeUninit;
use std::{ptr, slice};

use mlua_sys::*;

use super::interpreter::{Failed, Interpreter};
use super::streams::print;

/// Reads, runs and prints until standard input ends.
pub(super) fn run(lua: Interpreter) {
    loop {
        // SAFETY: see `Interpreter`; nothing on the stack is needed any more.
        unsafe { lua_settop(lua.0, 0) };
        let Some(loaded) = read_chunk(lua) else { break };
        if loaded.and_then(|()| lua.call(0, LUA_MULTRET)).and_then(|()| print_results(lua)).is_err()
        {
            lua.report(None);
        }
    }
    print(c"\n");
}

/// Reads an expression, or lines until they make a statement, and leaves its function or an error
/// alone on the empty stack.
fn read_chunk(lua: Interpreter) -> Option<Result<(), Failed>> {
    let Interpreter(state) = lua;
    // SAFETY: see `Interpreter`; slots 1 and 2 hold strings whenever they are read.
    unsafe {
        push_line(lua, c"_PROMPT", c"> ")?;
        if let Some(expression) = text(state, 1).strip_prefix(b"=") {
            push_return(state, expression, c"");
            lua_replace(state, 1);
        }
        // A line that ends in its own semicolon does not compile with a second, so it is a statement.
        push_return(state, text(state, 1), c";");
        let load = |index| lua.as_main_script(|| lua.load(text(state, index), c"=stdin"));
        let mut loaded = load(2);
        if loaded.is_err() {
            loop {
                lua_settop(state, 1);
                loaded = load(1);
                let unfinished = loaded.is_err() && text(state, 2).ends_with(b"<eof>");
                if !unfinished || push_line(lua, c"_PROMPT2", c">> ").is_none() {
                    break;
                }
                lua_pushstring(state, c"\n".as_ptr());
                lua_replace(state, 2);
                lua_concat(state, 3);
            }
        }
        lua_replace(state, 1);
        lua_settop(state, 1);
        Some(loaded)
    }
}

/// Pushes the statement that returns `expression`, followed by `end`.
///
/// # Safety
///
/// `state` is an [`Interpreter`]'s.
unsafe fn push_return(state: *mut lua_State, expression: &[u8], end: &CStr) {
    // SAFETY: an interpreter has free stack slots; the pointer and length come from one slice.
    unsafe {
        lua_pushstring(state, c"return ".as_ptr());
        lua_pushlstring(state, expression.as_ptr().cast(), expression.len());
        lua_pushstring(state, end.as_ptr());
        lua_concat(state, 3);
    }
}

/// Prompts, and pushes the next line without its end. It reads through C's standard input, whose
/// buffer `io.read` shares.
fn push_line(Interpreter(state): Interpreter, global: &CStr, default: &CStr) -> Option<()> {
    // SAFETY: see `Interpreter`; the buffer is initialised before use and does not move.
    unsafe {
        let top = lua_gettop(state);
        print(match lua_getglobal(state, global.as_ptr()) {
            LUA_TNIL => default,
            _ => CStr::from_ptr(luaL_tolstring(state, -1, ptr::null_mut())),
        });
        lua_settop(state, top);

        let mut byte = libc::getchar();
        if byte == libc::EOF {
            return None;
        }
        let mut buffer = MaybeUninit::uninit();
        luaL_buffinit(state, buffer.as_mut_ptr());
        while byte != libc::EOF && byte != c_int::from(b'\n') {
            luaL_addchar(buffer.as_mut_ptr(), byte as c_char);
            byte = libc::getchar();
        }
        luaL_pushresult(buffer.as_mut_ptr());
        Some(())
    }
}

/// Passes all that is on the stack to the global `print`.
fn print_results(Interpreter(state): Interpreter) -> Result<(), Failed> {
    // SAFETY: see `Interpreter`; the stack is grown before it is used.
    unsafe {
        let count = lua_gettop(state);
        if count == 0 {
            return Ok(());
        }
        luaL_checkstack(state, LUA_MINSTACK, c"too many results to print".as_ptr());
        lua_getglobal(state, c"print".as_ptr());
        lua_insert(state, 1);
        if lua_pcall(state, count, 0, 0) == LUA_OK {
            return Ok(());
        }
        lua_pushfstring(state, c"error calling 'print' (%s)".as_ptr(), lua_tostring(state, -1));
        Err(Failed)
    }
}

/// # Safety
///
/// The slot holds a string for as long as the result is used.
unsafe fn text<'a>(state: *mut lua_State, index: c_int) -> &'a [u8] {
    let mut length = 0;
    // SAFETY: as the caller promises.
    unsafe {
        let start = lua_tolstring(state, index, &mut length);
        slice::from_raw_parts(start.cast(), length)
    }
}
