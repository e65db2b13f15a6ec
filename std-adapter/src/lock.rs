//! The lock around a profiler's registry, which a `fork` never finds held.
//!
//! A child has none of its parent's other threads, so a lock that one of them held would stay held
//! for ever. All registries therefore share one mutex, which `fork` takes first. It is held for a
//! few pointer moves at a time, and never by the tick.

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

static MUTEX: Mutex<()> = Mutex::new(());
static FORKS: AtomicU32 = AtomicU32::new(0);

/// A number that differs between a process and its forked child.
#[inline]
pub(crate) fn forks() -> u32 {
    FORKS.load(Ordering::Relaxed)
}

/// Locks `mutex`, whatever became of the last holder: a profiler must not spread a panic.
pub(crate) fn hold<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A value under the shared mutex. Nothing that locks may be called or dropped while it is held.
pub(crate) struct Locked<T>(UnsafeCell<T>);

// SAFETY: the value is reached only through a `Guard`, and one guard exists at a time.
unsafe impl<T: Send> Sync for Locked<T> {}

impl<T> Locked<T> {
    pub(crate) const fn new(value: T) -> Self {
        Self(UnsafeCell::new(value))
    }

    pub(crate) fn lock(&self) -> Guard<'_, T> {
        #[cfg(unix)]
        watch_forks();
        let _mutex = hold(&MUTEX);
        // SAFETY: the mutex is held for as long as this reference lives.
        Guard { value: unsafe { &mut *self.0.get() }, _mutex }
    }
}

pub(crate) struct Guard<'a, T> {
    value: &'a mut T,
    _mutex: MutexGuard<'static, ()>,
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.value
    }
}

impl<T> DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        self.value
    }
}

#[cfg(unix)]
fn watch_forks() {
    use std::cell::Cell;
    use std::mem::ManuallyDrop;

    thread_local! {
        // Without a destructor it stays usable while the thread exits.
        static HELD: Cell<Option<ManuallyDrop<MutexGuard<'static, ()>>>> = const { Cell::new(None) };
    }

    extern "C" fn before() {
        HELD.set(Some(ManuallyDrop::new(hold(&MUTEX))));
    }

    extern "C" fn in_parent() {
        drop(HELD.take().map(ManuallyDrop::into_inner));
    }

    extern "C" fn in_child() {
        FORKS.fetch_add(1, Ordering::Relaxed);
        in_parent();
    }

    static ONCE: std::sync::Once = std::sync::Once::new();
    ONCE.call_once(|| {
        // SAFETY: the handlers live as long as the program, and do not unwind.
        unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
    });
}
