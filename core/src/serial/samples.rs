//! Sends every tick, for a timeline.

use super::outbox::{Buffer, Full, Outbox};
use super::{Feed, Lane, VM};
use crate::Tick;
use crate::ring::Consumer;
use opscope_format::record::{Gap, Lost, Text, Ticks};
use opscope_format::{TickPacker, Ticked};

/// The most bytes of a [`Ticks`] record besides its ticks.
const HEAD: usize = 14;
/// So many ticks are worth a packet before the next round.
const BATCH: usize = 16;

/// Sends every tick, at two to four bytes each. Ticks that overflow their ring while the line is
/// busy count as missed.
#[derive(Debug)]
pub struct Samples<'a, C> {
    ticks: Consumer<'a>,
    code: C,
    sent: u64,
    time: u64,
    /// Ticks that the ring lost, which the line has not been told of.
    lost: u64,
    due: bool,
}

impl<'a, C: Feed> Samples<'a, C> {
    /// Sends the ticks that a [`Ticker`](crate::Ticker) logs to the ring of `ticks`. `code` is the
    /// [`CodeTable`](super::CodeTable) that a report finds their instructions in.
    pub const fn new(ticks: Consumer<'a>, code: C) -> Self {
        Self { ticks, code, sent: 0, time: 0, lost: 0, due: false }
    }

    /// The code table.
    pub fn code(&mut self) -> &mut C {
        &mut self.code
    }

    fn batch<const N: usize>(&mut self, out: &mut Outbox<N>) -> Result<(), Full> {
        let mut log = self.ticks.read();
        if !self.due && log.len() < BATCH * Tick::WORDS {
            return Ok(());
        }
        let (mut packer, mut packed) = (TickPacker::<16>::default(), Buffer::<N>::new());
        let first = self.sent;
        loop {
            let (left, length) = (log.len(), packed.length);
            let Some(tick) = Tick::read(&mut log) else { break };
            let (spot, epoch) = (tick.sample.into(), tick.epoch as u64);
            let (flags, missed) = (tick.flags, tick.missed as u64);
            let time = self.time.wrapping_add(missed).wrapping_add(1);
            let ticked = Ticked { spot, epoch, flags, missed, time, ..Ticked::default() };
            packer.pack(&mut packed, ticked);
            if packed.length + HEAD > out.room() {
                log.rewind(left);
                packed.length = length;
                break;
            }
            (self.sent, self.time) = (self.sent.wrapping_add(1), time);
        }
        if self.sent != first {
            out.put(&Ticks { vm: VM, first, packed: Text(packed.bytes()) })?;
        }
        if log.len() != 0 {
            return Err(Full);
        }
        self.due = false;
        Ok(())
    }
}

impl<C: Feed> Feed for Samples<'_, C> {
    fn start(&mut self, repeat: bool) {
        self.due = true;
        self.code.start(repeat);
    }

    fn fill<const N: usize>(&mut self, lane: Lane, out: &mut Outbox<N>) -> Result<(), Full> {
        if lane == Lane::Stream {
            self.lost = self.lost.wrapping_add(self.ticks.take_lost() as u64);
            if self.lost != 0 {
                out.put(&Gap { of: VM, lost: Lost::Ticks, count: self.lost })?;
                self.time = self.time.wrapping_add(core::mem::take(&mut self.lost));
            }
            self.batch(out)?;
        }
        self.code.fill(lane, out)
    }
}
