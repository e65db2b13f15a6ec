//! An exact count that one VM adds to while anyone reads it.
//!
//! VMs that share code each count in storage of their own, and the report adds them up. So an
//! increment needs no read-modify-write, and no cache line moves between VMs.

use crate::ENABLED;
use crate::sync::{AtomicUsize, Ordering, constructor};

/// A total of at least 63 bits that never tears, also where a word has 32.
///
/// One VM adds to it. It takes 8 bytes, and all bits zero is a count of zero. On a 64-bit target
/// generated code adds to the word at its address.
#[derive(Debug)]
#[repr(transparent)]
pub struct Counter(Cells);

#[cfg(target_pointer_width = "64")]
type Cells = Whole;
#[cfg(not(target_pointer_width = "64"))]
type Cells = Split<31>;

impl Counter {
    constructor! {
        /// A count of zero.
        pub fn new() -> Self {
            Self(Cells::new())
        }
    }

    /// Adds one.
    #[inline]
    pub fn increment(&self) {
        if ENABLED {
            self.0.increment();
        }
    }

    /// The count. It is wait-free, so an interrupt may call it in the middle of an increment.
    #[inline]
    pub fn get(&self) -> u64 {
        self.0.get()
    }
}

impl Default for Counter {
    fn default() -> Self {
        Self::new()
    }
}

#[cfg(target_pointer_width = "64")]
#[derive(Debug)]
#[repr(transparent)]
struct Whole(AtomicUsize);

#[cfg(target_pointer_width = "64")]
impl Whole {
    constructor! {
        fn new() -> Self {
            Self(AtomicUsize::new(0))
        }
    }

    #[inline]
    fn increment(&self) {
        self.0.store(self.0.load(Ordering::Relaxed).wrapping_add(1), Ordering::Relaxed);
    }

    #[inline]
    fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed) as u64
    }
}

/// A count in two words that overlap by a bit: bit `BITS` of `low` is bit 0 of `high`.
///
/// `high` follows `low`, so where the two copies of that bit differ a carry is on its way, and the
/// reader adds it. That holds unless the count grows by 2^`BITS` between the reader's two loads.
#[cfg(any(loom, not(target_pointer_width = "64")))]
#[derive(Debug)]
#[cfg_attr(loom, derive(Default))]
#[repr(C)]
pub struct Split<const BITS: u32> {
    low: AtomicUsize,
    high: AtomicUsize,
}

#[cfg(any(loom, not(target_pointer_width = "64")))]
impl<const BITS: u32> Split<BITS> {
    const MASK: usize = (1 << BITS) - 1;

    constructor! {
        /// A count of zero.
        pub fn new() -> Self {
            Self { low: AtomicUsize::new(0), high: AtomicUsize::new(0) }
        }
    }

    /// Adds one.
    #[inline]
    pub fn increment(&self) {
        let low = self.low.load(Ordering::Relaxed).wrapping_add(1);
        self.low.store(low, Ordering::Relaxed);
        if low & Self::MASK == 0 {
            // Release: a reader that sees the carry sees the `low` that caused it.
            self.high.store(self.high.load(Ordering::Relaxed).wrapping_add(1), Ordering::Release);
        }
    }

    /// The count.
    pub fn get(&self) -> u64 {
        let high = self.high.load(Ordering::Acquire);
        let low = self.low.load(Ordering::Relaxed);
        let carry = (high ^ (low >> BITS)) & 1;
        (high as u64 + carry as u64) << BITS | (low & Self::MASK) as u64
    }
}
