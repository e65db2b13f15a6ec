//! Where the time went: the samples of a recording, added up in each way that a view needs.
//!
//! Samples are gathered into cells, by their context and their stack or instruction. Every row is a
//! sum of cells, so a function has the same self time in every view. Totals, which need whole stacks,
//! are added up before the call tree is pruned.

mod cells;
mod gathering;
mod labels;
mod outline;
mod pruning;
mod rows;
mod samples;
mod stacks;
mod stalls;
mod states;
mod sums;
mod timeline;
mod totals;
mod tree;
mod weight;

pub(crate) use gathering::{Gathering, Leaf, Ticks};
pub use labels::{ByLabel, LabelSamples};
pub(crate) use labels::{Settings, label_rows};
pub(crate) use outline::outline;
pub use rows::{Call, FlagSamples, FunctionSamples, LineSamples, OpcodeSamples, Order, VmSamples};
#[cfg(feature = "html")]
pub(crate) use samples::Place;
pub(crate) use samples::{Context, ContextId, Samples};
pub(crate) use stacks::{Frame, Stack};
pub use stalls::{Stall, Work};
pub use states::States;
pub(crate) use sums::{Rows, add_counts};
pub use timeline::{Moment, Timeline};
pub use tree::{CallTree, Node, NodeId};
pub(crate) use weight::is_off_cpu;
pub use weight::{Activity, Charge, Total, Weight};
