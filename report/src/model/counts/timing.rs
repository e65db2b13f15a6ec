//! The interpreter's samples from the time that a VM counted, to set against its counts.

use std::ops::Range;

use opscope_format::State;
use opscope_format::record::{Bucket, Counting, Tally};
use opscope_format::{Malformed, TickReader, Ticked};
use rustc_hash::FxHashMap;

use super::{add, sum};
use crate::model::tables::{Run, Site, Tables, VmId};
use crate::model::time::Weight;

/// The least part of the counted time that ticks must cover, for their time to stand for it.
const COVERED: f64 = 0.9;

/// The time that may go without ticks besides, as the sampler starts and stops.
const MARGIN_NANOS: f64 = 20e6;

#[derive(Default)]
pub(super) struct Timing {
    /// When the VM counted. The last is open, up to `u64::MAX`, while it does.
    spans: Vec<Range<u64>>,
    /// The base periods that were sampled or missed in the spans, in any state.
    due: u64,
    /// The interpreter's samples, in base periods, by instruction and the opcode that it had then.
    /// Ticks that the sender counted itself have no instruction.
    samples: FxHashMap<(Option<Site>, u32), Weight>,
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

    /// Ends its counting when its process did, if that is known.
    pub(super) fn stop(&mut self, time: Option<u64>) {
        time.into_iter().for_each(|time| self.switch(Counting { vm: 0, on: false, time }));
    }

    pub(super) fn ticks(
        &mut self,
        tables: &mut Tables,
        vm: VmId,
        ticks: TickReader<'_>,
    ) -> Result<(), Malformed> {
        let run = tables[vm].run;
        if !self.counted() || tables[run].rate().is_none() {
            return Ok(());
        }
        for tick in ticks {
            let tick = tick?;
            let counted = self.ticks_in_span(&tables[run], &tick);
            if counted == 0 {
                continue;
            }
            let weight = Weight::in_periods(counted, tick.period);
            add(&mut self.due, (tick.missed - tick.covered()).saturating_add(weight.nanos));
            if tick.spot.state() == State::Interpreter
                && let (Some(site), _) = tables.resolve(vm, tick.spot.location(), tick.epoch)
                && let Some(opcode) = tables[site.block].opcode_at(site.offset, tick.epoch)
            {
                *self.samples.entry((Some(site), opcode)).or_default() += weight;
            }
        }
        Ok(())
    }

    /// How many of the equal ticks that `tick` stands for lie in the first span that they reach.
    fn ticks_in_span(&self, run: &Run, tick: &Ticked) -> u64 {
        let (first, last) = (run.time_of(tick.time), run.time_of(tick.last_time()));
        let Some(span) = self.spans.get(self.spans.partition_point(|span| span.end <= first))
        else {
            return 0;
        };
        let before = |time: u64| match time {
            _ if time <= first => 0,
            _ if time > last => tick.count,
            _ => {
                let steps = u128::from(time - first) * u128::from(tick.count - 1);
                steps.div_ceil((last - first).into()) as u64
            }
        };
        before(span.end).saturating_sub(before(span.start))
    }

    pub(super) fn tally(&mut self, tally: &Tally) {
        match tally.bucket {
            _ if !self.counts_now() => {}
            Bucket::Idle | Bucket::State(_) | Bucket::Missed => {
                add(&mut self.due, tally.ticks.into())
            }
            Bucket::Opcode(opcode) => {
                *self.samples.entry((None, opcode)).or_default() +=
                    Weight::in_periods(tally.ticks.into(), 1);
            }
            _ => {}
        }
    }

    /// Whether the VM was sampled for as long as it counted, which a pause would prevent.
    pub(super) fn is_sampled(&self, run: &Run) -> bool {
        let (Some(_), Some((start, end))) = (run.rate(), run.times) else { return false };
        let length = |span: &Range<u64>| span.end.min(end).saturating_sub(span.start.max(start));
        let counted = sum(self.spans.iter().map(length));
        let sampled = run.time_of(self.due) as f64;
        self.due != 0 && sampled + MARGIN_NANOS >= counted as f64 * COVERED
    }

    /// The samples by opcode. An instruction's executions all go to its last opcode, so the samples
    /// in any that it had before have none to be set against, and are left out.
    pub(super) fn samples(&self, tables: &Tables) -> impl Iterator<Item = (u32, Weight)> {
        self.samples.iter().filter_map(|(&(site, opcode), &samples)| {
            let is_last =
                |site: Site| tables[site.block].opcode_at(site.offset, u64::MAX) == Some(opcode);
            site.is_none_or(is_last).then_some((opcode, samples))
        })
    }
}
