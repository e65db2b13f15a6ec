//! Describes a Lua file that is not run, so that coverage can list it at zero.

use std::ffi::CString;
use std::path::Path;
use std::{fs, io, slice};

use mlua_sys::*;
use opscope_std::Description;

use super::expand::Chunk;
use super::{Load, pack};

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
    let invalid = |message| io::Error::new(io::ErrorKind::InvalidData, message);
    let bytes = pack_unloaded(text, &name, false).map_err(invalid)?;
    let chunk = Chunk::read(bytes, Some(text)).ok_or(io::ErrorKind::FileTooLarge)?;
    Ok((0..).map_while(|index| chunk.function(index)).collect())
}

/// Loads a text or binary chunk in a state of its own, and returns its compact form or Lua's message.
#[doc(hidden)]
pub fn pack_unloaded(chunk: &[u8], name: &[u8], binary: bool) -> Result<Vec<u8>, String> {
    let name = CString::new(name).map_err(|error| error.to_string())?;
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
            name.as_ptr(),
            mode.as_ptr(),
        );
        let outcome = if status == LUA_OK {
            let (text, mut bytes) = ((!binary).then_some(chunk), Vec::new());
            let packed =
                pack(&mut bytes, &Load { state, name: &name, text, is_main_script: false });
            packed.map(|()| bytes).map_err(|error| error.to_string())
        } else {
            let mut length = 0;
            let message = lua_tolstring(state, -1, &mut length);
            Err(String::from_utf8_lossy(slice::from_raw_parts(message.cast(), length)).into_owned())
        };
        lua_close(state);
        outcome
    }
}
