//! The interpreter's samples from the time that a VM counted, to set against its counts.

use std::ops::Range;

use opscope_format::State;
use opscope_format::record::{Bucket, Counting, Tally, Ticks};
use opscope_format::{Malformed, TickReader};
use rustc_hash::FxHashMap;

use super::{add, sum};
use crate::tables::{Run, Site, Tables, VmId};

const NANOS: u128 = 1_000_000_000;

/// The least part of the counted time that ticks must cover, for their time to stand for it.
const COVERED: f64 = 0.9;

/// The time that may go without ticks besides, as the sampler starts and stops.
const MARGIN_NANOS: f64 = 20e6;

#[derive(Default)]
pub(super) struct Timing {
    /// When the VM counted. The last is open, up to `u64::MAX`, while it does.
    spans: Vec<Range<u64>>,
    /// The ticks that were due in the spans, in any state.
    due: u64,
    /// The interpreter's, by instruction and the opcode that it had then. Ticks that the sender
    /// counted itself have no instruction.
    samples: FxHashMap<(Option<Site>, u32), u64>,
}

impl Timing {
    /// Whether the VM counted at any time.
    pub(super) fn counted(&self) -> bool {
        !self.spans.is_empty()
    }

    fn counts_now(&self) -> bool {
        self.spans.last().is_some_and(|span| span.end == u64::MAX)
    }

    pub(super) fn switch(&mut self, Counting { on, time, .. }: Counting) {
        let counts = self.counts_now();
        match self.spans.last_mut() {
            Some(span) if counts && !on => span.end = time,
            _ if on && !counts => self.spans.push(time..u64::MAX),
            _ => {}
        }
    }

    pub(super) fn ticks(
        &mut self,
        tables: &mut Tables,
        vm: VmId,
        batch: &Ticks<'_>,
    ) -> Result<(), Malformed> {
        let Some(hz @ 1..) = tables[tables[vm].run].hz.filter(|_| self.counted()) else {
            return Ok(());
        };
        for tick in TickReader::new(batch.packed.0) {
            let tick = tick?;
            let time = u64::try_from(u128::from(tick.period) * NANOS / u128::from(hz)).unwrap_or(0);
            let span = self.spans.partition_point(|span| span.end <= time);
            if !self.spans.get(span).is_some_and(|span| span.contains(&time)) {
                continue;
            }
            add(&mut self.due, tick.missed.saturating_add(1));
            if tick.spot.state() == State::Interpreter
                && let (Some(site), _) = tables.resolve(vm, tick.spot.location(), tick.epoch)
                && let Some(opcode) = tables[site.block].opcode_at(site.offset, tick.epoch)
            {
                add(self.samples.entry((Some(site), opcode)).or_default(), 1);
            }
        }
        Ok(())
    }

    pub(super) fn tally(&mut self, tally: &Tally) {
        match tally.bucket {
            _ if !self.counts_now() => {}
            Bucket::Idle | Bucket::State(_) | Bucket::Missed => {
                add(&mut self.due, tally.ticks.into())
            }
            Bucket::Opcode(opcode) => {
                add(self.samples.entry((None, opcode)).or_default(), tally.ticks.into());
            }
            _ => {}
        }
    }

    /// Whether the VM was sampled for as long as it counted, which a pause would prevent.
    pub(super) fn is_sampled(&self, run: &Run) -> bool {
        let (Some(hz @ 1..), Some((_, end))) = (run.hz, run.times) else { return false };
        let counted =
            sum(self.spans.iter().map(|span| span.end.min(end).saturating_sub(span.start)));
        let sampled = self.due as f64 * NANOS as f64 / f64::from(hz);
        self.due != 0 && sampled + MARGIN_NANOS >= counted as f64 * COVERED
    }

    /// The samples by opcode. An instruction's executions all go to its last opcode, so the samples
    /// in any that it had before have none to be set against, and are left out.
    pub(super) fn samples(&self, tables: &Tables) -> impl Iterator<Item = (u32, u64)> {
        self.samples.iter().filter_map(|(&(site, opcode), &samples)| {
            let is_last =
                |site: Site| tables[site.block].opcode_at(site.offset, u64::MAX) == Some(opcode);
            site.is_none_or(is_last).then_some((opcode, samples))
        })
    }
}
