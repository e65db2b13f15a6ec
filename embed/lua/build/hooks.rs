//! The places where Lua calls the hooks.

use crate::edit::Edit;

/// The edits, applied in order.
pub const EDITS: &[Edit] = &[];
