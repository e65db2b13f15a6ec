//! Exact counts.

use std::collections::BTreeMap;

use opscope_report::Profile;
use opscope_report::counts::FunctionCounts;

use crate::rig::{COUNTS, Rig, SAMPLES, profile};

const SUM: &str = "local function sum(n) local s = 0 for i = 1, n do if i % 4 == 0 then s = s + i end end return s end\n";

fn function<'a>(profile: &'a Profile, name: &str) -> &'a FunctionCounts {
    let functions = &profile.counts.as_ref().unwrap().functions;
    functions.iter().find(|counts| profile.tables[counts.function].name == name).unwrap()
}

/// The executions of each opcode that ran in a function.
fn opcodes(profile: &Profile, name: &str) -> BTreeMap<&'static str, u64> {
    let counts = function(profile, name);
    let block = &profile.tables[profile.tables[counts.function].block.unwrap()];
    let mut opcodes = BTreeMap::new();
    for (instruction, &count) in block.instructions.iter().zip(&counts.executions) {
        if count > 0 {
            let name = opscope_lua::OPCODE_NAMES[instruction.opcode as usize];
            *opcodes.entry(name).or_default() += count;
        }
    }
    opcodes
}

/// What `sum(1000)` runs.
fn one_sum() -> BTreeMap<&'static str, u64> {
    let once = [("LOADI", 3), ("MOVE", 1), ("FORPREP", 1), ("RETURN1", 1)];
    let looped = [("MODK", 1000), ("EQI", 1000), ("JMP", 750), ("ADD", 250), ("FORLOOP", 1000)];
    once.into_iter().chain(looped).collect()
}

#[test]
fn a_loop_gives_its_known_counts_wherever_it_runs() {
    for caller in [
        "sum(1000)",
        "coroutine.wrap(function() coroutine.yield() end)() coroutine.wrap(sum)(1000)",
        "pcall(string.rep) pcall(function() local t = nil + 1 end) sum(1000)",
        "debug.sethook(function() end, 'l', 7) sum(1000)",
        "setmetatable({}, {__gc = function() sum(1000) end})",
    ] {
        assert_eq!(
            opcodes(&profile(COUNTS, &[SUM, caller].concat()), "sum"),
            one_sum(),
            "{caller}"
        );
    }
}

#[test]
fn frames_that_are_running_at_the_start_count_from_their_next_instruction() {
    for (options, start) in [(COUNTS, "start()"), (SAMPLES, "start() pccount.start()")] {
        let rig = Rig::idle(options);
        rig.run(&format!(
            "local pccount = require('opscope').pccount
             local function inner() {start} for i = 1, 10 do end end
             local function middle() coroutine.wrap(inner)() for i = 1, 200 do end end
             local function suspended() coroutine.yield() for i = 1, 40000 do end end
             local function outer() pcall(middle) for i = 1, 3000 do end end
             local later = coroutine.wrap(suspended)
             later() outer() later()"
        ));
        let profile = rig.close();
        for (name, turns) in [("inner", 10), ("middle", 200), ("outer", 3000), ("suspended", 40000)]
        {
            let expected = [("LOADI", 3), ("FORPREP", 1), ("FORLOOP", turns), ("RETURN0", 1)];
            assert_eq!(opcodes(&profile, name), expected.into(), "{name} after {start}");
        }
    }
}

#[test]
fn counting_stops_in_a_running_frame_and_can_start_again() {
    let profile = profile(
        SAMPLES,
        "local pccount = require('opscope').pccount
         local function run()
           for round = 1, 100000 do pccount.start() local t = #'x' pccount.stop() t = -t if round == 500 then return end end
         end
         run()
         assert(debug.gethook() == nil)",
    );
    let opcodes = opcodes(&profile, "run");
    assert_eq!((opcodes["LEN"], opcodes.get("UNM")), (500, None));
}

#[test]
fn every_execution_is_matched_by_an_edge_into_it() {
    let profile = profile(
        COUNTS,
        "local yielding = {}
         for _, event in ipairs {'__lt', '__le', '__eq', '__add', '__index', '__close', '__call'} do
           yielding[event] = function() return coroutine.yield() end
         end
         local function tangle(n, ...)
           local a, b = setmetatable({}, yielding), setmetatable({}, yielding)
           local last <close> = a
           do local inner <close> = b end
           if a < b or a == b and a <= 1 then n = n + 0 end
           local x = a + 1 and a.field or n > 3
           for _ in a do if n % 2 == 0 then break end end
           for i = n, 2 do x = not x and i or false end
           for i = 0.5, n do x = x or i end
           for _, v in pairs {...} do if v == 2 then goto continue end x = v ::continue:: end
           while n > 6 do n = n - 1 end
           repeat n = n + 1 until n >= 2
           if n == 3 then error('three') elseif n == 4 then return n < nil elseif n == 5 then for i = 1, {} do end end
           return x
         end
         local function guarded(n) local ok = pcall(tangle, n, 1, 2, 3) if ok then return 1 end end
         for n = 0, 8 do
           for _, body in ipairs {tangle, guarded} do
             local co, turn = coroutine.create(body), n
             while coroutine.status(co) ~= 'dead' do
               turn = turn + 1
               coroutine.resume(co, turn == n + 1 and n or turn % 3 > 0 or nil)
             end
           end
           pcall(function() if n > 2 then error() end n = n end)
         end",
    );
    for counts in &profile.counts.as_ref().unwrap().functions {
        let mut entered = vec![0; counts.executions.len()];
        for edge in &counts.edges {
            entered[edge.to as usize] += edge.count.unwrap();
        }
        let name = &profile.tables[counts.function].name;
        assert_eq!(entered[1..], counts.executions[1..], "{name}");
    }
    assert_eq!(function(&profile, "tangle").calls(), 18);
}

#[test]
fn an_error_from_a_debug_hook_is_no_throw_of_the_instruction_after_it() {
    for budget in 20..26 {
        let script = format!(
            "local function spin() for i = 1, 1000 do local a = i end end
             pcall(function() debug.sethook(function() debug.sethook() error() end, '', {budget}) spin() end)"
        );
        let profile = profile(COUNTS, &script);
        let back =
            function(&profile, "spin").edges.iter().find(|edge| edge.to < edge.from).unwrap();
        assert_eq!(back.count, Some(opcodes(&profile, "spin")["FORLOOP"]));
    }
}

#[test]
fn collected_chunks_keep_their_own_counts() {
    let script =
        "for i = 1, 200 do load('for i = 1, ... do end', '=' .. i)(i) collectgarbage() end";
    let profile = profile(COUNTS, script);
    let mut chunks = 0;
    for counts in &profile.counts.as_ref().unwrap().functions {
        if let Ok(turns) = profile.tables[counts.function].file.as_ref().unwrap().parse::<u64>() {
            assert_eq!(counts.executions.iter().max(), Some(&turns));
            chunks += 1;
        }
    }
    assert_eq!(chunks, 200);
}
