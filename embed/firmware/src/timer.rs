//! SysTick, at intervals that vary so that no periodic work locks step with it.

use core::sync::atomic::{AtomicU32, Ordering};

use crate::register::Register;

/// The mean rate.
pub const HZ: u32 = 1000;
const CYCLES: u32 = 16_000_000 / HZ;

const CONTROL: Register = Register(0xe000_e010);
const RELOAD: Register = Register(0xe000_e014);
const CURRENT: Register = Register(0xe000_e018);

/// Starts the interrupt.
pub fn start() {
    RELOAD.write(CYCLES);
    CURRENT.write(0);
    CONTROL.write(0b111);
}

/// Stops it.
pub fn stop() {
    CONTROL.write(0);
}

/// Draws a coming interval, from half a period to one and a half. The interrupt calls it.
#[inline(always)]
pub fn jitter() {
    static RANDOM: AtomicU32 = AtomicU32::new(0);
    let random = RANDOM.load(Ordering::Relaxed).wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
    RANDOM.store(random, Ordering::Relaxed);
    RELOAD.write(CYCLES / 2 + (((random >> 16) * CYCLES) >> 16));
}
