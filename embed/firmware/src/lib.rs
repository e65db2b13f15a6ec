//! The board: all that changes on another chip.

#![no_std]

pub mod clock;
mod register;
pub mod timer;
pub mod uart;

use cortex_m_semihosting::debug;

/// Ends the run under an emulator or a debugger.
pub fn exit(success: bool) -> ! {
    debug::exit(if success { debug::EXIT_SUCCESS } else { debug::EXIT_FAILURE });
    loop {
        cortex_m::asm::wfi();
    }
}
