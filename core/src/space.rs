//! Gives code its locations, and tells a tick which code lived at a location.
//!
//! Locations are used again after their code is retired. So a space has a *epoch*, which each
//! registration and patch advances, and a sample belongs to the newest block at its location that
//! was registered no later than the epoch that the tick saw. The tick reads the epoch
//! before and after the slot ([`Probe::tick`](crate::Probe::tick)), and two orderings make that
//! sound:
//!
//! - The epoch is stored with release and first read with acquire. So a tick that sees a block's
//!   epoch cannot see a word of the block that lived there before.
//! - A VM passes a release fence between learning of a block and publishing in it
//!   ([`Vm::enter`](crate::Vm::enter)). So a tick that sees that word cannot, after its acquire
//!   fence, see an older epoch, whichever thread registered the block.

use core::ops::Range;

use crate::Sample;
use crate::sync::{AtomicUsize, Claim, Ordering, Role, constructor, fence};

/// The locations left unused after each block that the space places. A VM that publishes a pc just
/// past the end of its block then gets an unattributed sample, and not one in the next block.
const GAP: usize = 1;

/// The locations of the code that one VM or many run.
#[derive(Debug)]
#[repr(C)]
pub struct Space {
    pub(crate) epoch: AtomicUsize,
    /// The locations that [`Place::Fresh`] takes from. Only the registrar touches these three.
    fresh_start: AtomicUsize,
    fresh_end: AtomicUsize,
    /// The kind of [`Place`] in use, or 0 before the first block.
    placing: AtomicUsize,
    registrar: Role,
}

impl Space {
    constructor! {
        /// A space with no code.
        pub fn new() -> Self {
            Self {
                epoch: AtomicUsize::new(0),
                fresh_start: AtomicUsize::new(Sample::MIN_LOCATION),
                fresh_end: AtomicUsize::new(Sample::MAX_LOCATION + 1),
                placing: AtomicUsize::new(0),
                registrar: Role::new(),
            }
        }
    }

    /// Makes a space whose bits are all zero one with no code.
    #[doc(hidden)]
    pub fn reset(&self) {
        self.fresh_start.store(Sample::MIN_LOCATION, Ordering::Relaxed);
        self.fresh_end.store(Sample::MAX_LOCATION + 1, Ordering::Relaxed);
    }

    /// The right to change the space, or `None` while someone else has it.
    pub fn registrar(&self) -> Option<Registrar<'_>> {
        let _claim = self.registrar.claim()?;
        Some(Registrar { space: self, _claim })
    }

    /// The epoch now. For a VM, it is no older than any block that the VM has entered.
    #[inline]
    pub fn epoch(&self) -> usize {
        self.epoch.load(Ordering::Relaxed)
    }
}

impl Default for Space {
    fn default() -> Self {
        Self::new()
    }
}

/// How a block's program counter becomes a location. All blocks of a space use the same kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// The pc is the location itself, as a pointer usually is on a 64-bit target, and has this
    /// value at the start of the block. Publishing takes no arithmetic.
    At(usize),
    /// The space picks the locations, and the pc has this value at the start of the block: 0 for an
    /// index, or any address. Publishing adds a bias.
    Fresh(usize),
}

impl Place {
    /// The place of a block whose pc is an index from 0.
    pub const INDEXED: Self = Self::Fresh(0);
}

/// Why a block was not registered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refused {
    /// Some of its locations lie outside what a sample can hold.
    #[error("the code's addresses do not fit in a sample; let the space pick its locations")]
    DoesNotFit,
    /// The space has run out of locations or epochs.
    #[error("the code space is full")]
    Full,
    /// The space holds blocks with the other kind of [`Place`], which this one could overlap.
    #[error("a code space cannot mix given locations with ones that it picks")]
    MixedPlaces,
}

/// A registered block of code.
///
/// Its owner retires it by forgetting it, once no VM has it in its slot or on its stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Code {
    id: usize,
    start: usize,
    length: usize,
    pub(crate) origin: Origin,
}

impl Code {
    /// The epoch that registered it, which no other block of its space has.
    pub const fn id(&self) -> usize {
        self.id
    }

    /// Its first location.
    pub const fn start(&self) -> usize {
        self.start
    }

    /// How many locations it has.
    pub const fn length(&self) -> usize {
        self.length
    }

    /// The interpreter's sample for `pc`, as a constant for generated code or a stack frame.
    /// A VM [enters](crate::Vm::enter) the block before it publishes one.
    #[inline]
    pub const fn sample(&self, pc: usize) -> Sample {
        self.origin.sample(pc)
    }
}

/// Turns the pc of a block that the VM has entered into a sample. It is one word and `Copy`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin(usize);

impl Origin {
    /// The interpreter's sample for `pc`.
    #[inline]
    pub const fn sample(self, pc: usize) -> Sample {
        Sample::from_word(pc.wrapping_add(self.0))
    }
}

/// Registers and patches code in a [`Space`]. It never waits for a tick, nor a tick for it.
#[derive(Debug)]
pub struct Registrar<'a> {
    space: &'a Space,
    _claim: Claim<'a>,
}

impl Registrar<'_> {
    /// Registers a block whose pc takes `length` values from the one in `place`.
    pub fn register(&mut self, place: Place, length: usize) -> Result<Code, Refused> {
        let space = self.space;
        let (placing, pc, start) = match place {
            Place::At(pc) => (1, pc, pc),
            Place::Fresh(pc) => (2, pc, space.fresh_start.load(Ordering::Relaxed)),
        };
        if space.placing.load(Ordering::Relaxed) & !placing != 0 {
            return Err(Refused::MixedPlaces);
        }
        let (gap, limit, refusal) = match place {
            Place::At(_) => (0, Sample::MAX_LOCATION + 1, Refused::DoesNotFit),
            Place::Fresh(_) => (GAP, space.fresh_end.load(Ordering::Relaxed), Refused::Full),
        };
        let end = start.saturating_add(length).saturating_add(gap);
        if start < Sample::MIN_LOCATION || end > limit {
            return Err(refusal);
        }
        let id = self.advance()?;
        space.placing.store(placing, Ordering::Relaxed);
        space.fresh_start.store(end, Ordering::Relaxed);
        let origin = Origin(start.wrapping_sub(pc));
        Ok(Code { id, start, length, origin })
    }

    /// Starts a new epoch and returns it. A VM calls this before it rewrites an opcode, so
    /// that earlier samples keep the old one.
    pub fn advance(&mut self) -> Result<usize, Refused> {
        let next = self.space.epoch().checked_add(1).ok_or(Refused::Full)?;
        self.space.epoch.store(next, Ordering::Release);
        // Orders the store above before this thread's later stores to a slot.
        fence(Ordering::Release);
        Ok(next)
    }

    /// Makes [`Place::Fresh`] go on in `locations`, where all code has been retired. They may
    /// begin right after a live block, since the first is left unused.
    pub fn reuse(&mut self, locations: Range<usize>) {
        let end = locations.end.min(Sample::MAX_LOCATION + 1);
        let start = locations.start.saturating_add(GAP);
        self.space.fresh_start.store(start, Ordering::Relaxed);
        self.space.fresh_end.store(end, Ordering::Relaxed);
    }
}
