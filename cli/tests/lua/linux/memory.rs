//! Limits on memory, and a script's own allocator, work as they do under `lua`.

use std::fs;
use std::sync::Mutex;

use super::rig::{EXACT, EXACT_HOST, HOST, IDLE_HOST, LUA, RECORDING, SAMPLING};
use crate::project::{Project, run};

#[test]
#[ignore = "needs lua5.4"]
fn a_module_can_replace_the_allocator_with_plain_realloc_and_free() {
    let project = Project::with_script(
        "local kept = {} for index = 1, 1e4 do kept[index] = {index} end
        linux.use_plain_allocator()
        for index = 1, 1e4 do kept[index][2] = load('return ' .. index)() end
        print(kept[1e4][2]) kept = nil collectgarbage() spin(0.05)
        -- Closing the state would unload the allocator's code.
        os.exit()",
    );
    project.assert_as_under_lua(&RECORDING, "", "10000\n");
}

#[test]
#[ignore = "needs lua5.4"]
fn a_script_that_lowers_its_address_space_can_use_it() {
    let project = Project::with_script(
        "linux.limit_address_space(512 << 20)
        local kept = {} for index = 1, 1e5 do kept[index] = ('x'):rep(1000) .. index end
        print(#kept, pcall(string.rep, 'x', 1 << 30)) spin(0.05)",
    );
    project.assert_as_under_lua(&RECORDING, "", "100000\tfalse\tnot enough memory\n");
}

#[test]
#[ignore = "needs lua5.4, and core dumps that go to the working directory"]
fn a_core_dump_is_about_as_large_as_under_lua() {
    let project = Project::with_script("spin(0.05) native.abort()");
    let size = |runner| {
        let outcome = run(&mut project.under(runner, "ulimit -c 400000"), "");
        assert_eq!(outcome.end, -libc::SIGABRT, "{outcome:?}");
        let mut files = fs::read_dir(project.path("")).unwrap().flatten();
        let core = files.find(|file| file.file_name().as_encoded_bytes().starts_with(b"core"))?;
        let bytes = core.metadata().unwrap().len();
        fs::remove_file(core.path()).unwrap();
        Some(bytes)
    };
    let Some(plain) = size(LUA) else { return eprintln!("skipped: core dumps go elsewhere") };
    for runner in [SAMPLING, EXACT] {
        let bytes = size(runner).unwrap();
        println!("{runner}: {bytes} bytes, and {plain} under lua");
        assert!(bytes < plain + (4 << 20));
    }
}

/// A loop keeps what it loads until memory runs out.
fn assert_that_the_error_is_caught(runner: &str) {
    // Each takes seconds of CPU time, and together they could pass the limit on a script's time.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock();
    let project = Project::with_script(
        "spin(0.05)
        local kept, text = {}, ('x = function() end '):rep(20) .. 'return [[' .. ('x'):rep(4000) .. ']], '
        local ok, message = pcall(function()
          for index = 1, math.huge do
            local chunk, message = load(text .. index, '=chunk' .. index)
            kept[index] = chunk or error(message, 0)
            chunk()
          end
        end)
        local count = #kept kept = nil collectgarbage()
        print(ok, message, count > 2000)",
    );
    let outcome = run(&mut project.under(runner, "ulimit -v 400000"), "");
    assert_eq!(
        (outcome.end, &*outcome.stdout),
        (0, "false\tnot enough memory\ttrue\n"),
        "{outcome:?}"
    );
    // A recorder on the program's threads shares its limit, and may have to give up.
    if [HOST, EXACT_HOST].contains(&runner) && outcome.stderr.contains("memory") {
        assert_eq!(outcome.stderr.lines().count(), 1, "{outcome:?}");
        assert_eq!(project.report()["complete"], false);
    } else {
        assert_eq!(outcome.stderr, "");
        project.assert_recorded(runner);
    }
}

#[test]
fn running_out_of_memory_in_load_is_an_error_that_a_sampled_script_catches() {
    assert_that_the_error_is_caught(SAMPLING);
}

#[test]
fn running_out_of_memory_in_load_is_an_error_that_a_counted_and_traced_script_catches() {
    assert_that_the_error_is_caught(EXACT);
}

#[test]
fn running_out_of_memory_in_load_is_an_error_that_a_sampled_host_catches() {
    assert_that_the_error_is_caught(HOST);
}

#[test]
fn running_out_of_memory_in_load_is_an_error_that_a_counted_and_traced_host_catches() {
    assert_that_the_error_is_caught(EXACT_HOST);
}

#[test]
fn a_host_that_is_not_recording_keeps_at_most_32_mib_of_comments() {
    let project = Project::with_script(
        "local function resident()
          return io.open('/proc/self/status'):read('a'):match('VmRSS:%s*(%d+)') // 1024
        end
        local before, kept = resident(), {}
        for index = 1, 600 do
          kept[index] = assert(load('return function() end --' .. index .. ('c'):rep(1e5), '=chunk'))
          collectgarbage()
        end
        print(resident() - before)",
    );
    for setup in ["", "ulimit -v 50000"] {
        let outcome = run(&mut project.under(IDLE_HOST, setup), "");
        println!("{setup}: {outcome:?}");
        // Lua's own objects and the packed code take the rest.
        assert!(outcome.end == 0 && outcome.stdout.trim().parse::<u32>().unwrap() <= 32 + 3);
    }
}
