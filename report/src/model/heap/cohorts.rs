//! Cohorts: the objects that no table tells apart.
//!
//! An event counts in one cohort, and each table is a sum of cohorts made once at the end.

use opscope_format::Spot;
use opscope_format::heap::Birth;
use rustc_hash::FxHashMap;

use super::objects::{Mark, Object};
use super::{Counts, Lifetimes};
use crate::model::tables::{self, Tables, VmId};

/// Past this many cohorts in a trace, new ones lose their site and type.
const MAX_COHORTS: usize = 1 << 22;
const RECENT_BITS: u32 = 12;

/// Where an object came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Place {
    Code(tables::Site),
    /// Code that is not defined yet. A capture that begins midway gets the definition later.
    Pending(Location),
    Host,
    Census,
    Unknown,
}

/// A location in a VM's code space, and the epoch that tells whose it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Location {
    pub(super) location: u64,
    pub(super) epoch: u64,
}

impl Location {
    pub(super) const UNKNOWN: u64 = Spot::UNKNOWN_LOCATION;

    pub(super) fn resolve(self, tables: &mut Tables, vm: VmId) -> Place {
        match self.location {
            0 => Place::Host,
            Self::UNKNOWN => Place::Unknown,
            location => {
                let (site, _) = tables.resolve(vm, location, self.epoch);
                site.map_or(Place::Pending(self), Place::Code)
            }
        }
    }
}

/// What the objects of a cohort have in common.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Traits {
    pub(super) place: Place,
    /// Whether they were there when the trace or the selected time began.
    pub(super) found: bool,
    pub(super) kind: u8,
    pub(super) born_young: bool,
    /// The [lineage](super::groups::Groups) of their group.
    pub(super) lineage: Option<u32>,
    /// Whether they have a finalizer of their own.
    pub(super) finalizer: bool,
}

pub(super) struct Cohort {
    pub(super) traits: Traits,
    pub(super) objects: u64,
    pub(super) bytes: u64,
    pub(super) promoted: u64,
    pub(super) finalized: u64,
    pub(super) live: u64,
    pub(super) live_bytes: u64,
    /// How many of the dead, and how many of the living, have lived through a collection.
    pub(super) survived: [u64; 2],
    lifetimes: Vec<u64>,
    /// The lineage that one of its objects last got, and the cohort that it so went to.
    retyped: (Option<u32>, u32),
}

impl Cohort {
    #[inline(always)]
    pub(super) fn bury(&mut self, age: u64, survived: bool) {
        self.survived[0] += u64::from(survived);
        let bin = (u64::BITS - (age / Lifetimes::limit(0)).leading_zeros()) as usize;
        if let Some(count) = self.lifetimes.get_mut(bin) {
            *count += 1;
        } else {
            std::hint::cold_path();
            self.lifetimes.resize(bin, 0);
            self.lifetimes.push(1);
        }
    }

    pub(super) fn counts(&self) -> Counts {
        let Self { bytes, promoted, finalized, live, live_bytes, .. } = *self;
        let (young, freed) = (self.traits.born_young, self.lifetimes.iter().sum());
        let mut counts =
            Counts { bytes, freed, promoted, live, live_bytes, finalized, ..Counts::default() };
        if self.traits.found {
            *counts.found.of(young) = self.objects;
        } else {
            *counts.allocated.of(young) = self.objects;
            counts.lifetimes.of(young).0.clone_from(&self.lifetimes);
            counts.survived = self.survived.iter().sum();
            counts.died_young = freed - self.survived[0];
        }
        counts
    }
}

#[derive(Default)]
pub(super) struct Cohorts {
    pub(super) all: Vec<Cohort>,
    known: FxHashMap<Traits, u32>,
}

impl Cohorts {
    #[inline(always)]
    pub(super) fn of(&mut self, object: Object) -> &mut Cohort {
        &mut self.all[object.cohort() as usize]
    }

    pub(super) fn with(&mut self, mut traits: Traits) -> u32 {
        if self.all.len() >= MAX_COHORTS && !self.known.contains_key(&traits) {
            traits.lineage = None;
            if traits.place != Place::Census {
                traits.place = Place::Unknown;
            }
        }
        *self.known.entry(traits).or_insert_with(|| {
            let number = self.all.len() as u32;
            self.all.push(Cohort {
                traits,
                objects: 0,
                bytes: 0,
                promoted: 0,
                finalized: 0,
                live: 0,
                live_bytes: 0,
                survived: [0; 2],
                lifetimes: Vec::new(),
                retyped: (traits.lineage, number),
            });
            number
        })
    }

    /// The cohort that is like that of `object`, except for its lineage.
    #[inline]
    pub(super) fn retyped(&mut self, object: Object, lineage: Option<u32>) -> u32 {
        let &mut Cohort { traits, retyped, .. } = self.of(object);
        if retyped.0 != lineage {
            self.of(object).retyped = (lineage, self.with(Traits { lineage, ..traits }));
        }
        self.of(object).retyped.1
    }

    /// Moves `object` to another cohort, with what has been counted for it as it is now.
    #[inline]
    pub(super) fn transfer(&mut self, object: &mut Object, to: u32) {
        let old = self.of(*object);
        let bytes = if old.traits.found { 0 } else { object.size() };
        let promoted = u64::from(old.traits.born_young && !object.is(Mark::Young));
        old.objects -= 1;
        old.bytes = old.bytes.wrapping_sub(bytes);
        old.promoted -= promoted;
        object.join(to);
        let new = self.of(*object);
        new.objects += 1;
        new.bytes = new.bytes.wrapping_add(bytes);
        new.promoted += promoted;
    }
}

#[derive(Clone, Copy, Default)]
struct Recent {
    location: u64,
    /// The edition, the kind and the birth.
    rest: u64,
    cohort: u32,
}

/// Remembers the cohorts of recent allocations, which saves resolving their sites.
pub(super) struct Births {
    recent: Box<[Recent; 1 << RECENT_BITS]>,
    /// Grows to forget them all, and leaves the low 16 bits free.
    edition: u64,
}

impl Default for Births {
    fn default() -> Self {
        Self { recent: Box::new([Recent::default(); _]), edition: 1 << 16 }
    }
}

impl Births {
    /// To be called when a location may mean something else, or cohorts are another trace's.
    pub(super) fn forget(&mut self) {
        self.edition += 1 << 16;
    }

    #[inline(always)]
    pub(super) fn cohort(
        &mut self,
        (location, kind, birth): (u64, u8, Birth),
        find: impl FnOnce() -> u32,
    ) -> u32 {
        let rest = self.edition | u64::from(kind) << 8 | birth as u64;
        let hash = (location ^ u64::from(kind) << 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let recent = &mut self.recent[(hash >> (u64::BITS - RECENT_BITS)) as usize];
        if (recent.location, recent.rest) != (location, rest) {
            std::hint::cold_path();
            *recent = Recent { location, rest, cohort: find() };
        }
        recent.cohort
    }
}
