//! Lua 5.4 with the hooks of the opscope profiler.

#[cfg(feature = "hooks")]
mod chunk;
#[cfg(all(feature = "drop-in", target_os = "linux"))]
mod drop_in;
#[cfg(feature = "hooks")]
mod identifier;
#[cfg(feature = "hooks")]
mod memory;
#[cfg(feature = "hooks")]
mod module;
#[cfg(feature = "hooks")]
mod natives;
#[cfg(unix)]
pub mod standalone;
#[cfg(feature = "hooks")]
mod state;

#[cfg(feature = "hooks")]
#[doc(hidden)]
pub use chunk::{FORM, pack_unloaded};
#[cfg(feature = "hooks")]
pub use chunk::{OPCODE_NAMES, describe_file};
#[cfg(feature = "hooks")]
pub use module::{luaopen_opscope, to_measurement};
#[cfg(feature = "hooks")]
pub use opscope_std::{self, from_env};
#[cfg(feature = "hooks")]
pub use state::{update_counting, vm, with_profiler};

/// Lua's C API, which this crate implements.
pub use mlua_sys as ffi;
