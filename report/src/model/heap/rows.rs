//! The rows of the analyser's tables: objects by site, kind, class and type.

use std::ops::AddAssign;

use serde::Serialize;

use super::Generations;
use crate::model::tables::FunctionId;

/// The objects of one site, kind, class or type.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Row<K> {
    /// What they have in common.
    pub key: K,
    /// What became of them.
    pub counts: Counts,
}

/// What became of some objects. `allocated + found == freed + live`, unless a trace restarted.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// How many were allocated during the trace, by the generation that they were born in.
    pub allocated: Generations<u64>,
    /// How many were there at the start of the trace, or of the selected time.
    pub found: Generations<u64>,
    /// The bytes allocated for them during the trace, growth included.
    pub bytes: u64,
    /// How many died.
    pub freed: u64,
    /// How many went from the nursery to the old generation.
    pub promoted: u64,
    /// How many were alive at the end, before the VM's own teardown.
    pub live: u64,
    /// The size of those.
    pub live_bytes: u64,
    /// How many of the allocated ones lived through a whole collection of their generation.
    pub survived: u64,
    /// How many of the allocated ones died before that.
    pub died_young: u64,
    /// How many times a finalizer ran.
    pub finalized: u64,
    /// How long the allocated ones that died had lived, by the generation that they were born in.
    pub lifetimes: Generations<Lifetimes>,
}

impl Counts {
    /// The share that lived through a collection, of those whose fate is known.
    pub fn survival_rate(&self) -> Option<f64> {
        ratio(self.survived, self.survived.saturating_add(self.died_young))
    }

    /// The share that was promoted, of those that began in the nursery.
    pub fn promotion_rate(&self) -> Option<f64> {
        ratio(self.promoted, self.allocated.nursery.saturating_add(self.found.nursery))
    }
}

fn ratio(part: u64, whole: u64) -> Option<f64> {
    (whole != 0).then(|| part as f64 / whole as f64)
}

impl AddAssign<&Self> for Counts {
    fn add_assign(&mut self, other: &Self) {
        for (sum, part) in [
            (&mut self.allocated.nursery, other.allocated.nursery),
            (&mut self.allocated.tenured, other.allocated.tenured),
            (&mut self.found.nursery, other.found.nursery),
            (&mut self.found.tenured, other.found.tenured),
            (&mut self.bytes, other.bytes),
            (&mut self.freed, other.freed),
            (&mut self.promoted, other.promoted),
            (&mut self.live, other.live),
            (&mut self.live_bytes, other.live_bytes),
            (&mut self.survived, other.survived),
            (&mut self.died_young, other.died_young),
            (&mut self.finalized, other.finalized),
        ] {
            *sum = sum.saturating_add(part);
        }
        self.lifetimes.nursery += &other.lifetimes.nursery;
        self.lifetimes.tenured += &other.lifetimes.tenured;
    }
}

/// How many objects died at each age, counted in the allocations that their VM made meanwhile.
///
/// Bin 0 is under 100 allocations, bin 1 under 200, bin 2 under 400. The last bin is not empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Lifetimes(pub Vec<u64>);

impl Lifetimes {
    /// The age that the objects in `bin` did not reach.
    pub fn limit(bin: usize) -> u64 {
        100 << bin.min(56)
    }

    /// The count in `bin`, also past the last one.
    pub fn get(&self, bin: usize) -> u64 {
        self.0.get(bin).copied().unwrap_or(0)
    }
}

impl AddAssign<&Self> for Lifetimes {
    fn add_assign(&mut self, other: &Self) {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        self.0.iter_mut().zip(&other.0).for_each(|(sum, part)| *sum += part);
    }
}

impl Generations<Lifetimes> {
    /// The lifetimes of both generations together.
    pub fn total(&self) -> Lifetimes {
        let mut total = self.nursery.clone();
        total += &self.tenured;
        total
    }
}

/// A line that allocates.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Site {
    /// Whether it is code at all. If not, the other fields are empty.
    pub origin: Origin,
    /// The path as the VM gave it.
    pub file: Option<String>,
    /// The line.
    pub line: Option<u32>,
    /// The function. Of several on one line, it is the first that allocated.
    pub function: String,
    /// That function's entry in the tables.
    pub code: Option<FunctionId>,
}

/// Where objects came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// An instruction, or native code that it called.
    #[default]
    Code,
    /// Native code that no instruction called.
    Host,
    /// They were there before the trace started.
    Census,
    /// They were allocated before the selected time. Their growth in it still goes to their own site.
    Earlier,
    /// Code whose definition is not in the recording.
    Unknown,
}

impl std::fmt::Display for Site {
    /// Writes `file:line`, or what stands in for it.
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (self.origin, &self.file, self.line) {
            (Origin::Code, Some(file), Some(line)) => write!(out, "{file}:{line}"),
            (Origin::Code, Some(file), None) => write!(out, "{} in {file}", self.function),
            (Origin::Code, None, Some(line)) => write!(out, "{}:{line}", self.function),
            (Origin::Code, None, None) => out.write_str(&self.function),
            (Origin::Host, ..) => out.write_str("[host]"),
            (Origin::Census, ..) => out.write_str("[before the trace]"),
            (Origin::Earlier, ..) => out.write_str("[before the window]"),
            (Origin::Unknown, ..) => out.write_str("[unknown]"),
        }
    }
}

/// A kind of allocation, such as "table". Memory that belongs to no object has only bytes.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Kind {
    /// Its name.
    pub name: String,
    /// The size of its objects, if they all have the same.
    pub size: Option<u64>,
}

/// A class of objects, which is what several types have in common.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Class {
    /// Its name.
    pub name: String,
    /// The VM's own flags for it.
    pub flags: u32,
    /// Whether all its objects have a finalizer.
    pub finalizer: bool,
}

/// The objects of the groups with one name and class, or those of one kind that have no group.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Type {
    /// The group's name, or else its class and where the group was allocated, or else the kind.
    pub name: String,
    /// The name of the group's class.
    pub class: Option<String>,
}
