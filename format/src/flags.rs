//! The 32 sampling flags, with which a program labels its phases.

/// One of the 32 flags, numbered from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Flag(u8);

impl Flag {
    /// The flag with this number, or `None` outside 1 to 32.
    pub const fn new(number: u32) -> Option<Self> {
        match number {
            1..=32 => Some(Self(number as u8)),
            _ => None,
        }
    }

    /// Its number.
    pub const fn number(self) -> u8 {
        self.0
    }

    /// Its bit in the flag word, for generated code.
    #[inline]
    pub const fn mask(self) -> u32 {
        1u32.wrapping_shl(self.0.wrapping_sub(1) as u32)
    }
}

/// A VM's flag word: flag `n` is bit `n - 1`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Flags(pub u32);

impl Flags {
    /// What a VM starts with: flag 16 alone, which hides the lower flags until it is cleared.
    pub const INITIAL: Self = Self(1 << 15);

    /// Whether `flag` is set.
    #[inline]
    pub const fn contains(self, flag: Flag) -> bool {
        self.0 & flag.mask() != 0
    }

    /// These flags, with `flag` set or cleared.
    #[inline]
    #[must_use]
    pub const fn with(self, flag: Flag, set: bool) -> Self {
        Self(self.0 & !flag.mask() | if set { flag.mask() } else { 0 })
    }

    /// The bucket that a tick counts: the number of the highest flag set, or 0 for none.
    #[inline]
    pub const fn bucket(self) -> u8 {
        (32 - self.0.leading_zeros()) as u8
    }
}
