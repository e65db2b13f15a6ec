//! One VM's rings in one recording.

use std::mem::MaybeUninit;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, OnceLock};

use memmap2::{MmapMut, MmapRaw};
use opscope_core::Tick;
use opscope_core::ring::{self, Word};

use crate::registry::SharedVm;
use crate::session::Session;

pub(crate) type Ring = ring::Ring<Pages>;

const WALK_WORDS: usize = 1 << 16;
pub(crate) const HEAP_WORDS: usize = 1 << 18;

/// Each recording makes rings of its own, so none finds words that were meant for an earlier one.
pub(crate) struct Rings {
    pub(crate) vm: Arc<SharedVm>,
    pub(crate) session: Arc<Session>,
    /// The period in which the VM was dropped.
    pub(crate) ended: OnceLock<u64>,
    pub(crate) ticks: Ring,
    pub(crate) walks: Ring,
    pub(crate) heap: Ring,
}

impl Rings {
    pub(crate) fn new(vm: Arc<SharedVm>, session: Arc<Session>) -> Self {
        let sized = |used: bool, words: usize| ring(if used { words } else { 0 });
        let (sampled, options) = (session.hz > 0, session.options);
        // A third of a second or more, so that a slow write costs no ticks.
        let tick_words = (session.hz as usize * Tick::WORDS / 3).next_power_of_two().max(1024);
        Self {
            ticks: sized(sampled, tick_words),
            walks: sized(sampled && options.stacks, WALK_WORDS),
            heap: sized(options.gc, HEAP_WORDS),
            ended: OnceLock::new(),
            vm,
            session,
        }
    }
}

/// A ring's storage, straight from the system: it costs only the pages that get used, and all go
/// back with it. The allocator would clear every page of a recycled block, and hold on to it after.
pub(crate) struct Pages(Option<MmapRaw>);

impl AsRef<[Word]> for Pages {
    fn as_ref(&self) -> &[Word] {
        let Some(map) = &self.0 else { return &[] };
        // SAFETY: the map is aligned to a page and starts as zeros, which are valid words, and
        // nothing but these atomic words ever reaches it.
        unsafe { std::slice::from_raw_parts(map.as_ptr().cast(), map.len() / size_of::<Word>()) }
    }
}

/// A ring that gets no memory holds nothing, and counts all as lost.
fn ring(words: usize) -> Ring {
    let map = (words > 0).then(|| MmapMut::map_anon(words * size_of::<Word>()).ok()).flatten();
    Ring::new(Pages(map.map(MmapRaw::from)))
}

/// Handles that borrow from a shared value, kept together with it.
pub(crate) struct Owned<H, T> {
    /// Always initialised. Bare references would have to stay valid throughout a function that takes
    /// this by value, also after it has dropped the owner.
    handles: MaybeUninit<H>,
    pub(crate) owner: Arc<T>,
}

impl<H, T: 'static> Owned<H, T> {
    /// # Safety
    ///
    /// Nothing that `borrow` makes from its argument may be moved out of the result.
    pub(crate) unsafe fn new(owner: Arc<T>, borrow: impl FnOnce(&'static T) -> H) -> Self {
        // SAFETY: an `Arc`'s value does not move, and `owner` keeps it for as long as the handles.
        Self { handles: MaybeUninit::new(borrow(unsafe { &*Arc::as_ptr(&owner) })), owner }
    }
}

impl<H, T> Drop for Owned<H, T> {
    fn drop(&mut self) {
        // SAFETY: `new` initialised them, and the owner is dropped after this.
        unsafe { self.handles.assume_init_drop() }
    }
}

impl<H, T> Deref for Owned<H, T> {
    type Target = H;

    #[inline]
    fn deref(&self) -> &H {
        // SAFETY: `new` initialised them.
        unsafe { self.handles.assume_init_ref() }
    }
}

impl<H, T> DerefMut for Owned<H, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut H {
        // SAFETY: `new` initialised them.
        unsafe { self.handles.assume_init_mut() }
    }
}
