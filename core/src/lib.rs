//! The lock-free core of opscope, the profiler that a VM's author embeds.
//!
//! Nothing here allocates, blocks or panics, and word-sized loads and stores are all that it needs
//! of the processor. A program with an operating system uses it through `opscope-std`.
//!
//! A VM publishes where it is, and a timer reads that:
//!
//! ```
//! use opscope_core::{Place, Probe, Space, State};
//!
//! static SPACE: Space = Space::new();
//! static PROBE: Probe = Probe::new();
//!
//! let code = SPACE.registrar().unwrap().register(Place::INDEXED, 10).unwrap();
//! let vm = PROBE.vm().unwrap();
//! let call = vm.call(&code);
//! call.publish(7);
//!
//! let tick = PROBE.tick(&SPACE);
//! assert_eq!(tick.sample.state(), State::Interpreter);
//! assert_eq!(tick.sample.location(), code.start() + 7);
//! ```

#![no_std]
#![forbid(unsafe_code)]

mod counter;
pub mod heap;
#[doc(hidden)]
pub mod journal;
#[path = "serial/mod.rs"]
pub mod link;
mod probe;
pub mod ring;
mod sample;
mod space;
mod sync;
mod tick;
mod walk;

pub use counter::Counter;
#[cfg(loom)]
pub use counter::Split;
pub use opscope_format::{Flag, Flags, MAX_DEPTH, State};
pub use probe::{Call, Probe, Restore, ScopedFlag, Vm};
pub use sample::Sample;
pub use space::{Code, Origin, Place, Refused, Registrar, Space};
pub use tick::{Tick, Ticker};
pub use walk::Frames;
#[doc(hidden)]
pub use walk::Walk;

/// Whether the hooks are compiled in, which they are unless the `off` feature is set.
pub const ENABLED: bool = !cfg!(feature = "off");
