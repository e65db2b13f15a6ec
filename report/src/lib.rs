//! Tables and exports from opscope recordings.
//!
//! [`Profile::read`] takes a recording in one pass, from a file, a pipe or memory. Every view is a
//! function of the [`Profile`].

pub mod annotate;
mod caveats;
mod counters;
pub mod counts;
pub mod diff;
mod error;
pub mod export;
pub mod heap;
pub mod json;
pub mod merge;
pub mod page;
pub mod profile;
mod reading;
pub mod summary;
#[cfg(feature = "synthetic")]
pub mod synthetic;
pub mod tables;
pub mod text;
#[cfg(test)]
mod versions;

pub use error::Error;
pub use profile::Profile;
pub use reading::Options;
