//! The names of C functions, as a Lua programmer would call them.

mod heap;
mod search;
#[cfg(test)]
mod tests;

use std::ffi::c_void;

use mlua_sys::lua_State;
use rustc_hash::FxHashMap;

use heap::Frame;

/// For a function that no table holds and that native code called.
const NAMELESS: &[u8] = b"[native]";

/// After this many searches in a row in vain for closures of one C function, as for an iterator that is made
/// afresh for each loop, only one in this many is searched for.
const PATIENCE: u32 = 64;

/// The most closures that are remembered. Those that were collected are not noticed otherwise.
const MOST_CLOSURES: usize = 1 << 14;

/// Names the C functions of one Lua state, and remembers a `T` for each name.
pub struct Natives<T> {
    /// By the address of the C function, where that settles the name.
    functions: FxHashMap<usize, T>,
    /// By the address of the closure, since a binding may run all its callbacks through one C
    /// function. An entry holds only while the closure there is marked as named. `None` is a
    /// closure that has been searched for in vain.
    closures: FxHashMap<usize, Option<T>>,
    names: FxHashMap<Vec<u8>, T>,
    /// The latest searches in vain, by the address of the C function.
    misses: FxHashMap<usize, u32>,
}

impl<T> Default for Natives<T> {
    fn default() -> Self {
        Self {
            functions: FxHashMap::default(),
            closures: FxHashMap::default(),
            names: FxHashMap::default(),
            misses: FxHashMap::default(),
        }
    }
}

impl<T: Copy> Natives<T> {
    /// What `define` returned for the name of the C function that runs in the frame `call`; it is
    /// called once for each name. The frame from which the `lua` command starts a script is no part
    /// of the program, and gives `None`.
    ///
    /// This allocates nothing in Lua, raises no error and leaves Lua's stack alone.
    ///
    /// # Safety
    ///
    /// `call` is the `CallInfo` of a C function on the stack of `state`, which is this thread's,
    /// and no table of that state is in the middle of being resized or freed.
    pub unsafe fn name(
        &mut self,
        state: *mut lua_State,
        call: *mut c_void,
        define: impl Fn(&[u8]) -> T,
    ) -> Option<T> {
        // SAFETY: as the caller promises, and nothing here runs Lua.
        let frame = unsafe { Frame::new(state, call) };
        let callee = frame.callee();
        #[cfg(unix)]
        if crate::standalone::is_outermost(callee.function) {
            return None;
        }
        let (function, closure) = (callee.function.addr(), callee.closure.addr());
        if let Some(&known) = self.functions.get(&function) {
            return Some(known);
        }
        if !callee.mark_named() {
            self.closures.remove(&closure);
        }
        let searched = match self.closures.get(&closure) {
            Some(&Some(known)) => return Some(known),
            entry => entry.is_some(),
        };

        let library_name = callee.library_name();
        let by_function = closure == 0 || library_name.is_some();
        let found = library_name.or_else(|| (!searched).then(|| self.search(frame)).flatten());
        let name = found.or_else(|| frame.call_site_name());
        // Without a name, a later call may come from a place that tells one.
        let defined = name.map(|name| self.intern(&name, &define));
        if by_function {
            self.functions.extend(defined.map(|defined| (function, defined)));
        } else {
            if self.closures.len() == MOST_CLOSURES {
                self.closures.clear();
            }
            self.closures.insert(closure, defined);
        }
        Some(defined.unwrap_or_else(|| self.intern(NAMELESS, define)))
    }

    fn search(&mut self, frame: Frame) -> Option<Vec<u8>> {
        let misses = self.misses.entry(frame.callee().function.addr()).or_default();
        let worthwhile = *misses < PATIENCE || misses.is_multiple_of(PATIENCE);
        let name = worthwhile.then(|| search::name(frame)).flatten();
        *misses = if name.is_some() { 0 } else { misses.wrapping_add(1) };
        name
    }

    fn intern(&mut self, name: &[u8], define: impl FnOnce(&[u8]) -> T) -> T {
        if let Some(&known) = self.names.get(name) {
            return known;
        }
        *self.names.entry(name.to_vec()).or_insert(define(name))
    }
}
