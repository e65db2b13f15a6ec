//! A loaded chunk's compact form.
//!
//! The VM's thread packs each chunk into bytes as Lua loads it. The recorder, which may be another
//! process, expands those bytes into descriptions if a recording refers to the chunk. The two halves
//! share nothing but the [`layout`] of the bytes.

mod control_flow;
mod disassembly;
mod expand;
mod function;
mod layout;
mod names;
mod opcode;
mod origin;
mod pack;
mod proto;
mod source;
#[cfg(test)]
mod tests;
mod unloaded;

pub use opcode::OPCODE_NAMES;
pub(crate) use origin::Load;
pub(crate) use pack::pack;
pub(crate) use proto::Proto;
pub use unloaded::{describe_file, pack_unloaded};

/// Tells a recorder how to expand Lua's packed chunks.
pub static FORM: opscope_std::Form = opscope_std::Form { tag: *b"Lua1", expand: expand::expand };
