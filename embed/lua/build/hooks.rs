//! The places where Lua calls the hooks, which `hooks/hooks.h` declares.

mod counts;
mod heap;
mod samples;
mod state;

use crate::edit::Edit;

/// The edits, in the order in which they apply.
pub fn edits() -> impl Iterator<Item = &'static Edit> {
    [state::EDITS, samples::EDITS, counts::EDITS, heap::EDITS].into_iter().flatten()
}
