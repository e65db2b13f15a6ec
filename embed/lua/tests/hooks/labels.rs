//! `opscope.label`

use crate::rig::{SAMPLES, profile};

/// Runs a script that has `label` and `ticks(n)`, and gives the samples of each value, by value.
#[track_caller]
fn samples(script: &str) -> String {
    let prelude = "local label = require('opscope').label
        local function ticks(n) for _ = 1, n do tick() end end ";
    let profile = profile(SAMPLES, &format!("{prelude}{script}"));
    let rows = profile.labels.iter().filter(|it| !it.weight.is_zero());
    let mut rows = Vec::from_iter(rows.map(|it| format!("{}:{}", it.value, it.weight.samples)));
    rows.sort();
    rows.join(" ")
}

#[test]
fn a_label_holds_until_its_result_is_closed_or_it_is_set_again() {
    let script = "label('k', 'a') ticks(1) collectgarbage() ticks(1)
        do local _ <close> = label('k', 'b') ticks(4) end
        pcall(function() local _ <close> = label('k', 404) ticks(8) error() end)
        ticks(16)
        local result = label('k', 'c') ticks(32) result:close()
        label('k', 'd') result:close() ticks(64)
        label('k', nil) ticks(128)";
    assert_eq!(samples(script), "404:8 a:18 b:4 c:32 d:64");
}

#[test]
fn a_label_follows_its_coroutine_through_yields_and_new_ones_inherit_it() {
    let script = "local function task(name, cost)
          local _ <close> = label('route', name)
          local child = coroutine.wrap(function() while true do ticks(cost) coroutine.yield() end end)
          for _ = 1, 10 do ticks(cost) coroutine.yield(child) end
        end
        local a, b = coroutine.wrap(task), coroutine.wrap(task)
        label('route', 'loop')
        for _ = 1, 10 do a('a', 3)() ticks(1) b('b', 1)() end";
    assert_eq!(samples(script), "a:60 b:20 loop:10");
}

#[test]
fn a_coroutine_that_fails_or_is_closed_leaves_its_resumers_labels() {
    let script = "label('k', 'main')
        coroutine.resume(coroutine.create(function() label('k', 'failed') ticks(1) error() end))
        ticks(2)
        local closed = coroutine.create(function()
          local _ <close> = label('k', 'closed')
          local _ <close> = setmetatable({}, {__close = function() ticks(4) end})
          coroutine.yield()
        end)
        coroutine.resume(closed) coroutine.close(closed) ticks(8)";
    assert_eq!(samples(script), "closed:4 failed:1 main:10");
}

#[test]
fn a_result_that_is_closed_elsewhere_restores_its_own_coroutine() {
    let script = "local task = coroutine.wrap(function()
          label('k', 'before') coroutine.yield(label('k', 'during')) ticks(1)
        end)
        label('k', 'main') task():close() ticks(2) task()";
    assert_eq!(samples(script), "before:1 main:2");
}

#[test]
fn bad_arguments_are_errors_and_change_nothing() {
    let script = "label('k', 'a')
        assert(not (pcall(label) or pcall(label, 'k') or pcall(label, 'k', {}) or pcall(label, {}, 'v')))
        assert(not pcall(label('j', nil).close, io.stdout))
        local result = label('j', nil) debug.setuservalue(result, 1) result:close()
        ticks(1)";
    assert_eq!(samples(script), "a:1");
}
