//! What a profile is of: its program, length, CPU time and sampling rate.

use std::collections::{BTreeMap, BTreeSet};

use super::tables::{ProcessId, Run, RunId, Tables, VmId};
use super::time::{States, VmSamples};
use super::{Figures, processes};

/// From this many base periods for each sample, a profile says that its rate was lowered.
const LOWERED: f64 = 1.05;

/// What a profile is of. Under a filter, each figure is that of the selection.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Heading {
    /// The runs that it has a part of.
    pub runs: Vec<RunId>,
    /// How many processes it has a part of, without those that ran no script.
    pub processes: usize,
    /// Its length in nanoseconds: the selected time of each run, as far as a selected VM was there,
    /// added up. Under a filter that [picks samples](crate::Filter::picks_samples), it is their time.
    pub nanos: u64,
    /// The start and end of the selected time of each run, as far as a selected VM was there, in
    /// nanoseconds since the run began.
    pub spans: Vec<(u64, u64)>,
    /// The CPU time of its VMs' threads, if it is known. For whole processes it is the system's
    /// figure. For less, it is the time of the samples that were on a CPU.
    pub cpu_nanos: Option<u64>,
    /// Whether its samples tell CPU time, so that any part of it has one.
    pub samples_tell_cpu: bool,
    /// The sampling rate asked for, if all runs have one and agree on it.
    pub hz_asked: Option<u32>,
    /// The base periods that have a sample, in a second of a VM's recorded time, if any were due.
    /// Missed ticks lower this, and a rate that is [lowered](Self::lowered) on purpose does not.
    pub hz_achieved: Option<f64>,
    /// Whether the recorder sampled at less than the rate asked for on purpose, as it does in a long
    /// run and while VMs rest. Samples then differ in the time that they stand for.
    pub lowered: bool,
    /// Whether it is one run, which the program ticked by hand at a rate that was measured.
    pub by_hand: bool,
    /// The mean time that a sample of one base period stands for, in nanoseconds, if there is a
    /// sampling rate.
    pub period: Option<f64>,
}

impl Heading {
    pub(super) fn new(
        tables: &Tables,
        figures: &Figures,
        vms: &[VmSamples],
        states: &States,
    ) -> Self {
        let (selection, ids) = (&figures.selection, Vec::from_iter(vms.iter().map(|it| it.vm)));
        let has_part = |&run: &RunId| {
            !selection.filter.has_window() || selection.window(run).within(&tables[run]).is_some()
        };
        let runs: Vec<_> = selection.runs(tables, &ids).into_iter().filter(has_part).collect();
        let processes = processes::selected(tables, selection, vms);
        let asked = |&run: &RunId| tables[run].hz.filter(|_| !tables[run].by_hand());
        let period = match states.periods {
            0 => runs.iter().map(|&run| tables[run].period).max().unwrap_or(0) as f64,
            periods => states.total().nanos as f64 / periods as f64,
        };
        let (spans, sampled_cpu) = (spans(tables, figures, &runs, &ids), sampled_cpu(tables, vms));
        Self {
            processes: processes.values().filter(|it| !it.is_passing).count(),
            nanos: match selection.filter.picks_samples() {
                true => states.total().nanos,
                false => spans.iter().map(|(from, to)| to - from).fold(0, u64::saturating_add),
            },
            cpu_nanos: measured_cpu(tables, figures, &ids, &processes.into_keys().collect())
                .unwrap_or(sampled_cpu),
            samples_tell_cpu: sampled_cpu.is_some(),
            hz_asked: runs.iter().map(asked).reduce(|a, b| a.filter(|_| a == b)).flatten(),
            hz_achieved: achieved(tables, vms),
            lowered: states.periods as f64 > LOWERED * states.total().samples as f64,
            by_hand: matches!(runs[..], [run] if tables[run].by_hand()),
            period: (period > 0.0).then_some(period),
            runs,
            spans,
        }
    }
}

fn spans(tables: &Tables, figures: &Figures, runs: &[RunId], vms: &[VmId]) -> Vec<(u64, u64)> {
    let left_out = (0..tables.vms.len()).map(VmId::at).filter(|vm| vms.binary_search(vm).is_err());
    let divided: BTreeSet<_> = left_out.map(|vm| tables[vm].run).collect();
    let tallied = vms.iter().filter(|&&vm| figures.samples.vm(vm).tallies);
    let tallied: BTreeSet<_> = tallied.map(|&vm| tables[vm].run).collect();
    let mut spans = BTreeMap::new();
    for &vm in vms.iter().filter(|&&vm| divided.contains(&tables[vm].run)) {
        let Some((first, last)) = figures.samples.vm(vm).span else { continue };
        let span = spans.entry(tables[vm].run).or_insert((first, last));
        *span = (span.0.min(first), span.1.max(last));
    }
    let selected = runs.iter().filter_map(|run| {
        let (from, to) = figures.selection.window(*run).within(&tables[*run])?;
        // Where ticks have times, VMs with none were there for less than a period.
        let has_times = tables[*run].rate().is_some() && !tallied.contains(run);
        let whole = (!has_times || !divided.contains(run)).then_some((from, to));
        let (first, last) = spans.get(run).copied().or(whole)?;
        Some((from.max(first), to.min(last)))
    });
    selected.filter(|(from, to)| from < to).collect()
}

/// What the system says of the CPU time, if the selection is one that it can speak of.
fn measured_cpu(
    tables: &Tables,
    figures: &Figures,
    vms: &[VmId],
    processes: &BTreeSet<ProcessId>,
) -> Option<Option<u64>> {
    let sum = |sum: u64, part: Option<u64>| Some(sum.saturating_add(part?));
    if let Some(runs) = figures.selection.whole_runs(tables, vms) {
        let total = runs.iter().map(|&run| tables[run].cpu.nanos()).try_fold(0, sum);
        return Some(total.filter(|_| !runs.is_empty()));
    }
    let in_them =
        tables.vms.iter().filter(|vm| vm.process.is_some_and(|it| processes.contains(&it)));
    let are_whole = in_them.count() == vms.len() && !figures.selection.divides_running(tables);
    let with_vms = BTreeSet::from_iter(vms.iter().filter_map(|&vm| tables[vm].process));
    (are_whole && !with_vms.is_empty())
        .then(|| with_vms.iter().map(|&it| tables[it].cpu.nanos()).try_fold(0, sum))
}

fn sampled_cpu(tables: &Tables, vms: &[VmSamples]) -> Option<u64> {
    let is_told = |run: &Run| run.period != 0 && run.cpu.nanos().is_some();
    vms.iter().try_fold(0, |sum: u64, VmSamples { vm, states, .. }| {
        let is_only_idle = states.running().is_zero() && states.waiting.is_some();
        let is_known =
            (states.preempted.is_some() || is_only_idle) && is_told(&tables[tables[*vm].run]);
        is_known.then(|| sum.saturating_add(states.on_cpu().nanos))
    })
}

fn achieved(tables: &Tables, vms: &[VmSamples]) -> Option<f64> {
    let (mut taken, mut seconds) = (0.0, 0.0);
    for VmSamples { vm, states, .. } in vms {
        let Some(rate) = tables[tables[*vm].run].rate() else { continue };
        taken += states.periods as f64;
        seconds += (states.periods as f64 + states.missed as f64) / rate;
    }
    (seconds > 0.0).then(|| (taken / seconds * 1e3).round() / 1e3)
}
