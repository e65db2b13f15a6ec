//! The UART's transmitter, at 115,200 baud.

use core::sync::atomic::{AtomicBool, Ordering};

use opscope_core::ring::{Ring, Word};

use crate::register::Register;

const START: Register = Register(0x4000_2008);
const SENT: Register = Register(0x4000_211c);
const INTERRUPTS: Register = Register(0x4000_2304);
const ENABLE: Register = Register(0x4000_2500);
const PIN: Register = Register(0x4000_250c);
const DATA: Register = Register(0x4000_251c);
const BAUD: Register = Register(0x4000_2524);
const UNMASK: Register = Register(0xe000_e100);
const PEND: Register = Register(0xe000_e200);
const LINE: u32 = 1 << 2;

static BUSY: AtomicBool = AtomicBool::new(false);
/// What the line carries in 11 ms, which is longer than the main loop stays away.
static QUEUE: Ring<[Word; 128]> = Ring::inline();

/// Turns the transmitter on.
pub fn start() {
    PIN.write(24);
    BAUD.write(0x01d7_e000);
    ENABLE.write(4);
    START.write(1);
}

/// A sink that takes one byte if the transmitter is free. It is enough for a fast main loop.
pub fn write_now(bytes: &[u8]) -> usize {
    let Some(&byte) = bytes.first().filter(|_| is_free()) else { return 0 };
    BUSY.store(true, Ordering::Relaxed);
    DATA.write(byte.into());
    1
}

/// A sink that takes what fits in the queue, for [`interrupt`] to send while the VM runs.
pub fn write_later(bytes: &[u8]) -> usize {
    let Some(mut queue) = QUEUE.producer() else { return 0 };
    let taken = bytes.len().min(queue.free());
    let Some(mut grant) = queue.grant(taken) else { return 0 };
    bytes.iter().take(taken).for_each(|&byte| grant.put(byte.into()));
    grant.commit();
    INTERRUPTS.write(1 << 7);
    UNMASK.write(LINE);
    PEND.write(LINE);
    taken
}

/// Whether the queue is empty and its last byte has left.
pub fn is_drained() -> bool {
    QUEUE.producer().is_some_and(|mut queue| queue.free() == queue.capacity())
        && !BUSY.load(Ordering::Relaxed)
}

/// Sends the next byte of the queue. The UART's interrupt calls it.
pub fn interrupt() {
    if is_free()
        && let Some(mut queue) = QUEUE.consumer()
        && let Some(byte) = queue.read().next()
    {
        write_now(&[byte as u8]);
    }
}

fn is_free() -> bool {
    if SENT.read() != 0 {
        SENT.write(0);
        BUSY.store(false, Ordering::Relaxed);
    }
    !BUSY.load(Ordering::Relaxed)
}
