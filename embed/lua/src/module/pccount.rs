//! `opscope.pccount`

#[cfg(feature = "report")]
mod results;

use mlua_sys::*;

use super::set_functions;
use crate::{update_counting, vm};

/// Pushes the table of functions.
pub(super) unsafe fn open(state: *mut lua_State) {
    // SAFETY: the caller is a C function with free stack slots.
    unsafe {
        lua_newtable(state);
        set_functions(state, &[(c"start", start), (c"stop", stop), (c"purge", purge)]);
        #[cfg(feature = "report")]
        results::add_functions(state);
    }
}

functions! {
    fn start(state) {
        vm(state).start_counting();
        update_counting(state);
        0
    }

    fn stop(state) {
        vm(state).stop_counting();
        update_counting(state);
        0
    }

    fn purge(state) {
        vm(state).purge_counts();
        0
    }
}
