//! Classes and groups, and the names that their objects are reported under.
//!
//! A group may get its name after it has objects, so they count under its *lineage*, whose label
//! can change. A program may also make a group for each object. So that memory does not follow
//! those, all but the first groups with one label share a lineage, which a new name leaves behind.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use super::Class;
use super::cohorts::Place;

/// How many groups with one label get a lineage of their own.
const OWN_LINEAGES: u32 = 256;

/// What a group is called.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Naming {
    Name(String),
    /// It has no name, and is an object from this place.
    After(Place),
    /// It has no name, and is no object.
    Nothing,
    /// Its description is not in the trace.
    Unknown,
}

/// Numbers distinct values from 0.
struct Numbered<T> {
    values: Vec<T>,
    numbers: FxHashMap<T, usize>,
}

impl<T> Default for Numbered<T> {
    fn default() -> Self {
        Self { values: Vec::new(), numbers: FxHashMap::default() }
    }
}

impl<T: Clone + Eq + Hash> Numbered<T> {
    fn number(&mut self, value: T) -> usize {
        *self.numbers.entry(value).or_insert_with_key(|value| {
            self.values.push(value.clone());
            self.values.len() - 1
        })
    }
}

struct Group {
    label: usize,
    /// Its lineage once it has had an object, and whether that is its own.
    lineage: Option<(u32, bool)>,
}

#[derive(Default)]
struct Lineages {
    /// The label of each.
    labels: Vec<usize>,
    /// For each label, how many began with it, and the last of them.
    begun: Vec<(u32, u32)>,
}

impl Lineages {
    /// A lineage for `label`, and whether it is one of the first `own` and so not shared.
    fn begin(&mut self, label: usize, own: u32) -> (u32, bool) {
        if label >= self.begun.len() {
            self.begun.resize(label + 1, (0, 0));
        }
        let (count, last) = &mut self.begun[label];
        if *count <= own {
            (*count, *last) = (*count + 1, self.labels.len() as u32);
            self.labels.push(label);
        }
        (*last, *count <= own)
    }
}

#[derive(Default)]
pub(super) struct Groups {
    live: FxHashMap<u64, Group>,
    /// The class that each of the VM's numbers stands for.
    described: FxHashMap<u64, usize>,
    classes: Numbered<Class>,
    /// Each is a naming and a class.
    labels: Numbered<(Naming, Option<usize>)>,
    /// The place and class number of the last group described, and their label.
    last: Option<((Option<Place>, u64), usize)>,
    lineages: Lineages,
}

impl Groups {
    pub(super) fn describe_class(&mut self, number: u64, class: Class) {
        self.described.insert(number, self.classes.number(class));
        self.last = None;
    }

    /// Adds a group, which is an object from `place` if there is one.
    pub(super) fn describe(&mut self, address: u64, class: u64, place: Option<Place>) {
        let label = match self.last {
            Some((last, label)) if last == (place, class) => label,
            _ => {
                let naming = place.map_or(Naming::Nothing, Naming::After);
                let label = self.labels.number((naming, self.described.get(&class).copied()));
                self.last.insert(((place, class), label)).1
            }
        };
        self.live.insert(address, Group { label, lineage: None });
    }

    /// Names a group, and tells whether there is one at `address`.
    pub(super) fn name(&mut self, address: u64, name: String) -> bool {
        let Some(group) = self.live.get_mut(&address) else { return false };
        let class = self.labels.values[group.label].1;
        group.label = self.labels.number((Naming::Name(name), class));
        match group.lineage {
            Some((lineage, true)) => self.lineages.labels[lineage as usize] = group.label,
            _ => group.lineage = None,
        }
        true
    }

    /// Forgets the group at `address`, and tells whether there was one.
    pub(super) fn forget(&mut self, address: u64) -> bool {
        self.live.remove(&address).is_some()
    }

    /// Moves the group at `from`, and tells whether there was one.
    pub(super) fn relocate(&mut self, from: u64, to: u64) -> bool {
        self.live.remove(&from).map(|group| self.live.insert(to, group)).is_some()
    }

    /// Frees what only further events would need.
    pub(super) fn close(&mut self) {
        self.live = FxHashMap::default();
    }

    /// The lineage for an object of the group at `address`, if there is one.
    #[inline]
    pub(super) fn lineage(&mut self, address: u64) -> Option<u32> {
        let Group { label, lineage } = self.live.get_mut(&address)?;
        Some(lineage.get_or_insert_with(|| self.lineages.begin(*label, OWN_LINEAGES)).0)
    }

    /// The lineage for an object whose group is not known.
    #[cold]
    pub(super) fn unknown(&mut self) -> u32 {
        self.lineages.begin(self.labels.number((Naming::Unknown, None)), 0).0
    }

    pub(super) fn label(&self, lineage: u32) -> (&Naming, Option<&Class>) {
        let (naming, class) = &self.labels.values[self.lineages.labels[lineage as usize]];
        (naming, class.map(|class| &self.classes.values[class]))
    }
}
