//! Writes a VM's GC events to its ring.

use super::{Birth, Event, Word};
use crate::ring::Producer;
use crate::{ENABLED, Space, Vm};

/// Writes one VM's GC events, and adds each allocation's site from the VM's slot. It is wait-free.
#[derive(Debug)]
pub struct Tracer<'a> {
    log: Producer<'a>,
    /// What the last `Site` and `Epoch` events said.
    site: usize,
    epoch: usize,
    /// Events dropped since the last one that fitted.
    gap: u64,
}

/// The most words that the tracer adds before an event: a gap, an epoch and a site.
const PREAMBLE: usize = 6;

impl<'a> Tracer<'a> {
    /// A tracer that writes to `log`.
    pub fn new(log: Producer<'a>) -> Self {
        Self { log, site: 0, epoch: 0, gap: 0 }
    }

    /// Writes `event`, or drops it if the ring is full. A dropped event counts as lost in the ring
    /// at once, and an [`Event::Gap`] marks the place as soon as there is room.
    #[inline(always)]
    pub fn trace(&mut self, vm: &Vm<'_>, space: &Space, event: Event<'_>) {
        if !self.try_trace(vm, space, event) {
            self.gap = self.gap.wrapping_add(1);
            self.log.lose(1);
        }
    }

    /// Writes `event` if that takes only a few instructions, as it does for nearly every event about
    /// an object. Otherwise it returns `false`, and the caller goes on to [`Tracer::try_trace`].
    #[inline(always)]
    #[must_use]
    pub fn trace_quickly(&mut self, vm: &Vm<'_>, space: &Space, event: &Event<'_>) -> bool {
        let (site, bits) = match *event {
            Event::Allocate { address, size, birth: Birth::Nursery | Birth::Tenured, .. }
                if space.epoch() == self.epoch =>
            {
                let site = vm.save().location();
                (site, address | size | site as u64)
            }
            Event::Resize { address: one, size: other }
            | Event::Object { address: one, group: other }
            | Event::Promote { from: one, to: other } => (self.site, one | other),
            Event::Free { address } => (self.site, address),
            _ => return false,
        };
        if Word::SIZE != 1 || bits >> 48 | self.gap != 0 {
            return false;
        }
        let Some(row) = self.log.row::<3>() else { return false };
        let mut written = 0;
        let mut put = |word: Word| {
            row.get(written).inspect(|cell| cell.set(word.0 as usize));
            written += 1;
        };
        if site != self.site {
            self.site = site;
            Event::Site { location: site as u64 }.encode(&mut put);
        }
        event.encode(put);
        self.log.commit_row(written);
        true
    }

    /// Its end of the ring, to ask how full that is.
    #[inline]
    pub fn ring(&mut self) -> &mut Producer<'a> {
        &mut self.log
    }

    /// Writes `event`, or returns `false` if the ring is full, so that the caller can wait.
    #[inline(always)]
    #[must_use]
    pub fn try_trace(&mut self, vm: &Vm<'_>, space: &Space, event: Event<'_>) -> bool {
        if !ENABLED {
            return true;
        }
        let Some(mut grant) = self.log.grant((PREAMBLE + event.max_words()) * Word::SIZE) else {
            return false;
        };
        let mut put = |word: Word| word.write(|part| grant.put(part));
        if self.gap != 0 {
            core::hint::cold_path();
            Event::Gap { events: core::mem::take(&mut self.gap) }.encode(&mut put);
        }
        if let Event::Start { .. } = event {
            // A reader begins each trace with no site, whichever tracer writes it.
            (self.site, self.epoch) = (0, 0);
        }
        if let Event::Allocate { birth: Birth::Nursery | Birth::Tenured, .. } = event {
            let (site, epoch) = (vm.save().location(), space.epoch());
            if epoch != self.epoch {
                core::hint::cold_path();
                self.epoch = epoch;
                Event::Epoch { epoch: epoch as u64 }.encode(&mut put);
            }
            if site != self.site {
                self.site = site;
                Event::Site { location: site as u64 }.encode(&mut put);
            }
        }
        event.encode(put);
        grant.commit();
        true
    }
}
