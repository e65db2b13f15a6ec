//! A view of a Lua state that stands still, through `hooks/natives.c`.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::{ptr, slice};

use mlua_sys::lua_State;

use super::name::{Name, join};
use crate::identifier::is_identifier;

/// The most places of one table that are read. A larger one holds data, not a library.
const LARGEST_TABLE: usize = 1 << 14;

/// A Lua value, of which at most one kind of field is set.
#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct Value<'a> {
    pub function: *const c_void,
    pub closure: *mut c_void,
    pub table: *const c_void,
    string: *const u8,
    length: usize,
    is_lua_function: c_int,
    heap: PhantomData<&'a lua_State>,
}

/// The frame of a running C function.
#[derive(Clone, Copy)]
pub(super) struct Frame<'a> {
    state: *mut lua_State,
    call: *mut c_void,
    heap: PhantomData<&'a lua_State>,
}

unsafe extern "C" {
    fn opscope_lua_callee<'a>(call: *mut c_void) -> Value<'a>;
    fn opscope_lua_registry<'a>(state: *mut lua_State) -> Value<'a>;
    fn opscope_lua_globals<'a>(state: *mut lua_State) -> Value<'a>;
    fn opscope_lua_entry(
        table: *const c_void,
        place: usize,
        key: *mut Value,
        value: *mut Value,
    ) -> c_int;
    fn opscope_lua_mark_named(closure: *mut c_void) -> c_int;
    fn opscope_lua_library_name(
        function: *const c_void,
        prefix: &mut *const c_char,
    ) -> *const c_char;
    fn opscope_lua_call_site_name(
        state: *mut lua_State,
        call: *mut c_void,
        kind: &mut *const c_char,
    ) -> *const c_char;
}

impl<'a> Frame<'a> {
    /// # Safety
    ///
    /// `call` is the `CallInfo` of a C function on the stack of `state`, and no Lua code runs, nor
    /// the collector, during `'a`.
    pub unsafe fn new(state: *mut lua_State, call: *mut c_void) -> Self {
        Self { state, call, heap: PhantomData }
    }

    pub fn callee(self) -> Value<'a> {
        // SAFETY: see `new`.
        unsafe { opscope_lua_callee(self.call) }
    }

    pub fn registry(self) -> Value<'a> {
        // SAFETY: see `new`.
        unsafe { opscope_lua_registry(self.state) }
    }

    pub fn globals(self) -> Value<'a> {
        // SAFETY: see `new`.
        unsafe { opscope_lua_globals(self.state) }
    }

    /// The variable, field or event through which the caller made this call. Any other string
    /// that Lua offers as a name is a constant of the caller's, and may be data.
    pub fn call_site_name(self) -> Option<Name> {
        let mut kind = ptr::null();
        // SAFETY: see `new`; with a name comes a kind, and both are C strings.
        let (name, kind) = unsafe {
            let name = opscope_lua_call_site_name(self.state, self.call, &mut kind);
            (
                CStr::from_ptr(name.as_ref().map(|_| name)?).to_bytes(),
                CStr::from_ptr(kind).to_bytes(),
            )
        };
        match (kind, name) {
            (b"constant", _) => None,
            (b"metamethod", _) if !name.starts_with(b"__") => Some(join([b"__", name])),
            _ => (is_identifier(name) || name == b"for iterator").then(|| join([name])),
        }
    }
}

impl<'a> Value<'a> {
    pub fn string(self) -> Option<&'a [u8]> {
        // SAFETY: the string lives as long as the state stands still.
        (!self.string.is_null()).then(|| unsafe { slice::from_raw_parts(self.string, self.length) })
    }

    pub fn is_lua_function(self) -> bool {
        self.is_lua_function != 0
    }

    /// The string key, if it has one, and the value of each entry; nothing if this is no table.
    pub fn entries(self) -> impl Iterator<Item = (Option<&'a [u8]>, Value<'a>)> {
        let places = if self.table.is_null() { 0 } else { LARGEST_TABLE };
        (0..places).map_while(move |place| {
            let (mut key, mut value) = (MaybeUninit::<Value>::uninit(), MaybeUninit::uninit());
            // SAFETY: the table lives as long as the state stands still; success fills both in.
            unsafe {
                let found =
                    opscope_lua_entry(self.table, place, key.as_mut_ptr(), value.as_mut_ptr());
                (found != 0).then(|| (key.assume_init().string(), value.assume_init()))
            }
        })
    }

    /// The entries that have a string key.
    pub fn fields(self) -> impl Iterator<Item = (&'a [u8], Value<'a>)> {
        self.entries().filter_map(|(key, value)| Some((key?, value)))
    }

    pub fn field(self, name: &[u8]) -> Option<Value<'a>> {
        self.fields().find(|&(key, _)| key == name).map(|(_, value)| value)
    }

    /// Marks a C closure, and tells whether this very closure was marked before.
    pub fn mark_named(self) -> bool {
        // SAFETY: the closure lives as long as the state stands still.
        !self.closure.is_null() && unsafe { opscope_lua_mark_named(self.closure) } != 0
    }

    /// The name of a function of the standard library.
    pub fn library_name(self) -> Option<Name> {
        if self.function.is_null() {
            return None;
        }
        let mut prefix = ptr::null();
        // SAFETY: with a name comes a prefix, and both are static C strings.
        unsafe {
            let name = opscope_lua_library_name(self.function, &mut prefix);
            (!name.is_null())
                .then(|| join([prefix, name].map(|part| CStr::from_ptr(part).to_bytes())))
        }
    }
}
