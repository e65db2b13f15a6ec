//! Values as bytes, in postcard's encoding: integers wider than a byte are LEB128, zigzagged if
//! signed, and a byte string is its length and its bytes.

use serde::Deserialize;

/// Bytes that pass their packet's checksum, but that no writer of this version produces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a record is malformed")]
pub struct Malformed;

/// Anything that bytes can be appended to, such as a `Vec<u8>`.
pub trait Bytes: for<'a> Extend<&'a u8> {}

impl<E: for<'a> Extend<&'a u8>> Bytes for E {}

#[inline]
pub(crate) fn put(out: &mut impl Bytes, value: impl Field) {
    value.put(out);
}

#[inline]
pub(crate) fn take<'a, T: Deserialize<'a>>(bytes: &mut &'a [u8]) -> Result<T, Malformed> {
    let (value, rest) = postcard::take_from_bytes(bytes).map_err(|_| Malformed)?;
    *bytes = rest;
    Ok(value)
}

/// A value that can be written in the encoding that postcard reads.
///
/// postcard's own writer keeps a panic path when it is built for size, which firmware cannot have.
pub(crate) trait Field {
    fn put(self, out: &mut impl Bytes);
}

impl Field for u8 {
    #[inline]
    fn put(self, out: &mut impl Bytes) {
        out.extend(&[self]);
    }
}

impl Field for u64 {
    #[inline]
    fn put(mut self, out: &mut impl Bytes) {
        while self >= 0x80 {
            (self as u8 | 0x80).put(out);
            self >>= 7;
        }
        (self as u8).put(out);
    }
}

/// Implements [`Field`] for types that are written as an integer of another type.
macro_rules! fields {
    ($($type:ty as $wire:ty),*) => {$(
        impl Field for $type {
            #[inline]
            fn put(self, out: &mut impl Bytes) {
                (self as $wire).put(out);
            }
        }
    )*};
}
pub(crate) use fields;

fields!(u32 as u64, usize as u64, bool as u8);

impl Field for i64 {
    #[inline]
    fn put(self, out: &mut impl Bytes) {
        ((self << 1 ^ self >> 63) as u64).put(out);
    }
}

impl<A: Field, B: Field> Field for (A, B) {
    #[inline]
    fn put(self, out: &mut impl Bytes) {
        self.0.put(out);
        self.1.put(out);
    }
}

impl<T: Field> Field for Option<T> {
    #[inline]
    fn put(self, out: &mut impl Bytes) {
        self.is_some().put(out);
        if let Some(value) = self {
            value.put(out);
        }
    }
}

impl<const N: usize> Field for [u8; N] {
    #[inline]
    fn put(self, out: &mut impl Bytes) {
        out.extend(&self);
    }
}
