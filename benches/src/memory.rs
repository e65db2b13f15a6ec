//! The recorder's memory for one VM, and whether it grows with time.

use anyhow::Result;

use crate::bench::{Bench, Start};
use crate::comparison::Comparison;
use crate::configuration::{COUNTS_SAMPLED, Configuration, FAST, GC_SAMPLED, STACKS};
use crate::selection::Selection;
use crate::statistics::Estimate;
use crate::table::{self, Table};
use crate::targets::Targets;
use crate::workload::TREES;

/// Rings take their pages as they fill, so the shorter run is long enough to go round most.
const SCALES: [f64; 2] = [1.5, 6.0];

pub fn run(bench: &Bench, selection: &Selection, targets: &mut Targets) -> Result<()> {
    let wanted = selection.configurations(&[&STACKS, &FAST, &COUNTS_SAMPLED, &GC_SAMPLED]);
    let measure = |scale: f64| -> Result<Comparison> {
        let scale = scale * selection.scale;
        // This workload has a steady heap and next to no code, so what it adds is the recorder.
        let mut results =
            Comparison::new(bench, wanted.clone(), vec![TREES], scale, Start::Watched)?;
        results.rounds("memory", selection.rounds_or(1))?;
        Ok(results)
    };
    let (short, long) = (measure(SCALES[0])?, measure(SCALES[1])?);
    let extra =
        |results: &Comparison, of: &Configuration| results.extra(of, &[TREES], |it| it.peak);

    let mut table = Table::new(["Configuration", "Short run", "Memory", "Long run", "Memory"]);
    for &it in &wanted {
        let cells = [&short, &long].into_iter().flat_map(|results| {
            let time = results.typical(it, &[TREES], |it| Some(it.usage.wall));
            [table::number(time, 1, " s"), table::estimate(extra(results, it), 1, " MiB")]
        });
        table.row([it.name.into()].into_iter().chain(cells));
    }
    table.print("Peak proportional set size of the script and the recorder over the baseline's, on the workload `trees`.");

    let peaks = wanted.iter().filter_map(|it| Some((it.name, extra(&long, it)?)));
    targets.add_worst("the recorder's memory", 8.0, " MiB", peaks);
    let growth = |it| Some(Estimate::point(extra(&long, it)?.value - extra(&short, it)?.value));
    let growths = wanted.iter().filter_map(|it| Some((it.name, growth(it)?)));
    targets.add_worst("its growth in a run four times as long", 1.0, " MiB", growths);
    Ok(())
}
