//! The part of `std::sync::atomic` that the core uses.

use std::panic::Location;
use std::sync::LazyLock;

pub use loom::sync::atomic::Ordering;

static WEAKENED: LazyLock<Option<(String, u32)>> = LazyLock::new(|| {
    let place = std::env::var("OPSCOPE_WEAKEN").ok()?;
    let (file, line) = place.rsplit_once(':').expect("OPSCOPE_WEAKEN is FILE:LINE");
    Some((file.to_owned(), line.parse().expect("OPSCOPE_WEAKEN is FILE:LINE")))
});

#[track_caller]
fn weaken(order: Ordering) -> Ordering {
    let caller = Location::caller();
    match &*WEAKENED {
        Some((file, line)) if caller.line() == *line && caller.file().ends_with(file) => {
            Ordering::Relaxed
        }
        _ => order,
    }
}

/// A fence.
#[track_caller]
pub fn fence(order: Ordering) {
    if weaken(order) != Ordering::Relaxed {
        loom::sync::atomic::fence(order);
    }
}

macro_rules! atomic {
    ($name:ident, $type:ty) => {
        /// An atomic integer.
        #[derive(Debug, Default)]
        pub struct $name(loom::sync::atomic::$name);

        impl $name {
            /// One that holds `value`.
            pub fn new(value: $type) -> Self {
                Self(loom::sync::atomic::$name::new(value))
            }

            /// Its value.
            #[track_caller]
            pub fn load(&self, order: Ordering) -> $type {
                self.0.load(weaken(order))
            }

            /// Sets its value.
            #[track_caller]
            pub fn store(&self, value: $type, order: Ordering) {
                self.0.store(value, weaken(order));
            }

            /// Sets its value, and returns the one before.
            #[track_caller]
            pub fn swap(&self, value: $type, order: Ordering) -> $type {
                self.0.swap(value, weaken(order))
            }

            /// Sets the bits of `mask`, and returns the value before.
            #[track_caller]
            pub fn fetch_or(&self, mask: $type, order: Ordering) -> $type {
                self.0.fetch_or(mask, weaken(order))
            }

            /// Keeps only the bits of `mask`, and returns the value before.
            #[track_caller]
            pub fn fetch_and(&self, mask: $type, order: Ordering) -> $type {
                self.0.fetch_and(mask, weaken(order))
            }

            /// Sets its value to `new` if that is `old`.
            #[track_caller]
            pub fn compare_exchange(
                &self,
                old: $type,
                new: $type,
                success: Ordering,
                failure: Ordering,
            ) -> Result<$type, $type> {
                self.0.compare_exchange(old, new, weaken(success), weaken(failure))
            }
        }
    };
}

atomic!(AtomicU32, u32);
atomic!(AtomicUsize, usize);
