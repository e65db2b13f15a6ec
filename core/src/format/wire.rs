//! Values as bytes, in postcard's encoding: integers wider than a byte are LEB128, zigzagged if
//! signed, and a byte string is its length and its bytes.

use serde::Deserialize;

use super::field::Field;

/// Bytes that pass their frame's checksum, but that no writer of this version produces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a record is malformed")]
pub struct Malformed;

/// Anything that bytes can be appended to, such as a `Vec<u8>`.
pub trait Bytes: for<'a> Extend<&'a u8> {}

impl<E: for<'a> Extend<&'a u8>> Bytes for E {}

#[inline]
pub(super) fn put(out: &mut impl Bytes, value: impl Field) {
    value.put(out);
}

#[inline]
pub(crate) fn take<'a, T: Deserialize<'a>>(bytes: &mut &'a [u8]) -> Result<T, Malformed> {
    let (value, rest) = postcard::take_from_bytes(bytes).map_err(|_| Malformed)?;
    *bytes = rest;
    Ok(value)
}
