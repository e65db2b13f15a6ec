//! Turns C's pointers into references, or into a failure that names the argument.

use std::ffi::{CStr, c_char};

use crate::status::{Failure, Outcome, bad};

#[cold]
#[inline(never)]
fn null(name: &str) -> Failure {
    bad(format_args!("{name} is null"))
}

#[inline(always)]
pub(crate) fn given<T>(argument: Option<T>, name: &str) -> Outcome<T> {
    argument.ok_or_else(|| null(name))
}

/// Checks the room at the end of the structure `name`, from which later versions take their new
/// members. A program that set such a member must not have it ignored by this library.
pub(crate) fn unused(reserved: &[usize], name: &str) -> Outcome {
    if reserved.iter().all(|&word| word == 0) {
        return Ok(());
    }
    Err(bad(format_args!(
        "{name}.reserved is not zero: initialise the whole structure, and use a library as new as the header"
    )))
}

/// # Safety
///
/// `text` is null or a C string that lasts for `'a`.
pub(crate) unsafe fn optional_string<'a>(text: *const c_char) -> Option<&'a [u8]> {
    // SAFETY: the caller vouches for it.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_bytes())
}

/// # Safety
///
/// As for [`optional_string`].
pub(crate) unsafe fn string<'a>(text: *const c_char, name: &str) -> Outcome<&'a [u8]> {
    // SAFETY: the caller vouches for it.
    given(unsafe { optional_string(text) }, name)
}

/// # Safety
///
/// `items` is null or points to `count` items that last for `'a`.
#[inline]
pub(crate) unsafe fn array<'a, T>(items: *const T, count: usize, name: &str) -> Outcome<&'a [T]> {
    match count {
        0 => Ok(&[]),
        _ if items.is_null() => Err(null(name)),
        // No recording numbers more, and this catches a negative count.
        _ if count > i32::MAX as usize / size_of::<T>() => {
            Err(bad(format_args!("{name} cannot be {count} long")))
        }
        // SAFETY: the caller vouches for it.
        _ => Ok(unsafe { std::slice::from_raw_parts(items, count) }),
    }
}
