//! Sends one VM's recording down a serial line, with no heap and without ever waiting.
//!
//! A timer interrupt logs ticks to a ring. The main loop polls a [`Sender`], which takes records
//! from [feeds](Feed), puts them in packets, and offers the bytes to a sink that may take any part
//! of them.
//!
//! | Feed | Sends |
//! |---|---|
//! | [`Tallies`] | counts of ticks, so that the line need not keep up with the rate |
//! | [`Samples`] | every tick, in place of `Tallies` |
//! | a [`CodeTable`] in either | functions, lines, instructions and exact counts |
//! | [`HeapEvents`] | a GC trace |
//!
//! A program links only the feeds that it uses.
//!
//! ```
//! use opscope_core::link::{Sender, Setup, Tallies};
//! use opscope_core::ring::{Ring, Word};
//! use opscope_core::{Probe, Space, Ticker};
//!
//! static SPACE: Space = Space::new();
//! static PROBE: Probe = Probe::new();
//! static TICKS: Ring<[Word; 64]> = Ring::inline();
//! static SETUP: Setup = Setup { program: b"demo", hz: 1000, opcodes: b"ADD", flags: b"" };
//!
//! // In the timer interrupt:
//! if let Some(log) = TICKS.producer() {
//!     Ticker::new(&PROBE, log, false).log(PROBE.tick(&SPACE));
//! }
//!
//! // In the main loop:
//! let mut sender = Sender::<64>::new(&SETUP);
//! let mut tallies = Tallies::<_, 1>::new(TICKS.consumer().unwrap(), |_location| Some(0));
//! let mut line = Vec::new();
//! let mut sink = |bytes: &[u8]| {
//!     line.push(bytes[0]);
//!     1
//! };
//! sender.finish();
//! while !sender.poll(1_000_000, &mut sink, &mut tallies) {}
//! assert!(line.starts_with(b"\x89OPS"));
//! ```

mod block;
mod code_table;
mod heap_events;
mod outbox;
mod samples;
mod sender;
mod tallies;
mod tally;

pub use block::{Block, Instruction, Outline};
pub use code_table::CodeTable;
pub use heap_events::HeapEvents;
pub use opscope_format::Successor;
pub use outbox::{Full, Outbox};
pub use samples::Samples;
pub use sender::{Feed, Lane, Sender, Setup};
pub use tallies::{Resolver, Tallies};

/// A line carries one VM, in one code space.
const VM: u32 = 0;
const SPACE: u32 = 0;
