//! The drop-in interpreter, whose executable only calls [`opscope_lua_main`].

use std::env;
use std::ffi::{CStr, CString, OsStr, c_char, c_int};
use std::io::{self, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::process::ExitCode;

use crate::standalone::CommandLine;

/// The variables in which a replaced interpreter passes on the name of its process, its
/// `package.path` and its `package.cpath`. The script never sees them.
pub(super) const INHERITED: [&str; 3] =
    ["OPSCOPE_LUA_NAME", "OPSCOPE_LUA_PATH", "OPSCOPE_LUA_CPATH"];

/// Whether this process is the drop-in interpreter, whose executable exports a mark.
pub(super) fn is_running() -> bool {
    !super::symbol(c"opscope_lua_interpreter").is_null()
}

/// # Safety
///
/// The arguments are those of C's `main`, and the process has one thread.
#[unsafe(no_mangle)]
unsafe extern "C" fn opscope_lua_main(count: c_int, words: *const *const c_char) -> c_int {
    let words = (0..count as usize).map(|index| {
        // SAFETY: `main` gets that many C strings.
        OsStr::from_bytes(unsafe { CStr::from_ptr(*words.add(index)) }.to_bytes()).to_owned()
    });
    let mut command_line = match CommandLine::parse(words) {
        Ok(command_line) => command_line,
        Err(error) => {
            let _ = writeln!(io::stderr(), "{error}");
            return libc::EXIT_FAILURE;
        }
    };
    let inherited = INHERITED.map(|variable| {
        let value = env::var_os(variable)?;
        // SAFETY: no other thread reads the environment.
        unsafe { env::remove_var(variable) };
        CString::new(value.into_vec()).ok()
    });
    if let [Some(name), Some(path), Some(cpath)] = inherited {
        // SAFETY: `name` is a C string. `ps`, `pidof` and the recording know the process by it.
        unsafe { libc::prctl(libc::PR_SET_NAME, name.as_ptr()) };
        command_line.search_paths = Some([path, cpath]);
        // The replaced interpreter has printed its own.
        command_line.version = false;
    } else {
        command_line.program = c"lua".into();
    }
    // Failing that, the first Lua state joins the recorder of `opscope run`.
    opscope_std::join_from(opscope_std::SCRIPT_RECORDER);
    if command_line.run() == ExitCode::SUCCESS { libc::EXIT_SUCCESS } else { libc::EXIT_FAILURE }
}
