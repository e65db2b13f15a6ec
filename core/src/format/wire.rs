//! Values as bytes, in postcard's encoding: integers wider than a byte are LEB128, zigzagged if
//! signed, and a byte string is its length and its bytes.

use postcard::ser_flavors::Flavor;
use serde::{Deserialize, Serialize};

/// Bytes that pass their frame's checksum, but that no writer of this version produces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a record is malformed")]
pub struct Malformed;

struct Append<'a, E>(&'a mut E);

impl<E: for<'b> Extend<&'b u8>> Flavor for Append<'_, E> {
    type Output = ();

    #[inline]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.try_extend(&[byte])
    }

    #[inline]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        // Most integers are one byte, for which a copy of unknown length is several times slower.
        match bytes {
            [byte] => self.0.extend(&[*byte]),
            _ => self.0.extend(bytes),
        }
        Ok(())
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}

/// Anything that bytes can be appended to, such as a `Vec<u8>`.
pub trait Bytes: for<'a> Extend<&'a u8> {}

impl<E: for<'a> Extend<&'a u8>> Bytes for E {}

#[inline]
pub(crate) fn put(out: &mut impl Bytes, value: impl Serialize) {
    // Neither the sink nor any value of ours can fail.
    let _ = postcard::serialize_with_flavor(&value, Append(out));
}

#[inline]
pub(crate) fn take<'a, T: Deserialize<'a>>(bytes: &mut &'a [u8]) -> Result<T, Malformed> {
    let (value, rest) = postcard::take_from_bytes(bytes).map_err(|_| Malformed)?;
    *bytes = rest;
    Ok(value)
}
