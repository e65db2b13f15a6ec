//! The interpreter, in place of the system's and in `arg[-1]`.

use super::{RUN, WORK};
use crate::project::{Outcome, Project, Running, run};
use crate::rig::of_processes;

impl Project {
    /// Asserts that `command`, after the assignments in `variables`, ends and prints the same with
    /// and without opscope, and that it was recorded.
    fn assert_unchanged(&self, variables: &str, command: &str) -> Outcome {
        let plain = self.sh(&format!("{variables} exec {command}"));
        assert_eq!(self.sh(&format!("{variables} exec {RUN} {command}")), plain, "{command}");
        assert_eq!(self.report()["vms"].as_array().unwrap().len(), 1, "{command}");
        plain
    }
}

#[test]
#[ignore = "needs lua5.4"]
fn it_replaces_the_systems_however_that_is_reached() {
    let project = Project::new();
    let script = "print(io.open'/proc/self/comm':read(), table.unpack(arg, -2))
        print(io.open'/proc/self/cmdline':read'a')";
    project.write("direct", format!("#!/usr/bin/lua5.4 -W\n{script}"));
    project.write("by-env", format!("#!/usr/bin/env lua5.4\n{script}"));
    project.printed("chmod +x direct by-env");
    for command in ["lua5.4 direct", "/usr/bin/lua5.4 -- direct", "./direct", "./by-env"] {
        let outcome = project.assert_unchanged("", &format!("{command} '' 'a b' -e"));
        assert!(outcome.stdout.contains("\t\ta b\t-e\n"), "{outcome:?}");
    }
}

#[test]
#[ignore = "needs lua5.4 and lua-lpeg"]
fn input_errors_status_banner_and_modules_are_as_without_opscope() {
    let project = Project::new();
    project.write("input", "print(1 + 1)");
    for (arguments, end) in [
        ("<input", 0),
        ("- <input", 0),
        ("-e 'print(io.read())' <input", 0),
        ("-v", 0),
        ("-v input", 0),
        ("-l lpeg -e 'print(lpeg.P(2):match[[abc]])'", 0),
        ("-e 'error[[no]]'", 1),
        ("missing.lua", 1),
        ("-e 'os.exit(7)'", 7),
        ("-e 'os.execute[[kill -TERM $PPID]]'", -libc::SIGTERM),
        ("-e 'os.execute[[grep SigIgn /proc/$PPID/status; ls /proc/$PPID/fd]]'", 0),
    ] {
        assert_eq!(project.assert_unchanged("", &format!("lua5.4 {arguments}")).end, end);
    }
    let ignored =
        "lua5.4 -e 'print(io.open[[/proc/self/status]]:read[[a]]:match[[SigIgn:%s*%x+]])'";
    project.assert_unchanged("trap '' PIPE;", ignored);
}

#[test]
#[ignore = "needs lua5.4"]
fn sigint_raises_an_error_in_the_script() {
    let project = Project::new();
    project
        .write("a.lua", "print(pcall(function() print 'ready' io.flush() while true do end end))");
    let running = Running::ready(&mut project.shell(&format!("exec {RUN} lua5.4 a.lua")));
    running.signal(libc::SIGINT);
    let outcome = running.finish();
    assert!(outcome.end == 0 && outcome.stdout.ends_with("interrupted!\n"), "{outcome:?}");
}

#[test]
#[ignore = "needs lua5.4"]
fn the_users_init_runs_once() {
    let project = Project::new();
    project.write("init.lua", "print 'file'");
    for (variables, wrapper, printed) in [
        ("LUA_INIT='print(1)'", "", "1\n"),
        ("LUA_INIT='print(1)' LUA_INIT_5_4='print(2)'", "", "2\n"),
        ("LUA_INIT='print(1)' LUA_INIT_5_4=", "", ""),
        ("LUA_INIT_5_4=@init.lua", "", "file\n"),
        ("LUA_INIT='print(1)'", "env LUA_INIT='print(3)'", "3\n"),
        ("LUA_INIT='error[[no]]'", "", ""),
        ("", "sh -c 'LUA_INIT_5_4=\"$LUA_INIT_5_4 print(4)\" exec \"$@\"' sh", "4\n"),
    ] {
        let outcome = project.assert_unchanged(variables, &format!("{wrapper} lua5.4 -e ''"));
        assert_eq!(outcome.stdout, printed, "{variables} {wrapper}");
    }
    // Code in front of ours has run by the time that we could replace the interpreter.
    let before = "sh -c 'LUA_INIT_5_4=\"print(5) $LUA_INIT_5_4\" lua5.4 -e \"\"'";
    assert_eq!(project.sh(&format!("{RUN} {before}")).stdout, "5\n");
}

#[test]
#[ignore = "needs lua5.4"]
fn without_our_files_the_systems_lua_runs_on_with_the_users_init() {
    let project = Project::new();
    project.write("init.lua", "print 'file'").printed("chmod 755 .");
    for (file, init, printed) in
        [("lua", "LUA_INIT='print(1)'", "1"), ("liblua5.4.so.0", "LUA_INIT_5_4=@init.lua", "file")]
    {
        let command = format!("rm $PWD/opscope-*/*/{file}; lua5.4 -e \"$WORK\" 2>&1");
        let outcome = project.sh(&format!("TMPDIR=$PWD {init} {RUN} sh -c '{command}'"));
        assert_eq!((outcome.end, outcome.stdout), (0, format!("{printed}\nfalse\n")));
    }
}

#[test]
#[ignore = "needs lua5.4"]
fn the_replaced_interpreters_search_paths_carry_over_but_not_to_its_children() {
    let project = Project::new();
    // The same interpreter, as if it had been built for another prefix.
    let moved = "io.write((io.read'a':gsub('/usr/local/', '/opt/other/')))";
    project.printed(&format!("lua5.4 -e \"{moved}\" </usr/bin/lua5.4 >lua; chmod +x lua"));
    let command = "./lua -e 'print(package.path, package.cpath) os.execute[[env | grep LUA_C]]'";
    for variables in ["", "LUA_PATH='a/?;;b/?'"] {
        let printed = project.assert_unchanged(variables, command).stdout;
        assert!(printed.contains("\t/opt/other/lib/lua/5.4/?.so"), "{printed}");
    }
}

#[test]
#[ignore = "needs lua5.4, lua5.1, lua5.3 and luajit"]
fn other_versions_and_interactive_sessions_are_left_alone() {
    let project = Project::new();
    project.write("input", WORK);
    for command in ["lua5.1 input", "lua5.3 input", "luajit input", "lua5.4 -i <input"] {
        let plain = project.printed(&format!("LUA_INIT='print(1)' {command}"));
        let outcome = project.sh(&format!("LUA_INIT='print(1)' {RUN} {command}"));
        assert!(plain.contains("false") && outcome.stdout == plain, "{outcome:?}");
    }
}

#[test]
#[ignore = "needs liblua5.4-dev"]
fn a_program_that_is_more_than_a_plain_interpreter_is_not_replaced() {
    let project = Project::new();
    for (name, built_in) in [
        ("lua", "package.preload.extra = print"),
        ("lua", "package.loaded.extra = {}"),
        ("lua", "extra = {}"),
        ("lua", "table.insert(package.searchers, print)"),
        ("tool", ""),
    ] {
        let options = format!("-DBUILT_IN='\"{built_in}\"' -rdynamic -l:liblua5.4.a -lm");
        project.compile_host(name, &options);
        let outcome = project.sh(&format!("LUA_INIT='print(1)' {RUN} ./{name} \"$WORK\""));
        assert_eq!((outcome.end, &*outcome.stdout), (0, "1\nfalse\n"), "{built_in}");
    }
}

#[test]
#[ignore = "needs liblua5.4-dev"]
fn an_interpreter_that_runs_on_our_library_is_not_replaced() {
    let project = Project::new();
    project.compile_host("lua", "-DBUILT_IN='\"\"' -llua5.4");
    let printed = project.printed(&format!("LUA_INIT='print(1)' {RUN} ./lua \"$WORK\""));
    assert_eq!((&*printed, project.works()), ("1\ntrue\n", 1));
}

#[test]
#[ignore = "needs lua5.4"]
fn grandchildren_are_recorded_and_our_init_is_in_no_recording() {
    let project = Project::new();
    project.write(
        "a.lua",
        format!("{WORK} if #arg < 2 then os.execute('lua5.4 a.lua x ' .. (... or '')) end"),
    );
    assert_eq!(project.printed(&format!("{RUN} lua5.4 a.lua")), "true\n".repeat(3));
    assert_eq!(project.works(), 3);
    let report = project.report();
    assert_eq!(of_processes(&report, "ending"), ["exited"; 3]);
    assert!(!report.to_string().contains("LUA_INIT"));
}

#[test]
#[ignore = "needs lua5.4"]
fn an_inner_run_or_lua_takes_its_own_descendants() {
    let project = Project::new();
    project.write("a.lua", format!("{WORK} os.execute [[lua5.4 -e \"$WORK\"]]"));
    for inner in ["run -q --counts -o inner.opscope -- lua5.4", "lua -q --counts -o inner.opscope"]
    {
        let command = format!("sh -c 'lua5.4 -e \"$WORK\"; $0 {inner} a.lua' $0");
        let printed = project.printed(&format!("LUA_INIT_5_4='print(1)' {RUN} {command}"));
        assert_eq!((printed, project.works()), ("1\ntrue\n".repeat(3), 1), "{inner}");
        project.printed("mv inner.opscope profile.opscope");
        assert_eq!(project.works(), 2, "{inner}");
    }
}

#[test]
fn under_opscope_lua_a_script_that_starts_its_interpreter_is_recorded_with_that_child() {
    let project = Project::new();
    project.write("child.lua", format!("{WORK} print(_VERSION) error 'no'"));
    project.write("a.lua", format!("{WORK} os.execute(arg[-1] .. ' child.lua') error 'nor'"));
    let outcome = run(&mut project.lua(&["--counts", "a.lua"]), "");
    assert_eq!((outcome.end, &*outcome.stdout), (1, "true\ntrue\nLua 5.4\n"));
    assert!(outcome.stderr.starts_with("lua: child.lua:1: no\n"), "{outcome:?}");
    assert!(outcome.stderr.contains("\nlua: a.lua:1: nor\n"), "{outcome:?}");
    assert_eq!(project.works(), 2);
}
