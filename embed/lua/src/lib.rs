//! Lua 5.4 with the hooks of the opscope profiler.

#[cfg(feature = "hooks")]
pub mod chunk;
#[cfg(feature = "hooks")]
pub mod natives;
#[cfg(unix)]
pub mod standalone;

/// Lua's C API, which this crate implements.
pub use mlua_sys as ffi;
