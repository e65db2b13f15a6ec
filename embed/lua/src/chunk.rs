//! A loaded chunk: copied when Lua loads it, and described only if a recording refers to it.

mod control_flow;
mod copy;
mod disassembly;
mod names;
mod opcode;
mod origin;
mod proto;
mod snapshot;
#[cfg(test)]
mod tests;
mod unloaded;

pub use opcode::OPCODE_NAMES;
pub(crate) use proto::Proto;
pub(crate) use snapshot::Snapshot;
pub use unloaded::describe_file;
