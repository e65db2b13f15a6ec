//! tiny-vm on a Cortex-M0. It sends samples, flags, counts and GC events down the UART.

#![no_std]
#![no_main]

mod script;

use core::cell::{Cell, RefCell};

use cortex_m_rt::{entry, exception};
use firmware::clock::Clock;
use firmware::{exit, timer, uart};
use opscope_core::heap::{Deaths, Event, Tracer};
use opscope_core::link::{CodeTable, HeapEvents, Sender, Setup};
use opscope_core::ring::{Ring, Word};
use opscope_core::{Code, Counter, Flag, Place, Probe, Space, Ticker, Vm};
use tiny_vm::{Counting, Counts, Described, Error, Hooks, Host, Machine, Pair, Program};

use script::{FLAGS, FUNCTIONS};

const ROUNDS: u32 = 2000;
const BLOCKS: usize = FUNCTIONS.len();

#[cfg(not(feature = "every-sample"))]
type Ticks<'a> = opscope_core::link::Tallies<
    'a,
    CodeTable<'a, Described<'a>, BLOCKS, 48>,
    { tiny_vm::Op::COUNT },
>;
#[cfg(feature = "every-sample")]
type Ticks<'a> = opscope_core::link::Samples<'a, CodeTable<'a, Described<'a>, BLOCKS, 0>>;

static SPACE: Space = Space::new();
static PROBE: Probe = Probe::new();
static TICKS: Ring<[Word; 512]> = Ring::inline();
static EVENTS: Ring<[Word; 256]> = Ring::inline();
static COUNTERS: [[Counter; Counts::needed(9)]; BLOCKS] =
    [const { [const { Counter::new() }; _] }; _];
static SETUP: Setup = Setup {
    program: b"firmware",
    hz: timer::HZ,
    opcodes: tiny_vm::OPCODES.as_bytes(),
    flags: FLAGS,
};

#[exception]
fn SysTick() {
    if let Some(log) = TICKS.producer() {
        Ticker::new(&PROBE, log, false).log(PROBE.tick(&SPACE));
    }
    timer::jitter();
}

// The UART's is the only other interrupt that is unmasked.
#[exception]
unsafe fn DefaultHandler(_number: i16) {
    uart::interrupt();
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    exit(false)
}

struct Board {
    vm: Vm<'static>,
    codes: [Code; BLOCKS],
    tracer: RefCell<Tracer<'static>>,
    tracing: Cell<bool>,
    clock: Clock,
}

fn counts(function: usize) -> Counts<'static> {
    Counts { counting: Counting::Blocks, counters: &COUNTERS[function] }
}

impl Hooks for Board {
    fn vm(&self) -> &Vm<'_> {
        &self.vm
    }

    fn code(&self, function: usize) -> &Code {
        &self.codes[function]
    }

    fn counts(&self, function: usize) -> Counts<'_> {
        counts(function)
    }

    fn start_trace(&self) -> bool {
        let first = !self.tracing.replace(true);
        if first {
            self.trace(Event::Start { deaths: Deaths::Explicit, time: self.clock.now() });
        }
        first
    }

    fn trace(&self, event: Event<'_>) {
        self.tracer.borrow_mut().trace(&self.vm, &SPACE, event);
    }

    fn trace_time(&self) -> Option<u64> {
        Some(self.clock.now())
    }
}

impl Host for Board {
    const MAX_DEPTH: usize = 8;

    fn call(&self, _function: u8, phase: i32) -> Result<i32, Error> {
        [1, 2, 16].into_iter().filter_map(Flag::new).for_each(|flag| self.vm.clear_flag(flag));
        if let Some(flag) = Flag::new(phase as u32) {
            self.vm.set_flag(flag);
        }
        Ok(0)
    }
}

#[entry]
fn main() -> ! {
    exit(run().is_some())
}

fn run() -> Option<()> {
    uart::start();
    let mut sink = uart::write_later;
    let mut sender = Sender::<256>::new(&SETUP);
    let mut feeds = (
        Ticks::new(TICKS.consumer()?, CodeTable::new(SPACE.registrar()?)),
        HeapEvents::new(EVENTS.consumer()?, tiny_vm::KINDS),
    );
    let codes = core::array::from_fn(|number| {
        let (function, counts) = (&FUNCTIONS[number], counts(number));
        let block = Described { function, counts };
        feeds.0.code().register(Place::INDEXED, function.code.len(), block).expect("it fits")
    });
    let (tracer, tracing) = (RefCell::new(Tracer::new(EVENTS.producer()?)), Cell::new(false));
    let board = Board { vm: PROBE.vm()?, codes, tracer, tracing, clock: Clock::start() };
    let pairs: [Pair; 16] = Default::default();
    let machine = Machine::new(Program::new(&FUNCTIONS).ok()?, &pairs, &board);

    timer::start();
    for round in 0..ROUNDS {
        machine.run(0, 0).ok()?;
        // Between packets, the line is free for the firmware's own log.
        if sender.poll(board.clock.now(), &mut sink, &mut feeds) && round % 100 == 99 {
            sink(b"another 100 rounds\r\n");
        }
    }
    timer::stop();
    machine.end_trace();
    let end = board.clock.now();
    sender.finish();
    while !(sender.poll(end, &mut sink, &mut feeds) && uart::is_drained()) {}
    Some(())
}
