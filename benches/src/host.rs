//! Small hosts for Lua, for the runs that `opscope lua` has no options for: with ticks by hand,
//! for a fixed time, with a clock or `fork` for the script, or with the recorder in the same process.

use std::ffi::{CStr, CString, OsString, c_int};
use std::path::PathBuf;
use std::process::{self, ExitCode};
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Context, Result, bail, ensure};
use opscope_lua::ffi::{self, lua_State};
use opscope_lua::standalone::CommandLine;
use opscope_std::{Options, Profiler, Recording};

/// The least time between ticks by hand. The VM still answers most of them with a walk each.
const TICK_SPACING: Duration = Duration::from_nanos(700);

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(short)]
    output: PathBuf,
    #[arg(long)]
    counts: bool,
    /// Take this many ticks by hand, and then end the process
    #[arg(long)]
    ticks: Option<u64>,
    /// The rate that goes with --seconds
    #[arg(long, default_value_t = 10_000)]
    hz: u32,
    /// Sample for this long, and then end the process
    #[arg(long, conflicts_with = "ticks")]
    seconds: Option<f64>,
    script: CString,
    arguments: Vec<CString>,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let &Arguments { counts, ticks, seconds, .. } = arguments;
    let hz = seconds.map(|_| arguments.hz);
    let options = Options { hz, counts, by_hand: ticks.is_some(), ..Options::default() };
    let recording = Profiler::global().record_to_file(&arguments.output, options)?;
    let state = new_state();
    thread::scope(|scope| {
        let recording = &recording;
        ticks.map(|ticks| scope.spawn(move || tick_and_exit(recording, ticks)));
        seconds.map(|seconds| scope.spawn(move || wait_and_exit(recording, seconds)));
        // SAFETY: the state is new, and is not used again.
        if let Err(error) = unsafe { run_script(state, &arguments.script, &arguments.arguments) } {
            // The thread that ticks would hold the scope open, and then report success.
            eprintln!("{error}");
            process::exit(1);
        }
    });
    Ok(recording.stop()?)
}

#[derive(clap::Args)]
pub struct FromEnv {
    #[arg(short)]
    output: PathBuf,
    /// A script and its arguments
    words: Vec<OsString>,
}

/// Runs a script as a program does that embeds Lua and calls `from_env`.
pub fn from_env(arguments: &FromEnv) -> Result<()> {
    // SAFETY: the process has no other thread yet.
    unsafe { env::set_var("OPSCOPE", &arguments.output) };
    let recording = opscope_lua::from_env()?.context("nothing is being recorded")?;
    let words = ["lua".into()].into_iter().chain(arguments.words.iter().cloned());
    ensure!(CommandLine::parse(words)?.run() == ExitCode::SUCCESS, "the script failed");
    Ok(recording.stop()?)
}

#[derive(clap::Args)]
pub struct Forking {
    script: CString,
    arguments: Vec<CString>,
}

/// Runs a script with no thread but its own, so that it can fork. It is for `opscope run` to record.
pub fn forking(Forking { script, arguments }: &Forking) -> Result<()> {
    // SAFETY: the state is new, and is not used again.
    unsafe { run_script(new_state(), script, arguments) }
}

/// A Lua state with the standard libraries.
pub fn new_state() -> *mut lua_State {
    // SAFETY: the state is used only once it is known to exist.
    unsafe {
        let state = ffi::luaL_newstate();
        assert!(!state.is_null(), "no memory for a Lua state");
        ffi::luaL_openlibs(state);
        state
    }
}

fn tick_and_exit(recording: &Recording, ticks: u64) {
    for _ in 0..ticks {
        recording.tick();
        busy(TICK_SPACING);
    }
    stop_and_exit(recording);
}

fn wait_and_exit(recording: &Recording, seconds: f64) {
    thread::sleep(Duration::from_secs_f64(seconds));
    stop_and_exit(recording);
}

fn stop_and_exit(recording: &Recording) {
    process::exit(recording.stop().inspect_err(|error| eprintln!("{error}")).is_err().into());
}

/// # Safety
///
/// `state` must be a live state with an empty stack. This closes it.
unsafe fn run_script(state: *mut lua_State, script: &CStr, arguments: &[CString]) -> Result<()> {
    let natives: [(&CStr, ffi::lua_CFunction); 5] =
        [(c"now", now), (c"spin", spin), (c"sleep", sleep), (c"fork", fork), (c"wait", wait)];
    // SAFETY: each call has its operands on the stack, and the script runs protected.
    unsafe {
        for (name, function) in natives {
            ffi::lua_register(state, name.as_ptr(), function);
        }
        ffi::lua_newtable(state);
        for (index, argument) in (1..).zip(arguments) {
            ffi::lua_pushstring(state, argument.as_ptr());
            ffi::lua_rawseti(state, -2, index);
        }
        ffi::lua_setglobal(state, c"arg".as_ptr());
        // The `lua` command chooses this mode too.
        ffi::lua_gc(state, ffi::LUA_GCGEN, 0, 0);
        if ffi::luaL_dofile(state, script.as_ptr()) != 0 {
            bail!(
                "{}",
                CStr::from_ptr(ffi::luaL_tolstring(state, -1, std::ptr::null_mut()))
                    .to_string_lossy()
            );
        }
        ffi::lua_close(state);
    }
    Ok(())
}

fn busy(time: Duration) {
    let start = Instant::now();
    while start.elapsed() < time {}
}

unsafe extern "C-unwind" fn now(state: *mut lua_State) -> c_int {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    // SAFETY: Lua calls this with room for a result.
    unsafe { ffi::lua_pushnumber(state, START.elapsed().as_secs_f64()) };
    1
}

unsafe extern "C-unwind" fn spin(state: *mut lua_State) -> c_int {
    // SAFETY: Lua calls this with a live state.
    busy(Duration::from_secs_f64(unsafe { ffi::lua_tonumber(state, 1) }));
    0
}

unsafe extern "C-unwind" fn sleep(state: *mut lua_State) -> c_int {
    // SAFETY: Lua calls this with a live state.
    thread::sleep(Duration::from_secs_f64(unsafe { ffi::lua_tonumber(state, 1) }));
    0
}

unsafe extern "C-unwind" fn fork(state: *mut lua_State) -> c_int {
    // SAFETY: Lua calls this with room for a result. Only scripts of the host `forking` call it.
    unsafe { ffi::lua_pushinteger(state, libc::fork().into()) };
    1
}

/// Waits for a child, and tells whether it succeeded.
unsafe extern "C-unwind" fn wait(state: *mut lua_State) -> c_int {
    let mut status = 1;
    // SAFETY: Lua calls this with room for a result, and `wait` writes only to its argument.
    unsafe { ffi::lua_pushboolean(state, (libc::wait(&mut status) > 0 && status == 0).into()) };
    1
}
