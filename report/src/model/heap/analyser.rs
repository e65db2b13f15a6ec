//! Hands the events in a recording to the traces of their VMs.

use std::collections::BTreeSet;

use opscope_format::heap::{Deaths, Event};
use opscope_format::record::{self, Record};
use opscope_format::{HeapWords, Malformed};
use rustc_hash::FxHashMap;

use super::HeapProfile;
use super::cohorts::Births;
use super::summary::Summary;
use super::trace::Trace;
use crate::model::selection::Selection;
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
    selection: Selection,
    traces: Vec<Trace>,
    /// The VMs of the run being read whose latest trace may be under way.
    tracing: BTreeSet<VmId>,
    latest: FxHashMap<VmId, Latest>,
    births: Births,
    /// The VM whose cohorts `births` has, unless code has been defined since.
    births_of: Option<VmId>,
}

impl Analyser {
    pub(crate) fn new(selection: Selection) -> Self {
        Self { selection, ..Self::default() }
    }

    pub(crate) fn record(
        &mut self,
        tables: &mut Tables,
        record: &Record<'_>,
    ) -> Result<(), Malformed> {
        match *record {
            Record::Code(_) | Record::Retire(_) => self.births_of = None,
            Record::Clock(record::Clock { time })
            | Record::ProcessEnd(record::ProcessEnd { time, .. })
            | Record::End(record::End { time, .. }) => {
                self.pass(tables, time);
            }
            _ => {}
        }
        let &Record::Heap(record::Heap { vm, shapes, addresses }) = record else { return Ok(()) };
        let (vm, lost_packets) = (tables.vm(vm), tables.lost_packets());
        let Self { selection, traces, tracing, latest, births, births_of } = self;
        let (run, window) = (&tables[tables[vm].run], selection.window(tables[vm].run));
        tracing.extend(selection.filter.has_window().then_some(vm));
        if births_of.replace(vm) != Some(vm) {
            births.forget();
        }
        let vms = latest.len();
        let latest = latest.entry(vm).or_insert_with(|| {
            traces.push(Trace::midway(vm, run.times.map_or(0, |(_, now)| now), window));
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
            let new = Trace::new(vm, deaths, time, window);
            let old = &mut traces[latest.trace];
            old.close();
            latest.dropped_before = latest.dropped_before.saturating_add(old.dropped());
            if old.is_blank() {
                *old = new;
            } else {
                latest.trace = traces.len();
                traces.push(new);
            }
        }
        Ok(())
    }

    /// Tells the traces under way the recorder's time, since a VM may give none for long.
    fn pass(&mut self, tables: &mut Tables, time: u64) {
        let run = tables.current_run();
        self.tracing.retain(|vm| {
            let trace = &mut self.traces[self.latest[vm].trace];
            let has_exited = tables[*vm].process.is_some_and(|it| tables[it].ending.is_some());
            let is_under_way = tables[*vm].run == run && !trace.ended;
            if is_under_way {
                trace.pass(time, &mut self.births);
            }
            is_under_way && !has_exited
        });
    }

    /// Ends all traces, once the recording is read.
    pub(crate) fn close(&mut self, tables: &Tables) {
        for (index, trace) in self.traces.iter_mut().enumerate() {
            let (vm, latest) = (&tables[trace.vm], &self.latest[&trace.vm]);
            if latest.trace == index && !trace.gate.is_past() {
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

    /// The sum of the traces of `vms`, which are in the recording's order, or `None` if they have none
    /// in the selected time.
    pub(crate) fn of_vms(&self, tables: &Tables, vms: &[VmId]) -> Option<HeapProfile> {
        let is_selected = |it: &Trace| it.gate.was_inside && vms.binary_search(&it.vm).is_ok();
        let selected = self.traces.iter().enumerate().filter(|(_, it)| is_selected(it));
        let last: FxHashMap<_, _> = selected.clone().map(|(index, it)| (it.vm, index)).collect();
        let mut summary = None;
        for (index, trace) in selected {
            let is_latest = last[&trace.vm] == index;
            summary.get_or_insert_with(Summary::default).add(trace, is_latest, tables);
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
