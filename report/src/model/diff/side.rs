//! One profile's figures, apart by run.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use super::Measure;
use crate::Profile;
use crate::model::tables::{FunctionId, RunId};
use crate::model::time::{Context, Total, Weight};

/// About how many nanoseconds a scheduler lets a thread run.
const TIME_SLICE: f64 = 5e6;

/// Nanoseconds and their [variance](Weight::variance), or else executions and no variance.
#[derive(Clone, Copy, Default)]
pub(super) struct Amount {
    pub(super) value: f64,
    pub(super) variance: f64,
}

impl AddAssign for Amount {
    fn add_assign(&mut self, other: Self) {
        self.value += other.value;
        self.variance += other.variance;
    }
}

/// An amount for each run of a side.
pub(super) type Series = Vec<Amount>;

/// For each key, the runs that have any of it, by their index in [`Side::runs`].
type Table<K> = BTreeMap<K, BTreeMap<usize, Amount>>;

#[derive(Default)]
pub(super) struct Side {
    /// The selected runs that have the measure, in rising order.
    pub(super) runs: Vec<RunId>,
    /// When each began, in nanoseconds since 1970, or 0.
    pub(super) starts: Vec<u64>,
    /// The nanoseconds that an independent sample stands for at least.
    pub(super) period: f64,
    pub(super) whole: Series,
    pub(super) own: Table<FunctionId>,
    pub(super) totals: Table<FunctionId>,
    pub(super) opcodes: Table<String>,
}

impl Side {
    pub(super) fn new(profile: &Profile, measure: Measure) -> Self {
        let mut side = Self::default();
        match measure {
            Measure::Cpu => side.add_samples(profile, |total| total.on_cpu),
            Measure::Wall => side.add_samples(profile, |total| total.all),
            Measure::Counts => side.add_counts(profile),
        }
        side.period = side.effective_period(profile, measure);
        side.starts = side.runs.iter().map(|&run| profile.tables[run].unix_time).collect();
        side
    }

    /// On a crowded machine the sampler misses whole time slices, and a preempted VM stands at one
    /// instruction for as long. Samples then come in lumps, which grow with the share of such time.
    fn effective_period(&self, profile: &Profile, measure: Measure) -> f64 {
        let (period, states) = (profile.heading.period.unwrap_or(0.0), &profile.states);
        let preempted = states.preempted.filter(|_| measure == Measure::Wall).unwrap_or_default();
        let lumped = states.missed as f64 * period + preempted.nanos as f64;
        let share = lumped / self.whole.iter().map(|it| it.value).sum::<f64>().max(1.0);
        period + TIME_SLICE * share.min(1.0).powi(2)
    }

    fn add_samples(&mut self, profile: &Profile, part: fn(Total) -> Weight) {
        let (tables, samples) = (&profile.tables, &profile.figures.samples);
        self.runs = profile.heading.runs.clone();
        self.runs.retain(|&run| tables[run].period != 0);
        self.whole = vec![Amount::default(); self.runs.len()];
        let of_run = |run: RunId, total: Total| {
            let weight = Some(part(total)).filter(|it| !it.is_zero())?;
            let amount = Amount { value: weight.nanos as f64, variance: weight.variance() };
            Some((self.runs.binary_search(&run).ok()?, amount))
        };
        let of_context = |context: Context, weight| {
            context.state.and(of_run(tables[context.vm].run, Total::new(context.status, weight)))
        };
        for (at, amount) in
            samples.contexts.iter().filter_map(|it| of_context(it.context, it.weight))
        {
            self.whole[at] += amount;
        }
        for (context, stack, weight) in samples.by_stack.iter() {
            add(
                &mut self.own,
                samples.function(stack),
                of_context(samples.context(context), weight),
            );
        }
        for &(run, function, total) in &samples.run_totals {
            add(&mut self.totals, function, of_run(run, total));
        }
        for (context, place, weight) in samples.by_place.iter() {
            let (Some(opcode), context) = (place.opcode, samples.context(context)) else {
                continue;
            };
            let name = tables.opcode_name(tables[context.vm].space, opcode);
            add(&mut self.opcodes, name.into(), of_context(context, weight));
        }
    }

    fn add_counts(&mut self, profile: &Profile) {
        let Profile { tables, figures, vms, counts: Some(_), .. } = profile else { return };
        let vms = Vec::from_iter(vms.iter().map(|it| it.vm));
        for vms in vms.chunk_by(|&a, &b| tables[a].run == tables[b].run) {
            let Some(counts) = figures.counting.of_vms(tables, vms) else { continue };
            let at = self.runs.len();
            let amount = |executed: u64| Amount { value: executed as f64, variance: 0.0 };
            let entry = |executed: u64| (executed != 0).then(|| (at, amount(executed)));
            self.runs.push(tables[vms[0]].run);
            self.whole.push(amount(counts.executed()));
            for function in &counts.functions {
                add(&mut self.own, function.function, entry(function.executed()));
            }
            for opcode in counts.opcodes {
                add(&mut self.opcodes, opcode.name, entry(opcode.executed));
            }
        }
    }

    /// Whether a function has any of the measure.
    pub(super) fn has(&self, function: FunctionId) -> bool {
        self.own.contains_key(&function) || self.totals.contains_key(&function)
    }

    /// The sum of some keys of one of its tables.
    pub(super) fn sum<'k, K: Ord + 'k>(
        &self,
        table: &Table<K>,
        keys: impl IntoIterator<Item = &'k K>,
    ) -> Series {
        let mut series = vec![Amount::default(); self.runs.len()];
        for (&at, &amount) in keys.into_iter().filter_map(|key| table.get(key)).flatten() {
            series[at] += amount;
        }
        series
    }
}

fn add<K: Ord>(table: &mut Table<K>, key: K, entry: Option<(usize, Amount)>) {
    if let Some((at, amount)) = entry {
        *table.entry(key).or_default().entry(at).or_default() += amount;
    }
}
