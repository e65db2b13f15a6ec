//! What got slower or faster between two profiles.
//!
//! Shares would make everything else look faster when one thing gets slower, so this compares time.

mod pairing;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::Serialize;

use crate::model::tables::Function;
use crate::model::time::Weight;
use crate::views::json;
use crate::views::terminal::layout::Column::{Left, Right};
use crate::views::terminal::layout::{Page, Table, Tone};
use crate::{Profile, text};

/// How many standard deviations of sampling error a change must exceed. Two would mark one row in
/// twenty by chance, and a profile has hundreds.
const DEVIATIONS: f64 = 3.0;

/// The time of one thing in both profiles.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(into = "ChangeJson")]
pub struct Change {
    /// Its samples in the old profile.
    pub old: Weight,
    /// Its samples in the new one.
    pub new: Weight,
    /// The largest change, in nanoseconds, that sampling error explains.
    pub margin: f64,
}

impl Change {
    /// Counts of samples are near enough to Poisson's law. If nothing has changed, both profiles
    /// sample one time, which their counts estimate together; each errs by its own period.
    fn new(old: Weight, new: Weight, base_periods: [f64; 2]) -> Self {
        // Samples of a VM at rest have longer periods, and so a larger error.
        let period = |it: Weight, base: f64| base.max(it.nanos as f64 / it.samples.max(1) as f64);
        let (old_period, new_period) = (period(old, base_periods[0]), period(new, base_periods[1]));
        let time =
            (old.samples as f64 + new.samples as f64) / (1.0 / old_period + 1.0 / new_period);
        Self { old, new, margin: DEVIATIONS * (time * (old_period + new_period)).sqrt() }
    }

    /// How much longer it takes now, in nanoseconds.
    pub fn nanos(&self) -> f64 {
        self.new.nanos as f64 - self.old.nanos as f64
    }

    /// Whether the change is inside sampling noise.
    pub fn is_noise(&self) -> bool {
        self.nanos().abs() <= self.margin
    }

    /// Real changes first, and the largest of each sort first.
    fn rank(&self) -> impl Ord + use<> {
        (self.is_noise(), Reverse(self.old.nanos.abs_diff(self.new.nanos)))
    }

    fn add_to(&self, table: &mut Table<'_>, names: impl IntoIterator<Item = String>) {
        let (tone, verdict) = match self.nanos() > 0.0 {
            _ if self.is_noise() => (Tone::Faint, "noise"),
            true => (Tone::Bad, "slower"),
            false => (Tone::Good, "faster"),
        };
        let sign = if self.nanos() > 0.0 { "+" } else { "" };
        let relative = match self.old.nanos {
            0 => String::new(),
            old => format!("{sign}{}", text::percent(self.nanos() / old as f64)),
        };
        let [old, new] = [self.old, self.new].map(|it| text::duration(it.nanos as f64));
        let figures =
            [old, new, format!("{sign}{}", text::duration(self.nanos())), relative, verdict.into()];
        table.toned_row(tone, figures.into_iter().chain(names));
    }
}

#[derive(Serialize)]
struct ChangeJson {
    old_seconds: f64,
    new_seconds: f64,
    change_seconds: f64,
    margin_seconds: f64,
    noise: bool,
}

impl From<Change> for ChangeJson {
    fn from(change: Change) -> Self {
        Self {
            old_seconds: json::seconds(change.old.nanos),
            new_seconds: json::seconds(change.new.nanos),
            change_seconds: change.nanos() / 1e9,
            margin_seconds: change.margin.round() / 1e9,
            noise: change.is_noise(),
        }
    }
}

/// The change in a function.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FunctionChange<'a> {
    /// The function, as the new profile has it if it does.
    #[serde(flatten)]
    pub function: &'a Function,
    /// The change in its self time.
    #[serde(rename = "self")]
    pub own: Change,
    /// The change in its total time.
    pub total: Change,
}

/// The change in an opcode.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct OpcodeChange<'a> {
    /// Its name.
    pub name: &'a str,
    /// The change in its time, helpers included.
    #[serde(flatten)]
    pub change: Change,
}

/// Two profiles compared. Each list has real changes first, the largest at the top.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Diff<'a> {
    /// Whether both recordings are complete.
    pub complete: bool,
    /// The change in all time but idle time.
    pub running: Change,
    /// The changes by function.
    pub functions: Vec<FunctionChange<'a>>,
    /// The changes by opcode.
    pub opcodes: Vec<OpcodeChange<'a>>,
}

impl<'a> Diff<'a> {
    /// Compares two profiles. One without a sampling rate has no time, and nothing stands out
    /// against it.
    pub fn new(old: &'a Profile, new: &'a Profile) -> Self {
        let periods = [old, new].map(|profile| profile.heading.period.unwrap_or(u64::MAX as f64));
        let change = |[old, new]: [Weight; 2]| Change::new(old, new, periods);

        let mut functions = Vec::new();
        for pair in pairing::pair([old, new]) {
            let Some(side) = pair[1].or(pair[0]) else { continue };
            let own = change(pair.map(|side| side.map(|it| it.own).unwrap_or_default()));
            let total = change(pair.map(|side| side.map(|it| it.total).unwrap_or_default()));
            functions.push(FunctionChange { function: side.function, own, total });
        }
        functions.sort_by_key(|it| it.own.rank());

        let mut weights = BTreeMap::<_, [Weight; 2]>::new();
        for (age, profile) in [old, new].into_iter().enumerate() {
            for opcode in &profile.opcodes {
                weights.entry(opcode.name.as_str()).or_default()[age] = opcode.all;
            }
        }
        let mut opcodes: Vec<_> = weights
            .into_iter()
            .map(|(name, both)| OpcodeChange { name, change: change(both) })
            .collect();
        opcodes.sort_by_key(|it| it.change.rank());

        let complete = old.tables.complete() && new.tables.complete();
        Self {
            complete,
            running: change([old, new].map(|it| it.states.running())),
            functions,
            opcodes,
        }
    }

    /// Writes the changes as tables of at most `top` rows.
    pub fn write(&self, top: usize, page: &mut Page<'_>) -> io::Result<()> {
        let table = |names: &[&'static str]| {
            let figures = [Right("Old"), Right("New"), Right("Change"), Right(""), Left("")];
            Table::new(figures.into_iter().chain(names.iter().copied().map(Left)))
        };
        let mut whole = table(&[""]);
        self.running.add_to(&mut whole, ["all running time".into()]);
        page.table(&whole)?;

        let mut functions = table(&["Function (self time)", "Where"]);
        let sampled = self.functions.iter().filter(|it| !(it.own.old + it.own.new).is_zero());
        for it in sampled.take(top) {
            it.own.add_to(&mut functions, [it.function.name.clone(), it.function.place()]);
        }
        page.table(&functions)?;

        let mut opcodes = table(&["Opcode"]);
        for it in self.opcodes.iter().take(top) {
            it.change.add_to(&mut opcodes, [it.name.into()]);
        }
        page.table(&opcodes)
    }

    /// Writes all the changes as one JSON object.
    pub fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        json::print(self, out)
    }
}
