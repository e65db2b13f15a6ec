//! The names of C functions, as a Lua programmer would call them.
//!
//! Naming runs during a walk of the stack. It allocates only to remember a name, and if that fails
//! it finds the name again the next time.

mod heap;
mod name;
mod search;
#[cfg(test)]
mod tests;

use std::ffi::c_void;

use mlua_sys::lua_State;
use rustc_hash::FxHashMap;

use heap::Frame;
use name::Name;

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
    nameless: Option<T>,
    /// The address of a C function that is no part of the program, or 0.
    hidden: usize,
    /// The latest searches in vain, by the address of the C function.
    misses: FxHashMap<usize, u32>,
}

impl<T> Default for Natives<T> {
    fn default() -> Self {
        Self {
            functions: FxHashMap::default(),
            closures: FxHashMap::default(),
            nameless: None,
            hidden: 0,
            misses: FxHashMap::default(),
        }
    }
}

impl<T: Copy> Natives<T> {
    /// Leaves `function` without a name.
    #[cfg(unix)]
    pub fn hide(&mut self, function: mlua_sys::lua_CFunction) {
        self.hidden = function as usize;
    }

    /// What `define` returns for the name of the C function that runs in the frame `call`, or `None`
    /// if that function is hidden. `define` returns equal values for equal names.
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
        let (function, closure) = (callee.function.addr(), callee.closure.addr());
        if function == self.hidden {
            return None;
        }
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
        let defined = name.map(|name| define(&name));
        if by_function {
            if let Some(defined) = defined {
                remember(&mut self.functions, function, defined);
            }
        } else {
            if self.closures.len() == MOST_CLOSURES {
                self.closures.clear();
            }
            remember(&mut self.closures, closure, defined);
        }
        Some(defined.unwrap_or_else(|| *self.nameless.get_or_insert_with(|| define(NAMELESS))))
    }

    fn search(&mut self, frame: Frame) -> Option<Name> {
        let function = frame.callee().function.addr();
        let misses = self.misses.get(&function).copied().unwrap_or(0);
        let worthwhile = misses < PATIENCE || misses.is_multiple_of(PATIENCE);
        let name = worthwhile.then(|| search::name(frame)).flatten();
        match name {
            Some(_) => _ = self.misses.remove(&function),
            None => remember(&mut self.misses, function, misses.wrapping_add(1)),
        }
        name
    }
}

/// Inserts an entry, if there is memory for it.
fn remember<V>(map: &mut FxHashMap<usize, V>, address: usize, value: V) {
    if map.try_reserve(1).is_ok() {
        map.insert(address, value);
    }
}
