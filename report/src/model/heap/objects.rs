//! The live objects of one heap, by address.
//!
//! Allocators and sweepers work through memory in order, which a hash table would turn into a cache
//! miss for each event. So the table mirrors the address space: a page of it has a slot for every
//! 32 bytes. An object whose slot is taken, or whose page would be nearly empty, goes to a hash
//! table instead, so any addresses work and memory follows the number of objects.

use rustc_hash::FxHashMap;

const SLOT_BITS: u32 = 5;
const PAGE_BITS: u32 = 12;
const SLOTS: usize = 1 << (PAGE_BITS - SLOT_BITS);
/// There may be this many pages, and one more for every [`OBJECTS_PER_PAGE`].
const FREE_PAGES: usize = 512;
const OBJECTS_PER_PAGE: usize = 8;

/// A larger size counts as this.
pub(super) const MAX_SIZE: u64 = (1 << 48) - 1;

/// A fact about an [`Object`].
#[derive(Clone, Copy)]
pub(super) enum Mark {
    /// It is in the nursery.
    Young = 1 << 8,
    /// It moved in the minor collection under way.
    Moved = 1 << 9,
    /// A group may have its address.
    Group = 1 << 10,
}

/// A live object, in two words.
#[derive(Clone, Copy, Default)]
pub(super) struct Object {
    /// Its size in 48 bits, its marks in 8, and in a slot the [`tag`] of its address.
    shape: u64,
    /// The allocations up to and including its own in 40 bits, and its cohort in 24.
    birth: u64,
}

impl Object {
    const COHORT: u64 = (1 << 24) - 1;

    #[inline]
    pub(super) fn new(size: u64, young: bool, born: u64, cohort: u32) -> Self {
        let marks = u64::from(young) * Mark::Young as u64;
        Self { shape: size << 16 | marks, birth: born << 24 | u64::from(cohort) }
    }

    #[inline]
    pub(super) fn size(self) -> u64 {
        self.shape >> 16
    }

    #[inline]
    pub(super) fn resize(&mut self, size: u64) {
        self.shape = size << 16 | self.shape & 0xffff;
    }

    #[inline]
    pub(super) fn is(self, mark: Mark) -> bool {
        self.shape & mark as u64 != 0
    }

    #[inline]
    pub(super) fn set(&mut self, mark: Mark, on: bool) {
        self.shape = self.shape & !(mark as u64) | if on { mark as u64 } else { 0 };
    }

    /// How many allocations have followed its own, when there have been `allocations` in all.
    #[inline]
    pub(super) fn age(self, allocations: u64) -> u64 {
        (allocations << 24 | Self::COHORT).wrapping_sub(self.birth) >> 24
    }

    #[inline]
    pub(super) fn cohort(self) -> u32 {
        (self.birth & Self::COHORT) as u32
    }

    #[inline]
    pub(super) fn join(&mut self, cohort: u32) {
        self.birth = self.birth & !Self::COHORT | u64::from(cohort);
    }

    #[inline]
    fn tag(self) -> u8 {
        self.shape as u8
    }
}

/// What tells the addresses of one slot apart. An empty slot has 0.
#[inline]
fn tag(address: u64) -> u8 {
    address as u8 | 0x80
}

#[inline]
fn slot(address: u64) -> usize {
    (address >> SLOT_BITS) as usize % SLOTS
}

/// Aligned so that no slot lies in two cache lines.
#[repr(C, align(16))]
struct Page {
    slots: [Object; SLOTS],
    filled: u32,
}

/// The index of no page. Indexing with it fails, so a look-up needs no check of its own.
const NO_PAGE: usize = usize::MAX;
const NOT_RECENT: (u64, usize) = (u64::MAX, NO_PAGE);

#[derive(Default)]
pub(super) struct Objects {
    /// The index in `pages` of each page that has an object, by its number.
    directory: FxHashMap<u64, usize>,
    /// Some of `directory`, each at the low bits of its number. Its length is a power of two.
    recent: Vec<(u64, usize)>,
    pages: Vec<Page>,
    empty_pages: Vec<usize>,
    in_pages: usize,
    spilled: FxHashMap<u64, Object>,
}

impl Objects {
    pub(super) fn len(&self) -> usize {
        self.in_pages + self.spilled.len()
    }

    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = &mut Object> {
        let slots = self.pages.iter_mut().flat_map(|page| &mut page.slots);
        slots.filter(|object| object.tag() != 0).chain(self.spilled.values_mut())
    }

    #[inline(always)]
    pub(super) fn get_mut(&mut self, address: u64) -> Option<&mut Object> {
        let page = self.page(address >> PAGE_BITS, Self::look_up);
        match self.pages.get_mut(page).map(|page| &mut page.slots[slot(address)]) {
            Some(object) if object.tag() == tag(address) => Some(object),
            _ => self.spilled.get_mut(&address),
        }
    }

    /// Puts `object` at `address`, and returns the one that was there.
    #[inline(always)]
    pub(super) fn insert(&mut self, address: u64, mut object: Object) -> Option<Object> {
        object.shape = object.shape & !0xff | u64::from(tag(address));
        let page = self.page(address >> PAGE_BITS, Self::look_up_or_add);
        match self.pages.get_mut(page) {
            Some(page) if page.slots[slot(address)].tag() == 0 && self.spilled.is_empty() => {
                page.slots[slot(address)] = object;
                page.filled += 1;
                self.in_pages += 1;
                None
            }
            _ => self.insert_with_care(page, address, object),
        }
    }

    #[inline(never)]
    fn insert_with_care(&mut self, page: usize, address: u64, object: Object) -> Option<Object> {
        let Some(page) = self.pages.get_mut(page) else {
            return self.spilled.insert(address, object);
        };
        match &mut page.slots[slot(address)] {
            place if place.tag() == tag(address) => Some(std::mem::replace(place, object)),
            place if place.tag() != 0 => self.spilled.insert(address, object),
            place => {
                *place = object;
                page.filled += 1;
                self.in_pages += 1;
                self.spilled.remove(&address)
            }
        }
    }

    #[inline(always)]
    pub(super) fn remove(&mut self, address: u64) -> Option<Object> {
        let page = self.page(address >> PAGE_BITS, Self::look_up);
        match self.pages.get_mut(page) {
            Some(page) if page.slots[slot(address)].tag() == tag(address) => {
                let object = std::mem::take(&mut page.slots[slot(address)]);
                self.in_pages -= 1;
                page.filled -= 1;
                if page.filled == 0 {
                    self.drop_page(address >> PAGE_BITS);
                }
                Some(object)
            }
            _ => self.unspill(address),
        }
    }

    #[inline(always)]
    fn page(&mut self, number: u64, find: fn(&mut Self, u64) -> usize) -> usize {
        match self.recent.get(self.recent_index(number)) {
            Some(&(recent, page)) if recent == number => page,
            _ => find(self, number),
        }
    }

    #[inline(always)]
    fn recent_index(&self, number: u64) -> usize {
        number as usize & self.recent.len().wrapping_sub(1)
    }

    #[cold]
    fn look_up(&mut self, number: u64) -> usize {
        let Some(&page) = self.directory.get(&number) else { return NO_PAGE };
        let index = self.recent_index(number);
        self.recent[index] = (number, page);
        page
    }

    #[cold]
    fn look_up_or_add(&mut self, number: u64) -> usize {
        if !self.directory.contains_key(&number) {
            if let Some(page) = self.empty_pages.pop() {
                self.directory.insert(number, page);
            } else if self.pages.len() < FREE_PAGES + self.len() / OBJECTS_PER_PAGE {
                self.directory.insert(number, self.pages.len());
                self.pages.push(Page { slots: [Object::default(); SLOTS], filled: 0 });
                if self.recent.len() < 2 * self.pages.len() {
                    self.recent = vec![NOT_RECENT; 4 * self.pages.len().next_power_of_two()];
                }
            }
        }
        self.look_up(number)
    }

    #[cold]
    fn drop_page(&mut self, number: u64) {
        self.empty_pages.extend(self.directory.remove(&number));
        let index = self.recent_index(number);
        self.recent[index] = NOT_RECENT;
    }

    #[cold]
    fn unspill(&mut self, address: u64) -> Option<Object> {
        self.spilled.remove(&address)
    }
}
