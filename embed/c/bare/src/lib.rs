//! opscope for C firmware. `include/opscope_bare.h` documents each call, and what makes it safe.

#![no_std]

mod block;
mod heap;
mod run;

/// Nothing here has a path to a panic, which CI checks in a linked firmware.
#[panic_handler]
#[inline(never)]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {}
}

/// The bytes of a C string, or `None` for null.
///
/// # Safety
///
/// The string must stay as it is for `'a`.
unsafe fn text<'a>(string: *const core::ffi::c_char) -> Option<&'a [u8]> {
    // SAFETY: the caller says so.
    (!string.is_null()).then(|| unsafe { core::ffi::CStr::from_ptr(string) }.to_bytes())
}
