//! The recording's clock, from TIMER0 at 1 MHz.

use core::cell::Cell;

use crate::register::Register;

const START: Register = Register(0x4000_8000);
const CAPTURE: Register = Register(0x4000_8040);
const BIT_MODE: Register = Register(0x4000_8508);
const PRESCALER: Register = Register(0x4000_8510);
const CAPTURED: Register = Register(0x4000_8540);

/// Microseconds, carried past the 32 bits of the hardware. Read it at least once an hour.
#[derive(Debug)]
pub struct Clock(Cell<u64>);

impl Clock {
    /// Starts at 0.
    pub fn start() -> Self {
        BIT_MODE.write(3);
        PRESCALER.write(4);
        START.write(1);
        Self(Cell::new(0))
    }

    /// The nanoseconds since the start.
    pub fn now(&self) -> u64 {
        CAPTURE.write(1);
        self.0.update(|then| then + u64::from(CAPTURED.read().wrapping_sub(then as u32)));
        self.0.get() * 1000
    }
}
