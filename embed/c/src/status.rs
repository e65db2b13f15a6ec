//! What a call returns.

use std::panic::{AssertUnwindSafe, catch_unwind};

/// Whether a call worked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub enum Status {
    /// It did.
    Ok = 0,
    /// An argument was null or out of range.
    BadArgument = 1,
    /// opscope has a fault.
    Panicked = 2,
}

/// Runs `work`, for which `None` means a bad argument, and lets no panic out.
#[inline(always)]
pub(crate) fn guard(work: impl FnOnce() -> Option<()>) -> Status {
    match catch_unwind(AssertUnwindSafe(work)) {
        Ok(Some(())) => Status::Ok,
        Ok(None) => Status::BadArgument,
        Err(_) => Status::Panicked,
    }
}

/// Asks `question`, to which a panic answers no.
#[inline(always)]
pub(crate) fn ask(question: impl FnOnce() -> bool) -> bool {
    catch_unwind(AssertUnwindSafe(question)).unwrap_or(false)
}
