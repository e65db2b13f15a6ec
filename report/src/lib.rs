//! Tables and exports from opscope recordings.
//!
//! [`Profile::read`] takes a recording in one pass, from a file, a pipe or memory. Every view is a
//! function of the [`Profile`].

mod error;
mod frames;
pub mod page;
pub mod profile;
mod reading;
#[cfg(feature = "synthetic")]
pub mod synthetic;
pub mod tables;
pub mod text;

pub use error::Error;
pub use profile::Profile;
pub use reading::Options;
