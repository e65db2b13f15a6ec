//! The processes that a profile has a part of, and their time by name.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::Profile;
use super::selection::Selection;
use super::tables::{Ending, ProcessId, Tables};
use super::time::{States, VmSamples};

/// The most nanoseconds that a forked child's VM runs on its way to `exec`.
const ON_THE_WAY: u64 = 10_000_000;

/// The samples of the processes with one [name](super::tables::Process::name), such as a server's
/// workers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProcessSamples {
    /// That name.
    pub name: String,
    /// The processes, in the recording's order. There is at least one.
    pub processes: Vec<ProcessId>,
    /// The samples of their VMs.
    pub states: States,
}

/// What a profile has of one process.
#[derive(Default)]
pub(super) struct Part {
    states: States,
    /// Whether it ran no script of its own: it has no VM, or is a fork that only went on to `exec`.
    pub(super) is_passing: bool,
}

/// The processes that `vms` have a part of, or all if nothing is left out.
pub(super) fn selected(
    tables: &Tables,
    selection: &Selection,
    vms: &[VmSamples],
) -> BTreeMap<ProcessId, Part> {
    let (mut parts, divides) = (BTreeMap::<_, Part>::new(), selection.divides_running(tables));
    for it in vms.iter().filter(|it| !divides || !it.states.total().is_zero()) {
        let Some(process) = tables[it.vm].process else { continue };
        parts.entry(process).or_default().states += it.states;
    }
    for (&process, Part { states, is_passing }) in &mut parts {
        *is_passing = tables[process].parent.is_some()
            && match tables[process].ending {
                Some(Ending::Replaced) => states.vm().nanos < ON_THE_WAY,
                // The recorder cannot tell `exec` of a very brief program from a sudden end.
                Some(Ending::Vanished) => {
                    states.vm().is_zero() && states.on_cpu().nanos < ON_THE_WAY
                }
                _ => false,
            };
    }
    if vms.len() == tables.vms.len() && !divides {
        for process in (0..tables.processes.len()).map(ProcessId::at) {
            parts.entry(process).or_insert(Part { is_passing: true, ..Part::default() });
        }
    }
    parts
}

impl Profile {
    /// The samples by the name of their process, by falling time that is not idle. A process that
    /// ran no script is not listed, and any samples of it count for its name.
    pub fn by_process(&self) -> Vec<ProcessSamples> {
        let mut rows = BTreeMap::<_, (Vec<_>, States)>::new();
        for (process, part) in selected(&self.tables, &self.figures.selection, &self.vms) {
            let (processes, states) = rows.entry(&self.tables[process].name).or_default();
            processes.extend((!part.is_passing).then_some(process));
            *states += part.states;
        }
        let rows = rows.into_iter().filter(|(_, (processes, _))| !processes.is_empty());
        let mut rows = Vec::from_iter(rows.map(|(name, (processes, states))| ProcessSamples {
            name: name.clone(),
            processes,
            states,
        }));
        rows.sort_by_key(|it| Reverse((it.states.running(), it.states.total())));
        rows
    }
}
