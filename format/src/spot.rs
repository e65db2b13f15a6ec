//! What a VM is doing, and where.

use serde::Deserialize;

/// What a running VM is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
pub enum State {
    /// Interpreting the instruction.
    Interpreter = 0,
    /// In native code that the instruction called.
    Host = 1,
    /// In machine code compiled from the instruction.
    Jit = 2,
    /// In the VM's runtime, working for the instruction: a slow path or a collector step.
    Helper = 3,
}

impl State {
    /// The state in the low two of `bits`.
    #[doc(hidden)]
    #[inline]
    pub const fn from_bits(bits: u64) -> Self {
        match bits & 3 {
            0 => Self::Interpreter,
            1 => Self::Host,
            2 => Self::Jit,
            _ => Self::Helper,
        }
    }

    /// The word for this state and `location` on a target whose words have `width` bits (32 or
    /// 64), or `None` if the location does not fit.
    #[inline]
    pub const fn encode(self, location: u64, width: u32) -> Option<u64> {
        let shift = width.wrapping_sub(2) % 64;
        if location >> shift == 0 { Some((self as u64) << shift | location) } else { None }
    }

    /// The state and location in a word of `width` bits: the inverse of [`State::encode`].
    #[inline]
    pub const fn decode(word: u64, width: u32) -> (Self, u64) {
        let shift = width.wrapping_sub(2) % 64;
        (Self::from_bits(word >> shift), word & ((1 << shift) - 1))
    }
}

/// A sample or a stack frame in a recording, where locations have 62 bits on every target.
///
/// In a walk, [`State::Host`] marks a native function and [`State::Helper`] a helper; the location
/// is then the number of its name. [`Spot::IDLE`] marks a place where frames were left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Spot(pub(crate) u64);

impl Spot {
    /// A tick that found the VM idle.
    pub const IDLE: Self = Self(0);
    /// The location of a tick that cannot know whose code it saw.
    pub const UNKNOWN_LOCATION: u64 = 1;
    /// The first location that code can have. At 0 is native code that no instruction called.
    pub const MIN_LOCATION: u64 = 2;

    /// The spot for `state` at the low 62 bits of `location`.
    #[inline]
    pub const fn new(state: State, location: u64) -> Self {
        Self(location << 2 | state as u64)
    }

    /// What the VM was doing.
    #[inline]
    pub const fn state(self) -> State {
        State::from_bits(self.0)
    }

    /// Where it was.
    #[inline]
    pub const fn location(self) -> u64 {
        self.0 >> 2
    }
}
