//! What `.ci/checks/codegen` compiles and measures: tiny-vm in a host that uses every hook.

#![no_std]

use core::cell::RefCell;

use opscope_core::heap::{Event, Tracer};
use opscope_core::ring::Producer;
use opscope_core::{Call, Code, Counter, Frames, Sample, Space, Vm};
use tiny_vm::{Counting, Counts, Error, Hooks, Host, Machine};

pub struct Profiled<'a> {
    vm: Vm<'a>,
    space: &'a Space,
    codes: [Code; 4],
    counting: Counting,
    counters: [&'a [Counter]; 4],
    walks: RefCell<Producer<'a>>,
    tracer: RefCell<Tracer<'a>>,
    clock: fn() -> u64,
    host_function: fn(u8, i32) -> Result<i32, Error>,
}

impl Hooks for Profiled<'_> {
    fn vm(&self) -> &Vm<'_> {
        &self.vm
    }

    fn code(&self, function: usize) -> &Code {
        &self.codes[function % 4]
    }

    fn walk(&self, frames: impl FnOnce(&mut Frames<'_>)) {
        self.vm.walk(self.space, &mut self.walks.borrow_mut(), frames);
    }

    fn counts(&self, function: usize) -> Counts<'_> {
        Counts { counting: self.counting, counters: self.counters[function % 4] }
    }

    fn start_trace(&self) -> bool {
        (self.clock)() == 0
    }

    fn trace(&self, event: Event<'_>) {
        self.tracer.borrow_mut().trace(&self.vm, self.space, event);
    }

    fn trace_time(&self) -> Option<u64> {
        Some((self.clock)())
    }
}

impl Host for Profiled<'_> {
    const MAX_DEPTH: usize = 100;

    fn call(&self, function: u8, argument: i32) -> Result<i32, Error> {
        (self.host_function)(function, argument)
    }
}

#[unsafe(no_mangle)]
pub fn run(machine: &Machine<Profiled>, function: u8, argument: i32) -> Result<i32, Error> {
    machine.run(function, argument)
}

#[unsafe(no_mangle)]
pub fn publish_index(call: &Call, pc: usize) {
    call.publish(pc);
}

#[unsafe(no_mangle)]
pub fn publish_sample(vm: &Vm, sample: Sample) {
    vm.publish(sample);
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {}
}
