//! Describes a Lua file that is not run, so that coverage can list it at zero.

use std::path::Path;
use std::{fs, io, slice};

use mlua_sys::*;
use opscope_std::Description;

use super::{Proto, Snapshot};

unsafe extern "C" {
    fn opscope_lua_top_proto(state: *mut lua_State) -> *mut Proto;
}

/// Describes every function of a Lua source file, as loading it would, and runs none of it.
///
/// # Errors
///
/// If the file cannot be read, or with [`io::ErrorKind::InvalidData`] and Lua's message if it does
/// not compile.
pub fn describe_file(path: &Path) -> io::Result<Vec<Description>> {
    let contents = fs::read(path)?;
    let mut text = contents.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&contents);
    if text.starts_with(b"#") {
        text = &text[text.iter().position(|&byte| byte == b'\n').unwrap_or(text.len())..];
    }
    let name = [b"@", path.as_os_str().as_encoded_bytes()].concat();
    let snapshot = compile(text, &name, false)
        .map_err(|message| io::Error::new(io::ErrorKind::InvalidData, message))?;
    Ok((0..snapshot.functions()).map(|function| snapshot.describe(function)).collect())
}

/// Loads a chunk in a state of its own.
pub(super) fn compile(chunk: &[u8], name: &[u8], binary: bool) -> Result<Snapshot, String> {
    let terminated = [name, b"\0"].concat();
    let mode = if binary { c"b" } else { c"t" };
    // SAFETY: loading is protected, and leaves a Lua function or a message until the state closes.
    unsafe {
        let state = luaL_newstate();
        if state.is_null() {
            return Err("not enough memory".to_owned());
        }
        let status = luaL_loadbufferx(
            state,
            chunk.as_ptr().cast(),
            chunk.len(),
            terminated.as_ptr().cast(),
            mode.as_ptr(),
        );
        let outcome = if status == LUA_OK {
            Ok(Snapshot::new(opscope_lua_top_proto(state), name, (!binary).then_some(chunk)))
        } else {
            let mut length = 0;
            let message = lua_tolstring(state, -1, &mut length);
            Err(String::from_utf8_lossy(slice::from_raw_parts(message.cast(), length)).into_owned())
        };
        lua_close(state);
        outcome
    }
}
