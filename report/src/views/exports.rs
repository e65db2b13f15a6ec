//! Profiles in formats that other programs open.
//!
//! All but [`folded`] are features of this crate, of the same name, and off by default. In each, a
//! function has the self time that it has in the report, and the samples add up to the report's.
//! Where a format has no time for a sample, one of several base periods counts that many times.

#[cfg(feature = "firefox")]
pub mod firefox;
pub mod folded;
mod lcov;
mod names;
pub(crate) mod pccount;
#[cfg(feature = "pprof")]
pub mod pprof;
pub(crate) mod sheets;

pub use sheets::Sheet;

#[cfg(feature = "html")]
pub use super::page as html;
