//! What a recording tells of the chunks that a script loads.

use std::collections::BTreeSet;

use opscope_lua::ffi;

use crate::rig::{COUNTS, GC, Rig, SAMPLES, profile};

/// The labels of the chunks that a script's ticks land in, apart from the script's own.
fn labels(script: &str) -> Vec<String> {
    let profile = profile(SAMPLES, script);
    let frames = profile.tree.iter().flat_map(|(leaf, _)| profile.tree.stack(leaf));
    let files = frames.filter_map(|frame| profile.tables[frame.function].file.as_ref());
    let labels: BTreeSet<_> = files.map(|file| file.to_string()).collect();
    labels.into_iter().filter(|label| label != "test.lua").collect()
}

#[test]
fn an_unnamed_chunk_is_labelled_by_the_line_that_loaded_it() {
    let script = "load('tick() -- secret')()
        select(2, pcall(load, 'tick() -- secret'))()
        load('load([[tick() -- secret]])()')()
        load(string.dump(load('tick() -- secret')))()
        coroutine.wrap(load)('tick() -- secret')()";
    let lines = (1..=4).map(|line| format!("[load at test.lua:{line}]"));
    assert_eq!(labels(script), lines.chain(["[string]".into()]).collect::<Vec<_>>());
}

#[test]
#[cfg(unix)]
fn a_chunk_that_is_named_by_a_files_absolute_path_alone_has_that_for_its_label() {
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml");
    let script = format!("load('tick()', {file:?})() load('tick() --', '/no/such/file')()");
    assert_eq!(labels(&script), [file, "[string \"/no/such/file\"]"]);
}

#[test]
fn a_text_over_16_mib_is_not_kept() {
    // With no text to compare its name with, a chunk counts as unnamed.
    let script = "local text = 'tick() --' .. (' '):rep((16 << 20) - 9)
        load(text, 'whole')()
        load(text .. ' ', 'longer')()";
    assert_eq!(labels(script), ["[load at test.lua:3]", "[string \"whole\"]"]);
}

#[test]
#[cfg(target_os = "linux")]
fn loading_and_running_leave_errno_alone() {
    for options in [COUNTS, GC] {
        let rig = Rig::recording(options);
        // SAFETY: `errno` is this thread's own, and the calls of Lua are protected.
        let errno = unsafe {
            *libc::__errno_location() = libc::EDOM;
            let (text, name) = (c"local t = {}", c"@no/such/file.lua");
            ffi::luaL_loadbuffer(rig.lua, text.as_ptr(), text.count_bytes(), name.as_ptr());
            assert_eq!(ffi::lua_pcall(rig.lua, 0, 0, 0), ffi::LUA_OK);
            *libc::__errno_location()
        };
        assert_eq!(errno, libc::EDOM);
    }
}
