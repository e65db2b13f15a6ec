//! Runs configurations on workloads in interleaved rounds, and pairs each run with its reference's.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use anyhow::{Context, Result, ensure};

use crate::bench::{self, Bench, Run, Start};
use crate::configuration::{Configuration, Delivery, Unit};
use crate::process::Usage;
use crate::recording::Recorded;
use crate::statistics::{Estimate, mean};
use crate::workload::{EMPTY, Workload};

/// One run of a configuration on a workload.
pub struct Trial {
    pub usage: Usage,
    pub delivery: Delivery,
}

pub struct Comparison<'a> {
    bench: &'a Bench,
    /// Those that run here, each after its reference.
    pub configurations: Vec<&'static Configuration>,
    pub workloads: Vec<Workload>,
    pub scale: f64,
    start: Start,
    /// By configuration and workload, one for each round.
    trials: HashMap<(&'static str, Workload), Vec<Trial>>,
    /// By workload and scale.
    checksums: HashMap<(Workload, u64), Option<String>>,
    counted: HashMap<(Workload, Unit), f64>,
}

impl<'a> Comparison<'a> {
    /// Tries each configuration on the empty script, which also warms the caches. One that needs a
    /// program that does not run here is said to be missing, and left out.
    pub fn new(
        bench: &'a Bench,
        wanted: impl IntoIterator<Item = &'static Configuration>,
        workloads: Vec<Workload>,
        scale: f64,
        start: Start,
    ) -> Result<Self> {
        let mut configurations = Vec::<&Configuration>::new();
        for wanted in wanted {
            match bench.output(&wanted.command_line(EMPTY, 1.0)) {
                Ok(_) => {}
                Err(error) if wanted.command.starts_with('{') => return Err(error),
                Err(_) => {
                    println!(
                        "Missing: {}, since `{}` does not run here.\n",
                        wanted.name, wanted.command
                    );
                    continue;
                }
            }
            for it in wanted.reference.into_iter().chain([wanted]) {
                if configurations.iter().all(|known| known.name != it.name) {
                    configurations.push(it);
                }
            }
        }
        let (trials, checksums, counted) = Default::default();
        Ok(Self { bench, configurations, workloads, scale, start, trials, checksums, counted })
    }

    /// Runs everything once, in a shuffled order that keeps a workload's runs together. The empty
    /// script is always among them, since it tells what is fixed in a cost.
    pub fn round(&mut self, title: &str) -> Result<()> {
        let mut workloads: Vec<_> = self.workloads.iter().copied().chain([EMPTY]).collect();
        fastrand::shuffle(&mut workloads);
        for workload in workloads {
            bench::progress(&format!("{title}: {}", workload.name));
            let mut order = self.configurations.clone();
            order.retain(|it| workload == EMPTY || (it.takes)(workload));
            fastrand::shuffle(&mut order);
            for configuration in order {
                let trial = self.trial(configuration, workload);
                let trial = trial
                    .with_context(|| format!("{} on {}", configuration.name, workload.name))?;
                self.trials.entry((configuration.name, workload)).or_default().push(trial);
            }
        }
        bench::progress("");
        Ok(())
    }

    pub fn rounds(&mut self, section: &str, rounds: usize) -> Result<()> {
        (1..=rounds).try_for_each(|round| self.round(&format!("{section} {round}/{rounds}")))
    }

    fn trial(&mut self, configuration: &Configuration, workload: Workload) -> Result<Trial> {
        let line = configuration.command_line(workload, self.scale);
        let run = self.bench.run(&line, configuration.cpus, self.start)?;
        if workload == EMPTY {
            return Ok(Trial { usage: run.usage, delivery: Delivery::default() });
        }
        // Some peers print on standard output too.
        let checksum = run.stdout.lines().find(|line| line.parse::<f64>().is_ok());
        let key = (workload, configuration.scale.to_bits());
        let first = self.checksums.entry(key).or_insert_with(|| checksum.map(Into::into));
        ensure!(
            checksum.is_some() && checksum == first.as_deref(),
            "the checksum is {checksum:?}, and was {first:?} before"
        );
        Ok(Trial { usage: run.usage, delivery: self.delivery(configuration, workload, &run)? })
    }

    fn delivery(&mut self, of: &Configuration, workload: Workload, run: &Run) -> Result<Delivery> {
        let Some(output) = of.output else { return Ok(Delivery::default()) };
        let delivery = (output.read)(self.bench, run)?;
        let Some(count) = output.count_once else { return Ok(delivery) };
        let units = match self.counted.entry((workload, output.unit)) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(place) => *place.insert(count(self.bench)?),
        };
        Ok(Delivery { units, ..delivery })
    }

    /// The configurations that have a reference.
    pub fn compared(&self) -> impl Iterator<Item = &'static Configuration> {
        self.configurations.iter().copied().filter(|it| it.reference.is_some())
    }

    fn trials(&self, of: &Configuration, workload: Workload) -> &[Trial] {
        self.trials.get(&(of.name, workload)).map_or(&[], Vec::as_slice)
    }

    /// For each workload, a figure from each round's runs of `of` and `reference`.
    fn pairs(
        &self,
        of: &Configuration,
        reference: &Configuration,
        on: &[Workload],
        figure: impl Fn(Usage, Usage) -> f64,
    ) -> Option<Estimate> {
        Estimate::of_groups(on.iter().map(|&workload| {
            let pairs = self.trials(of, workload).iter().zip(self.trials(reference, workload));
            pairs.map(|(trial, reference)| figure(trial.usage, reference.usage)).collect()
        }))
    }

    /// The geometric mean of the ratios of wall time.
    pub fn ratio_to(
        &self,
        of: &Configuration,
        reference: &Configuration,
        on: &[Workload],
    ) -> Option<Estimate> {
        Some(self.pairs(of, reference, on, |a, b| (a.wall / b.wall).ln())?.map(f64::exp))
    }

    pub fn ratio(&self, of: &Configuration, on: &[Workload]) -> Option<Estimate> {
        self.ratio_to(of, of.reference?, on)
    }

    /// By how much a figure is above the reference's.
    pub fn extra(
        &self,
        of: &Configuration,
        on: &[Workload],
        figure: fn(Usage) -> f64,
    ) -> Option<Estimate> {
        self.pairs(of, of.reference?, on, |a, b| figure(a) - figure(b))
    }

    /// The nanoseconds of wall time added for each unit delivered, without start-up and finish.
    pub fn cost(&self, of: &Configuration, on: &[Workload]) -> Option<Estimate> {
        let units = self.typical(of, on, |it| Some(it.delivery.units)).filter(|&it| it > 0.0)?;
        Some(self.running_cost(of, on)?.map(|seconds| seconds * 1e9 / units))
    }

    /// The seconds of wall time added, without start-up and finish.
    pub fn running_cost(&self, of: &Configuration, on: &[Workload]) -> Option<Estimate> {
        let fixed = self.extra(of, &[EMPTY], |it| it.wall)?.value;
        Some(self.extra(of, on, |it| it.wall)?.map(|extra| extra - fixed))
    }

    /// The mean over the workloads of a figure's trimmed mean.
    pub fn typical(
        &self,
        of: &Configuration,
        on: &[Workload],
        figure: impl Fn(&Trial) -> Option<f64>,
    ) -> Option<f64> {
        let of_one = |&workload| Estimate::of(self.trials(of, workload).iter().filter_map(&figure));
        mean(on.iter().filter_map(of_one).map(|estimate| estimate.value))
    }

    /// The same, for a figure from a recording and the units in it.
    pub fn recorded(
        &self,
        of: &Configuration,
        on: &[Workload],
        figure: impl Fn(Recorded, f64) -> Option<f64>,
    ) -> Option<f64> {
        self.typical(of, on, |it| figure(it.delivery.recorded?, it.delivery.units))
    }
}
