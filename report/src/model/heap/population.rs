//! Follows the objects of one heap from birth to death. No size here is over the table's limit.

use super::cohorts::{Cohorts, Traits};
use super::groups::Groups;
use super::objects::{Mark, Object, Objects};
use super::series::Slices;
use super::{Generations, Slice};

#[derive(Default)]
pub(super) struct Population {
    objects: Objects,
    pub(super) cohorts: Cohorts,
    pub(super) groups: Groups,
    /// The first and last address of the groups that were no objects when they were described.
    loose_groups: Option<(u64, u64)>,
    /// Whether a minor collection kills the young objects that it does not move.
    pub(super) swept: bool,
    /// In a swept heap, the addresses of all young objects, and some that they have left.
    nursery: Vec<u64>,
    /// The allocations and the bytes allocated so far, and the bytes in use now.
    pub(super) now: Slice,
    pub(super) slices: Slices,
    /// The most bytes in use since this was last reset.
    pub(super) peak: u64,
    /// The allocations before the last whole collection of each generation began.
    pub(super) collected: Generations<u64>,
    pub(super) unmatched: u64,
}

impl Population {
    #[inline(always)]
    pub(super) fn used(&self) -> u64 {
        self.now.used.nursery.wrapping_add(self.now.used.tenured)
    }

    #[inline(always)]
    pub(super) fn allocate(&mut self, address: u64, size: u64, young: bool, cohort: u32) {
        if self.now.allocations == self.slices.next {
            self.slices.push(self.now);
        }
        self.now.allocations += 1;
        self.count_allocated(young, size);
        self.add(address, (size, size), young, cohort);
    }

    /// Takes in an object that the census found.
    pub(super) fn find(&mut self, address: u64, size: u64, young: bool, cohort: u32) {
        self.add(address, (size, 0), young, cohort);
    }

    #[inline(always)]
    fn add(&mut self, address: u64, (size, charged): (u64, u64), young: bool, cohort: u32) {
        let object = Object::new(size, young, self.now.allocations, cohort);
        let cohort = self.cohorts.of(object);
        cohort.objects += 1;
        cohort.bytes = cohort.bytes.wrapping_add(charged);
        self.put(address, object);
        self.change_used(young, 0, size);
    }

    #[inline(always)]
    pub(super) fn count_allocated(&mut self, young: bool, bytes: u64) {
        let allocated = self.now.allocated.of(young);
        *allocated = allocated.wrapping_add(bytes);
    }

    #[inline(always)]
    pub(super) fn change_used(&mut self, young: bool, old: u64, new: u64) {
        let used = self.now.used.of(young);
        *used = used.wrapping_sub(old).wrapping_add(new);
        if new != 0 {
            self.peak = self.peak.max(self.used());
        }
    }

    #[inline(always)]
    fn put(&mut self, address: u64, object: Object) {
        if let Some(displaced) = self.objects.insert(address, object) {
            self.displace(address, displaced);
        }
        if self.swept && object.is(Mark::Young) {
            self.enter_nursery(address);
        }
    }

    #[cold]
    fn displace(&mut self, address: u64, object: Object) {
        // A collector may copy over the dead of a swept nursery before the sweep tells of them.
        let dead = self.swept && object.is(Mark::Young) && !object.is(Mark::Moved);
        self.unmatched += u64::from(!dead);
        self.bury(address, object);
    }

    fn enter_nursery(&mut self, address: u64) {
        self.nursery.push(address);
        if self.nursery.len() > 4 * self.objects.len() + 1024 {
            self.nursery.sort_unstable();
            self.nursery.dedup();
            let objects = &mut self.objects;
            self.nursery.retain(|&at| objects.get_mut(at).is_some_and(|it| it.is(Mark::Young)));
        }
    }

    #[inline(always)]
    pub(super) fn resize(&mut self, address: u64, size: u64) {
        let Some(object) = self.objects.get_mut(address) else { return self.unmatched += 1 };
        let (young, old, cohort) =
            (object.is(Mark::Young), object.size(), self.cohorts.of(*object));
        object.resize(size);
        cohort.bytes = cohort.bytes.wrapping_add(size.saturating_sub(old));
        self.count_allocated(young, size.saturating_sub(old));
        self.change_used(young, old, size);
    }

    #[inline(always)]
    pub(super) fn free(&mut self, address: u64) {
        match self.objects.remove(address) {
            Some(object) => self.bury(address, object),
            None => self.unmatched += u64::from(!self.groups.forget(address)),
        }
    }

    #[inline(always)]
    fn bury(&mut self, address: u64, object: Object) {
        let (age, survived) = (object.age(self.now.allocations), self.has_survived(object));
        self.cohorts.of(object).bury(age, survived);
        self.change_used(object.is(Mark::Young), object.size(), 0);
        if self.may_be_group(address, object) {
            self.groups.forget(address);
        }
    }

    #[inline(always)]
    fn has_survived(&self, object: Object) -> bool {
        let born_young = self.cohorts.all[object.cohort() as usize].traits.born_young;
        let collected = if born_young { self.collected.nursery } else { self.collected.tenured };
        object.age(self.now.allocations) >= self.now.allocations - collected
    }

    #[inline]
    pub(super) fn promote(&mut self, from: u64, to: u64) {
        if from != to && !self.relocate(from, to, false) {
            return;
        }
        let Some(object) = self.objects.get_mut(to) else { return self.unmatched += 1 };
        if object.is(Mark::Young) {
            object.set(Mark::Young, false);
            let object = *object;
            self.cohorts.of(object).promoted += 1;
            self.change_used(true, object.size(), 0);
            self.change_used(false, 0, object.size());
        }
    }

    /// Moves an object, and tells whether there was one.
    pub(super) fn relocate(&mut self, from: u64, to: u64, in_minor_collection: bool) -> bool {
        let Some(mut object) = self.objects.remove(from) else {
            if self.groups.relocate(from, to) {
                self.add_loose_group(to);
            } else {
                self.unmatched += 1;
            }
            return false;
        };
        object.set(Mark::Moved, in_minor_collection);
        let may_be_group = self.may_be_group(from, object);
        object.set(Mark::Group, may_be_group);
        self.put(to, object);
        if may_be_group {
            self.groups.relocate(from, to);
        }
        true
    }

    /// Buries the young objects that the minor collection did not move.
    pub(super) fn sweep(&mut self) {
        let mut nursery = std::mem::take(&mut self.nursery);
        for &address in &nursery {
            let object = self.objects.get_mut(address);
            if object.is_some_and(|object| object.is(Mark::Young) && !object.is(Mark::Moved)) {
                self.free(address);
            }
        }
        // An address may be there twice, so the marks go only once all the dead are known.
        nursery.retain(|&address| {
            self.objects.get_mut(address).is_some_and(|object| {
                let survivor = object.is(Mark::Young) && object.is(Mark::Moved);
                object.set(Mark::Moved, false);
                survivor
            })
        });
        self.nursery = nursery;
    }

    #[inline(always)]
    fn may_be_group(&self, address: u64, object: Object) -> bool {
        object.is(Mark::Group)
            || self.loose_groups.is_some_and(|(first, last)| (first..=last).contains(&address))
    }

    fn add_loose_group(&mut self, address: u64) {
        let (first, last) = self.loose_groups.unwrap_or((address, address));
        self.loose_groups = Some((first.min(address), last.max(address)));
    }

    pub(super) fn describe_group(&mut self, address: u64, class: u64) {
        let place = match self.objects.get_mut(address) {
            Some(object) => {
                object.set(Mark::Group, true);
                Some(self.cohorts.of(*object).traits.place)
            }
            None => {
                self.add_loose_group(address);
                None
            }
        };
        self.groups.describe(address, class, place);
    }

    #[inline]
    pub(super) fn retype(&mut self, address: u64, group: u64) {
        let Some(object) = self.objects.get_mut(address) else { return self.unmatched += 1 };
        let lineage = (group != 0).then(|| {
            self.groups.lineage(group).unwrap_or_else(|| {
                self.unmatched += 1;
                self.groups.unknown()
            })
        });
        let cohort = self.cohorts.retyped(*object, lineage);
        self.cohorts.transfer(object, cohort);
    }

    pub(super) fn give_finalizer(&mut self, address: u64) {
        let Some(object) = self.objects.get_mut(address) else { return self.unmatched += 1 };
        let traits = Traits { finalizer: true, ..self.cohorts.of(*object).traits };
        let cohort = self.cohorts.with(traits);
        self.cohorts.transfer(object, cohort);
    }

    pub(super) fn finalize(&mut self, address: u64) {
        match self.objects.get_mut(address) {
            Some(object) => self.cohorts.of(*object).finalized += 1,
            None => self.unmatched += 1,
        }
    }

    /// Starts all counts anew, with the objects that are alive as found ones.
    pub(super) fn begin_window(&mut self) {
        let mut old = std::mem::take(&mut self.cohorts);
        for object in self.objects.iter_mut() {
            let born_young = object.is(Mark::Young);
            let traits = Traits { found: true, born_young, ..old.of(*object).traits };
            object.join(self.cohorts.with(traits));
            self.cohorts.of(*object).objects += 1;
        }
        (self.slices, self.peak) = (Slices::after(self.now), self.used());
    }

    /// Counts the objects that are alive now, and lets go of them.
    pub(super) fn close(&mut self) {
        for &mut object in std::mem::take(&mut self.objects).iter_mut() {
            let survived = self.has_survived(object);
            let cohort = self.cohorts.of(object);
            cohort.live += 1;
            cohort.live_bytes = cohort.live_bytes.wrapping_add(object.size());
            cohort.survived[1] += u64::from(survived);
        }
        self.nursery = Vec::new();
        self.groups.close();
    }
}
