//! Counts ticks on the target, so that the line carries totals.

use super::outbox::{Full, Outbox};
use super::tally::Tally;
use super::{Feed, Lane, VM};
use crate::Tick;
use crate::ring::Consumer;
use opscope_format::record;

/// Tells the opcode at a tick's location.
///
/// A [`CodeTable`](super::CodeTable) is one. So is a function from a location to an opcode, which
/// costs no memory and gives no functions or lines.
pub trait Resolver: Feed {
    /// The opcode that `tick` saw, which is being counted.
    fn resolve(&mut self, tick: &Tick) -> Option<u32>;
}

impl<F: FnMut(usize) -> Option<u32>> Resolver for F {
    fn resolve(&mut self, tick: &Tick) -> Option<u32> {
        self(tick.sample.location())
    }
}

impl<F: FnMut(usize) -> Option<u32>> Feed for F {
    fn start(&mut self, _: bool) {}

    fn fill<const N: usize>(&mut self, _: Lane, _: &mut Outbox<N>) -> Result<(), Full> {
        Ok(())
    }
}

/// Sends counts of ticks per state, flag, and each of `OPCODES` opcodes, at four bytes of memory an
/// opcode. A slow line makes rounds rarer and loses nothing, up to 65,535 ticks a round.
#[derive(Debug)]
pub struct Tallies<'a, R, const OPCODES: usize> {
    ticks: Consumer<'a>,
    /// The next position of the tally to send in this round.
    position: usize,
    /// How many ticks the tally has taken since the last round started.
    gathered: usize,
    code: R,
    tally: Tally<OPCODES>,
}

impl<'a, R: Resolver, const OPCODES: usize> Tallies<'a, R, OPCODES> {
    /// Counts the ticks that a [`Ticker`](crate::Ticker) logs to the ring of `ticks`.
    #[inline(always)]
    pub const fn new(ticks: Consumer<'a>, code: R) -> Self {
        Self { ticks, position: 0, gathered: 0, code, tally: Tally::EMPTY }
    }

    /// The resolver, once it has seen every tick so far, so that code may change.
    pub fn code(&mut self) -> &mut R {
        self.gather();
        &mut self.code
    }
}

impl<R: Resolver, const OPCODES: usize> Feed for Tallies<'_, R, OPCODES> {
    fn gather(&mut self) -> bool {
        self.tally.miss(self.ticks.take_lost() as u64);
        let mut log = self.ticks.read();
        while let Some(tick) = Tick::read(&mut log) {
            self.tally.count(&tick, || self.code.resolve(&tick));
            self.gathered = self.gathered.saturating_add(1);
        }
        self.code.gather() || self.gathered > usize::from(u16::MAX / 4)
    }

    fn start(&mut self, repeat: bool) {
        (self.position, self.gathered) = (0, 0);
        self.code.start(repeat);
    }

    fn fill<const N: usize>(&mut self, lane: Lane, out: &mut Outbox<N>) -> Result<(), Full> {
        while lane == Lane::Round && self.position < Tally::<OPCODES>::POSITIONS {
            // A count that is taken out must go in the packet.
            if out.room() < 13 {
                return Err(Full);
            }
            if let Some((bucket, ticks)) = self.tally.take(self.position) {
                out.put(&record::Tally { vm: VM, bucket, ticks })?;
            }
            self.position += 1;
        }
        self.code.fill(lane, out)
    }
}
