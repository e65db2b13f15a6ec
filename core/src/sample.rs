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

use opscope_format::{Spot, State};

/// A state and a location in one word, so that there is no pair to tear.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Sample(usize);

impl Sample {
    /// The VM is not running.
    pub const IDLE: Self = Self(0);
    /// The location of a tick that cannot know whose code it saw.
    pub const UNKNOWN_LOCATION: usize = Spot::UNKNOWN_LOCATION as usize;
    /// The first location that code can have. At 0 is native code that no instruction called.
    pub const MIN_LOCATION: usize = Spot::MIN_LOCATION as usize;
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

impl From<Sample> for Spot {
    #[inline]
    fn from(sample: Sample) -> Self {
        Self::new(sample.state(), sample.location() as u64)
    }
}
