//! Forked children are processes of the same recording, or the report says that they are not.

use std::fs;

use serde_json::{Value, json};

use super::rig::{EXACT, EXACT_HOST, HOST, SAMPLING, notes, of_processes};
use crate::project::{OPSCOPE, Outcome, Project, Running, figure, row, run, wait_until};

/// The report of the `index`th process alone.
fn report_of_process(project: &Project, index: usize) -> Value {
    let whole = project.report();
    let vm = row(&whole["vms"], "pid", whole["processes"][index]["pid"].clone())["vm"].to_string();
    serde_json::from_str(&project.opscope(&["report", "--json", "--vm", &vm])).unwrap()
}

fn has_samples(report: &Value, function: &str) -> bool {
    let mut functions = report["functions"].as_array().unwrap().iter();
    functions.any(|it| it["name"] == function && figure(it, "total") > 0)
}

/// How often `%` ran with a constant, which these scripts use to mark their work.
fn remainders(report: &Value) -> u64 {
    figure(row(&report["opcodes"], "name", "MODK"), "executed")
}

#[test]
fn children_and_grandchildren_have_their_own_samples_stacks_counts_and_objects() {
    let project = Project::with_script(
        "kept = {}
        local function work(times)
          for index = 1, times do kept[#kept + 1] = {index % 7} end
          collectgarbage() spin(0.1)
        end
        local function parent() work(1000) end
        local function child() work(200) end
        local function grandchild() work(30) end
        parent()
        if native.fork() == 0 then
          child()
          if native.fork() == 0 then
            load('local work = ... local function late() work() end late()', '=late.lua')(grandchild)
            os.exit(0, true)
          end
          native.wait() os.exit()
        end
        native.wait()
        load('local work = ... local function later() work(4) end later()', '=later.lua')(work)",
    );
    assert_eq!(run(&mut project.under(EXACT, ""), ""), Outcome::success(""));
    let whole = project.report();
    let ids = of_processes(&whole, "pid");
    assert_eq!(of_processes(&whole, "parent"), [Value::Null, ids[0].clone(), ids[1].clone()]);
    assert_eq!(of_processes(&whole, "ending"), ["exited"; 3]);
    assert_eq!((&whole["complete"], remainders(&whole)), (&json!(true), 1234));

    let names = ["parent", "later", "child", "late", "grandchild"];
    let expected = [(&names[..2], 1004), (&names[2..3], 200), (&names[3..], 30)];
    for (index, (own, times)) in expected.into_iter().enumerate() {
        let report = report_of_process(&project, index);
        let sampled: Vec<_> = names.into_iter().filter(|it| has_samples(&report, it)).collect();
        assert_eq!((&sampled[..], remainders(&report)), (own, times));
        // A tick that straddles a registration is unattributed.
        let unattributed = figure(&report["samples"], "unattributed");
        assert!(has_samples(&report, "spin") && unattributed <= 2, "{report}");

        let vm = row(&whole["vms"], "pid", ids[index].clone())["vm"].to_string();
        let heap: Value =
            serde_json::from_str(&project.opscope(&["gc", "--json", "--vm", &vm])).unwrap();
        let doubts = ["dropped", "unmatched", "disagreements"].map(|key| figure(&heap, key));
        assert!(doubts == [0; 3] && figure(&heap, "checks") > 0, "{heap}");
        assert_eq!(figure(row(&heap["sites"], "line", 3), "allocated"), times);
    }
}

#[test]
fn a_daemon_and_its_workers_are_recorded_after_the_command_has_returned() {
    let project = Project::with_script(
        "if native.fork() ~= 0 then os.exit() end
        linux.setsid()
        if native.fork() ~= 0 then os.exit() end
        for descriptor = 0, 1023 do linux.close(descriptor) end
        for _ = 0, 2 do linux.open('/dev/null') end
        assert(linux.chdir('jail') == 0)
        -- Only root may do these two.
        linux.chroot('.') linux.setuid(65534)
        for _ = 1, 10000 do if io.open('go') then break end native.sleep(10) end
        local function worker() for index = 1, 100 do local _ = index % 7 end spin(0.05) end
        for _ = 1, 3 do if native.fork() == 0 then worker() os.exit() end end
        while native.wait() do end",
    );
    let outcome = run(&mut project.under("$0 lua --counts --gc", "mkdir -m 755 jail"), "");
    assert!(outcome.end == 0 && outcome.stderr.contains("Recording in profile"), "{outcome:?}");
    assert_eq!(project.report()["complete"], false);

    project.write("jail/go", "").wait_until_recorder_is_gone();
    project.assert_recorded("the daemon");
    let report = project.report();
    let ids = of_processes(&report, "pid");
    let parents = [0, 1, 2, 2, 2].map(|index| ids[index].clone());
    assert_eq!(of_processes(&report, "parent")[1..], parents);
    assert_eq!(of_processes(&report, "ending"), ["exited"; 6]);
    for worker in 3..6 {
        let report = report_of_process(&project, worker);
        assert!(has_samples(&report, "worker") && remainders(&report) == 100, "{report}");
    }
}

#[test]
fn a_child_that_is_replaced_or_killed_keeps_what_it_did_and_its_ending_is_told() {
    let project = Project::with_script(
        "local function work() for index = 1, 100 do local _ = index % 7 end spin(0.05) end
        if native.fork() == 0 then work() linux.exec('sh', '-c', 'ls /proc/self/fd; sleep 3; exit 5') end
        print(native.wait()) io.flush()
        if native.fork() == 0 then work() linux.raise(9) end
        print(native.wait())",
    );
    let descriptors = run(&mut project.shell("ls /proc/self/fd"), "").stdout;
    let expected = Outcome::success(&format!("{descriptors}5\n-9\n"));
    assert_eq!(run(&mut project.under(EXACT, ""), ""), expected);
    let report = project.report();
    assert_eq!(of_processes(&report, "ending"), ["exited", "replaced", "vanished"]);
    assert!(report["complete"] == true && notes(&report, "exec") && notes(&report, "killed"));
    for child in [1, 2] {
        let report = report_of_process(&project, child);
        assert!(has_samples(&report, "work") && remainders(&report) == 100, "{report}");
    }
}

#[test]
fn two_hundred_children_in_a_row_are_all_counted_and_the_recorder_ends_with_them() {
    let project = Project::with_script(
        "for index = 1, 200 do
          if native.fork() == 0 then os.exit(index % 1) end
          assert(native.wait() == 0)
        end",
    );
    assert_eq!(run(&mut project.under(EXACT, ""), ""), Outcome::success(""));
    let report = project.report();
    assert_eq!(of_processes(&report, "ending"), ["exited"; 201]);
    assert_eq!((&report["complete"], remainders(&report)), (&json!(true), 200));
    assert_eq!(project.heap()["disagreements"], 0);
    project.wait_until_recorder_is_gone();
}

#[test]
fn a_count_query_goes_on_in_parent_and_child_from_what_it_had_at_the_fork() {
    let project = Project::with_script(
        "local pccount = require('opscope').pccount
        local function add(a) return a + 1 end
        local function finish(times)
          for index = 1, times do add(index) end
          pccount.stop()
          for index = 1, pccount.count() do
            io.write(pccount.summary(index):match('\"add\".*\"interp\":(%d+)') or '')
          end
          print()
        end
        pccount.start()
        for index = 1, 100 do add(index) end
        if native.fork() == 0 then finish(20) os.exit() end
        native.wait() finish(3)",
    );
    for runner in [SAMPLING, EXACT, HOST, EXACT_HOST] {
        // Each call is two instructions.
        let outcome = run(&mut project.under(runner, ""), "");
        assert_eq!(outcome, Outcome::success("240\n206\n"), "{runner}");
    }
}

/// Forks after `limit`, and gives the report.
fn fork_after(limit: &str, runner: &str) -> Value {
    let project = Project::with_script(&format!(
        "spin(0.05) {limit}
        if native.fork() == 0 then
          for _ = 1, 3e5 do local _ = {{}} end
          os.exit(load('return 4')(), true)
        end
        print(native.wait())"
    ));
    let outcome = run(&mut project.under(runner, ""), "");
    assert_eq!(outcome, Outcome::success("4\n"), "{limit} {runner}");
    project.assert_recorded(limit);
    project.report()
}

const ONE_IS_MISSING: &str = "1 child process or started program is not in the recording";

#[test]
fn a_child_that_a_limit_keeps_from_the_recorder_runs_on_and_is_noted() {
    let limits = [
        "linux.limit_descriptors(3)",
        "linux.limit_descriptors(4)",
        "linux.limit_file_size(1 << 20)",
        // What is mapped stays, and the heap has room, but nothing more can be mapped.
        "do local room = {} for index = 1, 2e4 do room[index] = {} end pinned = ('x'):rep(1e5) end
        collectgarbage() linux.limit_address_space(1 << 20)",
    ];
    for limit in limits {
        for runner in [SAMPLING, EXACT] {
            let report = fork_after(limit, runner);
            let is_noted = notes(&report, ONE_IS_MISSING);
            assert!(is_noted && of_processes(&report, "pid").len() == 1, "{limit}: {report}");
        }
    }
}

#[test]
fn a_child_of_a_recorder_on_threads_runs_on_and_is_noted() {
    let limited = "sh -c 'ulimit -f 100000; exec \"$@\"' sh $0 lua --quiet --counts --gc";
    for runner in [HOST, EXACT_HOST, limited] {
        assert!(notes(&fork_after("", runner), ONE_IS_MISSING), "{runner}");
    }
}

#[test]
fn started_programs_are_noted_and_one_that_inherits_the_variable_leaves_the_file_whole() {
    let project = Project::with_script(
        "os.execute('true') io.popen('true'):close()
        os.execute(arg[-1] .. ' -e \"\" 2>/dev/null') spin(0.05)",
    );
    assert_eq!(run(&mut project.under(HOST, ""), ""), Outcome::success(""));
    project.assert_recorded("the host");
    assert!(notes(&project.report(), "3 child processes or started programs"));

    project.script("os.execute('true') io.popen('true'):close()").run(&["main.lua"]);
    assert!(notes(&project.report(), "2 child processes or started programs"));
}

#[test]
fn each_process_has_its_command_and_the_folder_that_it_started_in() {
    let project = Project::with_script(
        "linux.chdir('inner') if native.fork() == 0 then io.read() os.exit() end native.wait()",
    );
    fs::create_dir(project.path("inner")).unwrap();
    let mut running = Running::start(&mut project.lua(&["main.lua", "a b", ""]));
    wait_until("the child is in the recording", || {
        run(&mut project.shell("$0 report --json"), "").stdout.matches("\"folder\"").count() == 2
    });
    running.send("\n");
    assert_eq!(running.finish(), Outcome::success(""));
    let (report, folder) = (project.report(), project.path("").canonicalize().unwrap());
    assert_eq!(of_processes(&report, "folder"), [json!(folder), json!(folder.join("inner"))]);
    let command = json!([OPSCOPE, "lua", "--quiet", "main.lua", "a b", ""]);
    assert_eq!(of_processes(&report, "command"), [command.clone(), command]);
}

#[test]
fn a_file_has_the_real_path_and_the_hash_that_it_had_when_it_was_loaded() {
    let project = Project::with_script(
        "dofile('link.lua') linux.chdir('inner') require 'util' linux.chdir('..') dofile('util.lua')",
    );
    let texts = [("inner/real.lua", "a = 1"), ("inner/util.lua", "a = 2"), ("util.lua", "a = 3")];
    fs::create_dir(project.path("inner")).unwrap();
    texts.iter().for_each(|(name, text)| _ = project.write(name, text));
    std::os::unix::fs::symlink("inner/real.lua", project.path("link.lua")).unwrap();
    for runner in [EXACT, EXACT_HOST, "$0 lua --quiet --counts --no-source"] {
        assert_eq!(run(&mut project.under(runner, ""), ""), Outcome::success(""));
        let files = &project.profile().tables.files;
        for (name, text) in texts {
            let path = project.path(name).canonicalize().unwrap();
            let path = Some(path.as_os_str().as_encoded_bytes());
            let file = files.iter().find(|file| file.path.as_deref() == path).expect(name);
            let hash = xxhash_rust::xxh3::xxh3_128(text.as_bytes());
            assert_eq!(file.hash, Some(hash.to_be_bytes()), "{runner} {name}");
        }
    }
}
