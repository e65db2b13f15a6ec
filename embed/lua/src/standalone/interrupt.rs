//! Turns SIGINT into a Lua error, as `lua` does.

use std::ffi::c_int;
use std::sync::Mutex;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicPtr, AtomicUsize};
use std::{mem, ptr, thread};

use mlua_sys::*;

use super::process::action;

/// What the signal handler works on. It lives in the frame of [`interruptible`].
struct Target {
    state: *mut lua_State,
    /// The action that SIGINT had before the handler.
    earlier: libc::sigaction,
}

/// Held by the one call that SIGINT interrupts, since a process has one action for a signal.
static OWNER: Mutex<()> = Mutex::new(());
/// The owner's target, or null.
static TARGET: AtomicPtr<Target> = AtomicPtr::new(ptr::null_mut());
/// How many threads are in the signal handler, and so may be using a target.
static HANDLERS: AtomicUsize = AtomicUsize::new(0);

/// Runs `call`, during which the first SIGINT raises an error in `state`. SIGINT is left alone if
/// it is ignored, or if another such call is in progress.
///
/// # Safety
///
/// `state` is live and belongs to this thread, and `call` returns normally.
pub(super) unsafe fn interruptible(state: *mut lua_State, call: impl FnOnce() -> c_int) -> c_int {
    let Ok(_owner) = OWNER.try_lock() else { return call() };
    let target = Target { state, earlier: action(libc::SIGINT) };
    if target.earlier.sa_sigaction == libc::SIG_IGN {
        return call();
    }
    TARGET.store(ptr::from_ref(&target).cast_mut(), SeqCst);
    // SAFETY: all zeros is a valid action, and `on_sigint` has a handler's signature.
    let status = unsafe {
        // Without SA_RESTART a blocking read ends, so that the error can be raised.
        let mut handler: libc::sigaction = mem::zeroed();
        handler.sa_sigaction = on_sigint as extern "C" fn(c_int) as usize;
        libc::sigaction(libc::SIGINT, &handler, ptr::null_mut());
        let status = call();
        libc::sigaction(libc::SIGINT, &target.earlier, ptr::null_mut());
        status
    };
    TARGET.store(ptr::null_mut(), SeqCst);
    // The signal may have gone to another thread, which is still in the handler.
    while HANDLERS.load(SeqCst) != 0 {
        thread::yield_now();
    }
    status
}

/// A C module's own handler may chain to this one at any time, also when there is no target.
extern "C" fn on_sigint(signal: c_int) {
    let events = LUA_MASKCALL | LUA_MASKRET | LUA_MASKLINE | LUA_MASKCOUNT;
    HANDLERS.fetch_add(1, SeqCst);
    // SAFETY: `interruptible` keeps a target and its state alive until `HANDLERS` is zero, and Lua
    // allows `lua_sethook` in a signal handler.
    unsafe {
        if let Some(Target { state, earlier }) = TARGET.load(SeqCst).as_ref() {
            libc::sigaction(signal, earlier, ptr::null_mut());
            lua_sethook(*state, Some(raise_interruption), events, 1);
        }
    }
    HANDLERS.fetch_sub(1, SeqCst);
}

unsafe extern "C-unwind" fn raise_interruption(state: *mut lua_State, _: *mut lua_Debug) {
    // SAFETY: a hook may raise an error, and this frame owns nothing.
    unsafe {
        lua_sethook(state, None, 0, 0);
        luaL_error(state, c"interrupted!".as_ptr());
    }
}

#[test]
fn calls_that_overlap_on_two_threads_leave_sigint_as_it_was() {
    use std::sync::Barrier;
    // SAFETY: the default action runs no code. A test in the background inherits an ignored one.
    unsafe { libc::signal(libc::SIGINT, libc::SIG_DFL) };
    let step = Barrier::new(2);
    let wait = || _ = step.wait();
    // The call waits twice, so the other thread can do something while it is in progress.
    // SAFETY: no SIGINT is sent, so nothing uses the state.
    let call = || unsafe { interruptible(ptr::null_mut(), || ((wait(), wait()), 0).1) };
    thread::scope(|scope| {
        // The first call to start is also the first to end.
        scope.spawn(|| (call(), wait()));
        wait();
        assert_ne!(action(libc::SIGINT).sa_sigaction, libc::SIG_DFL);
        call();
    });
    assert_eq!(action(libc::SIGINT).sa_sigaction, libc::SIG_DFL);
}
