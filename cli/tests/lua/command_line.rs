//! The arguments, variables and messages of `lua`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use crate::project::{OPSCOPE, Outcome, Project, run};

#[test]
fn everything_after_the_script_is_the_scripts() {
    let project = Project::new();
    let script = "local function name(word) return word and word:match '[^/]*$' end
        print(name(arg[-2]), name(arg[-1]), arg[0], #arg, ...)";
    project.write("a.lua", script);
    let outcome = project.run(&["--hz", "50", "-W", "a.lua", "--hz", "-o", "--", "--help", ""]);
    assert_eq!(outcome, Outcome::success("lua\t-W\ta.lua\t5\t--hz\t-o\t--\t--help\t\n"));
    assert_eq!(project.report()["hz"]["asked"], 50);

    let outcome = project.run(&["a.lua", "--", "-e"]);
    assert_eq!(outcome, Outcome::success("nil\tlua\ta.lua\t2\t--\t-e\n"));
}

#[test]
fn arguments_need_not_be_utf8() {
    let project = Project::new();
    project.write("a.lua", "print(x:byte(), (...):byte(1, -1))");
    let mut command = project.lua(&["-e"]);
    command.args([&b"x = '\xe9'"[..], b"a.lua", b"\xff\xfe"].map(OsStr::from_bytes));
    assert_eq!(run(&mut command, ""), Outcome::success("233\t255\t254\n"));
}

#[test]
fn options_run_in_their_order_among_those_of_the_profiler() {
    let project = Project::new();
    project.write("m.lua", "print('m', x) return 7");
    let arguments =
        ["-ex=1", "-l", "m", "-o", "out", "-e", "warn('off')", "-W", "-lg=m", "-e", "warn(m .. g)"];
    let outcome = project.run(&arguments);
    assert_eq!((&*outcome.stdout, &*outcome.stderr), ("m\t1\n", "Lua warning: 77\n"));
    assert_eq!(project.report_of("out")["complete"], true);
}

#[test]
fn standard_input_is_the_script_or_its_data() {
    let project = Project::new();
    project.write("a.lua", "print(io.read('a'))").write("-", "print('a file')");
    let printed = |arguments: &[&str], input| run(&mut project.lua(arguments), input).stdout;
    assert_eq!(printed(&["a.lua"], "data"), "data\n");
    assert_eq!(printed(&[], "print(1)"), "1\n");
    assert_eq!(printed(&["-", "x", "-y"], "print(arg[0], ...)"), "-\tx\t-y\n");
    assert_eq!(printed(&["--", "-"], "print(1)"), "a file\n");
    assert_eq!(printed(&["-e", "print(2)"], "print(1)"), "2\n");
}

#[test]
fn the_interactive_loop_prints_values_and_goes_on_after_errors() {
    let input = "1 + 1, nil\nfor i = 1, 2 do\nprint(i) end\nerror('no', 0)\n_PROMPT = '$ '\n=3";
    let outcome = run(&mut Project::new().lua(&["-i"]), input);
    let (version, session) = outcome.stdout.split_once('\n').unwrap();
    assert!(version.starts_with("Lua 5.4.9  Copyright"));
    assert_eq!(session, "> 2\tnil\n> >> 1\n2\n> > $ 3\n$ \n");
    assert!(outcome.end == 0 && outcome.stderr.starts_with("no\nstack traceback:"), "{outcome:?}");
}

#[test]
fn the_interactive_loop_prints_nothing_for_a_call_with_a_semicolon() {
    let input = "function f() return 1 end\nf();\nf() ; \nf()\n=f();\nf()--x\n=1+\n2\n";
    let outcome = run(&mut Project::new().lua(&["-i"]), input);
    assert_eq!(outcome.stdout.split_once('\n').unwrap().1, "> > > > 1\n> 1\n> 1\n> >> 3\n> \n");
}

#[test]
fn variables_set_paths_and_run_first_unless_ignored() {
    let project = Project::new();
    project.write("init.lua", "x = 'file'");
    let printed = |option: &[&str], variables: &[(&str, &str)]| {
        let mut command = project.lua(option);
        command.args([
            "-e",
            "print(x, package.path == 'p', package.cpath:match('^c;.*%./%?%.so$') ~= nil)",
        ]);
        run(command.envs(variables.iter().copied()), "").stdout
    };
    let variables = [("LUA_INIT", "x = 1"), ("LUA_PATH", "p"), ("LUA_CPATH", "c;;")];
    assert_eq!(printed(&[], &variables), "1\ttrue\ttrue\n");
    assert_eq!(printed(&["-E"], &variables), "nil\tfalse\tfalse\n");
    let versioned = [("LUA_INIT", "x = 1"), ("LUA_INIT_5_4", "@init.lua"), ("LUA_PATH_5_4", "p")];
    assert_eq!(printed(&[], &versioned), "file\ttrue\tfalse\n");
}

#[test]
fn errors_have_luas_messages() {
    let project = Project::new();
    project.write("a.lua", "local function f()\n  error('no')\nend\nf()");
    let traceback = "lua: a.lua:2: no\nstack traceback:\n\t[C]: in function 'error'\n\
                     \ta.lua:2: in local 'f'\n\ta.lua:4: in main chunk\n\t[C]: in ?\n";
    let cases: &[(&[&str], &str)] = &[
        (&["a.lua"], traceback),
        (&["missing.lua"], "lua: cannot open missing.lua"),
        (&["-e", "x ="], "lua: (command line):1: unexpected symbol near <eof>\n"),
        (&["-e", "error({})"], "lua: (error object is a table value)\n"),
        (
            &["-e", "error(setmetatable({}, {__tostring = function() return 'mine' end}))"],
            "lua: mine\n",
        ),
        (&["-l", "missing"], "lua: module 'missing' not found:"),
    ];
    for (arguments, message) in cases {
        let outcome = project.run(arguments);
        assert!(outcome.end == 1 && outcome.stderr.starts_with(message), "{outcome:?}");
    }
}

#[test]
fn the_collector_is_generational() {
    let outcome = Project::new().run(&["-e", "print(collectgarbage('incremental'))"]);
    assert_eq!(outcome, Outcome::success("generational\n"));
}

#[test]
fn the_summary_goes_to_standard_error_after_the_scripts_output() {
    let project = Project::new();
    project.script("spin(0.1) io.write('buffered')");
    let outcome = run(project.command(OPSCOPE).args(["lua", "main.lua"]), "");
    assert!(outcome.stdout == "buffered" && outcome.stderr.contains("spin"), "{outcome:?}");
    assert!(run(&mut project.shell("$0 lua main.lua 2>&1"), "").stdout.starts_with("buffered"));
}

#[test]
fn a_rate_out_of_range_is_refused_before_the_script_starts() {
    let outcome = Project::new().run(&["--hz", "100001", "-e", "print('ran')"]);
    assert!(
        outcome.end != 0 && outcome.stdout.is_empty() && outcome.stderr.contains("100000"),
        "{outcome:?}"
    );
}
