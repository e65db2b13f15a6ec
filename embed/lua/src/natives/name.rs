//! The name of a C function, built without allocating.

/// A longer name is cut.
pub(super) type Name = heapless::Vec<u8, 255>;

pub(super) fn join<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> Name {
    parts.into_iter().flatten().copied().take(Name::new().capacity()).collect()
}
