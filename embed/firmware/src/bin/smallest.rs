//! The smallest useful set-up: the slot, the flags and 64 opcodes, sent down the UART.
//!
//! Without its lines that end in `// opscope`, this is the program that its size is compared to.

#![no_std]
#![no_main]

use core::hint::black_box;

use cortex_m_rt::{entry, exception};
use firmware::clock::Clock;
use firmware::{exit, timer, uart};
use opscope_core::link::{Sender, Setup, Tallies}; // opscope
use opscope_core::ring::{Ring, Word}; // opscope
use opscope_core::{Flag, Place, Probe, Sample, Space, Ticker}; // opscope

static BYTECODE: [u8; 4] = [0, 63, 63, 63];

static SPACE: Space = Space::new(); // opscope
static PROBE: Probe = Probe::new(); // opscope
static TICKS: Ring<[Word; 32]> = Ring::inline(); // opscope
static SETUP: Setup = Setup { program: b"small", hz: timer::HZ, opcodes: NAMES, flags: b"" }; // opscope
const NAMES: &[u8] = include_bytes!("opcodes.txt"); // opscope

#[exception]
fn SysTick() {
    let Some(log) = TICKS.producer() else { return }; // opscope
    Ticker::new(&PROBE, log, false).log(PROBE.tick(&SPACE)); // opscope
    timer::jitter(); // opscope
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    unsafe extern "C" {
        /// Nothing defines this, so the program links only if nothing in it can panic.
        safe fn a_panic_path_is_left() -> !;
    }
    a_panic_path_is_left()
}

#[entry]
fn main() -> ! {
    exit(run().is_some())
}

fn run() -> Option<()> {
    uart::start();
    let clock = Clock::start();
    let code = SPACE.registrar()?.register(Place::INDEXED, BYTECODE.len()).ok()?; // opscope
    let opcode = |at: usize| BYTECODE.get(at - Sample::MIN_LOCATION).map(|&byte| byte.into()); // opscope
    let mut tallies = Tallies::<_, 64>::new(TICKS.consumer()?, opcode); // opscope
    let mut sender = Sender::<64>::new(&SETUP); // opscope
    let vm = PROBE.vm()?; // opscope
    timer::start();
    loop {
        let now = clock.now();
        if now < 300_000_000 {
            let _busy = vm.scoped_flag(Flag::new(17)?); // opscope
            let call = vm.call(&code); // opscope
            for (pc, opcode) in BYTECODE.iter().enumerate() {
                call.publish(pc); // opscope
                (0..20).for_each(|step| _ = black_box((pc, opcode, step)));
            }
        } else {
            timer::stop();
            sender.finish(); // opscope
        }
        let done = now >= 300_000_000;
        let done = sender.poll(now, &mut uart::write_now, &mut tallies) && done; // opscope
        if done {
            return Some(());
        }
    }
}
