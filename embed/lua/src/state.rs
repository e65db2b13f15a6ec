//! What each Lua state has of the profiler: a VM, and the functions that it has loaded.
//!
//! The C hooks call the functions here, as `hooks/state.h` declares them, and keep `errno` around
//! those calls. None of the functions lets a panic out or aborts when memory runs out.

use std::cell::{Cell, OnceCell, RefCell};
use std::ffi::{CStr, c_char, c_uint, c_void};
use std::{mem, ptr, slice};

use mlua_sys::{lua_State, lua_getstack};
use opscope_c::contain;
use opscope_std::{Code, Counter, Counts, Extent, Place, Profiler, Sample, Vm};

use crate::chunk::{self, FORM, Load, OPCODE_NAMES, Proto};
use crate::memory::try_box;
use crate::natives::Natives;

/// The most room for packing that a state keeps from one load to the next.
const KEPT_BYTES: usize = 1024;

unsafe extern "C" {
    safe static opscope_lua_location_shift: c_uint;
    fn opscope_lua_state(state: *mut lua_State) -> *const c_void;
    fn opscope_lua_registered(state: *mut lua_State, proto: *mut c_void, function: *mut c_void);
    fn opscope_lua_update_counting(state: *mut lua_State);
}

thread_local! {
    /// The argument of the innermost [`with_profiler`], or null. It has no destructor, since the C
    /// library aborts if it has no memory to register one.
    static PROFILER: Cell<*const Profiler> = const { Cell::new(ptr::null()) };
}

/// Gives the Lua states that `make` creates on this thread to `profiler`, not to the global one.
pub fn with_profiler<T>(profiler: &Profiler, make: impl FnOnce() -> T) -> T {
    struct Restore(*const Profiler);
    impl Drop for Restore {
        fn drop(&mut self) {
            PROFILER.set(self.0);
        }
    }
    let _restore = Restore(PROFILER.replace(profiler));
    make()
}

/// The VM of a Lua state, for a host to name it, set its flags or pause it.
///
/// # Safety
///
/// `state` is an open state or one of its threads. The result is used only while it stays open, and
/// only on the thread that runs it.
pub unsafe fn vm<'a>(state: *mut lua_State) -> &'a Vm {
    // SAFETY: the caller's promise is the one that `State::of` needs.
    unsafe { &State::of(state).vm }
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

/// Leaves the C function `function` out of stacks, as no part of the program.
///
/// # Safety
///
/// `state` is an open state, and no other thread uses it.
#[cfg(unix)]
pub(crate) unsafe fn hide_function(state: *mut lua_State, function: mlua_sys::lua_CFunction) {
    // SAFETY: the caller's promise is the one that `State::of` needs.
    unsafe { State::of(state) }.natives.borrow_mut().hide(function);
}

/// Runs `load`, and takes the chunk that the running C function loads in it for the main script.
///
/// # Safety
///
/// `state` is an open state that runs only that function, and no other thread uses it.
#[cfg(unix)]
pub(crate) unsafe fn as_main_script<T>(state: *mut lua_State, load: impl FnOnce() -> T) -> T {
    // SAFETY: the caller's promise is the one that `State::of` needs.
    let expects_main_script = &unsafe { State::of(state) }.expects_main_script;
    expects_main_script.set(true);
    let result = load();
    expects_main_script.set(false);
    result
}

struct State {
    vm: Vm,
    /// An empty buffer to pack the next chunk in.
    buffer: Cell<Vec<u8>>,
    /// Whether [`as_main_script`] is in progress.
    expects_main_script: Cell<bool>,
    natives: RefCell<Natives<u32>>,
    collector: OnceCell<u32>,
}

/// What the profiler keeps for a Lua function. Its `Proto` owns it.
#[derive(Default)]
struct Function {
    /// `None` if the code space or the memory had no room, so that its samples are unattributed.
    code: Option<Code>,
    counts: Option<Counts>,
    /// While the VM counts, a function that the recording lacks still needs counters to add to.
    spare_counters: Vec<Counter>,
}

impl State {
    /// # Safety
    ///
    /// `lua` is an open state or one of its threads. The result is used only while it stays open,
    /// and only on the thread that runs it.
    unsafe fn of<'a>(lua: *mut lua_State) -> &'a Self {
        // SAFETY: an open state owns its `State`.
        unsafe { &*opscope_lua_state(lua).cast() }
    }

    /// Registers each function of a chunk that has just been loaded, as far as there is room.
    ///
    /// # Safety
    ///
    /// `load` is as its fields say, and its state is this one.
    unsafe fn register(&self, load: &Load) {
        let space = self.vm.code_space();
        let mut buffer = self.buffer.take();
        // SAFETY: the caller vouches for `load`.
        let packed = unsafe { chunk::pack(&mut buffer, load) };
        let stored = packed.ok().map(|()| space.store(&FORM, &buffer, load.text));
        if buffer.capacity() <= KEPT_BYTES {
            buffer.clear();
            self.buffer.set(buffer);
        }
        let register = |proto: &Proto, index| {
            let code = space.register_stored(extent(proto), stored.as_ref()?, index).ok()?;
            try_box(Function { code: Some(code), ..Function::default() })
        };
        // SAFETY: the chunk is fully loaded, and the C function sets only the hooks' own fields.
        // The `Proto` owns the box until `opscope_lua_retire`.
        unsafe {
            Proto::walk(Proto::on_top(load.state), |proto, index| {
                let function = register(&*proto, index).map_or(ptr::null_mut(), Box::into_raw);
                opscope_lua_registered(load.state, proto.cast(), function.cast());
            });
        }
    }
}

/// The locations that a function publishes: for each instruction, the pc just after it.
fn extent(proto: &Proto) -> Extent {
    let instructions = proto.code();
    let stride = size_of::<u32>() >> opscope_lua_location_shift;
    let start = (instructions.as_ptr().addr() >> opscope_lua_location_shift) + stride;
    Extent { place: Place::At(start), length: instructions.len() * stride, stride: stride as u32 }
}

/// Returns null if there is no memory.
#[unsafe(no_mangle)]
extern "C" fn opscope_lua_open(vm: &mut *const Vm) -> *mut State {
    let state = contain(|| {
        // SAFETY: `with_profiler` borrows the profiler for as long as the pointer is set.
        let profiler = unsafe { PROFILER.get().as_ref() }.unwrap_or_else(|| Profiler::global());
        try_box(State {
            // A space of its own keeps one state's loading from disturbing another's ticks.
            vm: profiler.code_space(OPCODE_NAMES).vm("lua"),
            buffer: Cell::default(),
            expects_main_script: Cell::new(false),
            natives: RefCell::default(),
            collector: OnceCell::new(),
        })
    });
    let Some(state) = state.map(Box::into_raw) else { return ptr::null_mut() };
    // SAFETY: it has just been allocated.
    *vm = unsafe { &raw const (*state).vm };
    state
}

#[unsafe(no_mangle)]
extern "C" fn opscope_lua_close(state: Box<State>) {
    contain(|| drop(state));
}

/// Registers the chunk whose main function `lua_load` has just pushed. `text` may be null.
#[unsafe(no_mangle)]
unsafe extern "C" fn opscope_lua_loaded(
    state: &State,
    lua: *mut lua_State,
    name: *const c_char,
    text: *const u8,
    length: usize,
) {
    // SAFETY: `hook_load` passes the thread and name of its `lua_load`, and the text that it kept.
    // All zeros is a valid `lua_Debug`.
    contain(|| unsafe {
        // A finalizer that runs in the meantime may load a chunk too, but from a deeper frame.
        let is_main_script =
            state.expects_main_script.get() && lua_getstack(lua, 1, &mut mem::zeroed()) == 0;
        let text = (!text.is_null()).then(|| slice::from_raw_parts(text, length));
        state.register(&Load { state: lua, name: CStr::from_ptr(name), text, is_main_script });
    });
}

#[unsafe(no_mangle)]
extern "C" fn opscope_lua_retire(function: Box<Function>) {
    contain(|| drop(function));
}

/// `os.execute` or `io.popen` starts a program, which the recording will lack.
#[unsafe(no_mangle)]
extern "C" fn opscope_lua_started_program(state: &State) {
    state.vm.code_space().count_unrecorded_child();
}

/// The `count` counters of a function, or null if there is no memory for them.
#[unsafe(no_mangle)]
extern "C" fn opscope_lua_counters(
    state: &State,
    function: &mut Option<Box<Function>>,
    count: usize,
) -> *const Counter {
    let counters = contain(|| {
        if function.is_none() {
            *function = try_box(Function::default());
        }
        let Function { code, counts, spare_counters } = function.as_deref_mut()?;
        *counts = counts.take().or_else(|| state.vm.try_counts(code.as_ref()?, count));
        if let Some(counts) = counts {
            return Some(counts.as_ptr());
        }
        spare_counters.try_reserve_exact(count.saturating_sub(spare_counters.len())).ok()?;
        spare_counters.resize_with(count, Counter::new);
        Some(spare_counters.as_ptr())
    });
    counters.unwrap_or_default()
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
    let id = contain(|| unsafe { state.natives.borrow_mut().name(lua, call, define) });
    frame(opscope_std::State::Host, id)
}

#[unsafe(no_mangle)]
extern "C" fn opscope_lua_collector_frame(state: &State) -> Sample {
    let id =
        contain(|| Some(*state.collector.get_or_init(|| state.vm.code_space().native("[gc]"))));
    frame(opscope_std::State::Helper, id)
}

fn frame(state: opscope_std::State, id: Option<u32>) -> Sample {
    id.map_or(Sample::IDLE, |id| Sample::from_word(id as usize).with_state(state))
}
