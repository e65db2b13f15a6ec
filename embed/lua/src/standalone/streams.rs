//! Prints through C's streams, to keep in order with what the script has buffered there.
//!
//! Each function flushes only its own stream. `fflush(NULL)` locks every stream, so it would wait
//! for a thread that blocks in `io.read`.

use std::ffi::CStr;

unsafe extern "C" {
    #[cfg_attr(any(target_vendor = "apple", target_os = "freebsd"), link_name = "__stdoutp")]
    static mut stdout: *mut libc::FILE;
    #[cfg_attr(any(target_vendor = "apple", target_os = "freebsd"), link_name = "__stderrp")]
    static mut stderr: *mut libc::FILE;
}

/// Prints to standard output.
pub(super) fn print(text: &CStr) {
    // SAFETY: the C library sets the stream up before `main`, and `text` is a C string.
    unsafe {
        libc::fputs(text.as_ptr(), stdout);
        libc::fflush(stdout);
    }
}

/// Prints a line to standard error. It allocates nothing, as the message may be that memory ran out.
pub(super) fn complain(program: Option<&CStr>, message: &CStr) {
    let (program, colon) = program.map_or((c"", c""), |program| (program, c": "));
    // SAFETY: the C library sets the stream up before `main`, and the format takes three C strings.
    unsafe {
        libc::fprintf(
            stderr,
            c"%s%s%s\n".as_ptr(),
            program.as_ptr(),
            colon.as_ptr(),
            message.as_ptr(),
        );
        libc::fflush(stderr);
    }
}
