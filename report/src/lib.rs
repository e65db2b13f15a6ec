//! Tables and exports from opscope recordings.
//!
//! ```text
//! recordings --read--> figures --model--> Profile's rows --views--> terminal, JSON, page, exports
//!               ^
//!             Filter
//! ```
//!
//! [`Profile::read`] takes a recording from a file, a pipe or memory, and keeps what a [`Filter`]
//! selects. Every view draws the rows of the [`Profile`], so all of them agree.

mod error;
mod model;
mod read;
#[cfg(feature = "synthetic")]
pub mod synthetic;
pub mod text;
#[cfg(test)]
mod versions;
mod views;

pub use error::Error;
pub use model::{Caveat, Counter, Filter, Heading, Options, ProcessSamples, Profile, Time, Topic};
pub use model::{heap, tables, time};
pub use read::merge;
pub use views::terminal::{annotate, calls, gc, labels, layout as page, stalls, summary, tree};
pub use views::{exports as export, json};

pub mod counts {
    //! How often each instruction ran, and what follows from that: opcodes, their pairs, coverage.

    pub use crate::model::counts::*;
    pub use crate::views::exports::pccount::{PcCountError, PcCounts};
}

pub mod diff {
    //! What got slower or faster between two profiles.

    pub use crate::model::diff::*;
    pub use crate::views::json::diff::write as write_json;
    pub use crate::views::terminal::diff::write;
}
