//! Writes values in the encoding that postcard reads.
//!
//! postcard's own writer keeps a panic path when it is built for size, which firmware cannot have.

use super::record::{Bucket, Lost, Text};
use super::wire::Bytes;
use crate::State;

pub(super) trait Field {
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
fields!(u32 as u64, usize as u64, bool as u8, State as u8, Lost as u8);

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

impl Field for Text<'_> {
    #[inline]
    fn put(self, out: &mut impl Bytes) {
        (self.0.len() as u64).put(out);
        out.extend(self.0);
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

impl Field for Bucket {
    #[inline]
    fn put(self, out: &mut impl Bytes) {
        let variant: u8 = match self {
            Self::Idle => 0,
            Self::State(_) => 1,
            Self::Flag(_) => 2,
            Self::Opcode(_) => 3,
            Self::Helper(_) => 4,
            Self::Instruction { .. } => 5,
            Self::Unattributed => 6,
            Self::Missed => 7,
        };
        variant.put(out);
        match self {
            Self::State(state) => state.put(out),
            Self::Flag(flag) => flag.put(out),
            Self::Opcode(opcode) | Self::Helper(opcode) => opcode.put(out),
            Self::Instruction { code, offset, state } => {
                code.put(out);
                offset.put(out);
                state.put(out);
            }
            Self::Idle | Self::Unattributed | Self::Missed => {}
        }
    }
}
