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
#[repr(align(16))]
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

#[derive(Default)]
pub(super) struct Objects {
    /// The index in `pages` of each page that has an object, by its number.
    directory: FxHashMap<u64, usize>,
    /// Some of `directory`, each at the low bits of its number. Its length is a power of two.
    recent: Vec<(u64, usize)>,
    pages: Vec<[Object; SLOTS]>,
    /// How many objects each page has.
    filled: Vec<u8>,
    empty_pages: Vec<usize>,
    in_pages: usize,
    spilled: FxHashMap<u64, Object>,
}

impl Objects {
    const NO_PAGE: (u64, usize) = (u64::MAX, 0);

    pub(super) fn len(&self) -> usize {
        self.in_pages + self.spilled.len()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = Object> {
        let in_pages = self.pages.as_flattened().iter().filter(|object| object.tag() != 0);
        in_pages.chain(self.spilled.values()).copied()
    }

    #[inline(always)]
    pub(super) fn get_mut(&mut self, address: u64) -> Option<&mut Object> {
        match self.page_with(address) {
            Some(page) => Some(&mut self.pages[page][slot(address)]),
            None => self.spilled.get_mut(&address),
        }
    }

    /// Puts `object` at `address`, and returns the one that was there.
    #[inline(always)]
    pub(super) fn insert(&mut self, address: u64, mut object: Object) -> Option<Object> {
        object.shape = object.shape & !0xff | u64::from(tag(address));
        let number = address >> PAGE_BITS;
        let Some(page) = self.page(number).or_else(|| self.add_page(number)) else {
            return self.spill(address, object);
        };
        let place = &mut self.pages[page][slot(address)];
        if place.tag() == tag(address) {
            return Some(std::mem::replace(place, object));
        } else if place.tag() != 0 {
            return self.spill(address, object);
        }
        *place = object;
        self.filled[page] += 1;
        self.in_pages += 1;
        if self.spilled.is_empty() { None } else { self.unspill(address) }
    }

    #[inline(always)]
    pub(super) fn remove(&mut self, address: u64) -> Option<Object> {
        let Some(page) = self.page_with(address) else { return self.unspill(address) };
        let object = std::mem::take(&mut self.pages[page][slot(address)]);
        self.in_pages -= 1;
        self.filled[page] -= 1;
        if self.filled[page] == 0 {
            self.drop_page(address >> PAGE_BITS);
        }
        Some(object)
    }

    #[inline(always)]
    fn page_with(&mut self, address: u64) -> Option<usize> {
        let page = self.page(address >> PAGE_BITS)?;
        (self.pages[page][slot(address)].tag() == tag(address)).then_some(page)
    }

    #[inline(always)]
    fn page(&mut self, number: u64) -> Option<usize> {
        match self.recent.get(self.recent_index(number)) {
            Some(&(recent, page)) if recent == number => Some(page),
            _ => self.look_up(number),
        }
    }

    #[inline(always)]
    fn recent_index(&self, number: u64) -> usize {
        number as usize & self.recent.len().wrapping_sub(1)
    }

    #[cold]
    fn look_up(&mut self, number: u64) -> Option<usize> {
        let (page, index) = (*self.directory.get(&number)?, self.recent_index(number));
        self.recent[index] = (number, page);
        Some(page)
    }

    #[cold]
    fn add_page(&mut self, number: u64) -> Option<usize> {
        let page = match self.empty_pages.pop() {
            Some(page) => page,
            None if self.pages.len() >= FREE_PAGES + self.len() / OBJECTS_PER_PAGE => return None,
            None => {
                self.pages.push([Object::default(); SLOTS]);
                self.filled.push(0);
                if self.recent.len() < 2 * self.pages.len() {
                    self.recent = vec![Self::NO_PAGE; 4 * self.pages.len().next_power_of_two()];
                }
                self.pages.len() - 1
            }
        };
        self.directory.insert(number, page);
        let index = self.recent_index(number);
        self.recent[index] = (number, page);
        Some(page)
    }

    #[cold]
    fn drop_page(&mut self, number: u64) {
        self.empty_pages.extend(self.directory.remove(&number));
        let index = self.recent_index(number);
        self.recent[index] = Self::NO_PAGE;
    }

    #[cold]
    fn spill(&mut self, address: u64, object: Object) -> Option<Object> {
        self.spilled.insert(address, object)
    }

    #[cold]
    fn unspill(&mut self, address: u64) -> Option<Object> {
        self.spilled.remove(&address)
    }
}
