//! `LUA_INIT_5_4`, through which `opscope run` replaces the system's interpreter with ours.
//!
//! Every Lua 5.4 interpreter runs that variable's code before all else, and no other version reads
//! it. `opscope run` sets it to [`REPLACE`], and keeps the user's own value in [`SAVED`].

use std::env;
use std::ffi::{CStr, OsString};
use std::path::Path;

/// The variable that Lua 5.4 reads in preference to `LUA_INIT`.
pub const VARIABLE: &str = "LUA_INIT_5_4";
/// The variable with the value that the user gave [`VARIABLE`].
pub const SAVED: &str = "OPSCOPE_LUA_INIT";
/// The variable with the path of the drop-in library.
pub const LIBRARY: &str = "OPSCOPE_LUA_LIBRARY";
/// The file name of the drop-in interpreter, which lies beside the library.
pub const INTERPRETER: &str = "lua";

/// Lua code that asks the drop-in library to replace the process. If that returns, or the library
/// is gone, it does what the interpreter would have done with the user's variables.
pub const REPLACE: &str = "do \
    local get = os.getenv \
    local library = not package.preload.opscope and get'OPSCOPE_LUA_LIBRARY' \
    local replace = library and package.loadlib(library, 'opscope_lua_replace') \
    if replace then replace() end \
    local name, init = '=LUA_INIT_5_4', get'OPSCOPE_LUA_INIT' \
    if not init then name, init = '=LUA_INIT', get'LUA_INIT' end \
    if init then \
        local run, why \
        if init:byte() == 64 then run, why = loadfile(init:sub(2)) \
        else run, why = load(init, name) end \
        if not run then error(why, 0) end \
        run() \
    end \
end";

/// Whether a value of [`VARIABLE`] holds [`REPLACE`], of this or any other version of opscope.
pub fn replaces(value: &[u8]) -> bool {
    value.windows(LIBRARY.len()).any(|window| window == LIBRARY.as_bytes())
}

/// Whether an executable is named as plain interpreters are: `lua`, `lua5.4`, `lua-5.4`, `lua54`.
/// Any other program may do more than run its script, even if it reads [`VARIABLE`].
pub fn is_interpreter(executable: &Path) -> bool {
    let version = executable.file_name().and_then(|name| name.to_str()?.strip_prefix("lua"));
    version.is_some_and(|version| version.bytes().all(|byte| b"0123456789.-_".contains(&byte)))
}

/// What the user wants run at the start, and the name of that chunk. Our interpreter needs no
/// replacing, so it keeps [`REPLACE`] out of its recordings.
pub(super) fn of_user() -> Option<(OsString, &'static CStr)> {
    let versioned = match env::var_os(VARIABLE) {
        Some(value) if value == REPLACE => env::var_os(SAVED),
        value => value,
    };
    match versioned {
        Some(value) => Some((value, c"=LUA_INIT_5_4")),
        None => Some((env::var_os("LUA_INIT")?, c"=LUA_INIT")),
    }
}
