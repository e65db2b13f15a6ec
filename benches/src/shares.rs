//! Whether sampling from another CPU gives the same shares as sampling on the VM's own.
//!
//! A sampler on the VM's CPU interrupts it, and so sees every store that the VM has made. One on
//! another CPU sees a store only once it has left the store buffer.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::bench::{self, Bench, Start};
use crate::configuration::STACKS;
use crate::cpus::Cpus;
use crate::report::Report;
use crate::selection::Selection;
use crate::statistics::Estimate;
use crate::table::Table;
use crate::targets::Targets;

const VIEWS: [&str; 3] = ["function", "line", "opcode"];

/// The samples of some runs, by row of each view.
#[derive(Default)]
struct Shares {
    total: f64,
    views: [BTreeMap<String, f64>; 3],
}

impl Shares {
    fn add(&mut self, report: Report) {
        let place = |file: Option<String>, line: u32| {
            format!("{}:{line}", file.unwrap_or_default().rsplit('/').next().unwrap_or_default())
        };
        let [functions, lines, opcodes] = &mut self.views;
        self.total += report.samples.total;
        for it in report.functions {
            let place = it.line.map(|line| format!(" {}", place(it.file, line)));
            *functions.entry(it.name + &place.unwrap_or_default()).or_default() += it.own;
        }
        for it in report.lines {
            *lines.entry(place(it.file, it.line)).or_default() += it.samples;
        }
        for it in report.opcodes {
            *opcodes.entry(it.name).or_default() += it.samples;
        }
    }

    /// A row's share of all samples, in percent.
    fn of(&self, view: usize, row: &str) -> f64 {
        self.views[view].get(row).map_or(0.0, |samples| samples * 100.0 / self.total)
    }

    /// The row whose shares differ most, and by how many points.
    fn widest_gap<'a>(&'a self, other: &'a Self, view: usize) -> (&'a str, f64) {
        let rows = self.views[view].keys().chain(other.views[view].keys());
        let gaps = rows.map(|row| (row.as_str(), (self.of(view, row) - other.of(view, row)).abs()));
        gaps.max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or(("", f64::NAN))
    }
}

pub fn run(bench: &Bench, selection: &Selection, targets: &mut Targets) -> Result<()> {
    let mut tables = VIEWS.map(|_| {
        Table::new([
            "Workload",
            "Samples",
            "Control",
            "Largest difference",
            "In",
            "From another CPU",
            "On its own",
        ])
    });
    let mut gaps = VIEWS.map(|_| Vec::new());
    for workload in selection.workloads(bench) {
        bench::progress(&format!("shares: {}", workload.name));
        let line = STACKS.command_line(workload, selection.scale);
        let mut sides = [Cpus::All, Cpus::All, Cpus::One].map(|cpus| (cpus, Shares::default()));
        for _ in 0..selection.rounds_or(2) {
            for (cpus, shares) in &mut sides {
                bench.run(&line, *cpus, Start::Directly)?;
                shares.add(Report::read(bench, "{recording}")?);
            }
        }
        let [(_, apart), (_, control), (_, together)] = &sides;
        for (view, table) in tables.iter_mut().enumerate() {
            let (row, gap) = apart.widest_gap(together, view);
            table.row([
                workload.label(),
                apart.total.min(together.total).to_string(),
                format!("{:.1}", apart.widest_gap(control, view).1),
                format!("{gap:.1}"),
                format!("`{row}`"),
                format!("{:.1}%", apart.of(view, row)),
                format!("{:.1}%", together.of(view, row)),
            ]);
            gaps[view].push((workload.name, Estimate::point(gap)));
        }
    }
    bench::progress("");
    for (view, table) in VIEWS.iter().zip(tables) {
        table.print(&format!(
            "By {view}: shares of all samples at 10 kHz, from another CPU and on the VM's own, in points. The control is the largest difference between two sets of runs from another CPU."
        ));
    }
    let [functions, lines, _] = gaps;
    targets.add_worst("function shares, between CPUs", 3.0, " points", functions);
    targets.add_worst("line shares, between CPUs", 3.0, " points", lines);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shares(total: f64, rows: &[(&str, f64)]) -> Shares {
        let rows = rows.iter().map(|&(name, samples)| (name.to_owned(), samples)).collect();
        Shares { total, views: [rows, BTreeMap::new(), BTreeMap::new()] }
    }

    #[test]
    fn the_widest_gap_may_be_a_row_that_one_side_lacks() {
        let one = shares(100.0, &[("a", 50.0), ("b", 50.0)]);
        let other = shares(200.0, &[("a", 80.0), ("b", 70.0), ("c", 50.0)]);
        assert_eq!(one.widest_gap(&other, 0), ("c", 25.0));
    }
}
