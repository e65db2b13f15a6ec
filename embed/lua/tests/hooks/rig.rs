//! A Lua state whose scripts can take a tick in each state of the VM.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ffi::{CStr, c_int, c_void};

use opscope_lua::ffi::{self, lua_State};
use opscope_report::Profile;
use opscope_std::{MemorySink, Options, Profiler, Recording};

pub const SAMPLES: Options = Options { by_hand: true, ..Options::DEFAULT };
pub const COUNTS: Options = Options { counts: true, ..SAMPLES };
pub const GC: Options = Options { gc: true, ..SAMPLES };

/// Scripts get these functions:
///
/// - `tick()` takes a tick in host code.
/// - `arm()` makes the next table constructor take a tick, in the interpreter.
/// - `arm_free()` makes the next free take a tick, in the collector.
/// - `start()` starts the recording, if [`Rig::idle`] made the rig.
pub struct Rig {
    pub lua: *mut lua_State,
    shared: Box<Shared>,
}

struct Shared {
    profiler: Profiler,
    options: Options,
    recording: RefCell<Option<(Recording, MemorySink)>>,
    on_table: Cell<bool>,
    on_free: Cell<bool>,
}

impl Shared {
    fn start(&self) {
        let sink = MemorySink::default();
        let recording = self.profiler.record(sink.clone(), self.options).unwrap();
        self.recording.replace(Some((recording, sink)));
    }

    fn tick(&self) {
        self.recording.borrow().as_ref().inspect(|(recording, _)| recording.tick());
    }
}

unsafe extern "C" fn allocate(
    data: *mut c_void,
    block: *mut c_void,
    old: usize,
    size: usize,
) -> *mut c_void {
    // SAFETY: the rig passed its `Shared`, and every block is from `realloc`.
    unsafe {
        let shared = &*data.cast::<Shared>();
        let is_table = block.is_null() && old == ffi::LUA_TTABLE as usize;
        if is_table && shared.on_table.take() || size == 0 && shared.on_free.take() {
            shared.tick();
        }
        if size == 0 {
            libc::free(block);
            return std::ptr::null_mut();
        }
        libc::realloc(block, size)
    }
}

macro_rules! script_function {
    ($lua:expr, $name:literal, $work:expr) => {{
        unsafe extern "C-unwind" fn function(lua: *mut lua_State) -> c_int {
            let mut data = std::ptr::null_mut();
            // SAFETY: the state is a rig's, whose allocator has its `Shared`.
            let shared = unsafe {
                ffi::lua_getallocf(lua, &mut data);
                &*data.cast::<Shared>()
            };
            let work: fn(&Shared) = $work;
            work(shared);
            0
        }
        ffi::lua_register($lua, $name.as_ptr(), function)
    }};
}

impl Rig {
    /// A state that is not being recorded yet.
    pub fn idle(options: Options) -> Self {
        let (recording, on_table, on_free) = Default::default();
        let shared =
            Box::new(Shared { profiler: Profiler::new(), options, recording, on_table, on_free });
        let data = std::ptr::from_ref(&*shared).cast_mut().cast();
        // SAFETY: `shared` outlives the state.
        let lua = opscope_lua::with_profiler(&shared.profiler, || unsafe {
            let lua = ffi::lua_newstate(allocate, data);
            ffi::luaL_openlibs(lua);
            script_function!(lua, c"tick", Shared::tick);
            script_function!(lua, c"start", Shared::start);
            script_function!(lua, c"arm", |shared| shared.on_table.set(true));
            script_function!(lua, c"arm_free", |shared| shared.on_free.set(true));
            lua
        });
        Self { lua, shared }
    }

    pub fn recording(options: Options) -> Self {
        let rig = Self::idle(options);
        rig.start();
        rig
    }

    pub fn start(&self) {
        self.shared.start();
    }

    pub fn tick(&self) {
        self.shared.tick();
    }

    /// Runs `script` as the file `test.lua`.
    #[track_caller]
    pub fn run(&self, script: &str) -> &Self {
        let (text, name) = (script.as_ptr().cast(), c"@test.lua".as_ptr());
        // SAFETY: the state is open, and the calls are protected.
        unsafe {
            let failed = ffi::luaL_loadbuffer(self.lua, text, script.len(), name) != ffi::LUA_OK
                || ffi::lua_pcall(self.lua, 0, 0, 0) != ffi::LUA_OK;
            assert!(!failed, "{:?}", CStr::from_ptr(ffi::lua_tostring(self.lua, -1)));
        }
        self
    }

    /// Stops the recording, and reads it.
    pub fn profile(&self) -> Profile {
        let (recording, sink) = self.shared.recording.take().unwrap();
        recording.stop().unwrap();
        let options = opscope_report::Options { heap: true, ..Default::default() };
        Profile::read(&sink.bytes()[..], &options).unwrap()
    }

    /// Closes the state, and then reads the recording.
    pub fn close(mut self) -> Profile {
        // SAFETY: the state is open, and is not used again.
        unsafe { ffi::lua_close(std::mem::take(&mut self.lua)) };
        self.profile()
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        if !self.lua.is_null() {
            // SAFETY: the state is open.
            unsafe { ffi::lua_close(self.lua) };
        }
    }
}

/// The profile of a whole run of `script`.
#[track_caller]
pub fn profile(options: Options, script: &str) -> Profile {
    let rig = Rig::recording(options);
    rig.run(script);
    rig.close()
}

/// The samples of each stack, as its names from the root down, joined by spaces.
pub fn stacks(profile: &Profile) -> BTreeMap<String, u64> {
    let mut stacks = BTreeMap::new();
    for (leaf, node) in profile.tree.iter().filter(|(_, node)| node.own.samples > 0) {
        let frames = profile.tree.stack(leaf);
        let mut names: Vec<_> = frames.map(|frame| &*profile.tables[frame.function].name).collect();
        names.reverse();
        *stacks.entry(names.join(" ")).or_default() += node.own.samples;
    }
    stacks
}
