//! What a recording says: the figures that are gathered as it is read, and the rows made of them.

mod caveats;
mod counters;
pub(crate) mod counts;
pub(crate) mod diff;
mod filter;
mod heading;
pub mod heap;
mod notes;
mod options;
pub(crate) mod pattern;
mod processes;
pub(crate) mod selection;
pub mod tables;
pub mod time;

use std::cmp::Reverse;
use std::fmt;
use std::sync::Arc;

pub use caveats::{Caveat, Topic};
pub use counters::Counter;
pub use filter::{Filter, Time};
pub use heading::Heading;
pub use options::Options;
pub use processes::ProcessSamples;

use counts::{Counting, Counts};
use heap::{Analyser, HeapProfile};
use selection::Selection;
use tables::{Tables, VmId};
use time::{
    Call, CallTree, FlagSamples, FunctionSamples, LabelSamples, LineSamples, OpcodeSamples, Order,
    Rows, Samples, Stall, States, Timeline, VmSamples,
};

/// What a recording says about the part of it that a [`Filter`] selects.
///
/// Each list is complete, has only what has samples, and starts with the heaviest.
#[derive(Debug)]
pub struct Profile {
    /// The runs, VMs, functions and source that the rest refers to.
    pub tables: Arc<Tables>,
    /// The length, CPU time and sampling rate.
    pub heading: Heading,
    /// The samples by state.
    pub states: States,
    /// The samples of each selected VM, in the recording's order, also where there are none.
    pub vms: Vec<VmSamples>,
    /// The samples by opcode name, and then the opcodes that were only counted. Host samples are
    /// not among them.
    pub opcodes: Vec<OpcodeSamples>,
    /// The samples by function.
    pub functions: Vec<FunctionSamples>,
    /// What those are ranked by, which [`Profile::sort`] changes.
    pub(crate) order: Order,
    /// The samples by source line, with host and helper samples at the calling line.
    pub lines: Vec<LineSamples>,
    /// The samples by caller and callee.
    pub calls: Vec<Call>,
    /// The samples, idle ones too, by the highest flag that was set and its name.
    pub flags: Vec<FlagSamples>,
    /// The samples by the key and value of each of their labels, and then the labels that were set
    /// and have none.
    pub labels: Vec<LabelSamples>,
    /// The [longest](Stall::KEPT) stretches in which a VM never waited.
    pub stalls: Vec<Stall>,
    /// The samples by stack.
    pub tree: CallTree,
    /// Each sample of each VM, if [`Options::timeline`] asks for that. Ticks that the sender counted
    /// itself have no time, and are not here.
    pub timelines: Vec<Timeline>,
    /// The hardware and kernel counters, if the selection is made of whole runs.
    pub counters: Vec<Counter>,
    /// The exact counts, if a VM counted and the filter applies to counts.
    pub counts: Option<Counts>,
    /// The GC traces, if there are any, [`Options::heap`] asks for them and the filter does not
    /// [pick samples](Filter::picks_samples).
    pub heap: Option<HeapProfile>,
    pub(crate) figures: Arc<Figures>,
}

/// All that was gathered from a recording, still apart by VM.
pub(crate) struct Figures {
    pub(crate) selection: Selection,
    pub(crate) samples: Samples,
    pub(crate) counting: Counting,
    pub(crate) heap: Analyser,
}

impl fmt::Debug for Figures {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Figures").finish_non_exhaustive()
    }
}

impl Profile {
    /// The rows of all selected VMs.
    pub(crate) fn new(tables: Tables, mut figures: Figures) -> Self {
        let all = (0..tables.vms.len()).map(VmId::at);
        let vms: Vec<_> = all.filter(|&vm| figures.selection.has_vm(vm)).collect();
        let timelines = std::mem::take(&mut figures.samples.timelines);
        let rows = Rows::of_all(&tables, &figures.samples, &vms);
        Self { timelines, ..Self::with_rows(Arc::new(tables), Arc::new(figures), &vms, rows) }
    }

    /// The profile of some of its VMs, without reading the recording again.
    ///
    /// Totals and calls then come from the call tree. So they fall short where that is
    /// [pruned](CallTree::pruned), and have no lines without [`Options::stack_lines`]. It has no
    /// timelines.
    pub fn of_vms(&self, vms: &[VmId]) -> Self {
        let vms: Vec<_> = self.vms.iter().map(|it| it.vm).filter(|vm| vms.contains(vm)).collect();
        let rows = Rows::of_some(&self.tables, &self.figures.samples, &vms);
        Self::with_rows(self.tables.clone(), self.figures.clone(), &vms, rows)
    }

    /// Ranks its functions, which at first go by self time.
    pub fn sort(&mut self, order: Order) {
        self.order = order;
        self.functions.sort_by_key(|it| match order {
            Order::Own => Reverse((it.own.all, it.total)),
            Order::Total => Reverse((it.total, it.own.all)),
        });
    }

    /// The filter that it was read with.
    pub fn filter(&self) -> &Filter {
        &self.figures.selection.filter
    }

    /// `vms` are in the recording's order.
    fn with_rows(tables: Arc<Tables>, figures: Arc<Figures>, vms: &[VmId], rows: Rows) -> Self {
        let Rows { states, mut opcodes, functions, lines, calls, flags, .. } = rows;
        let is_whole = !figures.selection.filter.divides_running();
        let counts = is_whole.then(|| figures.counting.of_vms(&tables, vms)).flatten();
        counts.iter().for_each(|counts| time::add_counts(&mut opcodes, counts));
        let runs = figures.selection.whole_runs(&tables, vms);
        Self {
            heading: Heading::new(&tables, &figures, &rows.vms, &states),
            counters: runs.map(|runs| counters::add_up(&tables, &runs)).unwrap_or_default(),
            heap: (!figures.selection.filter.picks_samples())
                .then(|| figures.heap.of_vms(&tables, vms))
                .flatten(),
            labels: time::label_rows(&tables, &figures, vms),
            timelines: Vec::new(),
            order: Order::Own,
            vms: rows.vms,
            stalls: rows.stalls,
            tree: rows.tree,
            tables,
            states,
            opcodes,
            functions,
            lines,
            calls,
            flags,
            counts,
            figures,
        }
    }
}
