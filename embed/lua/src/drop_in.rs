//! The entry points of the shared library that `opscope run` puts in place of the system's Lua.
//!
//! | The library is loaded by | Which runs |
//! |---|---|
//! | a program that links Lua 5.4 | [`join_at_load`], and then Lua's API |
//! | the system's interpreter, through `LUA_INIT_5_4` | [`replace`] |
//! | the drop-in interpreter | [`interpreter`] |

mod interpreter;
mod replace;

use std::env;
use std::ffi::{CStr, c_void};

use opscope_c::contain;
use opscope_std::{Profiler, TREE_RECORDER};

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = join_at_load;

/// Joins the recorder before the program can clear its environment, change its root or drop its
/// privileges. It starts no thread and loads no library, so the loader's lock does it no harm.
extern "C" fn join_at_load() {
    // SAFETY: the C library gives each thread an `errno` for its whole life.
    let errno = unsafe { libc::__errno_location().read() };
    contain(|| {
        // The drop-in interpreter has a choice of recorders, and takes its name first.
        if env::var_os(TREE_RECORDER).is_some() && !has_other_lua() && !interpreter::is_running() {
            Profiler::global();
        }
    });
    // SAFETY: as above.
    unsafe { libc::__errno_location().write(errno) };
}

/// Whether the program gets Lua's API from somewhere else than this library.
fn has_other_lua() -> bool {
    let object = |address: *const c_void| {
        // SAFETY: all zeros is a valid `Dl_info`, and the call only fills it in.
        unsafe {
            let mut info: libc::Dl_info = std::mem::zeroed();
            libc::dladdr(address, &mut info);
            info.dli_fbase
        }
    };
    let theirs = symbol(c"lua_newstate");
    !theirs.is_null() && object(theirs) != object((&raw const AT_LOAD).cast())
}

/// The address that the program has for a symbol, or null.
fn symbol(name: &CStr) -> *const c_void {
    // SAFETY: `name` is a C string.
    unsafe {
        let address = libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
        // The program must not find our failure when it asks for the cause of its own.
        libc::dlerror();
        address
    }
}
