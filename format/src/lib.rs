//! The recording format of opscope, the same for a file and a serial line.
//!
//! ```text
//! recording = run ...
//! run       = segment ...          (a serial line has one run and no segments)
//! segment   = packet ...           (its first packet is marked in its header)
//! packet    = header, record ..., checksum
//! ```
//!
//! A [packet] holds whole [records](record), and decodes without any other packet. Samples, stacks,
//! counts and GC events are too many for a record each, so they are packed in batches.
//!
//! The crate needs no allocator. Its `std` feature adds the `Encoder`, which gathers records into
//! compressed packets, and the `Scanner`, which finds the packets in a stream.

#![no_std]
#![forbid(unsafe_code)]

#[cfg(feature = "std")]
extern crate std;

mod answers;
#[cfg(feature = "std")]
mod compression;
mod counts;
#[cfg(feature = "std")]
mod description;
mod dictionary;
#[cfg(feature = "std")]
mod encoder;
mod field;
mod flags;
#[doc(hidden)]
pub mod growth;
pub mod heap;
mod instruction;
pub mod packet;
pub mod record;
#[cfg(feature = "std")]
mod scanner;
mod spot;
#[cfg(feature = "std")]
mod stacks;
#[cfg(feature = "std")]
mod texts;
mod ticks;
mod walks;
mod wire;

pub use answers::{Answer, AnswerPacker, AnswerReader};
pub use counts::CountReader;
#[cfg(feature = "std")]
pub use description::{Describe, Description, JitBlock, Operands, OwnedInstruction, Successors};
#[cfg(feature = "std")]
pub use encoder::{Encoder, PACKET_BYTES, Placement};
pub use flags::{Flag, Flags};
pub use heap::batch::{HeapPacker, HeapWords};
pub use instruction::{Instruction, Successor};
#[cfg(feature = "std")]
pub use scanner::{Packet, ScanError, Scanner};
pub use spot::{Spot, State};
#[cfg(feature = "std")]
pub use stacks::{SharedStack, StackReader};
#[cfg(feature = "std")]
pub use texts::Texts;
#[cfg(feature = "std")]
pub use ticks::SamplePacker;
pub use ticks::{Status, TickPacker, TickReader, Ticked};
pub use walks::{MAX_DEPTH, WalkPacker, WalkReader, Walked};
pub use wire::{Bytes, Malformed};
