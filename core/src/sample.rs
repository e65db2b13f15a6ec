//! The word in a VM's slot.
//!
//! ```text
//!  top bit                                      bit 0
//! +-----+------+------------------------------------+
//! | JIT | host |              location              |
//! +-----+------+------------------------------------+
//! ```
//!
//! The interpreter's state is 0, so an interpreter publishes a location as it is.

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
    pub(crate) const fn from_bits(bits: u64) -> Self {
        match bits & 3 {
            0 => Self::Interpreter,
            1 => Self::Host,
            2 => Self::Jit,
            _ => Self::Helper,
        }
    }

    /// The word for this state and `location` on a target whose words have `width` bits (32 or
    /// 64), or `None` if the location does not fit.
    pub const fn encode(self, location: u64, width: u32) -> Option<u64> {
        let shift = width.wrapping_sub(2) % 64;
        if location >> shift == 0 { Some((self as u64) << shift | location) } else { None }
    }

    /// The state and location in a word of `width` bits: the inverse of [`State::encode`].
    pub const fn decode(word: u64, width: u32) -> (Self, u64) {
        let shift = width.wrapping_sub(2) % 64;
        (Self::from_bits(word >> shift), word & ((1 << shift) - 1))
    }
}

/// A state and a location in one word, so that there is no pair to tear.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Sample(usize);

impl Sample {
    /// The VM is not running.
    pub const IDLE: Self = Self(0);
    /// The location of a tick that cannot know whose code it saw.
    pub const UNKNOWN_LOCATION: usize = 1;
    /// The first location that code can have. At 0 is native code that no instruction called.
    pub const MIN_LOCATION: usize = 2;
    /// The last location that code can have.
    pub const MAX_LOCATION: usize = usize::MAX >> 2;

    /// The sample for `state` at `location`, or `None` if the location does not fit.
    pub const fn new(state: State, location: usize) -> Option<Self> {
        match state.encode(location as u64, usize::BITS) {
            Some(word) => Some(Self(word as usize)),
            None => None,
        }
    }

    /// The sample that a word stands for.
    #[inline]
    pub const fn from_word(word: usize) -> Self {
        Self(word)
    }

    /// The constant for generated code to store in the slot.
    #[inline]
    pub const fn word(self) -> usize {
        self.0
    }

    /// What the VM is doing. It means nothing for [`Sample::IDLE`].
    #[inline]
    pub const fn state(self) -> State {
        State::decode(self.0 as u64, usize::BITS).0
    }

    /// Where the VM is, in its code space.
    #[inline]
    pub const fn location(self) -> usize {
        self.0 & Self::MAX_LOCATION
    }

    /// The same location in another state.
    #[inline]
    #[must_use]
    pub const fn with_state(self, state: State) -> Self {
        Self((state as usize) << (usize::BITS - 2) | self.location())
    }
}
