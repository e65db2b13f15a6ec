//! The atomics that every protocol here is built on. The loom models swap them for loom's.

#[cfg(loom)]
pub(crate) use loom::sync::atomic::{AtomicU32, AtomicUsize, Ordering, fence};
#[cfg(not(loom))]
pub(crate) use portable_atomic::{AtomicU32, AtomicUsize, Ordering, fence};

/// Defines a `const fn`, except under loom, whose atomics have no constant constructors.
macro_rules! constructor {
    ($(#[$meta:meta])* $vis:vis fn $($rest:tt)*) => {
        #[cfg(not(loom))]
        $(#[$meta])* $vis const fn $($rest)*
        #[cfg(loom)]
        $(#[$meta])* $vis fn $($rest)*
    };
}
pub(crate) use constructor;

/// A role that one owner at a time may hold, such as a ring's producer.
#[derive(Debug)]
#[repr(transparent)]
pub(crate) struct Role(AtomicUsize);

impl Role {
    constructor! {
        pub(crate) fn new() -> Self {
            Self(AtomicUsize::new(0))
        }
    }

    /// Takes the role if it is free. Acquire: the new owner sees all that the last one did.
    pub(crate) fn claim(&self) -> Option<Claim<'_>> {
        #[cfg(target_has_atomic = "ptr")]
        let taken = self.0.swap(1, Ordering::Acquire);
        // Without a swap, an interrupt that claims between these two lines gets the role as well.
        // That could garble a profile, but never memory.
        #[cfg(not(target_has_atomic = "ptr"))]
        let taken = self.0.load(Ordering::Acquire);
        #[cfg(not(target_has_atomic = "ptr"))]
        self.0.store(1, Ordering::Relaxed);
        (taken == 0).then(|| Claim(self))
    }

    /// Takes the role whoever has it.
    pub(crate) fn seize(&self) -> Claim<'_> {
        Claim(self)
    }
}

/// Holds a [`Role`] until it is dropped.
#[derive(Debug)]
pub(crate) struct Claim<'a>(&'a Role);

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.0.0.store(0, Ordering::Release);
    }
}
