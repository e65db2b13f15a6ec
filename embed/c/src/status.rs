//! What a call returns, and the message that goes with a failure.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Whether a call worked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
#[expect(clippy::enum_variant_names, reason = "C's constants share one namespace")]
pub enum Status {
    /// It did.
    OpscopeOk = 0,
    /// An argument was null or out of range.
    OpscopeBadArgument = 1,
    /// opscope has a fault.
    OpscopePanicked = 2,
    /// The arguments were sound, but it could not be done.
    OpscopeFailed = 3,
}

/// A failure whose message has been kept for `opscope_error`.
pub(crate) struct Failure(Status);

pub(crate) type Outcome<T = ()> = Result<T, Failure>;

thread_local! {
    static MESSAGE: RefCell<CString> = RefCell::default();
}

/// Why this thread's latest failed call failed, or "". It lasts until the next one fails.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_error() -> *const c_char {
    MESSAGE.try_with(|message| message.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

#[cold]
#[inline(never)]
fn fail(status: Status, message: &dyn Display) -> Failure {
    let message = CString::new(message.to_string()).unwrap_or_default();
    // A thread that is exiting has nowhere to keep it.
    let _ = MESSAGE.try_with(|kept| kept.replace(message));
    Failure(status)
}

#[cold]
pub(crate) fn bad(message: impl Display) -> Failure {
    fail(Status::OpscopeBadArgument, &message)
}

#[cold]
pub(crate) fn failed(error: impl Display) -> Failure {
    fail(Status::OpscopeFailed, &error)
}

#[cold]
fn panicked() -> Failure {
    fail(Status::OpscopePanicked, &"opscope panicked; standard error has the details")
}

/// Runs `work` for a caller in C, which no panic may reach. A panic gives the default value.
#[inline(always)]
pub fn contain<T: Default>(work: impl FnOnce() -> T) -> T {
    ask(|| Ok(work()))
}

#[inline(always)]
fn catch<T>(work: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(panicked()))
}

/// Runs `work`. Like the three below, it lets no panic out.
#[inline(always)]
pub(crate) fn guard(work: impl FnOnce() -> Outcome) -> Status {
    // Choosing the status inside leaves a GC event no outcome to convert on its way out.
    let work = || work().map_or_else(|failure| failure.0, |()| Status::OpscopeOk);
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| panicked().0)
}

/// Asks `question`, to which a failure answers false, zero or null.
#[inline(always)]
pub(crate) fn ask<T: Default>(question: impl FnOnce() -> Outcome<T>) -> T {
    catch(question).unwrap_or_default()
}

/// Makes a handle, or null.
pub(crate) fn make<T>(work: impl FnOnce() -> Outcome<T>) -> Option<Box<T>> {
    catch(work).ok().map(Box::new)
}

pub(crate) fn free<T>(handle: Option<Box<T>>) {
    contain(|| drop(handle));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_failure_with_a_message() {
        assert_eq!(guard(|| panic!("fault")), Status::OpscopePanicked);
        assert!(make::<u8>(|| panic!("fault")).is_none());
        assert!(!ask::<bool>(|| panic!("fault")));
        // SAFETY: the message is a C string, and no call fails while it is read.
        let message = unsafe { std::ffi::CStr::from_ptr(opscope_error()) };
        assert!(message.to_bytes().starts_with(b"opscope panicked"));
    }
}
