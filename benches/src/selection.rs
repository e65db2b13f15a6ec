//! What the command line asks to be measured.

use clap::builder::PossibleValuesParser;

use crate::bench::Bench;
use crate::configuration::Configuration;
use crate::workload::{self, Workload};
use crate::{overhead, peers, startup, states};

#[derive(clap::Args)]
pub struct Selection {
    /// Only these workloads, or sets of them
    #[arg(long, short, value_delimiter = ',', value_parser = workload_names())]
    workloads: Vec<String>,
    /// Only these configurations and peers, and what they are compared with
    #[arg(long, short, value_delimiter = ',', value_parser = configuration_names())]
    configurations: Vec<String>,
    /// How often to repeat each run [default: by section]
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    rounds: Option<u16>,
    /// Make each run this many times as long
    #[arg(long, default_value_t = 1.0, value_parser = positive)]
    pub scale: f64,
}

impl Selection {
    pub fn rounds_or(&self, default: usize) -> usize {
        self.rounds.map_or(default, usize::from)
    }

    pub fn configurations(&self, among: &[&'static Configuration]) -> Vec<&'static Configuration> {
        among.iter().copied().filter(|it| allows(&self.configurations, it.name)).collect()
    }

    /// Those asked for. One whose packages are not installed is said to be missing, and left out.
    pub fn workloads(&self, bench: &Bench) -> Vec<Workload> {
        let set = |it: &Workload| if it.held_out { "held-out" } else { "tuned" };
        let asked =
            |it: &Workload| allows(&self.workloads, it.name) || allows(&self.workloads, set(it));
        workload::ALL.into_iter().filter(asked).filter(|it| it.is_installed(bench)).collect()
    }
}

fn allows(filter: &[String], name: &str) -> bool {
    filter.is_empty() || filter.iter().any(|allowed| allowed == name)
}

fn workload_names() -> PossibleValuesParser {
    workload::ALL.map(|it| it.name).into_iter().chain(["tuned", "held-out"]).into()
}

fn configuration_names() -> PossibleValuesParser {
    let all = [
        &overhead::CONFIGURATIONS[..],
        &startup::CONFIGURATIONS,
        &peers::CONFIGURATIONS,
        &states::CONFIGURATIONS,
    ];
    let mut names: Vec<_> = all.concat().iter().map(|it| it.name).collect();
    names.sort_unstable();
    names.dedup();
    names.into()
}

fn positive(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|it: &f64| it.is_finite() && *it > 0.0).ok_or("not a number above 0")
}
