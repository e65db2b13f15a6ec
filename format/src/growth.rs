//! Lets a struct gain fields without breaking its users.
//!
//! `#[non_exhaustive]` would also forbid `..Default::default()` in other crates. A hidden public
//! field of this type does not, and leaves that as the only supported way to finish a literal.

/// The type of the hidden field. It is no part of the public API.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct NonExhaustive(());

impl NonExhaustive {
    /// The one value, for constants.
    pub const NEW: Self = Self(());
}
