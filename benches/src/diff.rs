//! How often `opscope diff` gives a verdict that is false, and finds a slowdown that is real.

use anyhow::Result;
use serde::Deserialize;

use crate::bench::{self, Bench};
use crate::selection::Selection;
use crate::statistics::Estimate;
use crate::table::Table;
use crate::targets::Targets;

/// The function of `scripts/stages.lua` that can be given more work, and how much it is given.
const SLOWED: (&str, f64) = ("checksum", 1.2);

/// Which of six runs in a row are the old side, and which the new.
struct Design {
    name: &'static str,
    old: &'static [usize],
    new: &'static [usize],
}

const SINGLE: Design = Design { name: "one a side", old: &[2], new: &[3] };
const UNEQUAL: Design = Design { name: "three against one", old: &[0, 1, 2], new: &[3] };
const IN_A_ROW: Design =
    Design { name: "three a side, in a row", old: &[0, 1, 2], new: &[3, 4, 5] };
const IN_TURN: Design = Design { name: "three a side, in turn", old: &[0, 2, 4], new: &[1, 3, 5] };

/// The part of `opscope diff --json` that the benchmark reads.
#[derive(Deserialize)]
struct Diff {
    running: Change,
    functions: Vec<Function>,
    opcodes: Vec<Change>,
}

#[derive(Deserialize)]
struct Function {
    name: String,
    #[serde(rename = "self")]
    own: Change,
    total: Change,
}

#[derive(Deserialize)]
struct Change {
    change_seconds: f64,
    noise: bool,
}

pub fn run(bench: &Bench, selection: &Selection, targets: &mut Targets) -> Result<()> {
    with_itself(bench, selection, targets)?;
    with_slowdown(bench, selection, targets)
}

fn with_itself(bench: &Bench, selection: &Selection, targets: &mut Targets) -> Result<()> {
    let rounds = selection.rounds_or(20);
    let mut tallies = [SINGLE, UNEQUAL, IN_A_ROW, IN_TURN].map(|design| (design, 0, 0.0f64));
    for round in 1..=rounds {
        bench::progress(&format!("diff: with itself, {round} of {rounds}"));
        record(bench, selection, &[])?;
        for (design, wrong, largest) in &mut tallies {
            let diff = compare(bench, design)?;
            let functions = diff.functions.iter().flat_map(|it| [&it.own, &it.total]);
            *wrong += u32::from(
                functions.chain(&diff.opcodes).chain([&diff.running]).any(|it| !it.noise),
            );
            *largest = largest.max(diff.running.change_seconds.abs());
        }
    }
    bench::progress("");
    let mut table =
        Table::new(["Runs", "With any verdict but noise", "Largest change in the whole"]);
    for (design, wrong, largest) in &tallies {
        table.row([
            design.name.into(),
            format!("{wrong} of {rounds}"),
            format!("{:.0} ms", largest * 1e3),
        ]);
    }
    table.print("Comparisons of a program with itself.");
    let wrong = tallies.map(|(design, wrong, _)| (design.name, Estimate::point(wrong.into())));
    targets.add_worst("comparisons with itself that give a verdict", 0.0, "", wrong);
    Ok(())
}

fn with_slowdown(bench: &Bench, selection: &Selection, targets: &mut Targets) -> Result<()> {
    let rounds = selection.rounds_or(5);
    let (mut table, mut missed) =
        (Table::new(["Runs", "Found", "With a verdict on another function"]), Vec::new());
    for design in [IN_A_ROW, IN_TURN] {
        let (mut found, mut wrong) = (0, 0);
        for round in 1..=rounds {
            bench::progress(&format!("diff: a slowdown, {}, {round} of {rounds}", design.name));
            record(bench, selection, design.new)?;
            let mut changed = compare(bench, &design)?.functions;
            changed.retain(|it| !it.own.noise);
            let is_it = |it: &Function| it.name == SLOWED.0 && it.own.change_seconds > 0.0;
            found += usize::from(changed.iter().any(is_it));
            wrong += usize::from(!changed.iter().all(is_it));
        }
        table.row([
            design.name.into(),
            format!("{found} of {rounds}"),
            format!("{wrong} of {rounds}"),
        ]);
        missed.push((design.name, Estimate::point((rounds - found) as f64)));
    }
    bench::progress("");
    table.print("Comparisons in which one function, a fifth of the time, does 20% more work.");
    targets.add_worst("slowdowns of 20% that are missed", 0.0, "", missed);
    Ok(())
}

fn file(run: usize) -> String {
    format!("{{scratch}}/stages-{run}.opscope")
}

/// Records six runs, of which some are `slowed`.
fn record(bench: &Bench, selection: &Selection, slowed: &[usize]) -> Result<()> {
    let rounds = (1500.0 * selection.scale).ceil();
    (0..6).try_for_each(|run| {
        let factor = if slowed.contains(&run) { SLOWED.1 } else { 1.0 };
        let line = format!(
            "{{opscope}} lua --quiet -o {} scripts/stages.lua {rounds} {factor}",
            file(run)
        );
        bench.output(&line).map(drop)
    })
}

fn compare(bench: &Bench, design: &Design) -> Result<Diff> {
    let [old, new] = [design.old, design.new]
        .map(|runs| Vec::from_iter(runs.iter().copied().map(file)).join(" "));
    let json = bench.output(&format!("{{opscope}} diff --old {old} --new {new} --json"))?;
    Ok(serde_json::from_str(&json)?)
}
