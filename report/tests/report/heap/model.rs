//! A moving, generational heap that remembers every object, and works its tables out plainly.

use std::collections::BTreeMap;

use opscope_report::heap::{Class, Counts, Generations, Kind, Origin, Site, Slice, Type};

pub const UNOWNED: u8 = 255;

#[derive(Clone, Default)]
pub struct Object {
    pub address: u64,
    pub site: Site,
    pub kind: u8,
    pub size: u64,
    pub born_young: bool,
    pub young: bool,
    /// The allocations up to and including its own, and those by its death.
    pub born: u64,
    pub died: Option<u64>,
    pub survived: bool,
    pub group: Option<usize>,
    pub finalizer: bool,
    /// The bytes allocated for it and the runs of its finalizer that count with its type now.
    pub bytes: u64,
    pub finalized: u64,
    /// Whether this is only what an object left with its former type.
    pub remnant: bool,
}

pub struct Group {
    pub class: Class,
    pub name: String,
}

#[derive(Default)]
pub struct Model {
    pub objects: Vec<Object>,
    /// The live objects by address.
    pub live: BTreeMap<u64, usize>,
    pub groups: Vec<Group>,
    /// The live groups by address.
    pub live_groups: BTreeMap<u64, usize>,
    pub unowned: Counts,
    /// The allocations and bytes so far, and the bytes in use.
    pub now: Slice,
    /// `now` just before each allocation.
    pub past: Vec<Slice>,
    pub peak: u64,
    pub pauses: Vec<u64>,
}

pub fn of<T>(generations: &mut Generations<T>, young: bool) -> &mut T {
    if young { &mut generations.nursery } else { &mut generations.tenured }
}

pub fn kind(number: u8) -> Kind {
    Kind { name: format!("kind {number}"), size: None }
}

impl Object {
    fn counts(&self) -> Counts {
        let mut counts =
            Counts { bytes: self.bytes, finalized: self.finalized, ..Counts::default() };
        if self.remnant {
            return counts;
        }
        counts.promoted = u64::from(self.born_young && !self.young);
        match self.died {
            Some(_) => counts.freed = 1,
            None => (counts.live, counts.live_bytes) = (1, self.size),
        }
        if self.site.origin == Origin::Census {
            *of(&mut counts.found, self.born_young) = 1;
            return counts;
        }
        *of(&mut counts.allocated, self.born_young) = 1;
        counts.survived = self.survived.into();
        if let Some(died) = self.died {
            counts.died_young = u64::from(!self.survived);
            let bins = &mut of(&mut counts.lifetimes, self.born_young).0;
            while died - self.born >= 100 << bins.len() {
                bins.push(0);
            }
            bins.push(1);
        }
        counts
    }
}

impl Model {
    /// Changes the bytes in use.
    pub fn used(&mut self, young: bool, old: u64, new: u64) {
        *of(&mut self.now.used, young) += new;
        *of(&mut self.now.used, young) -= old;
        self.peak = self.peak.max(self.now.used.total());
    }

    pub fn kill(&mut self, address: u64) {
        let object = &mut self.objects[self.live.remove(&address).unwrap()];
        object.died = Some(self.now.allocations);
        let (young, size) = (object.young, object.size);
        self.used(young, size, 0);
        self.live_groups.remove(&address);
    }

    pub fn relocate(&mut self, from: u64, to: u64) -> &mut Object {
        if let Some(group) = self.live_groups.remove(&from) {
            self.live_groups.insert(to, group);
        }
        let index = self.live.remove(&from).unwrap();
        self.live.insert(to, index);
        self.objects[index].address = to;
        &mut self.objects[index]
    }

    /// The object at `address`, ready for another type: its present size goes with it.
    pub fn retype(&mut self, address: u64) -> &mut Object {
        let index = self.live[&address];
        let object = &mut self.objects[index];
        let kept = if object.site.origin == Origin::Census { 0 } else { object.size };
        let remnant = Object { bytes: object.bytes - kept, remnant: true, ..object.clone() };
        (object.bytes, object.finalized) = (kept, 0);
        self.objects.push(remnant);
        &mut self.objects[index]
    }

    /// The first address from `wish` on that nothing has.
    pub fn vacant(&self, wish: u64) -> u64 {
        let mut addresses = (0..).map(|step| wish.wrapping_add(step * 8));
        let taken = |at: &u64| self.live.contains_key(at) || self.live_groups.contains_key(at);
        addresses.find(|at| *at != 0 && !taken(at)).unwrap()
    }

    pub fn table<K: Ord>(
        &self,
        key: impl Fn(&Object, Option<&Group>) -> Option<K>,
        unowned: Option<K>,
    ) -> BTreeMap<K, Counts> {
        let mut table = BTreeMap::from_iter(unowned.map(|key| (key, self.unowned.clone())));
        for object in &self.objects {
            if let Some(key) = key(object, object.group.map(|group| &self.groups[group])) {
                *table.entry(key).or_default() += &object.counts();
            }
        }
        table.retain(|_, counts| *counts != Counts::default());
        table
    }

    pub fn types(&self) -> BTreeMap<Type, Counts> {
        let of_kind = |number| Type { name: kind(number).name, class: None };
        let of_group =
            |it: &Group| Type { name: it.name.clone(), class: Some(it.class.name.clone()) };
        self.table(
            |it, group| Some(group.map_or(of_kind(it.kind), of_group)),
            Some(of_kind(UNOWNED)),
        )
    }
}
