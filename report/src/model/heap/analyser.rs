//! Hands the events in a recording to the traces of their VMs.

use opscope_format::heap::{Deaths, Event};
use opscope_format::record::{self, Record};
use opscope_format::{HeapWords, Malformed};
use rustc_hash::FxHashMap;

use super::HeapProfile;
use super::cohorts::Births;
use super::summary::Summary;
use super::trace::Trace;
use crate::model::tables::{Tables, VmId};

/// The most traces that are not their VM's latest. A start takes two bytes, and a trace far more.
const MAX_RESTARTS: usize = 1 << 16;

/// A VM's latest trace.
struct Latest {
    /// Its index in [`Analyser::traces`].
    trace: usize,
    /// How many packets its run had lost by its last record.
    lost_packets: u64,
    /// How many events the VM's earlier traces say were dropped.
    dropped_before: u64,
}

#[derive(Default)]
pub(crate) struct Analyser {
    traces: Vec<Trace>,
    latest: FxHashMap<VmId, Latest>,
    births: Births,
    /// The VM whose cohorts `births` has, unless code has been defined since.
    births_of: Option<VmId>,
}

impl Analyser {
    pub(crate) fn record(
        &mut self,
        tables: &mut Tables,
        record: &Record<'_>,
    ) -> Result<(), Malformed> {
        if let Record::Code(_) | Record::Retire(_) = record {
            self.births_of = None;
        }
        let &Record::Heap(record::Heap { vm, shapes, addresses }) = record else { return Ok(()) };
        let (vm, lost_packets) = (tables.vm(vm), tables.lost_packets());
        let Self { traces, latest, births, births_of } = self;
        if births_of.replace(vm) != Some(vm) {
            births.forget();
        }
        let vms = latest.len();
        let latest = latest.entry(vm).or_insert_with(|| {
            traces.push(Trace::midway(vm));
            Latest { trace: traces.len() - 1, lost_packets, dropped_before: 0 }
        });
        if std::mem::replace(&mut latest.lost_packets, lost_packets) != lost_packets {
            traces[latest.trace].lose_packets();
        }
        let mut words = HeapWords::new(shapes.0, addresses.0);
        while let Some((deaths, time)) =
            follow(&mut traces[latest.trace], &mut words, tables, births)?
        {
            if traces.len() - vms >= MAX_RESTARTS {
                return Err(Malformed);
            }
            births.forget();
            let new = Trace::new(vm, deaths, time);
            let old = &mut traces[latest.trace];
            old.close();
            latest.dropped_before = latest.dropped_before.saturating_add(old.dropped());
            if old.events == 0 {
                *old = new;
            } else {
                latest.trace = traces.len();
                traces.push(new);
            }
        }
        Ok(())
    }

    /// Ends all traces, once the recording is read.
    pub(crate) fn close(&mut self, tables: &Tables) {
        for (index, trace) in self.traces.iter_mut().enumerate() {
            let (vm, latest) = (&tables[trace.vm], &self.latest[&trace.vm]);
            if latest.trace == index {
                if tables[vm.run].lost_packets != latest.lost_packets {
                    trace.lose_packets();
                }
                // Events dropped at the very end leave no gap in the trace, only a count beside it.
                let marked = latest.dropped_before.saturating_add(trace.dropped());
                if vm.losses.heap_events > marked {
                    trace.gap(vm.losses.heap_events - marked);
                }
            }
            trace.close();
        }
    }

    /// Whether a VM has a trace.
    pub(crate) fn has(&self, vm: VmId) -> bool {
        self.latest.contains_key(&vm)
    }

    /// The sum of the traces of `vms`, which are in the recording's order, or `None` if they have none.
    pub(crate) fn of_vms(&self, tables: &Tables, vms: &[VmId]) -> Option<HeapProfile> {
        let mut summary = None;
        for (index, trace) in self.traces.iter().enumerate() {
            if vms.binary_search(&trace.vm).is_ok() {
                let is_latest = self.latest[&trace.vm].trace == index;
                summary.get_or_insert_with(Summary::default).add(trace, is_latest, tables);
            }
        }
        summary.map(Summary::finish)
    }
}

/// Gives `trace` the events in `words`, up to the start of another, whose fields it returns.
#[inline(never)]
fn follow(
    trace: &mut Trace,
    words: &mut HeapWords<'_>,
    tables: &mut Tables,
    births: &mut Births,
) -> Result<Option<(Deaths, u64)>, Malformed> {
    words.find_event(
        #[inline(always)]
        |event| {
            if let Event::Start { deaths, time } = event {
                return Some((deaths, time));
            } else if !trace.ended {
                trace.event(event, tables, births);
            }
            None
        },
    )
}
