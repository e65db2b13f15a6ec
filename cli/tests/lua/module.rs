//! `require "opscope"`

use serde_json::{Value, json};

use crate::project::{Outcome, Project, figure, row};

fn run(project: &Project, script: &str) -> String {
    let outcome =
        project.script(&format!("local opscope = require 'opscope' {script}")).run(&["main.lua"]);
    assert_eq!(outcome, Outcome::success(&outcome.stdout));
    outcome.stdout
}

#[test]
fn samples_count_for_the_highest_flag_that_is_set() {
    let project = Project::new();
    run(
        &project,
        "opscope.name_flag(3, 'low') opscope.set_flag(3) opscope.set_flag(2) spin(0.05)
        opscope.clear_flag(16) spin(0.05)
        coroutine.wrap(opscope.set_flag)(32) spin(0.05)",
    );
    let flags = &project.report()["flags"];
    for flag in [3, 16, 32] {
        assert!(figure(row(flags, "flag", flag), "samples") > 0);
    }
    assert_eq!(row(flags, "flag", 3)["name"], "low");
    assert!(flags.as_array().unwrap().iter().all(|row| row["flag"] != 2 || row["samples"] == 0));
}

#[test]
fn bad_arguments_are_errors() {
    let script = "local new = opscope.PerfMeasurement.new
        for _, call in ipairs {
          {opscope.set_flag, 0}, {opscope.clear_flag, 33}, {opscope.set_flag, (1 << 32) + 1},
          {opscope.name_flag, 1}, {new, 0x800}, {new(0).start, io.stdout}, {new(0).read, new(0), 'x'},
        } do print((select(2, pcall(table.unpack(call))):match('%((.*)%)'))) end";
    let range = "flags are numbered from 1 to 32";
    let expected = [
        range,
        range,
        range,
        "string expected, got no value",
        "not a mask of events",
        "PerfMeasurement expected, got FILE*",
        "no event has this name",
    ];
    assert_eq!(run(&Project::new(), script).lines().collect::<Vec<_>>(), expected);
}

#[test]
fn a_pause_leaves_its_code_out() {
    let project = Project::new();
    run(
        &project,
        "local function hidden() for _ = 1, 1e7 do end end
        opscope.pause() spin(0.02) hidden() opscope.resume() spin(0.1)",
    );
    project.assert_recorded("after the pause");
    assert!(
        project.report()["functions"].as_array().unwrap().iter().all(|row| row["name"] != "hidden")
    );
}

#[test]
fn pccount_gives_exact_counts_as_json() {
    let printed = run(
        &Project::new(),
        "local pccount = opscope.pccount\nlocal function add(a) return a + 1 end
        pccount.start() for i = 1, 7 do add(i) end pccount.stop()
        for i = 1, pccount.count() do print(pccount.summary(i)) print(pccount.contents(i)) end",
    );
    let answers: Vec<Value> =
        printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(answers.len(), 4);
    let add = answers.chunks(2).find(|pair| pair[0]["name"] == "add").unwrap();
    assert_eq!(
        add[0],
        json!({"file": "main.lua", "line": 2, "name": "add", "totals": {"interp": 14}})
    );
    assert_eq!(add[1]["text"], "local function add(a) return a + 1 end");
    assert_eq!(
        add[1]["opcodes"][0],
        json!({"id": 0, "line": 2, "name": "ADDI", "text": "1 0 1", "counts": {"interp": 7}})
    );
    assert_eq!(add[1]["opcodes"][1]["counts"], json!({}));
}

#[test]
fn pccount_has_results_only_between_stop_and_the_next_start_or_purge() {
    let printed = run(
        &Project::new(),
        "local pccount = opscope.pccount
        for _, step in ipairs {'stop', 'start', 'purge', 'stop', 'stop', 'start', 'stop', 'purge'} do
          pccount[step]()
          io.write(pccount.count(), pcall(pccount.summary, 1) and '+' or '-')
        end
        pccount.start() pccount.stop()
        print(pcall(pccount.contents, 0)) print(pcall(pccount.summary, 2))",
    );
    let refusal =
        |number| format!("false\tscript {number} is out of range: 1 ran, numbered from 1\n");
    assert_eq!(printed, format!("0-0-0-1+1+0-1+0-{}{}", refusal(0), refusal(2)));
}

#[test]
#[cfg(target_os = "linux")]
fn a_script_measures_its_own_sleeps() {
    let printed = run(
        &Project::with_native_module(),
        "local Perf, sleep = opscope.PerfMeasurement, require('native').sleep
        print(Perf.ALL, Perf.CPU_CYCLES, Perf.CPU_MIGRATIONS, Perf.NUM_MEASURABLE_EVENTS, Perf.can_measure_something())
        local measurement = Perf.new(Perf.CONTEXT_SWITCHES)
        measurement:start() for _ = 1, 30 do sleep(2) end measurement:stop()
        local switches = measurement.context_switches
        sleep(2)
        print(measurement.events_measured, switches >= 20, measurement:read('context_switches') == switches)
        print(measurement.page_faults, measurement:read('page_faults'))
        measurement:reset()
        print(measurement:read('context_switches'))
        getmetatable(measurement).__gc(measurement)
        print((pcall(function() measurement:start() end)))",
    );
    let expected = "2047\t1\t1024\t11\ttrue\n512\ttrue\ttrue\n\
                    nil\tnil\tit was not asked for; add it to the mask\n0\tfalse\nfalse\n";
    assert_eq!(printed, expected);
}

#[test]
#[cfg(target_os = "linux")]
fn the_counters_option_adds_the_scripts_totals() {
    let project = Project::with_native_module();
    project.run(&[
        "--counters",
        "-lnative",
        "-e",
        "for _ = 1, 30 do native.sleep(2) end os.exit()",
    ]);
    assert!(figure(&project.report()["counters"], "context_switches") >= 20);
}
