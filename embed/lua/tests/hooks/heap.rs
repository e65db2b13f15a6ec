//! The GC trace.

use opscope_report::Profile;
use opscope_report::heap::{Counts, HeapProfile};

use crate::rig::{GC, Rig, profile};

const MODES: [&str; 2] = ["collectgarbage('incremental')", "collectgarbage('generational')"];

/// The trace, after a check that it added up to Lua's own accounts wherever Lua gave them.
#[track_caller]
fn heap(profile: &Profile) -> &HeapProfile {
    let heap = profile.heap.as_ref().unwrap();
    let doubts = &heap.doubts;
    assert!(doubts.checks > 0);
    assert_eq!((doubts.disagreements, doubts.unmatched, doubts.dropped), (0, 0, 0), "{doubts:?}");
    heap
}

fn at_line(heap: &HeapProfile, line: u32) -> &Counts {
    &heap.sites.iter().find(|row| row.key.line == Some(line)).unwrap().counts
}

fn of_type<'a>(heap: &'a HeapProfile, name: &str) -> &'a Counts {
    &heap.types.iter().find(|row| row.key.name == name).unwrap().counts
}

#[test]
fn tables_made_on_one_line_and_partly_kept_show_exactly() {
    for mode in MODES {
        let script = format!(
            "{mode} kept = {{}}
             for i = 1, 50000 do
               local t = {{i, i}}
               if i % 10 == 0 then kept[#kept + 1] = t end
             end
             collectgarbage() collectgarbage()"
        );
        let profile = profile(GC, &script);
        let heap = heap(&profile);
        let line = at_line(heap, 3);
        assert_eq!((line.allocated.total(), line.live), (50_000, 5_000), "{mode}");
        // A table's array part counts with it.
        let table = if usize::BITS == 64 { 56 } else { 32 };
        assert_eq!(line.live_bytes, 5_000 * (table + 2 * 16));
        assert_eq!(heap.collections.minor > 0, mode.contains("generational"));
        assert!(heap.collections.major >= 2 && heap.pauses.unwrap().count > 2);
    }
}

#[test]
fn an_object_is_promoted_once_however_many_collections_follow() {
    let profile = profile(
        GC,
        "collectgarbage('generational') collectgarbage('stop') kept = {}
         for i = 1, 1000 do local t = {} if i % 4 == 0 then kept[#kept + 1] = t end end
         for i = 1, 3 do collectgarbage('step') end
         collectgarbage() collectgarbage('incremental') collectgarbage('generational')",
    );
    let line = at_line(heap(&profile), 2);
    assert_eq!((line.allocated.nursery, line.promoted), (1000, 250));
}

#[test]
fn metatables_are_types_and_finalizers_are_seen() {
    for mode in MODES {
        let script = format!(
            "{mode} local Point, Handle = {{}}, {{__name = 'Handle', __gc = function() end}}
             for i = 1, 300 do setmetatable({{}}, Point) Point.__name = 'Point' end
             for i = 1, 70 do last = setmetatable({{}}, Handle) end
             collectgarbage() collectgarbage()"
        );
        let profile = profile(GC, &script);
        let heap = heap(&profile);
        assert_eq!(of_type(heap, "Point").allocated.total(), 300);
        assert_eq!((of_type(heap, "Handle").finalized, of_type(heap, "Handle").live), (69, 1));
    }
}

/// Makes every kind of object, grows and shrinks each that can, and fails in several ways.
const EVERYTHING: &str = "
    local function deep(n) if n > 0 then deep(n - 1) else coroutine.yield() end end
    local weak, kept = setmetatable({}, {__mode = 'kv'}), {}
    for i = 1, 400 do
      local t = {}
      for j = 1, i do t[j], t['k' .. j] = j, ('x'):rep(j) end
      for j = 1, i do t[j] = nil end
      t.more, t[-1] = io.tmpfile and i % 50 == 0 and io.tmpfile(), string.gmatch('a', 'a')
      local co = coroutine.wrap(function() deep(i) coroutine.yield() end)
      co() if i % 2 == 0 then co() end
      weak[t], kept[i % 40] = co, {t, co, load('local up = ... return function() return up, ' .. i .. ' end')}
      load('local broken = function() return ' .. i .. ' +')
      pcall(error, {i})
      setmetatable({}, {__gc = function() kept.late = {i} end})
      if i == 150 then start_here() end
      if i % 25 == 0 then collectgarbage('count') end
    end
    collectgarbage() collectgarbage('stop')
    bytes = math.tointeger(collectgarbage('count') * 1024)";

fn bytes_by_lua(rig: &Rig) -> u64 {
    // SAFETY: the state is open, and the name is a string that exists.
    unsafe {
        opscope_lua::ffi::lua_getglobal(rig.lua, c"bytes".as_ptr());
        opscope_lua::ffi::lua_tointeger(rig.lua, -1) as u64
    }
}

#[test]
fn live_bytes_equal_luas_own_count_also_when_the_trace_starts_midway() {
    for mode in MODES {
        for (before, midway) in [("start()", "type"), ("", "start")] {
            let rig = Rig::idle(GC);
            rig.run(&format!("{before} {mode} bytes = 0 start_here = function() {midway}(1) end"));
            let bytes = bytes_by_lua(rig.run(EVERYTHING));
            let profile = rig.close();
            let heap = heap(&profile);
            assert_eq!(heap.final_bytes, Some(bytes), "{mode} {midway}");
            assert!(heap.doubts.checks > 10);
            let other = heap.kinds.iter().find(|row| row.key.name == "other").unwrap();
            // The string table and the global state, and nothing that grows with the objects.
            assert!(other.counts.live_bytes < 20_000, "{}", other.counts.live_bytes);
        }
    }
}

#[test]
#[ignore = "needs lua-dkjson"]
fn live_bytes_equal_luas_own_count_throughout_a_real_program() {
    for mode in MODES {
        for rounds in [1, 7, 30] {
            let rig = Rig::recording(GC);
            let bytes = bytes_by_lua(rig.run(&format!(
                "{mode} local json, document = require 'dkjson', {{}}
                 for i = 1, {rounds} do
                   document[i] = {{id = i, tags = {{'a', 'b' .. i}}, copy = json.encode(document[i - 1] and document[i - 1].tags)}}
                   document = json.decode(json.encode(document, {{indent = true}}))
                 end
                 bytes = 0 collectgarbage('stop') bytes = math.tointeger(collectgarbage('count') * 1024)"
            )));
            assert_eq!(heap(&rig.close()).final_bytes, Some(bytes), "{mode} {rounds}");
        }
    }
}
