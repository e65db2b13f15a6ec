//! Allocation that can fail. Rust's usual kind aborts the program, where Lua would raise an error.

use std::alloc::{self, Layout};

/// Like `Box::new`, but `None` if there is no memory.
pub(crate) fn try_box<T>(value: T) -> Option<Box<T>> {
    const { assert!(size_of::<T>() > 0) };
    // SAFETY: the layout is not empty. A block from the global allocator with the layout of `T` may
    // become a box once it holds a value.
    unsafe {
        let block = alloc::alloc(Layout::new::<T>()).cast::<T>();
        (!block.is_null()).then(|| {
            block.write(value);
            Box::from_raw(block)
        })
    }
}

/// Whether this many bytes can be allocated now, for work that has no fallible form.
pub(crate) fn has_room(bytes: usize) -> bool {
    let mut room = Vec::<u8>::new();
    let reserved = room.try_reserve_exact(bytes).is_ok();
    // The compiler would otherwise remove an allocation that nothing uses.
    std::hint::black_box(&mut room);
    reserved
}

/// An allocator for the tests, which refuses on demand.
#[cfg(test)]
pub(crate) mod exhaustion {
    use std::alloc::{GlobalAlloc, Layout, System};
    use std::cell::Cell;

    thread_local! {
        static EXHAUSTED: Cell<bool> = const { Cell::new(false) };
    }

    /// Does `work` while every allocation that Rust makes on this thread fails.
    pub(crate) fn without_memory<T>(work: impl FnOnce() -> T) -> T {
        EXHAUSTED.set(true);
        let result = work();
        EXHAUSTED.set(false);
        result
    }

    struct Refusing;

    #[global_allocator]
    static ALLOCATOR: Refusing = Refusing;

    // SAFETY: every block is the system allocator's, and null is a valid answer.
    unsafe impl GlobalAlloc for Refusing {
        unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
            // SAFETY: the caller's contract is the system allocator's too.
            if EXHAUSTED.get() { std::ptr::null_mut() } else { unsafe { System.alloc(layout) } }
        }

        unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
            // SAFETY: `alloc` took the block from the system allocator.
            unsafe { System.dealloc(block, layout) }
        }
    }
}
