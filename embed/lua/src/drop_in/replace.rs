//! Executes the drop-in interpreter in place of the system's.
//!
//! The state here is another Lua's, laid out differently from ours, so only that Lua's own
//! functions may touch it.

use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{env, mem, ptr};

use mlua_sys::{LUA_MULTRET, LUA_OK, lua_State};
use opscope_c::contain;
use opscope_std::{SCRIPT_RECORDER, TREE_RECORDER};

use super::interpreter::INHERITED;
use super::{has_other_lua, symbol};
use crate::standalone::{CommandLine, init};

/// A Lua function, which [`init::REPLACE`] calls. It returns only if the interpreter is to run on.
#[unsafe(no_mangle)]
unsafe extern "C" fn opscope_lua_replace(state: *mut lua_State) -> c_int {
    // SAFETY: Lua passes its running state.
    contain(|| unsafe { replace(state) });
    0
}

/// # Safety
///
/// `state` is the running state of the program's own Lua 5.4, in a C function without arguments.
unsafe fn replace(state: *mut lua_State) -> Option<()> {
    // Code that a wrapper has put before ours has run already, and must not run twice.
    let is_first = env::var_os(init::VARIABLE)?.as_bytes().starts_with(init::REPLACE.as_bytes());
    // SAFETY: the call only reads what the kernel told the process.
    let is_privileged = unsafe { libc::getauxval(libc::AT_SECURE) } != 0;
    let is_named_lua = init::is_interpreter(&env::current_exe().ok()?);
    let is_recorded = [TREE_RECORDER, SCRIPT_RECORDER].iter().any(|it| env::var_os(it).is_some());
    if !is_recorded || !is_first || is_privileged || !is_named_lua || !has_other_lua() {
        return None;
    }
    // SAFETY: as the caller promises.
    let results = unsafe { inspect(state) }?;
    let [path, cpath, words @ ..] = &results[..] else { return None };
    let arguments = words.iter().map(|word| OsStr::from_bytes(word.to_bytes()).to_owned());
    // Our interactive loop has no line editing.
    if CommandLine::parse(arguments).ok()?.is_interactive() {
        return None;
    }

    let mut name = [0_u8; 16];
    // SAFETY: the kernel writes at most 16 bytes.
    unsafe { libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) };
    let inherited = [CStr::from_bytes_until_nul(&name).ok()?, path, cpath];
    let variable = |name: &[u8], value: &[u8]| CString::new([name, b"=", value].concat()).ok();
    let added = INHERITED.iter().zip(inherited);
    let environment: Vec<_> = added
        .map(|(name, value)| variable(name.as_bytes(), value.to_bytes()))
        .chain(env::vars_os().map(|(name, value)| variable(name.as_bytes(), value.as_bytes())))
        .collect::<Option<_>>()?;
    let interpreter = Path::new(&env::var_os(init::LIBRARY)?).with_file_name(init::INTERPRETER);
    let interpreter = CString::new(interpreter.as_os_str().as_bytes()).ok()?;
    let list = |strings: &[CString]| -> Vec<_> {
        strings.iter().map(|string| string.as_ptr()).chain([ptr::null()]).collect()
    };
    // SAFETY: both lists hold C strings and end in null. `Command::exec` would reset SIGPIPE.
    unsafe {
        libc::execve(interpreter.as_ptr(), list(words).as_ptr(), list(&environment).as_ptr())
    };
    None
}

/// The results of `inspect.lua`.
///
/// # Safety
///
/// As for [`replace`].
unsafe fn inspect(state: *mut lua_State) -> Option<Vec<CString>> {
    type State = *mut lua_State;
    type LoadString = unsafe extern "C" fn(State, *const c_char) -> c_int;
    type Call = unsafe extern "C" fn(State, c_int, c_int, c_int, isize, *const c_void) -> c_int;
    type GetTop = unsafe extern "C" fn(State) -> c_int;
    type ToString = unsafe extern "C" fn(State, c_int, *mut usize) -> *const c_char;
    let source = CString::new(include_str!("inspect.lua")).ok()?;
    // SAFETY: the types are those of `lua.h`. Loading and calling are protected, and every result is
    // a string already, so none of the functions raises an error.
    unsafe {
        let load = mem::transmute::<*const c_void, Option<LoadString>>(symbol(c"luaL_loadstring"))?;
        let call = mem::transmute::<*const c_void, Option<Call>>(symbol(c"lua_pcallk"))?;
        let top = mem::transmute::<*const c_void, Option<GetTop>>(symbol(c"lua_gettop"))?;
        let text = mem::transmute::<*const c_void, Option<ToString>>(symbol(c"lua_tolstring"))?;
        if load(state, source.as_ptr()) != LUA_OK
            || call(state, 0, LUA_MULTRET, 0, 0, ptr::null()) != LUA_OK
        {
            return None;
        }
        let result = |index| Some(CStr::from_ptr(text(state, index, ptr::null_mut()).as_ref()?));
        (1..=top(state)).map(|index| result(index).map(CStr::to_owned)).collect()
    }
}
