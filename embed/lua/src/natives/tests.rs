use std::cell::RefCell;
use std::ffi::{CStr, CString, c_int, c_void};
use std::{mem, ptr};

use super::Natives;
use crate::ffi::*;
use crate::memory::exhaustion::without_memory;

thread_local! {
    static NATIVES: RefCell<Natives<&'static str>> = RefCell::default();
    static CALLED: RefCell<Vec<&'static str>> = RefCell::default();
}

/// The `CallInfo` of a running frame, if it is a C function's.
unsafe fn native_call(state: *mut lua_State, frame: *mut lua_Debug) -> Option<*mut c_void> {
    // SAFETY: the caller passes a running frame, whose last field is its `CallInfo`.
    unsafe {
        lua_getinfo(state, c"S".as_ptr(), frame);
        (CStr::from_ptr((*frame).what) == c"C").then(|| *frame.add(1).cast::<*mut c_void>().sub(1))
    }
}

unsafe extern "C-unwind" fn note_call(state: *mut lua_State, frame: *mut lua_Debug) {
    let define = |name: &[u8]| &*String::from_utf8_lossy(name).into_owned().leak();
    // SAFETY: Lua passes a running frame.
    let name = unsafe {
        let Some(call) = native_call(state, frame) else { return };
        NATIVES.with_borrow_mut(|natives| natives.name(state, call, define))
    };
    CALLED.with_borrow_mut(|called| called.extend(name));
}

unsafe extern "C-unwind" fn nothing(_: *mut lua_State) -> c_int {
    0
}

/// Returns a new closure over `nothing`, as a binding makes its callbacks.
unsafe extern "C-unwind" fn callback(state: *mut lua_State) -> c_int {
    // SAFETY: a C function has free stack slots.
    unsafe {
        lua_pushnil(state);
        lua_pushcclosure(state, nothing, 1);
    }
    1
}

/// The names of the C functions that `script` calls after `setup`.
fn called(setup: &str, script: &str) -> Vec<&'static str> {
    called_with(note_call, setup, script)
}

fn called_with(hook: lua_Hook, setup: &str, script: &str) -> Vec<&'static str> {
    NATIVES.take();
    // SAFETY: both scripts run protected, in a state of their own.
    unsafe {
        let state = luaL_newstate();
        luaL_openlibs(state);
        lua_register(state, c"callback".as_ptr(), callback);
        for code in [setup, script].map(|code| CString::new(code).unwrap()) {
            let failed = luaL_dostring(state, code.as_ptr()) != 0;
            assert!(!failed, "{:?}", CStr::from_ptr(lua_tolstring(state, -1, ptr::null_mut())));
            lua_sethook(state, Some(hook), LUA_MASKCALL, 0);
        }
        lua_sethook(state, None, 0, 0);
        lua_close(state);
    }
    CALLED.with_borrow_mut(mem::take)
}

#[test]
fn library_functions_keep_their_names_under_any_alias() {
    let script = "fmt('') io.stdout:flush() for _ in ipairs {} do end
        for _ in ('a'):gmatch 'b' do end coroutine.wrap(function() end)() math.random()";
    let expected = [
        "string.format",
        "file:flush",
        "ipairs",
        "ipairs iterator",
        "string.gmatch",
        "string.gmatch iterator",
        "coroutine.wrap",
        "coroutine.wrap",
        "math.random",
    ];
    assert_eq!(called("fmt = string.format string.format = nil", script), expected);
}

#[test]
fn closures_over_one_function_have_their_own_names() {
    let setup = "package.loaded.native = {f = callback()}
        package.loaded.m = {f = package.loaded.native.f, g = callback(), h = function() end}
        alias, global, host = package.loaded.native.f, callback(), {sleep = callback()}
        local methods = {area = callback()}
        local registry = debug.getregistry()
        registry[#registry + 1] = {__name = 'Shape', __index = methods, __len = callback()}
        shape = setmetatable({}, registry[#registry])
        deep = {er = {callback(), leaf = callback()}}";
    let script = "alias() package.loaded.m.g() global() host.sleep() shape:area() local _ = #shape
        deep.er.leaf() deep.er[1]()";
    let expected = [
        "native.f",
        "m.g",
        "global",
        "host.sleep",
        "Shape:area",
        "Shape:__len",
        "leaf",
        "[native]",
    ];
    assert_eq!(called(setup, script), expected);
}

#[test]
fn a_closure_at_a_reused_address_gets_its_own_name() {
    let script = "for i = 1, 20 do
        _G['f' .. i] = callback() _G['f' .. i]() _G['f' .. i] = nil collectgarbage() end";
    let mut names = called("", script);
    names.retain(|name| name.starts_with('f'));
    assert_eq!(names, (1..=20).map(|index| format!("f{index}")).collect::<Vec<_>>());
}

#[test]
fn a_key_or_constant_that_may_be_data_is_no_name() {
    let setup = "t = {['secret key'] = callback()} _G['secret table'] = {[1] = 1, f = callback()}
        getmetatable('').__call = callback()";
    let script = "t['secret key']() _G['secret table'].f(); ('secret')()";
    assert_eq!(called(setup, script), ["[native]", "f", "[native]"]);
}

#[test]
fn functions_are_named_without_memory() {
    unsafe extern "C-unwind" fn check(state: *mut lua_State, frame: *mut lua_Debug) {
        let known = ["os.clock", "host.f", "leaf"];
        let define = |name: &[u8]| known.into_iter().find(|it| it.as_bytes() == name);
        // SAFETY: Lua passes a running frame.
        let name = unsafe {
            let Some(call) = native_call(state, frame) else { return };
            without_memory(|| Natives::default().name(state, call, define))
        };
        CALLED.with_borrow_mut(|called| called.extend(name.flatten()));
    }
    let setup = "host, deep = {f = callback()}, {er = {leaf = callback()}}";
    let names = called_with(check, setup, "os.clock() host.f() deep.er.leaf()");
    assert_eq!(names, ["os.clock", "host.f", "leaf"]);
}
