//! The C interface, as C programs use it: each is compiled, linked and run.

mod header;
#[cfg(all(unix, feature = "report"))]
mod program;
#[cfg(all(unix, feature = "report"))]
mod recordings;
#[cfg(all(unix, feature = "report"))]
mod words;
