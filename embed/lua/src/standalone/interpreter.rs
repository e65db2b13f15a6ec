//! Runs a command line in a Lua state. No frame under `protected_main` may own a destructor.

use std::ffi::{CStr, c_int};
use std::io::{self, IsTerminal};
use std::ptr;

use mlua_sys::*;

use super::command_line::{CommandLine, Step};
use super::streams::{complain, print};
use super::{interrupt, repl};

const VERSION: &CStr = c"Lua 5.4.9  Copyright (C) 1994-2026 Lua.org, PUC-Rio\n";

/// The outermost frame of every script. It is a static so that it has one address.
static OUTERMOST: lua_CFunction = protected_main;

/// The main thread of a live state, inside a protected call with free stack slots.
#[derive(Clone, Copy)]
pub(super) struct Interpreter(pub(super) *mut lua_State);

/// A chunk failed, and left its message on the stack.
pub(super) struct Failed;

/// Returns whether all went well.
pub(super) fn run(command_line: &CommandLine) -> bool {
    let program = Some(&*command_line.program);
    // SAFETY: the state is used only if it was made, and `command_line` outlives the call.
    unsafe {
        let state = luaL_newstate();
        if state.is_null() {
            complain(program, c"cannot create state: not enough memory");
            return false;
        }
        #[cfg(feature = "hooks")]
        crate::state::hide_function(state, OUTERMOST);
        lua_gc(state, LUA_GCSTOP);
        lua_pushcfunction(state, OUTERMOST);
        lua_pushlightuserdata(state, ptr::from_ref(command_line).cast_mut().cast());
        let succeeded = checked(lua_pcall(state, 1, 0, 0)).is_ok();
        if !succeeded {
            Interpreter(state).report(program);
        }
        lua_close(state);
        succeeded
    }
}

unsafe extern "C-unwind" fn protected_main(state: *mut lua_State) -> c_int {
    // SAFETY: `run` passes its command line, and a failure leaves a message to raise.
    unsafe {
        let command_line = &*lua_touserdata(state, 1).cast::<CommandLine>();
        if Interpreter(state).run_all(command_line).is_err() {
            lua_error(state);
        }
    }
    0
}

impl Interpreter {
    fn run_all(self, command_line: &CommandLine) -> Result<(), Failed> {
        if command_line.version {
            print(VERSION);
        }
        self.prepare(command_line);
        for step in &command_line.steps {
            self.run_step(step)?;
        }
        if let Some(index) = command_line.script {
            self.as_main_script(|| self.load_file(command_line.script_path(index)))?;
            self.call(self.push_arguments(), 0)?;
        }
        if command_line.interactive {
            repl::run(self);
        } else if !command_line.has_work {
            if io::stdin().is_terminal() {
                print(VERSION);
                repl::run(self);
            } else if self
                .as_main_script(|| self.load_file(None))
                .and_then(|()| self.call(0, 0))
                .is_err()
            {
                // `lua` ends with success here, unlike `lua -`.
                self.report(Some(&*command_line.program));
            }
        }
        Ok(())
    }

    /// Opens the libraries, makes `arg` and starts the collector.
    fn prepare(self, command_line: &CommandLine) {
        let Self(state) = self;
        let zero = command_line.script.unwrap_or(0) as c_int;
        let count = command_line.words.len() as c_int;
        // SAFETY: see `Interpreter`; each value pushed is popped again.
        unsafe {
            if command_line.ignore_environment {
                lua_pushboolean(state, 1);
                lua_setfield(state, LUA_REGISTRYINDEX, c"LUA_NOENV".as_ptr());
            }
            luaL_openlibs(state);
            // This table's finalizer would unload the C modules, whose threads may still be running.
            lua_getfield(state, LUA_REGISTRYINDEX, c"_CLIBS".as_ptr());
            lua_pushnil(state);
            lua_setmetatable(state, -2);
            lua_pop(state, 1);
            if let Some([path, cpath]) = &command_line.search_paths {
                lua_getglobal(state, c"package".as_ptr());
                for (field, value) in [(c"path", path), (c"cpath", cpath)] {
                    lua_pushstring(state, value.as_ptr());
                    lua_setfield(state, -2, field.as_ptr());
                }
                lua_pop(state, 1);
            }
            lua_createtable(state, (count - zero - 1).max(0), zero + 1);
            for (index, word) in (lua_Integer::from(-zero)..).zip(&command_line.words) {
                lua_pushstring(state, word.as_ptr());
                lua_rawseti(state, -2, index);
            }
            lua_setglobal(state, c"arg".as_ptr());
            lua_gc(state, LUA_GCRESTART);
            lua_gc(state, LUA_GCGEN, 0, 0);
        }
    }

    fn run_step(self, step: &Step) -> Result<(), Failed> {
        let Self(state) = self;
        match step {
            Step::Code(text) => {
                self.as_main_script(|| self.load(text.to_bytes(), c"=(command line)"))?;
                self.call(0, 0)
            }
            Step::InitCode { text, name } => {
                self.load(text.to_bytes(), name).and_then(|()| self.call(0, 0))
            }
            Step::InitFile(path) => self.load_file(Some(path)).and_then(|()| self.call(0, 0)),
            // SAFETY: see `Interpreter`; the call leaves the one value that the global takes.
            Step::Require { global, module } => unsafe {
                lua_getglobal(state, c"require".as_ptr());
                lua_pushstring(state, module.as_ptr());
                self.call(1, 1).map(|()| lua_setglobal(state, global.as_ptr()))
            },
            Step::Warnings => {
                // SAFETY: see `Interpreter`.
                unsafe { lua_warning(state, c"@on".as_ptr(), 0) };
                Ok(())
            }
        }
    }

    /// Pushes the script's arguments from `arg`, which earlier steps may have changed.
    fn push_arguments(self) -> c_int {
        let Self(state) = self;
        // SAFETY: see `Interpreter`; the stack is grown before it is filled.
        unsafe {
            if lua_getglobal(state, c"arg".as_ptr()) != LUA_TTABLE {
                luaL_error(state, c"'arg' is not a table".as_ptr());
            }
            let table = lua_gettop(state);
            let count = luaL_len(state, table).clamp(0, LUAI_MAXSTACK.into()) as c_int;
            luaL_checkstack(state, count + 3, c"too many arguments to script".as_ptr());
            for index in 1..=count {
                lua_rawgeti(state, table, index.into());
            }
            lua_remove(state, table);
            count
        }
    }

    /// Tells the profiler that `load` loads code which the user asked to run, and so is never data.
    pub(super) fn as_main_script<T>(self, load: impl FnOnce() -> T) -> T {
        #[cfg(feature = "hooks")]
        // SAFETY: see `Interpreter`; only `protected_main` is running.
        return unsafe { crate::state::as_main_script(self.0, load) };
        #[cfg(not(feature = "hooks"))]
        load()
    }

    /// Pushes the function that `text` compiles to.
    pub(super) fn load(self, text: &[u8], name: &CStr) -> Result<(), Failed> {
        // SAFETY: see `Interpreter`; the pointer and length come from one slice.
        checked(unsafe { luaL_loadbuffer(self.0, text.as_ptr().cast(), text.len(), name.as_ptr()) })
    }

    /// Pushes the function that a file, or standard input, compiles to.
    fn load_file(self, path: Option<&CStr>) -> Result<(), Failed> {
        // SAFETY: see `Interpreter`.
        checked(unsafe { luaL_loadfile(self.0, path.map_or(ptr::null(), CStr::as_ptr)) })
    }

    /// Calls the function under the top `arguments` values. SIGINT interrupts it, and an error
    /// gets a traceback.
    pub(super) fn call(self, arguments: c_int, results: c_int) -> Result<(), Failed> {
        let Self(state) = self;
        // SAFETY: see `Interpreter`; the state outlives the time in which SIGINT can reach it.
        unsafe {
            let handler = lua_gettop(state) - arguments;
            lua_pushcfunction(state, add_traceback);
            lua_insert(state, handler);
            let status =
                interrupt::interruptible(state, || lua_pcall(state, arguments, results, handler));
            lua_remove(state, handler);
            checked(status)
        }
    }

    /// Prints and pops the message of a failure.
    pub(super) fn report(self, program: Option<&CStr>) {
        // SAFETY: the message stays on the stack while it is borrowed.
        unsafe {
            let message = lua_tostring(self.0, -1);
            let fallback = c"(error message not a string)";
            complain(program, if message.is_null() { fallback } else { CStr::from_ptr(message) });
            lua_pop(self.0, 1);
        }
    }
}

unsafe extern "C-unwind" fn add_traceback(state: *mut lua_State) -> c_int {
    // SAFETY: Lua calls this with the error value, and with free stack slots.
    unsafe {
        if lua_isstring(state, 1) == 0 {
            let described = luaL_callmeta(state, 1, c"__tostring".as_ptr()) != 0;
            if described && lua_type(state, -1) == LUA_TSTRING {
                return 1;
            }
            lua_pushfstring(
                state,
                c"(error object is a %s value)".as_ptr(),
                luaL_typename(state, 1),
            );
        }
        luaL_traceback(state, state, lua_tostring(state, -1), 1);
    }
    1
}

fn checked(status: c_int) -> Result<(), Failed> {
    if status == LUA_OK { Ok(()) } else { Err(Failed) }
}
