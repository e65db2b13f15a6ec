//! Loops of one call each, in Rust and by way of `loops.c`.

use std::ffi::c_void;
use std::hint::black_box;
use std::ptr;

use opscope_lua::ffi;
use opscope_std::{
    Birth, Code, CodeSpace, Counts, Description, Event, Flag, Instruction, Sample, Vm,
};

use crate::host;

pub const INSTRUCTIONS: usize = 16;

/// What the loops work on.
pub struct Subject {
    pub space: CodeSpace,
    pub code: Code,
    pub counts: Counts,
    pub vm: Vm,
}

/// Makes so many calls.
pub type Loop = fn(&Subject, usize);

pub fn description() -> Description {
    let instructions = (0..INSTRUCTIONS as u32).map(|at| Instruction::new(at, 0)).collect();
    Description { name: Some(b"f".into()), instructions, ..Description::default() }
}

pub fn publish(it: &Subject, calls: usize) {
    let call = it.vm.call(&it.code);
    (0..calls).for_each(|i| call.publish(i % INSTRUCTIONS));
}

pub fn guard(it: &Subject, calls: usize) {
    (0..calls).for_each(|_| drop(it.vm.host_call()));
}

pub fn flag(it: &Subject, calls: usize) {
    const FLAG: Flag = Flag::new(17).expect("flags go up to 32");
    for _ in 0..calls / 2 {
        it.vm.set_flag(FLAG);
        it.vm.clear_flag(FLAG);
    }
}

pub fn label(it: &Subject, calls: usize) {
    const ROUTES: [&str; 4] = ["/", "/login", "/cart/items", "/users/:id/orders"];
    (0..calls).for_each(|i| drop(it.vm.scoped_label(black_box("route"), ROUTES[i % 4])));
}

pub fn count(it: &Subject, calls: usize) {
    let counters = &it.counts[..INSTRUCTIONS];
    (0..calls).for_each(|i| counters[i % INSTRUCTIONS].increment());
}

pub fn gc_event(it: &Subject, calls: usize) {
    for i in (0..calls as u64).step_by(2) {
        // Or the test of whether a trace is on would leave the loop.
        let (vm, address) = (black_box(&it.vm), 4096 + i % 4096 * 32);
        vm.trace(Event::Allocate { address, kind: 0, size: 56, birth: Birth::Nursery });
        vm.trace(Event::Free { address });
    }
}

pub fn register(it: &Subject, calls: usize) {
    (0..calls).for_each(|_| drop(it.space.register(description()).expect("there is room")));
}

pub fn create_vm(it: &Subject, calls: usize) {
    (0..calls).for_each(|_| drop(it.space.vm("vm")));
}

pub fn create_lua_state(_: &Subject, calls: usize) {
    // SAFETY: each state is new, and is not used again.
    (0..calls).for_each(|_| unsafe { ffi::lua_close(host::new_state()) });
}

/// `subject` in `loops.c`. A handle there is a pointer to the Rust value.
#[repr(C)]
struct Handles {
    space: *const c_void,
    vm: *const c_void,
    counters: *const c_void,
    start: Sample,
}

macro_rules! c_loops {
    ($($name:ident = $symbol:ident,)*) => {$(
        pub fn $name(it: &Subject, calls: usize) {
            unsafe extern "C" {
                fn $symbol(handles: &Handles, calls: usize);
            }
            let handles = Handles {
                space: ptr::from_ref(&it.space).cast(),
                vm: ptr::from_ref(&it.vm).cast(),
                counters: it.counts[..INSTRUCTIONS].as_ptr().cast(),
                start: it.code.sample(0),
            };
            // SAFETY: the handles are live, and there are as many counters as the loop uses.
            unsafe { $symbol(&handles, calls) }
        }
    )*};
}

c_loops! {
    c_publish = loop_publish,
    c_guard = loop_guard,
    c_flag = loop_flag,
    c_label = loop_label,
    c_count = loop_count,
    c_gc_event = loop_gc_event,
    c_register = loop_register,
    c_create_vm = loop_create_vm,
}
