//! What `opscope run` says when it has recorded nothing.

use super::RUN;
use crate::project::Project;

/// Lua code that runs until the command's processes have been looked at, which it tells from the
/// number of reads that opscope has made. A look takes a few dozen.
const UNTIL_SEEN: &str = r#"
    local function reads()
        local file = io.open("/proc/" .. io.open("pid"):read() .. "/io")
        local count = tonumber(file:read("*a"):match("syscr: (%d+)"))
        file:close()
        return count
    end
    local first = reads()
    repeat for _ = 1, 1e5 do end until reads() > first + 150"#;

impl Project {
    /// Asserts that the run has one cause, which has these words, and a remedy.
    fn assert_cause(&self, command: &str, words: &str) {
        self.write("seen.lua", UNTIL_SEEN);
        let outcome = self.sh(&format!("echo $$ >pid; exec {RUN} {command}"));
        let lines: Vec<_> = outcome.stderr.lines().collect();
        let is_right = matches!(lines[..], ["opscope: nothing was recorded", cause, _] if cause.contains(words));
        assert!(outcome.end == 0 && is_right, "{command}: {outcome:?}");
    }
}

#[test]
fn a_command_without_lua() {
    Project::new().assert_cause("true", "No Lua was seen");
}

#[test]
#[ignore = "needs lua5.4, lua5.1, lua5.3 and luajit"]
fn interpreters_that_are_not_recorded() {
    let project = Project::new();
    project.write("wrapper", "#!/bin/sh\n# Not lua5.1\nexec '/usr/bin/lua5.3' -v \"$@\"\n");
    project.write("script", "#!/usr/bin/env -S lua5.3 -E\n").printed("chmod +x script wrapper");
    for (command, words) in [
        ("lua5.1 -e x=1", "/usr/bin/lua5.1 uses Lua 5.1"),
        ("./script", "/usr/bin/lua5.3 uses Lua 5.3"),
        ("env A=1 luajit -e x=1", "uses LuaJIT"),
        ("lua5.4 -E -e x=1", "ran with -E"),
        ("lua5.4 -i </dev/null", "interactive"),
        ("env -i lua5.4 -e x=1", "cleared or overwritten"),
        ("env LUA_INIT_5_4=x=1 lua5.4 -e x=1", "LUA_INIT_5_4 cleared or overwritten"),
        ("env -u OPSCOPE_RECORDER lua5.4 -e x=1", "OPSCOPE_RECORDER cleared"),
        ("sh -c 'true && \"luajit\" -v'", "uses LuaJIT"),
        ("sh -c 'true || lua5.4 -v'", "No Lua was seen"),
        ("./wrapper", "/usr/bin/lua5.3 uses Lua 5.3"),
        ("sh -c 'lua5.$((1)) seen.lua; true'", "/usr/bin/lua5.1 uses Lua 5.1"),
        ("sh -c '(lua5.$((4)) -E seen.lua; true); true'", "ran with -E"),
        ("sh -c 'unset LUA_INIT_5_4; lua5.4 seen.lua; true'", "LUA_INIT_5_4 cleared"),
    ] {
        project.assert_cause(command, words);
    }
}

#[test]
#[ignore = "needs liblua5.4-dev and luajit"]
fn programs_that_do_not_take_our_library() {
    let project = Project::new();
    project.printed("mkdir own; cp $(cc -print-file-name=liblua5.4.so.0) own");
    let seen = "./host 'dofile[[seen.lua]]'";
    for (options, wrapper, words) in [
        ("-l:liblua5.4.a -lm -s", "", "host has Lua 5.4 linked in statically"),
        ("-llua5.4-c++", "", "compiled as C++"),
        (
            "-llua5.4 -Wl,--disable-new-dtags,-rpath,'$ORIGIN/own'",
            "",
            "own/liblua5.4.so.0, by an RPATH",
        ),
        ("-llua5.4", "env LD_LIBRARY_PATH=/none", "LD_LIBRARY_PATH cleared or overwritten"),
    ] {
        project.compile_host("host", options);
        project.assert_cause(&format!("{wrapper} ./host"), words);
        project.assert_cause(&format!("sh -c \"{wrapper} {seen}; true\""), words);
    }
    project.assert_cause("./host", "no Lua state");
    project
        .printed("echo 'int main() {}' | cc -xc - -o jit -Wl,--no-as-needed -l:libluajit-5.1.so.2");
    project.assert_cause("./jit", "uses LuaJIT");
}

#[test]
#[ignore = "needs root, liblua5.4-dev and lua5.4"]
fn a_setuid_program_runs_on_the_systems_lua() {
    let project = Project::new();
    project.compile_host("host", "-llua5.4");
    project.printed("cp /usr/bin/lua5.4 lua; chown nobody host lua; chmod u+s host lua");
    for command in ["./host", "./lua -e"] {
        project
            .assert_cause(&format!("{command} 'assert(not package.preload.opscope)'"), "is setuid");
    }
}
