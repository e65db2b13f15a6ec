//! Lua 5.4 with the hooks of the opscope profiler.

#[cfg(unix)]
pub mod standalone;

/// Lua's C API, which this crate implements.
pub use mlua_sys as ffi;
