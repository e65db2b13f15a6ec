//! SIGINT and SIGPIPE, as a script meets them under `lua`.

use std::ffi::c_int;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicPtr};
use std::{mem, ptr};

use mlua_sys::*;

/// The state that SIGINT interrupts.
static TARGET: AtomicPtr<lua_State> = AtomicPtr::new(ptr::null_mut());
/// The action that SIGINT had before, which lives in the frame of `interruptible`.
static EARLIER: AtomicPtr<libc::sigaction> = AtomicPtr::new(ptr::null_mut());
static SIGPIPE_WAS_IGNORED: AtomicBool = AtomicBool::new(false);

/// Rust's runtime overwrites the action of SIGPIPE before `main`, so it is read earlier still.
#[used]
#[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__mod_init_func"))]
#[cfg_attr(not(target_vendor = "apple"), unsafe(link_section = ".init_array"))]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn note_sigpipe() {
        SIGPIPE_WAS_IGNORED.store(action(libc::SIGPIPE).sa_sigaction == libc::SIG_IGN, SeqCst);
    }
    note_sigpipe
};

pub(super) fn restore_sigpipe() {
    if action(libc::SIGPIPE).sa_sigaction == libc::SIG_IGN && !SIGPIPE_WAS_IGNORED.load(SeqCst) {
        // SAFETY: the default action runs no code of ours.
        unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
    }
}

/// Runs `call`, during which the first SIGINT raises an error in `state`, unless it is ignored.
///
/// # Safety
///
/// `state` is live and belongs to this thread, and `call` returns normally.
pub(super) unsafe fn interruptible(state: *mut lua_State, call: impl FnOnce() -> c_int) -> c_int {
    let mut earlier = action(libc::SIGINT);
    if earlier.sa_sigaction == libc::SIG_IGN {
        return call();
    }
    let earlier = &raw mut earlier;
    TARGET.store(state, SeqCst);
    EARLIER.store(earlier, SeqCst);
    // SAFETY: the handler is in place only while `state` and `earlier` live.
    unsafe {
        // Without SA_RESTART a blocking read ends, so that the error can be raised.
        let mut handler: libc::sigaction = mem::zeroed();
        handler.sa_sigaction = on_sigint as extern "C" fn(c_int) as usize;
        libc::sigaction(libc::SIGINT, &handler, ptr::null_mut());
        let status = call();
        libc::sigaction(libc::SIGINT, earlier, ptr::null_mut());
        status
    }
}

extern "C" fn on_sigint(signal: c_int) {
    let events = LUA_MASKCALL | LUA_MASKRET | LUA_MASKLINE | LUA_MASKCOUNT;
    // SAFETY: `interruptible` keeps both pointers valid, and Lua allows `lua_sethook` in a handler.
    unsafe {
        libc::sigaction(signal, EARLIER.load(SeqCst), ptr::null_mut());
        lua_sethook(TARGET.load(SeqCst), Some(raise_interruption), events, 1);
    }
}

unsafe extern "C-unwind" fn raise_interruption(state: *mut lua_State, _: *mut lua_Debug) {
    // SAFETY: a hook may raise an error, and this frame owns nothing.
    unsafe {
        lua_sethook(state, None, 0, 0);
        luaL_error(state, c"interrupted!".as_ptr());
    }
}

fn action(signal: c_int) -> libc::sigaction {
    // SAFETY: all zeros is a valid action, and the call only fills it in.
    unsafe {
        let mut action = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        action
    }
}
