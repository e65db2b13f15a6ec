//! Memory-mapped registers.

/// The address of a register of the chip.
#[derive(Clone, Copy)]
pub(crate) struct Register(pub(crate) usize);

impl Register {
    #[inline(always)]
    pub(crate) fn read(self) -> u32 {
        // SAFETY: this crate makes a `Register` only of an aligned address of a peripheral.
        unsafe { (self.0 as *const u32).read_volatile() }
    }

    #[inline(always)]
    pub(crate) fn write(self, value: u32) {
        // SAFETY: as above, and none of those peripherals can reach memory.
        unsafe { (self.0 as *mut u32).write_volatile(value) }
    }
}
