//! Real programs and modules.

use crate::project::{Outcome, Project, figure, row, run};

#[test]
fn the_bundled_script_shows_its_functions_and_phases() {
    let project = Project::new();
    let outcome =
        project.run(&[concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/search.lua"), "1000"]);
    assert!(outcome.end == 0 && outcome.stdout.starts_with("1000 documents"), "{outcome:?}");
    let report = project.report();
    for name in ["Index:add", "text.distance", "corpus.word", "table.sort"] {
        assert!(figure(row(&report["functions"], "name", name), "total") > 0);
    }
    for name in ["writing", "indexing", "searching"] {
        assert!(figure(row(&report["flags"], "name", name), "samples") > 0);
    }
}

#[test]
#[ignore = "needs lua5.4, lua-check and lua-penlight"]
fn luacheck_prints_the_same_as_under_lua() {
    let project = Project::new();
    let path = ";;/usr/share/lua/5.1/?.lua;/usr/share/lua/5.1/?/init.lua";
    let arguments =
        ["/usr/bin/luacheck", "--no-config", "--no-cache", "--no-color", "/usr/share/lua/5.4/pl"];
    let expected = run(project.command("lua5.4").args(arguments).env("LUA_PATH", path), "");
    assert!(expected.stdout.contains("Total: "), "{expected:?}");
    assert_eq!(run(project.lua(&arguments).env("LUA_PATH", path), ""), expected);
    assert!(figure(row(&project.report()["functions"], "name", "lexer.next_token"), "total") > 0);
}

#[test]
#[ignore = "needs lua5.4"]
fn require_searches_where_the_systems_lua_does() {
    let project = Project::new();
    let arguments = ["-e", "print(package.path, package.cpath, type(math.pow))"];
    let expected = run(project.command("lua5.4").args(arguments), "");
    assert_eq!(project.run(&arguments), expected);
}

#[test]
#[ignore = "needs lua-lpeg, lua-cjson and lua-filesystem"]
fn c_modules_load_and_their_functions_have_names() {
    let project = Project::new();
    project.script(
        "local lpeg, cjson, lfs = require 'lpeg', require 'cjson', require 'lfs'
        local words, text = lpeg.Ct((lpeg.C(lpeg.R('az') ^ 1) + 1) ^ 0), ('ab cd '):rep(5000)
        local list
        repeat list = cjson.decode(cjson.encode(words:match(text))) until os.clock() > 0.3
        print(#list, lfs.attributes('main.lua', 'mode'))",
    );
    assert_eq!(project.run(&["main.lua"]), Outcome::success("10000\tfile\n"));
    let report = project.report();
    for name in ["lpeg.match", "cjson.encode", "cjson.decode"] {
        assert!(figure(row(&report["functions"], "name", name), "self") > 0);
    }
}
