//! Finds out where a chunk comes from, at the time that Lua loads it. Nothing here allocates.

use std::ffi::CStr;
use std::mem::{self, MaybeUninit};

use mlua_sys::{lua_Debug, lua_State, lua_getinfo, lua_getstack};

use super::layout::{LONGEST_PATH, MAIN_SCRIPT, UNNAMED};
use super::proto::Proto;

/// How many frames are searched for the line that loaded a chunk.
const DEEPEST_LOADER: i32 = 32;

/// A call of `lua_load` that has just succeeded.
pub(crate) struct Load<'a> {
    /// The thread that has the chunk's main function on top of its stack.
    pub state: *mut lua_State,
    /// The name given to `lua_load`. A binary chunk has its own, unless it is stripped.
    pub name: &'a CStr,
    /// The text that was compiled, unless the chunk is binary or its text could not be kept.
    pub text: Option<&'a [u8]>,
    /// Whether the user gave it to the standalone interpreter to run.
    pub is_main_script: bool,
}

/// The start of a packed chunk; see [`layout`](super::layout).
pub(super) struct Origin<'a> {
    pub flags: u32,
    pub line: u32,
    pub name: &'a [u8],
    pub path: &'a [u8],
}

/// Room for a real path.
pub(super) type PathBuffer = MaybeUninit<[u8; LONGEST_PATH]>;

impl<'a> Origin<'a> {
    /// # Safety
    ///
    /// `load` is as its fields say, and its state runs no code during `'a`.
    pub unsafe fn of(load: &Load<'a>, buffer: &'a mut PathBuffer) -> Self {
        // SAFETY: the stack keeps the main function, and so its name, alive.
        let given = unsafe { (*Proto::on_top(load.state)).chunk_name() }.unwrap_or(load.name);
        let flags = if load.is_main_script { MAIN_SCRIPT } else { 0 };
        let mut origin = Self { flags, line: 0, name: given.to_bytes(), path: &[] };
        match origin.name {
            [b'@', ..] => origin.path = real_path(&given[1..], buffer).unwrap_or_default(),
            [b'=', ..] => {}
            name if load.text.is_some_and(|text| !is_own_text(name, text)) => {
                // Some hosts, such as lighttpd, name a file by its path alone.
                if name.starts_with(b"/") {
                    origin.path = real_path(given, buffer).unwrap_or_default();
                }
            }
            _ => {
                origin.flags |= UNNAMED;
                // SAFETY: the state is live and stands still, as the caller promises.
                (origin.name, origin.line) = unsafe { loader(load.state) }.unwrap_or_default();
            }
        }
        origin.name = &origin.name[..origin.name.len().min(LONGEST_PATH)];
        origin
    }
}

/// Lua's default name for a string chunk is its text, up to any zero byte.
fn is_own_text(name: &[u8], text: &[u8]) -> bool {
    matches!(text.strip_prefix(name), Some([] | [0, ..]))
}

/// The chunk name and current line of the innermost Lua function that has a line, and whose chunk's
/// name is certain not to be its text.
///
/// # Safety
///
/// `state` is live, and runs no code during `'a`.
unsafe fn loader<'a>(state: *mut lua_State) -> Option<(&'a [u8], u32)> {
    for level in 0..DEEPEST_LOADER {
        // SAFETY: all zeros is a valid `lua_Debug`. These options neither allocate nor raise an
        // error, and give a C string that the running function keeps alive.
        let (name, line) = unsafe {
            let mut frame: lua_Debug = mem::zeroed();
            if lua_getstack(state, level, &mut frame) == 0 {
                return None;
            }
            lua_getinfo(state, c"Sl".as_ptr(), &mut frame);
            (CStr::from_ptr(frame.source).to_bytes(), frame.currentline)
        };
        if let ([b'@' | b'=', ..], 1..) = (name, line) {
            return Some((name, line.cast_unsigned()));
        }
    }
    None
}

#[cfg(unix)]
fn real_path<'a>(path: &CStr, buffer: &'a mut PathBuffer) -> Option<&'a [u8]> {
    const { assert!(libc::PATH_MAX as usize <= LONGEST_PATH) };
    // SAFETY: the buffer has the `PATH_MAX` bytes that `realpath` needs, and holds a C string if
    // that succeeds.
    unsafe {
        let resolved = libc::realpath(path.as_ptr(), buffer.as_mut_ptr().cast());
        (!resolved.is_null()).then(|| CStr::from_ptr(resolved).to_bytes())
    }
}

#[cfg(not(unix))]
fn real_path<'a>(_: &CStr, _: &'a mut PathBuffer) -> Option<&'a [u8]> {
    None
}
