//! Call stacks, which the VM walks itself when a tick has asked for one.
//!
//! The VM looks for a request before each change to its stack. One walk answers all the ticks since
//! the last look, and shows a stack that really existed. In its ring a walk is:
//!
//! ```text
//! | frames << 1 | cut | walker | after | upto | epoch | innermost frame | ... | outermost frame |
//! ```

use crate::ring::{Grant, Message, Producer};
use crate::sync::Ordering;
use crate::{ENABLED, MAX_DEPTH, Sample, Space, State, Vm};

const HEADER: usize = 5;

impl Vm<'_> {
    /// Whether a request waits for [`Vm::walk`]: two loads and a comparison.
    #[inline]
    pub fn walk_requested(&self) -> bool {
        ENABLED
            && self.probe.requested.0.load(Ordering::Relaxed)
                != self.probe.published.0.served.load(Ordering::Relaxed)
    }

    /// Answers the requests so far with the frames that `walk` gives, innermost first.
    ///
    /// A walk that does not fit in `log` counts as lost there.
    pub fn walk(&self, space: &Space, log: &mut Producer<'_>, walk: impl FnOnce(&mut Frames<'_>)) {
        if !self.answer(self.take_requests(), 0, space, log, walk) {
            log.lose(1);
        }
    }

    /// The first half of [`Vm::walk`], for an adapter that has work to do between the two: clears
    /// the requests, and returns the numbers that they came after and went up to.
    #[doc(hidden)]
    pub fn take_requests(&self) -> (usize, usize) {
        let served = &self.probe.published.0.served;
        // Acquire: pairs with `Probe::request`.
        let upto = self.probe.requested.0.load(Ordering::Acquire);
        let after = served.load(Ordering::Relaxed);
        served.store(upto, Ordering::Relaxed);
        (after, upto)
    }

    /// The second half of [`Vm::walk`]. `walker` names the VM, in a ring that several write to in
    /// turn. Returns `false` if the walk did not fit.
    #[doc(hidden)]
    pub fn answer(
        &self,
        (after, upto): (usize, usize),
        walker: usize,
        space: &Space,
        log: &mut Producer<'_>,
        walk: impl FnOnce(&mut Frames<'_>),
    ) -> bool {
        if after == upto {
            return true;
        }
        // A small ring gets shallower walks, not none.
        let room = MAX_DEPTH.min((log.capacity() / 2).saturating_sub(HEADER));
        let Some(mut grant) = log.grant(HEADER + room) else { return false };
        for word in [0, walker, after, upto, space.epoch()] {
            grant.put(word);
        }
        let mut frames = Frames { grant, depth: 0, room, cut: false };
        walk(&mut frames);
        frames.grant.replace_first(frames.depth << 1 | usize::from(frames.cut));
        frames.grant.commit();
        true
    }
}

/// Takes the frames of a walk, innermost first.
///
/// Each method returns whether the frame fitted. After the first `false` the walk can stop.
#[derive(Debug)]
pub struct Frames<'a> {
    grant: Grant<'a>,
    depth: usize,
    room: usize,
    cut: bool,
}

impl Frames<'_> {
    /// A frame of registered code, at the instruction that is running or calling.
    #[inline]
    pub fn code(&mut self, at: Sample) -> bool {
        self.push(at.with_state(State::Interpreter))
    }

    /// A frame of the native function that the code space names `id`.
    #[inline]
    pub fn native(&mut self, id: u32) -> bool {
        self.push(Sample::from_word(id as usize).with_state(State::Host))
    }

    /// A frame of the runtime's own work, such as the collector's, that the code space names `id`.
    #[inline]
    pub fn helper(&mut self, id: u32) -> bool {
        self.push(Sample::from_word(id as usize).with_state(State::Helper))
    }

    /// Marks a place where the VM leaves frames out, so as to keep both ends of a deep stack.
    #[inline]
    pub fn gap(&mut self) -> bool {
        self.push(Sample::IDLE)
    }

    /// A frame that is already encoded: [`Sample::IDLE`] for a gap, and otherwise a sample whose
    /// state tells which of the other three it is.
    #[inline]
    pub fn push(&mut self, frame: Sample) -> bool {
        self.cut = self.depth == self.room;
        if !self.cut {
            self.grant.put(frame.word());
            self.depth += 1;
        }
        !self.cut
    }
}

/// The head of a logged walk. Its frames follow it in the ring, innermost first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Walk {
    /// Which VM walked.
    pub walker: usize,
    /// It answers the requests after this number...
    pub after: usize,
    /// ...up to and including this one.
    pub upto: usize,
    /// The epoch of the code space when it was taken.
    pub epoch: usize,
    /// How many frames follow.
    pub depth: usize,
    /// Whether outer frames were left out.
    pub cut: bool,
}

impl Walk {
    /// Reads the head of the next walk.
    pub fn read(log: &mut Message<'_>) -> Option<Self> {
        let (shape, walker) = (log.next()?, log.next()?);
        let (after, upto, epoch) = (log.next()?, log.next()?, log.next()?);
        Some(Self { walker, after, upto, epoch, depth: shape >> 1, cut: shape & 1 != 0 })
    }
}
