//! The command's allocator for Lua's small blocks.
//!
//! Once a process has a second thread, such as the sampler, glibc's `malloc` takes a lock, which
//! slows a script that allocates much by a sixth. This is the same algorithm for one thread alone,
//! so allocation costs about what it does under `lua`, recorded or not.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

use dlmalloc::Dlmalloc;
use mlua_sys::{lua_State, lua_setallocf};

/// Larger blocks are rare enough for a lock, and the system can grow them without a copy.
const LARGEST: usize = 1024;
/// The addresses that the pool reserves. Its blocks are told from the system's by their address.
const RESERVED: usize = 1 << if usize::BITS == 64 { 36 } else { 28 };

thread_local! {
    /// The pool that this thread owns.
    static OWN: Cell<*const Pool> = const { Cell::new(ptr::null()) };
}

/// A C module may take the allocator to other threads, where it never touches `heap`.
struct Pool {
    start: usize,
    heap: *mut Dlmalloc<Region>,
    /// The blocks that other threads have freed, each with the next in its first word.
    returned: AtomicPtr<c_void>,
}

/// Hands out the reserved addresses from the bottom up.
struct Region {
    start: *mut u8,
    used: Cell<usize>,
}

// SAFETY: it only points to memory that nothing else has.
unsafe impl Send for Region {}

// SAFETY: `alloc` gives memory that is mapped and not in use, and nothing is moved.
unsafe impl dlmalloc::Allocator for Region {
    fn alloc(&self, size: usize) -> (*mut u8, usize, u32) {
        if size > RESERVED - self.used.get() {
            return (ptr::null_mut(), 0, 0);
        }
        (self.start.wrapping_add(self.used.replace(self.used.get() + size)), size, 0)
    }

    fn remap(&self, _: *mut u8, _: usize, _: usize, _: bool) -> *mut u8 {
        ptr::null_mut()
    }

    fn free_part(&self, start: *mut u8, old_size: usize, new_size: usize) -> bool {
        let is_top = start.wrapping_add(old_size) == self.start.wrapping_add(self.used.get());
        if is_top {
            let (tail, size) = (start.wrapping_add(new_size), old_size - new_size);
            self.used.set(self.used.get() - size);
            // SAFETY: these pages are the region's, and no longer in use.
            unsafe { libc::madvise(tail.cast(), size, libc::MADV_DONTNEED) };
        }
        is_top
    }

    fn free(&self, start: *mut u8, size: usize) -> bool {
        self.free_part(start, size, 0)
    }

    fn can_release_part(&self, _: u32) -> bool {
        true
    }

    fn allocates_zeros(&self) -> bool {
        false
    }

    fn page_size(&self) -> usize {
        1 << 16
    }
}

/// Makes `state`, which has the system's allocator, take its small blocks from this thread's pool.
///
/// # Safety
///
/// `state` is open, and this thread's.
pub(super) unsafe fn install(state: *mut lua_State) {
    if OWN.get().is_null() {
        OWN.set(reserve().map_or(ptr::null(), |pool| Box::leak(Box::new(pool))));
    }
    if !OWN.get().is_null() {
        // SAFETY: `allocate` passes on the blocks that the state has already.
        unsafe { lua_setallocf(state, allocate, OWN.get().cast_mut().cast()) };
    }
}

fn reserve() -> Option<Pool> {
    let is_unlimited = |resource| {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: the call writes only `limit`.
        unsafe {
            libc::getrlimit(resource, &mut limit) == 0 && limit.rlim_cur == libc::RLIM_INFINITY
        }
    };
    // Under a limit, reserved addresses would be taken from the script's share.
    if !is_unlimited(libc::RLIMIT_AS) || !is_unlimited(libc::RLIMIT_DATA) {
        return None;
    }
    let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANON);
    // SAFETY: it is a new mapping, at an address of the system's choice.
    let start =
        unsafe { libc::mmap(ptr::null_mut(), RESERVED, access, kind | libc::MAP_NORESERVE, -1, 0) };
    (start != libc::MAP_FAILED).then(|| {
        let heap = Dlmalloc::new_with_allocator(Region { start: start.cast(), used: Cell::new(0) });
        Pool {
            start: start.addr(),
            heap: Box::leak(Box::new(heap)),
            returned: AtomicPtr::default(),
        }
    })
}

impl Pool {
    fn has(&self, block: *mut c_void) -> bool {
        block.addr().wrapping_sub(self.start) < RESERVED
    }

    #[inline]
    unsafe fn take(&self, size: usize) -> *mut c_void {
        // SAFETY: only the owner reaches the heap, and never from inside itself.
        unsafe {
            if size <= LARGEST && ptr::eq(OWN.get(), self) {
                if !self.returned.load(Ordering::Relaxed).is_null() {
                    self.take_back();
                }
                let block = (*self.heap).c_malloc(size);
                if !block.is_null() {
                    return block.cast();
                }
            }
            libc::malloc(size)
        }
    }

    #[cold]
    unsafe fn take_back(&self) {
        let mut block = self.returned.swap(ptr::null_mut(), Ordering::Acquire);
        while !block.is_null() {
            // SAFETY: the caller owns the heap, and `give` linked these blocks of it.
            unsafe {
                let next = *block.cast();
                (*self.heap).c_free(std::mem::replace(&mut block, next).cast());
            }
        }
    }

    #[inline]
    unsafe fn give(&self, block: *mut c_void) {
        if ptr::eq(OWN.get(), self) {
            // SAFETY: the block is the heap's, which this thread owns.
            return unsafe { (*self.heap).c_free(block.cast()) };
        }
        self.returned.update(Ordering::Release, Ordering::Relaxed, |next| {
            // SAFETY: the block is free, and every block has room for a pointer.
            unsafe { *block.cast() = next };
            block
        });
    }
}

unsafe extern "C" fn allocate(
    pool: *mut c_void,
    block: *mut c_void,
    old_size: usize,
    size: usize,
) -> *mut c_void {
    // SAFETY: `install` passed a pool that is never freed, and the caller a block of `old_size`
    // bytes, if any, which is either the pool's or the system's.
    unsafe {
        let pool = &*pool.cast::<Pool>();
        if block.is_null() {
            return if size == 0 { block } else { pool.take(size) };
        }
        if !pool.has(block) {
            if size > 0 {
                return libc::realloc(block, size);
            }
            libc::free(block);
        } else if size > 0 {
            let new = pool.take(size);
            if !new.is_null() {
                ptr::copy_nonoverlapping(block.cast::<u8>(), new.cast(), old_size.min(size));
                pool.give(block);
            }
            return new;
        } else {
            pool.give(block);
        }
        ptr::null_mut()
    }
}

#[test]
fn other_threads_can_use_the_allocator_and_free_the_pools_blocks() {
    let pool = Box::leak(Box::new(reserve().unwrap()));
    OWN.set(pool);
    let data = ptr::from_ref(pool).expose_provenance();
    let resize = move |block: usize, old_size, size| {
        let (data, block) = (data as *mut c_void, block as *mut c_void);
        // SAFETY: each block below is passed with its size, and once.
        unsafe { allocate(data, block, old_size, size) as usize }
    };
    let [first, second] = [resize(0, 0, 100), resize(0, 0, 100)];
    // SAFETY: the block has room.
    unsafe { *(second as *mut u64) = 7 };
    let elsewhere = std::thread::spawn(move || (resize(first, 100, 0), resize(second, 100, 200)));
    let (freed, moved) = elsewhere.join().unwrap();
    // SAFETY: as above.
    assert_eq!((freed, unsafe { *(moved as *const u64) }), (0, 7));
    assert!(pool.has(first as _) && !pool.has(moved as _));
    assert_eq!(resize(0, 0, 100), first);
    assert_eq!(resize(moved, 200, 0), 0);
}
