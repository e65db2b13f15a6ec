//! opscope, the profiler that a VM's author embeds, for programs with an operating system.
//!
//! A [`Profiler`] has [code spaces](CodeSpace), each with its [`Code`] and the [`Vm`]s that run it.
//! A [`Recording`] of them can start and stop at any time.
//!
//! ```
//! use opscope_std::{Description, Instruction, Profiler};
//!
//! // Records to the file that OPSCOPE names, if it is set.
//! let _recording = opscope_std::from_env()?;
//!
//! let space = Profiler::global().code_space(["PUSH", "ADD"]);
//! let program = [0, 0, 1];
//! let instructions = (0..).zip(program).map(|(at, opcode)| Instruction::new(at, opcode)).collect();
//! let code = space.register(Description { instructions, ..Description::default() })?;
//!
//! let vm = space.vm("main");
//! let call = vm.call(&code);
//! for pc in 0..program.len() {
//!     call.publish(pc);
//!     // Run the instruction.
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// Imports go one way: `command`, `profiler` and `recording` use both `vm` and `recorder`. Those two
// know nothing of each other, and share `describing`, `handover` and `region`.
#[cfg(unix)]
mod command;
mod describing;
mod error;
#[cfg(any(test, feature = "fuzzing"))]
#[doc(hidden)]
pub mod fuzzing;
#[cfg(target_os = "linux")]
mod handover;
mod memory;
mod options;
mod perf;
mod profiler;
mod recorder;
mod recording;
mod region;
mod system;
mod vm;

#[cfg(unix)]
#[doc(hidden)]
pub use command::{Command, Outcome};
#[cfg(target_os = "linux")]
#[doc(hidden)]
pub use command::{Tree, TreeOutcome, close_descriptors_except};
pub use describing::Form;
pub use error::Error;
#[cfg(target_os = "linux")]
#[doc(hidden)]
pub use handover::{SCRIPT_RECORDER, TREE_RECORDER};
pub use memory::MemorySink;
pub use opscope_core::heap::{Birth, Deaths, Event};
pub use opscope_core::{Counter, Flag, Frames, MAX_DEPTH, Place, Refused, Sample, State};
pub use opscope_format::{
    Describe, Description, JitBlock, Operands, OwnedInstruction as Instruction, Successor,
    Successors,
};
#[doc(hidden)]
pub use options::parse_size;
pub use options::{Options, Source};
pub use perf::{PerfCount, PerfEvent, PerfEvents, PerfMeasurement, Unmeasured};
#[cfg(target_os = "linux")]
pub use profiler::join_from;
pub use profiler::{Profiler, from_env};
#[doc(hidden)]
pub use recorder::file::{create as create_file, expand as expand_path};
pub use recording::Recording;
#[cfg(target_os = "linux")]
#[doc(hidden)]
pub use system::children_of;
pub use vm::{Code, CodeSpace, Counts, Extent, Labels, SavedLabel, ScopedLabel, Stored, Vm};
