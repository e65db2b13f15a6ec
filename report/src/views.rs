//! The ways to show a [`Profile`](crate::Profile). They format its rows, and add up nothing anew.

pub mod exports;
pub mod json;
#[cfg(feature = "html")]
pub mod page;
mod sites;
pub(crate) mod terminal;
