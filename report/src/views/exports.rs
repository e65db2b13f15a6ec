//! Profiles in formats that other programs open.
//!
//! `firefox`, `html` and `pprof` are features of this crate, and off by default. In each format with
//! samples, a function has the self time that it has in the report, and the samples add up to the report's.
//! Where a format has no time for a sample, one of several base periods counts that many times.

pub mod csv;
#[cfg(feature = "firefox")]
pub mod firefox;
pub mod folded;
pub mod lcov;
mod names;
#[cfg(any(feature = "firefox", feature = "pprof"))]
mod notes;
pub mod pccount;
mod periods;
#[cfg(feature = "pprof")]
pub mod pprof;

#[cfg(feature = "html")]
pub use super::page as html;
