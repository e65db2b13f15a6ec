//! A [`Diff`] as JSON.

use std::io::{self, Write};

use serde::Serialize;

use crate::model::diff::{self, Design, Diff, Measure};
use crate::model::tables;

#[derive(Serialize)]
struct Comparison<'a> {
    complete: bool,
    measure: &'static str,
    old_runs: usize,
    new_runs: usize,
    design: &'static str,
    caveats: Vec<String>,
    running: Change,
    functions: Vec<Function<'a>>,
    opcodes: Vec<Opcode<'a>>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Change {
    Time {
        old_seconds: f64,
        new_seconds: f64,
        change_seconds: f64,
        margin_seconds: f64,
        noise: bool,
    },
    Count {
        old_count: f64,
        new_count: f64,
        change_count: f64,
        margin_count: f64,
        noise: bool,
    },
}

#[derive(Serialize)]
struct Function<'a> {
    #[serde(flatten)]
    function: &'a tables::Function,
    #[serde(rename = "self")]
    own: Change,
    total: Option<Change>,
}

#[derive(Serialize)]
struct Opcode<'a> {
    name: &'a str,
    #[serde(flatten)]
    change: Change,
}

/// Writes all the changes as one JSON object.
pub fn write(diff: &Diff<'_>, out: &mut dyn Write) -> io::Result<()> {
    let change = |it| Change::new(it, diff.measure);
    let functions = diff.functions.iter().map(|it| Function {
        function: it.function,
        own: change(it.own),
        total: it.total.map(change),
    });
    let opcodes =
        diff.opcodes.iter().map(|it| Opcode { name: &it.name, change: change(it.change) });
    let comparison = Comparison {
        complete: diff.complete,
        measure: match diff.measure {
            Measure::Cpu => "cpu",
            Measure::Wall => "wall",
            Measure::Counts => "counts",
        },
        old_runs: diff.runs[0],
        new_runs: diff.runs[1],
        design: match diff.design {
            Design::Single => "single",
            Design::Consecutive => "consecutive",
            Design::Interleaved => "interleaved",
        },
        caveats: diff.caveats.iter().map(ToString::to_string).collect(),
        running: change(diff.whole),
        functions: functions.collect(),
        opcodes: opcodes.collect(),
    };
    super::print(&comparison, out)
}

impl Change {
    fn new(change: diff::Change, measure: Measure) -> Self {
        let (figures, noise) =
            ([change.old, change.new, change.amount(), change.margin], change.is_noise());
        if measure == Measure::Counts {
            let [old_count, new_count, change_count, margin_count] = figures;
            return Self::Count { old_count, new_count, change_count, margin_count, noise };
        }
        let [old_seconds, new_seconds, change_seconds, margin_seconds] =
            figures.map(|nanos| nanos.round() / 1e9);
        Self::Time { old_seconds, new_seconds, change_seconds, margin_seconds, noise }
    }
}
