//! Samples and their stacks.

use opscope_lua::ffi;
use opscope_report::Profile;

use crate::rig::{Rig, SAMPLES, profile, stacks};

/// On line 1, a function that takes one tick in the interpreter.
const WORK: &str = "function work() arm() local t = {} end\n";

#[track_caller]
fn assert_stacks(profile: &Profile, expected: &[(&str, u64)]) {
    let expected = expected.iter().map(|&(stack, samples)| (stack.to_owned(), samples)).collect();
    assert_eq!(stacks(profile), expected);
    assert_eq!(profile.states.unattributed.samples, 0);
}

fn with_work(script: &str) -> Profile {
    profile(SAMPLES, &[WORK, script].concat())
}

fn lines(profile: &Profile) -> Vec<(u32, u64)> {
    profile.lines.iter().map(|line| (line.line, line.charge.all.samples)).collect()
}

#[test]
fn two_functions_split_three_to_one() {
    let profile = with_work(
        "local function other() arm() local t = {} end
         for i = 1, 100 do work() work() work() other() end",
    );
    assert_stacks(&profile, &[("(main) work", 300), ("(main) other", 100)]);
    assert_eq!(lines(&profile), [(1, 300), (2, 100)]);
    assert_eq!((&*profile.opcodes[0].name, profile.opcodes[0].all.samples), ("NEWTABLE", 400));
}

#[test]
fn host_time_is_apart_from_vm_time_and_at_the_calling_line() {
    let profile = with_work("for i = 1, 100 do work() work() work()\n tick() end");
    assert_stacks(&profile, &[("(main) work", 300), ("(main) tick", 100)]);
    assert_eq!((profile.states.interpreter.samples, profile.states.host.samples), (300, 100));
    assert_eq!(lines(&profile), [(1, 300), (3, 100)]);
    assert_eq!(profile.opcodes.len(), 1);
}

#[test]
fn flags_split_three_to_one() {
    let profile = with_work(
        "local opscope = require 'opscope'
         opscope.set_flag(17)
         for i = 1, 100 do work() work() work() opscope.set_flag(20) work() opscope.clear_flag(20) end",
    );
    let flags: Vec<_> = profile.flags.iter().map(|it| (it.flag, it.weight.samples)).collect();
    assert_eq!(flags, [(17, 300), (20, 100)]);
}

#[test]
fn callers_show_through_pcall_sort_and_coroutines() {
    let profile = with_work(
        "local function less() work() end
         local function body() work() coroutine.yield() work() end
         local function first(co) co() end
         local function second(co) co() end
         pcall(work)
         table.sort({1, 2}, less)
         local co = coroutine.wrap(body)
         first(co) tick() second(co)",
    );
    let expected = [
        ("(main) pcall work", 1),
        ("(main) table.sort less work", 1),
        ("(main) first coroutine.wrap body work", 1),
        ("(main) second coroutine.wrap body work", 1),
        ("(main) tick", 1),
    ];
    assert_stacks(&profile, &expected);
}

#[test]
fn what_follows_an_error_or_a_yield_across_native_frames_is_vm_time() {
    let profile = with_work(
        "local function deep() string.gsub('x', 'x', error) end
         local function pause() coroutine.yield() work() error('late') end
         local function body() pcall(pause) arm() local t = {} end
         pcall(deep) arm() local t = {}
         local co = coroutine.create(body)
         coroutine.resume(co) arm() t = {}
         coroutine.resume(co)
         coroutine.resume(coroutine.create(deep)) work()",
    );
    let expected = [
        ("(main)", 2),
        ("(main) coroutine.resume body pcall pause work", 1),
        ("(main) coroutine.resume body", 1),
        ("(main) work", 1),
    ];
    assert_stacks(&profile, &expected);
    assert_eq!(profile.states.interpreter.samples, 5);
}

#[test]
fn the_vm_is_idle_between_calls_and_after_an_uncaught_error() {
    let rig = Rig::recording(SAMPLES);
    rig.tick();
    rig.run("function fail() error('x') end");
    rig.tick();
    // SAFETY: the state is open, and the call is protected.
    let status = unsafe {
        ffi::lua_getglobal(rig.lua, c"fail".as_ptr());
        ffi::lua_pcall(rig.lua, 0, 0, 0)
    };
    assert_eq!(status, ffi::LUA_ERRRUN);
    rig.tick();
    let states = rig.close().states;
    assert_eq!((states.idle.samples, states.total().samples), (3, 3));
}

#[test]
fn a_coroutine_made_in_c_before_the_start_is_sampled_only_while_it_runs() {
    let rig = Rig::idle(SAMPLES);
    rig.run(&[WORK, "function body() while true do work() coroutine.yield() end end"].concat());
    // SAFETY: the state is open, and its stack keeps the thread alive.
    let thread = unsafe {
        let thread = ffi::lua_newthread(rig.lua);
        ffi::lua_getglobal(thread, c"body".as_ptr());
        thread
    };
    // SAFETY: as above.
    let resume = || unsafe { ffi::lua_resume(thread, std::ptr::null_mut(), 0, &mut 0) };
    assert_eq!(resume(), ffi::LUA_YIELD);
    rig.start();
    for _ in 0..5 {
        assert_eq!(resume(), ffi::LUA_YIELD);
        rig.tick();
    }
    let profile = rig.close();
    assert_stacks(&profile, &[("body work", 5)]);
    assert_eq!(profile.states.idle.samples, 5);
}

#[test]
fn closing_a_coroutine_shows_the_code_that_it_runs() {
    let profile = with_work(
        "local function closer() coroutine.wrap(work)() end
         local co = coroutine.create(function()
           local x <close> = setmetatable({}, {__close = closer})
           coroutine.yield()
         end)
         coroutine.resume(co) coroutine.close(co)",
    );
    assert_stacks(&profile, &[("(main) coroutine.close closer coroutine.wrap work", 1)]);
}

#[test]
fn a_callback_on_the_main_thread_shows_under_the_coroutine_that_caused_it() {
    unsafe extern "C-unwind" fn on_main(lua: *mut ffi::lua_State) -> std::ffi::c_int {
        // SAFETY: the argument is a function that raises no error.
        unsafe {
            ffi::lua_rawgeti(lua, ffi::LUA_REGISTRYINDEX, ffi::LUA_RIDX_MAINTHREAD);
            let main = ffi::lua_tothread(lua, -1);
            ffi::lua_settop(lua, 1);
            ffi::lua_xmove(lua, main, 1);
            ffi::lua_call(main, 0, 0);
        }
        0
    }
    let rig = Rig::recording(SAMPLES);
    // SAFETY: the state is open.
    unsafe { ffi::lua_register(rig.lua, c"on_main".as_ptr(), on_main) };
    rig.run(&[WORK, "local function body() on_main(work) end coroutine.wrap(body)()"].concat());
    assert_stacks(&rig.close(), &[("(main) coroutine.wrap body on_main work", 1)]);
}

#[test]
fn collector_work_shows_under_the_code_that_caused_it() {
    let profile = with_work(
        "local function churn() arm_free() for i = 1, 100000 do local t = {} end end
         local function finalizer() work() end
         collectgarbage() churn()
         setmetatable({}, {__gc = finalizer})
         collectgarbage()",
    );
    let expected = [("(main) churn [gc]", 1), ("(main) collectgarbage [gc] finalizer work", 1)];
    assert_stacks(&profile, &expected);
    assert_eq!((profile.states.helper.samples, profile.opcodes[0].helper.samples), (1, 1));
}

#[test]
fn closing_the_state_is_collector_work() {
    assert_stacks(&with_work("arm_free()"), &[("[gc]", 1)]);
}

#[test]
fn tail_calls_leave_no_frames() {
    let profile = with_work(
        "local function spin(n) if n % 500000 == 0 then work() end if n > 0 then return spin(n - 1) end end
         spin(2000000)",
    );
    assert_stacks(&profile, &[("(main) spin work", 5)]);
}

#[test]
fn deep_recursion_keeps_both_ends_and_is_marked_as_cut() {
    let profile = with_work(
        "local function down(n) if n > 0 then down(n - 1) else work() end end
         down(100000) down(253)",
    );
    let (end, whole) = ("down ".repeat(19), "down ".repeat(254));
    let (cut, whole) = (format!("(main) {end}[cut] {end}work"), format!("(main) {whole}work"));
    assert_stacks(&profile, &[(&cut, 1), (&whole, 1)]);
}

#[test]
fn chunks_at_addresses_that_come_back_keep_their_own_samples() {
    let profile = profile(
        SAMPLES,
        "for i = 1, 300 do
           load('for i = 1, ... do arm() local t = {} end', '=chunk' .. i)(i % 3 + 1)
           collectgarbage()
         end",
    );
    let chunks = profile.functions.iter().filter_map(|function| {
        let number = profile.tables[function.function].file.as_ref()?.strip_prefix("chunk")?;
        Some((number.parse::<u64>().unwrap(), function.own.all.samples))
    });
    let mut chunks: Vec<_> = chunks.collect();
    chunks.sort_unstable();
    assert_eq!(chunks, (1..=300).map(|i| (i, i % 3 + 1)).collect::<Vec<_>>());
}

#[test]
fn a_scripts_own_hook_sees_what_it_would_without_the_profiler() {
    let profile = with_work(
        "local seen = {}
         debug.sethook(function(event, line) seen[#seen + 1] = line or event end, 'crl')
         tick()
         debug.sethook()
         assert(table.concat(seen, ' ') == 'return 4 call return 5 call', table.concat(seen, ' '))
         work()",
    );
    assert_stacks(&profile, &[("(main) tick", 1), ("(main) work", 1)]);
}

#[test]
fn a_recording_can_start_inside_a_call_and_start_again() {
    let rig = Rig::idle(SAMPLES);
    rig.run(&[WORK, "local function outer() work() start() work() end outer()"].concat());
    assert_stacks(&rig.profile(), &[("(main) outer work", 1)]);
    rig.start();
    rig.run("work() work()");
    assert_stacks(&rig.close(), &[("(main) work", 2)]);
}
