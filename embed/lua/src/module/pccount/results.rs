//! The functions of `opscope.pccount` that read its results.

use std::cell::RefCell;
use std::ffi::c_int;
use std::sync::{Arc, Weak};

use mlua_sys::*;
use opscope_report::counts::{PcCountError, PcCounts};

use crate::module::{ensure_room, set_functions, text};
use crate::vm;

/// An estimate of the memory that reading results and writing their JSON takes, for each byte
/// of the results.
const ROOM_PER_BYTE: usize = 64;

thread_local! {
    /// The results that were read last, since a script asks about each of its functions in turn.
    static READ: RefCell<Option<(Weak<[u8]>, PcCounts)>> = const { RefCell::new(None) };
}

/// Adds the functions to the table on top of the stack.
pub(super) unsafe fn add_functions(state: *mut lua_State) {
    // SAFETY: the caller is a C function with free stack slots.
    unsafe {
        set_functions(state, &[(c"count", count), (c"summary", summary), (c"contents", contents)])
    }
}

/// The VM's results, if it has any. This raises a memory error if there is no room to read them.
unsafe fn results(state: *mut lua_State) -> Option<Arc<[u8]>> {
    // SAFETY: the caller is a C function, and nothing is owned while an error can be raised.
    unsafe {
        let length = vm(state).count_results().map_or(0, |results| results.len());
        ensure_room(state, length.saturating_mul(ROOM_PER_BYTE));
        vm(state).count_results()
    }
}

/// Asks about the results in `recording`, or about none.
fn ask<T>(
    recording: Option<Arc<[u8]>>,
    question: impl Fn(&PcCounts) -> Result<T, String>,
) -> Result<T, String> {
    let Some(recording) = recording else { return question(&PcCounts::default()) };
    let key = Arc::downgrade(&recording);
    // A finalizer may ask while the thread ends, when nothing can be kept.
    let kept = READ.try_with(RefCell::take).ok().flatten().filter(|(read, _)| read.ptr_eq(&key));
    let counts = match kept {
        Some((_, counts)) => counts,
        None => PcCounts::read(&recording).map_err(|error| error.to_string())?,
    };
    let answer = question(&counts);
    let _ = READ.try_with(|read| read.replace(Some((key, counts))));
    answer
}

/// Returns what `query` gives for the script in the first argument, which Lua numbers from 1.
unsafe fn about_script(
    state: *mut lua_State,
    query: fn(&PcCounts, usize) -> Result<String, PcCountError>,
) -> c_int {
    // SAFETY: the caller is a C function, and `push` takes over all that is owned.
    unsafe {
        let number = luaL_checkinteger(state, 1);
        let index = usize::try_from(number).unwrap_or(0).wrapping_sub(1);
        let answer = ask(results(state), |counts| {
            query(counts, index).map_err(|error| match error {
                PcCountError::OutOfRange { count, .. } => {
                    format!("script {number} is out of range: {count} ran, numbered from 1")
                }
                PcCountError::NoResults => error.to_string(),
            })
        });
        text::push(state, answer);
    }
    1
}

functions! {
    fn count(state) {
        match ask(results(state), |counts| Ok(counts.count())) {
            Ok(count) => lua_pushinteger(state, count as lua_Integer),
            Err(message) => text::push(state, Err(message)),
        }
        1
    }

    fn summary(state) {
        about_script(state, PcCounts::summary)
    }

    fn contents(state) {
        about_script(state, PcCounts::contents)
    }
}
