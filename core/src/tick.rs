//! The tick: what a sampling thread or a timer interrupt does for each VM.

use crate::ring::{Message, Producer};
use crate::sync::{Ordering, fence};
use crate::{Flags, Probe, Sample, Space};

/// What one tick saw of one VM.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tick {
    /// The slot. Its location is [`Sample::UNKNOWN_LOCATION`] if code was registered meanwhile.
    pub sample: Sample,
    /// The epoch of the code space, which tells whose location that was.
    pub epoch: usize,
    /// The flag word.
    pub flags: Flags,
    /// Whether the VM's thread was off the CPU, in host code. The caller fills this in, if it can.
    pub waiting: bool,
    /// How many ticks were due since the one before and not taken. The caller fills this in.
    pub missed: usize,
    /// When it was taken, in sampling periods; it may wrap. The caller fills this in.
    pub period: usize,
}

impl Tick {
    /// The ring words that one tick takes.
    pub const WORDS: usize = 5;

    /// Reads the next tick that a [`Ticker`] logged.
    pub fn read(log: &mut Message<'_>) -> Option<Self> {
        let (sample, epoch) = (Sample::from_word(log.next()?), log.next()?);
        let (flags, missed, period) = (Flags(log.next()? as u32), log.next()?, log.next()?);
        let (waiting, missed) = (missed & 1 != 0, missed >> 1);
        Some(Self { sample, epoch, flags, waiting, missed, period })
    }
}

impl Probe {
    /// Reads the VM's words. It is wait-free, writes nothing and follows no pointer of the VM's.
    #[inline]
    pub fn tick(&self, space: &Space) -> Tick {
        let published = &self.published.0;
        // `space.rs` has the argument for these orderings.
        let epoch = space.epoch.load(Ordering::Acquire);
        let mut sample = Sample::from_word(published.slot.load(Ordering::Relaxed));
        let flags = Flags(published.flags.load(Ordering::Relaxed));
        fence(Ordering::Acquire);
        if space.epoch() != epoch && sample.location() != 0 {
            sample = Sample::from_word(Sample::UNKNOWN_LOCATION).with_state(sample.state());
        }
        Tick { sample, epoch, flags, waiting: false, missed: 0, period: 0 }
    }

    /// The number of the latest request.
    #[doc(hidden)]
    #[inline]
    pub fn requests(&self) -> usize {
        self.requested.0.load(Ordering::Relaxed)
    }

    /// Raises the requests up to `number`, which the VM sees at its next safepoint. One thread at a
    /// time may.
    #[doc(hidden)]
    #[inline]
    pub fn request(&self, number: usize) {
        // Release: whoever reads the walk that answers this finds the tick that was logged before.
        self.requested.0.store(number, Ordering::Release);
    }
}

/// Logs one VM's ticks to a ring, and asks the VM for their stacks. A probe has one at a time.
#[derive(Debug)]
pub struct Ticker<'a> {
    probe: &'a Probe,
    log: Producer<'a>,
    stacks: bool,
}

impl<'a> Ticker<'a> {
    /// A ticker for `probe`. With `stacks`, each tick that it logs raises one request.
    pub fn new(probe: &'a Probe, log: Producer<'a>, stacks: bool) -> Self {
        Self { probe, log, stacks }
    }

    /// Logs `tick`. If the ring is full, it and the ticks missed before it count as lost there.
    #[inline]
    pub fn log(&mut self, tick: Tick) {
        let Some(mut grant) = self.log.grant(Tick::WORDS) else {
            return self.log.lose(tick.missed.wrapping_add(1));
        };
        grant.put(tick.sample.word());
        grant.put(tick.epoch);
        grant.put(tick.flags.0 as usize);
        grant.put(tick.missed << 1 | usize::from(tick.waiting));
        grant.put(tick.period);
        grant.commit();
        if self.stacks {
            self.probe.request(self.probe.requests().wrapping_add(1));
        }
    }
}
