//! Starts and stops the tick, and tells when a tick in progress is over.
//!
//! The tick announces itself and then reads the switch; the controller writes and then looks for a
//! tick. A full fence stands between the two steps on each side, so at least one sees the other:
//! either the controller waits for the tick, or the tick sees all that the controller did before.

use crate::sync::{AtomicUsize, Ordering, constructor, fence};

/// Lets one ticking thread or interrupt through while it is on.
#[derive(Debug)]
pub struct Switch {
    on: AtomicUsize,
    /// Odd while a tick is in progress. Only the tick writes it.
    passes: AtomicUsize,
}

impl Switch {
    constructor! {
        /// A switch that is off.
        pub fn new() -> Self {
            Self { on: AtomicUsize::new(0), passes: AtomicUsize::new(0) }
        }
    }

    /// Turns it on or off. After turning it off, wait for [`Switch::current_pass`] to be over
    /// before the last look at the rings.
    pub fn set(&self, on: bool) {
        // Release: a tick that is let through sees what was set up for it.
        self.on.store(usize::from(on), Ordering::Release);
    }

    /// Runs `tick` if the switch is on, and returns whether it was.
    #[inline]
    pub fn pass(&self, tick: impl FnOnce()) -> bool {
        let passes = self.passes.load(Ordering::Relaxed);
        // Release: a controller that waits for the pass before this one may see this store first.
        self.passes.store(passes.wrapping_add(1), Ordering::Release);
        fence(Ordering::SeqCst);
        let on = self.on.load(Ordering::Acquire) != 0;
        if on {
            tick();
        }
        // Release: what the tick logged is there once the pass is seen to be over.
        self.passes.store(passes.wrapping_add(2), Ordering::Release);
        on
    }

    /// The tick in progress, if any. Every later tick sees what the caller has seen so far: that
    /// the switch is off, or that a block has left every slot.
    pub fn current_pass(&self) -> Pass<'_> {
        fence(Ordering::SeqCst);
        Pass { switch: self, passes: self.passes.load(Ordering::Acquire) }
    }
}

impl Default for Switch {
    fn default() -> Self {
        Self::new()
    }
}

/// A tick that may be in progress; see [`Switch::current_pass`].
#[derive(Clone, Copy, Debug)]
pub struct Pass<'a> {
    switch: &'a Switch,
    passes: usize,
}

impl Pass<'_> {
    /// Whether it is over, and what it logged can be read.
    pub fn is_over(&self) -> bool {
        self.passes.is_multiple_of(2) || self.switch.passes.load(Ordering::Acquire) != self.passes
    }
}
