//! The profiler leaves the script's process as it would be without it.

use std::thread;
use std::time::Duration;

use crate::project::{OPSCOPE, Outcome, Project, Running, figure, row, run};

#[test]
fn a_scripts_debug_hook_works_while_it_is_profiled() {
    let project = Project::new();
    project.script(
        "local lines, counts = {}, 0
        debug.sethook(function(_, line) lines[#lines + 1] = line end, 'l')
        local x = 1
        x = x + 1
        debug.sethook(function() counts = counts + 1 end, '', 1000)
        spin(0.1)
        local _, mask, count = debug.gethook()
        print(table.concat(lines, ' '), counts >= 100, mask, count)",
    );
    assert_eq!(project.run(&["--counts", "main.lua"]), Outcome::success("3 4 5\ttrue\t\t1000\n"));
    project.assert_recorded("with a hook");
}

#[test]
fn a_hosts_allocator_works_while_allocations_are_traced() {
    let project = Project::with_native_module();
    project.script(
        "local switch = require('native').switch_allocator switch()
        for _ = 1, 1000 do local _ = {} end
        print(switch() // 1000) spin(0.05)",
    );
    assert_eq!(project.run(&["--gc", "main.lua"]), Outcome::success("1\n"));
    project.assert_recorded("with an allocator");
    let heap = project.heap();
    assert_eq!(figure(row(&heap["sites"], "line", 2), "allocated"), 1000);
}

#[test]
fn blocking_calls_are_not_interrupted_and_count_as_host_time() {
    let project = Project::with_native_module();
    project.script("local sleep = require('native').sleep\nfor _ = 1, 20 do assert(sleep(10)) end print('ready')\nprint(io.read())");
    let mut running = Running::ready(&mut project.lua(&["main.lua"]));
    thread::sleep(Duration::from_millis(50));
    running.send("input\n");
    assert_eq!(running.finish(), Outcome::success("input\n"));
    let report = project.report();
    assert!(figure(&report["samples"], "host") > figure(&report["samples"], "interpreter"));
    assert!(figure(row(&report["functions"], "name", "native.sleep"), "self") > 0);
    assert!(figure(row(&report["lines"], "line", 2), "samples") > 0);
}

#[test]
fn forked_children_end_as_they_would_and_leave_the_recording_whole() {
    let project = Project::with_native_module();
    project.script(
        "local native = require 'native'
        for _, ending in ipairs {'os.exit(4)', 'os.exit(5, true)', 'os.execute(\"kill $PPID\") native.sleep(9000)'} do
          if native.fork() == 0 then
            for _ = 1, 3e5 do local _ = {} end
            load('local native = ... ' .. ending)(native)
          end
          print(native.wait())
        end
        spin(0.05)",
    );
    assert_eq!(project.run(&["--gc", "--counts", "main.lua"]), Outcome::success("4\n5\n-15\n"));
    project.assert_recorded("after forks");
}

#[test]
#[cfg(target_os = "linux")]
fn a_child_inherits_no_descriptor_and_no_signal_setting() {
    let project = Project::new();
    let probe = "ls /proc/self/fd; grep -E '^Sig(Blk|Ign)' /proc/self/status";
    project.script(&format!("io.write(io.popen[[{probe}]]:read('a'))"));
    // The C library keeps signals 32 and 33 for itself, and sets them as it likes.
    let shown = |outcome: Outcome| -> Vec<u64> {
        let numbers =
            outcome.stdout.split_whitespace().filter_map(|word| u64::from_str_radix(word, 16).ok());
        numbers.map(|number| number & 0x7fff_ffff).collect()
    };
    let expected = shown(run(&mut project.shell(probe), ""));
    assert_eq!(shown(project.run(&["--counters", "main.lua"])), expected);
}

#[test]
fn a_child_can_record_to_a_file_of_its_own() {
    let project = Project::new();
    project.script(&format!(
        "assert(os.execute[['{OPSCOPE}' lua --quiet -o child -e '']]) spin(0.05)"
    ));
    let outcome = run(project.lua(&["main.lua"]).env("OPSCOPE", "profile.opscope"), "");
    assert_eq!(outcome, Outcome::success(""));
    project.assert_recorded("the parent");
    assert_eq!(project.report_of("child")["complete"], true);
}

#[test]
fn the_ticks_of_a_stopped_process_are_missed_and_not_made_up() {
    let project = Project::new();
    project.script("spin(0.02) print('ready') io.read() spin(0.1)");
    let mut running = Running::ready(&mut project.lua(&["--hz", "1000", "main.lua"]));
    running.signal(libc::SIGSTOP);
    thread::sleep(Duration::from_millis(600));
    running.signal(libc::SIGCONT);
    thread::sleep(Duration::from_millis(50));
    running.send("\n");
    assert_eq!(running.finish().end, 0);
    let report = project.report();
    let ticks = report["seconds"].as_f64().unwrap() * 1000.0;
    assert!(figure(&report["samples"], "missed") >= 400, "{report}");
    assert!(figure(&report["samples"], "total") as f64 <= ticks - 400.0, "{report}");
}
