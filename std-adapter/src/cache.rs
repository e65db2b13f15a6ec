//! A hint to the processor's cache.

/// Asks for a line that will soon be written.
///
/// Taking a line back from the writer's CPU is slow, and a store that waits for one holds up all
/// later stores, and the next lock.
#[inline(always)]
pub(crate) fn prepare_to_write<T>(_address: *const T) {
    // SAFETY: a prefetch changes nothing, and faults at no address.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        let address = _address.addr();
        std::arch::asm!("prefetchw [{}]", in(reg) address, options(nostack, nomem, preserves_flags));
    }
}
