//! What got slower or faster between two profiles, each of one run or several.
//!
//! Shares would make everything else look faster when one thing gets slower, so this compares time, or
//! else instructions, as means for each run.

mod noise;
mod pairing;
mod side;

use std::collections::BTreeSet;

pub use noise::Design;

use super::tables::Function;
use super::{Caveat, Profile, Topic};
use noise::{Noise, Row};
use pairing::Pair;
use side::{Series, Side};

/// What is compared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Measure {
    /// Nanoseconds on a CPU: not idle, waiting or preempted, as far as the recordings tell.
    #[default]
    Cpu,
    /// Nanoseconds that are not idle.
    Wall,
    /// Instructions executed, from exact counts.
    Counts,
}

/// One figure in both profiles, in the unit of the [`Measure`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Change {
    /// Its mean for each run of the old profile.
    pub old: f64,
    /// The same in the new one.
    pub new: f64,
    /// The largest change in this direction that noise explains.
    pub margin: f64,
}

impl Change {
    /// How much larger it is now.
    pub fn amount(&self) -> f64 {
        self.new - self.old
    }

    /// Whether the change is within its margin.
    pub fn is_noise(&self) -> bool {
        self.amount().abs() <= self.margin
    }

    /// Real changes first, and the largest of each sort first.
    fn order(&self, other: &Self) -> std::cmp::Ordering {
        let by_size = other.amount().abs().total_cmp(&self.amount().abs());
        self.is_noise().cmp(&other.is_noise()).then(by_size)
    }
}

/// The change in a function.
#[derive(Clone, Debug, PartialEq)]
pub struct FunctionChange<'a> {
    /// The function, as the new profile has it if it does.
    pub function: &'a Function,
    /// The change in its self time, or in its own instructions.
    pub own: Change,
    /// The change in its total time. Counts have no callers, and so no totals.
    pub total: Option<Change>,
}

/// The change in an opcode.
#[derive(Clone, Debug, PartialEq)]
pub struct OpcodeChange {
    /// Its name.
    pub name: String,
    /// The change in its time, helpers included, or in its executions.
    pub change: Change,
}

/// Two profiles compared. Each list has real changes first, the largest at the top.
#[derive(Clone, Debug, PartialEq)]
pub struct Diff<'a> {
    /// What is compared.
    pub measure: Measure,
    /// How many runs of the old and the new profile have that measure. If either has none, every
    /// change is noise.
    pub runs: [usize; 2],
    /// How those runs were made, which decides the allowance for the machine's noise.
    pub design: Design,
    /// Whether both recordings are complete.
    pub complete: bool,
    /// How the comparison falls short, beside the caveats of each profile.
    pub caveats: Vec<Caveat>,
    /// The change in all that is selected.
    pub whole: Change,
    /// The changes by function.
    pub functions: Vec<FunctionChange<'a>>,
    /// The changes by opcode.
    pub opcodes: Vec<OpcodeChange>,
}

impl<'a> Diff<'a> {
    /// Compares two profiles.
    pub fn new(old: &'a Profile, new: &'a Profile, measure: Measure) -> Self {
        let sides = [old, new].map(|profile| Side::new(profile, measure));
        let of_both =
            |part: &dyn Fn(usize, &Side) -> Series| [0, 1].map(|age| part(age, &sides[age]));
        let wholes = of_both(&|_, side| side.whole.clone());
        let mut pairs = pairing::pair([&old.tables, &new.tables]);
        pairs.retain(|pair| (0..2).any(|age| pair.ids[age].iter().any(|id| sides[age].has(*id))));
        let own = |pair: &Pair<'_>| of_both(&|age, side| side.sum(&side.own, &pair.ids[age]));

        // Only the functions beside the one that changed most can tell of the machine's speed.
        let moved = |[old, new]: &Row| (noise::mean(new) - noise::mean(old)).abs();
        let largest = pairs.iter().map(own).max_by(|a, b| moved(a).total_cmp(&moved(b)));
        let steady = noise::without(&wholes, largest.as_ref().unwrap_or(&wholes));
        let noise = Noise::new(&sides, measure, &steady);
        let change = |part: Row| noise.change(&part, &noise::without(&wholes, &part));
        let functions = pairs.iter().map(|pair| {
            let total = || change(of_both(&|age, side| side.sum(&side.totals, &pair.ids[age])));
            let total = (measure != Measure::Counts).then(total);
            FunctionChange { function: pair.function, own: change(own(pair)), total }
        });
        let mut functions: Vec<_> = functions.collect();
        functions.sort_by(|a, b| a.own.order(&b.own));

        let names: BTreeSet<_> = sides.iter().flat_map(|side| side.opcodes.keys()).collect();
        let opcodes = names.into_iter().map(|name| {
            let row = of_both(&|_, side| side.sum(&side.opcodes, [name]));
            let change = noise.change_of_opcode(&row, &noise::without(&wholes, &row));
            OpcodeChange { name: name.clone(), change }
        });
        let mut opcodes: Vec<_> = opcodes.collect();
        opcodes.sort_by(|a, b| a.change.order(&b.change));

        Self {
            measure,
            runs: sides.each_ref().map(|side| side.runs.len()),
            design: noise.design,
            complete: old.tables.complete() && new.tables.complete(),
            caveats: caveats([old, new], &sides, measure),
            whole: noise.change_of_whole(&wholes, &steady),
            functions,
            opcodes,
        }
    }

    /// Whether the whole has grown by more than `share` of itself, and not by noise.
    ///
    /// A function's change can stand out where the whole's does not. So it is enough that the real
    /// changes in functions add up to that much too.
    pub fn has_grown_over(&self, share: f64) -> bool {
        let limit = self.whole.old * share;
        let real = self.functions.iter().map(|it| it.own).filter(|own| !own.is_noise());
        self.whole.amount() > limit
            && (!self.whole.is_noise() || real.map(|own| own.amount()).sum::<f64>() > limit)
    }
}

fn caveats(profiles: [&Profile; 2], sides: &[Side; 2], measure: Measure) -> Vec<Caveat> {
    let mut caveats = Vec::new();
    for ((age, profile), side) in ["old", "new"].into_iter().zip(profiles).zip(sides) {
        let (topic, lacking) = match measure {
            Measure::Counts => (Topic::Counts, "exact counts"),
            Measure::Cpu | Measure::Wall => (Topic::Samples, "sampling rate"),
        };
        if let left_out @ 1.. = profile.heading.runs.len() - side.runs.len() {
            let runs = crate::text::counted(left_out as u64, &format!("{age} run"));
            let problem = format!("The means leave out {runs} with no {lacking}.");
            caveats.push(Caveat {
                topic,
                problem,
                remedy: "Record all runs with the same options.",
            });
        }
        let untold = match (profile.states.waiting, profile.states.preempted) {
            _ if measure != Measure::Cpu || profile.states.running().is_zero() => continue,
            (None, _) => "waiting or preempted",
            (_, None) => "preempted",
            _ => continue,
        };
        let problem = format!(
            "The {age} runs do not tell when a VM was {untold}, so they include that time."
        );
        let remedy = "To count it on both sides, add --wall.";
        caveats.push(Caveat { topic, problem, remedy });
    }
    caveats
}
