//! What each Lua state has of the profiler: a VM, and the functions that it has loaded.
//!
//! The C hooks call the functions here, as `hooks/state.h` declares them.

use std::cell::{OnceCell, RefCell};
use std::ffi::{CStr, c_char, c_uint, c_void};
use std::sync::Arc;

use mlua_sys::lua_State;
use opscope_std::{
    Code, Counter, Counts, Describe, Description, Extent, Place, Profiler, Sample, Vm,
};
use slab::Slab;

use crate::chunk::{OPCODE_NAMES, Proto, Snapshot};
use crate::natives::Natives;
use crate::source::Sources;

// The hooks call opscope-c's functions, so it must be linked.
use opscope_c as _;

unsafe extern "C" {
    safe static opscope_lua_location_shift: c_uint;
    fn opscope_lua_state(state: *mut lua_State) -> *const c_void;
    fn opscope_lua_registered(state: *mut lua_State, proto: *mut c_void, registration: usize);
    fn opscope_lua_update_counting(state: *mut lua_State);
}

thread_local! {
    static PROFILER: RefCell<Option<Profiler>> = const { RefCell::new(None) };
}

/// Gives the Lua states that `make` creates on this thread to `profiler`, not to the global one.
pub fn with_profiler<T>(profiler: &Profiler, make: impl FnOnce() -> T) -> T {
    struct Restore(Option<Profiler>);
    impl Drop for Restore {
        fn drop(&mut self) {
            PROFILER.set(self.0.take());
        }
    }
    let _restore = Restore(PROFILER.replace(Some(profiler.clone())));
    make()
}

/// The VM of a Lua state, for a host to name it, set its flags or pause it.
///
/// # Safety
///
/// `state` is an open state or one of its threads. The result is used only while it stays open, and
/// only on the thread that runs it.
pub unsafe fn vm<'a>(state: *mut lua_State) -> &'a Vm {
    // SAFETY: an open state owns its `State`.
    unsafe { &(*opscope_lua_state(state).cast::<State>()).vm }
}

/// Makes the interpreter follow [`Vm::start_counting`] or [`Vm::stop_counting`], from the next
/// instruction of each running function on.
///
/// # Safety
///
/// `state` is an open state, or its running thread, and no other thread uses it.
pub unsafe fn update_counting(state: *mut lua_State) {
    // SAFETY: as the caller promises.
    unsafe { opscope_lua_update_counting(state) }
}

struct State {
    vm: Vm,
    /// By registration, less one.
    functions: RefCell<Slab<Function>>,
    sources: RefCell<Sources>,
    natives: RefCell<Natives<u32>>,
    collector: OnceCell<u32>,
    /// For functions that a full code space has refused: they run, and are unattributed.
    spare_counters: RefCell<Vec<Box<[Counter]>>>,
}

struct Function {
    code: Code,
    counts: Option<Counts>,
}

impl Describe for Snapshot {
    fn describe(&self, index: u32) -> Description {
        self.describe(index)
    }
}

#[unsafe(no_mangle)]
extern "C" fn opscope_lua_open(vm: &mut *const Vm) -> *mut State {
    let chosen = PROFILER.try_with(|profiler| profiler.borrow().clone()).ok().flatten();
    // A space of its own keeps one state's loading from disturbing another's ticks.
    let space = chosen.as_ref().unwrap_or(Profiler::global()).code_space(OPCODE_NAMES);
    let state = Box::into_raw(Box::new(State {
        vm: space.vm("lua"),
        functions: RefCell::default(),
        sources: RefCell::default(),
        natives: RefCell::default(),
        collector: OnceCell::new(),
        spare_counters: RefCell::default(),
    }));
    // SAFETY: it has just been allocated.
    *vm = unsafe { &raw const (*state).vm };
    state
}

#[unsafe(no_mangle)]
extern "C" fn opscope_lua_close(_: Box<State>) {}

#[unsafe(no_mangle)]
extern "C" fn opscope_lua_begin_source(state: &State) {
    state.sources.borrow_mut().begin();
}

#[unsafe(no_mangle)]
unsafe extern "C" fn opscope_lua_add_source(state: &State, text: *const u8, length: usize) {
    // SAFETY: a reader has just returned these bytes.
    state.sources.borrow_mut().add(unsafe { std::slice::from_raw_parts(text, length) });
}

/// Registers the functions of the chunk that `main` is the top of, unless that is null.
#[unsafe(no_mangle)]
unsafe extern "C" fn opscope_lua_end_source(
    state: &State,
    lua: *mut lua_State,
    main: *mut Proto,
    name: *const c_char,
) {
    let snapshot = state.sources.borrow_mut().end(|source| {
        // SAFETY: `lua_load` has just loaded `main` under this name.
        (!main.is_null())
            .then(|| unsafe { Snapshot::new(main, CStr::from_ptr(name).to_bytes(), source) })
    });
    let Some(snapshot) = snapshot.map(Arc::new) else { return };
    let mut functions = state.functions.borrow_mut();
    let register = |proto: *mut Proto, index| {
        // SAFETY: the walk gives loaded functions.
        let instructions = unsafe { &*proto }.code();
        let stride = size_of::<u32>() >> opscope_lua_location_shift;
        let start = (instructions.as_ptr().addr() >> opscope_lua_location_shift) + stride;
        let (place, length) = (Place::At(start), instructions.len() * stride);
        let extent = Extent { place, length, stride: stride as u32 };
        if let Ok(code) = state.vm.code_space().register_at(extent, snapshot.clone(), index) {
            let key = functions.insert(Function { code, counts: None });
            // SAFETY: as above; it sets only a field of the hooks' own.
            unsafe { opscope_lua_registered(lua, proto.cast(), key + 1) };
        }
    };
    // SAFETY: as above.
    unsafe { Proto::walk(main, register) };
}

#[unsafe(no_mangle)]
extern "C" fn opscope_lua_retire(state: &State, registration: usize) {
    state.functions.borrow_mut().try_remove(registration - 1);
}

#[unsafe(no_mangle)]
extern "C" fn opscope_lua_counters(
    state: &State,
    registration: usize,
    count: usize,
) -> *const Counter {
    if let Some(Function { code, counts }) =
        state.functions.borrow_mut().get_mut(registration.wrapping_sub(1))
    {
        return counts.get_or_insert_with(|| state.vm.counts(code, count)).as_ptr();
    }
    let counters = std::iter::repeat_with(Counter::new).take(count).collect();
    state.spare_counters.borrow_mut().push_mut(counters).as_ptr()
}

/// The frame of a C function, or [`Sample::IDLE`] for one that is no part of the program.
#[unsafe(no_mangle)]
unsafe extern "C" fn opscope_lua_native_frame(
    state: &State,
    lua: *mut lua_State,
    call: *mut c_void,
) -> Sample {
    let define = |name: &[u8]| state.vm.code_space().native(name);
    // SAFETY: a walk gives a C function's frame, at a point where the collector could run too.
    let id = unsafe { state.natives.borrow_mut().name(lua, call, define) };
    id.map_or(Sample::IDLE, |id| frame(opscope_std::State::Host, id))
}

#[unsafe(no_mangle)]
extern "C" fn opscope_lua_collector_frame(state: &State) -> Sample {
    let id = state.collector.get_or_init(|| state.vm.code_space().native("[gc]"));
    frame(opscope_std::State::Helper, *id)
}

fn frame(state: opscope_std::State, id: u32) -> Sample {
    Sample::from_word(id as usize).with_state(state)
}
