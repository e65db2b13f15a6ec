//! Counts and coverage of real Lua.
#![cfg(unix)]

use std::collections::BTreeMap;
use std::fs;
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use crate::folder::Folder;

const COUNT: &str = "lua --counts --hz 0 --quiet";
const LCOV: &str = "export --format lcov -o -";
const QUEUE: &str = include_str!("coverage/queue.lua");

/// How often each line of each file was entered.
type Lines = BTreeMap<(String, u32), u64>;

fn lines(lcov: &str) -> Lines {
    let (mut lines, mut file) = (Lines::new(), "");
    for row in lcov.lines() {
        file = row.strip_prefix("SF:").unwrap_or(file);
        if let Some((line, count)) = row.strip_prefix("DA:").and_then(|it| it.split_once(',')) {
            lines.insert((file.into(), line.parse().unwrap()), count.parse().unwrap());
        }
    }
    lines
}

/// The values of the rows of one kind, with spaces between them.
fn rows(lcov: &str, kind: &str) -> String {
    let values = lcov.lines().filter_map(|row| row.strip_prefix(kind)?.strip_prefix(':'));
    values.collect::<Vec<_>>().join(" ")
}

/// Runs a script under a line hook, compares all lines, and returns how many ran.
fn agrees_with_the_line_hook(folder: &Folder, script: &str) -> usize {
    folder.write("line_hook.lua", include_str!("coverage/line_hook.lua"));
    let mut lua = folder.command(&format!("{COUNT} line_hook.lua {script}"));
    lua.env("LUA_PATH", ";;/usr/share/lua/5.1/?.lua;/usr/share/lua/5.1/?/init.lua");
    assert!(lua.stdout(Stdio::null()).status().unwrap().success());

    let hooked = String::from_utf8(folder.read("hooked.txt")).unwrap();
    let hooked: Lines = (hooked.lines().map(|row| row.splitn(3, ' ').collect::<Vec<_>>()))
        .map(|row| ((row[2].into(), row[1].parse().unwrap()), row[0].parse().unwrap()))
        .collect();
    let mut counted = lines(&folder.run(&format!("{LCOV} --include * --exclude line_hook.lua")));
    counted.retain(|_, count| *count != 0);

    let differences: BTreeMap<_, _> = (counted.keys().chain(hooked.keys()))
        .map(|line| (line, (counted.get(line), hooked.get(line))))
        .filter(|(_, (counted, hooked))| counted != hooked)
        .collect();
    assert!(differences.is_empty(), "(counted, hooked): {differences:?}");
    counted.len()
}

#[test]
fn every_construct_enters_its_lines_as_often_as_a_line_hook_says() {
    let folder = Folder::new();
    folder.write("constructs.lua", include_str!("coverage/constructs.lua"));
    assert!(agrees_with_the_line_hook(&folder, "constructs.lua") > 50);
}

#[test]
#[ignore = "needs lua-check and lua-penlight"]
fn luacheck_enters_its_lines_as_often_as_a_line_hook_says() {
    let luacheck = "/usr/bin/luacheck --no-config --no-cache /usr/share/lua/5.4/pl/Set.lua";
    assert!(agrees_with_the_line_hook(&Folder::new(), luacheck) > 3000);
}

#[test]
#[ignore = "needs lua-busted and lcov"]
fn a_busted_suite_yields_coverage_that_genhtml_accepts() {
    let folder = Folder::new();
    for (place, name, text) in [
        ("src", "queue.lua", QUEUE),
        ("src", "spare.lua", "return function(a)\n  return a or 1\nend\n"),
        ("spec", "queue_spec.lua", include_str!("coverage/queue_spec.lua")),
    ] {
        fs::create_dir_all(folder.path(place)).unwrap();
        folder.write(&format!("{place}/{name}"), text);
    }
    assert!(folder.run(&format!("{COUNT} /usr/bin/busted spec")).contains("2 successes"));
    assert_eq!(rows(&folder.run(LCOV), "SF"), "spec/queue_spec.lua src/queue.lua");

    let lcov = folder.run(&format!("{LCOV} --exclude spec --unloaded src"));
    assert_eq!(
        rows(&lcov, "FNDA"),
        "2,Queue.new 2,Queue:push 3,Queue:pop 0,Queue:clear 0,anonymous:1"
    );
    assert_eq!(rows(&lcov, "BRDA"), "14,0,0,2 14,0,1,1 2,0,0,- 2,0,1,-");

    folder.run("export --format lcov --include * --unloaded . -o all.info");
    folder.write("own.info", lcov);
    let genhtml = |file| {
        let mut genhtml = Command::new("genhtml");
        genhtml.args(["--branch-coverage", "-o", "html", file]).current_dir(folder.path("."));
        let output = genhtml.output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stderr), "");
        assert!(output.status.success());
        String::from_utf8(output.stdout).unwrap()
    };
    assert!(genhtml("all.info").contains("busted"));
    let rates = genhtml("own.info");
    for rate in ["(18 of 21 lines)", "(3 of 5 functions)", "(2 of 4 branches)"] {
        assert!(rates.contains(rate), "{rates}");
    }
}

#[test]
fn comments_and_unreachable_ends_are_not_coverable() {
    let folder = Folder::new();
    folder.write(
        "a.lua",
        "-- one\nlocal function f(n)\n  if n > 1 then\n    return 1\n  else\n    return 2\n  end\n\
         end\nfor n = 1, 3 do f(n) end\n",
    );
    folder.run(&format!("{COUNT} a.lua"));
    let lcov = folder.run(LCOV);
    assert_eq!(rows(&lcov, "DA"), "3,3 4,2 6,1 8,1 9,3");
    assert_eq!(rows(&lcov, "FNDA"), "3,f");
    assert_eq!(rows(&lcov, "BRDA"), "3,0,0,1 3,0,1,2 9,0,0,1 9,0,1,0 9,1,0,2 9,1,1,1");
}

#[test]
fn loads_of_one_file_add_up_and_so_do_merged_runs() {
    let folder = Folder::new();
    folder.write("queue.lua", QUEUE);
    let script = "require('queue').new() dofile('queue.lua').new() collectgarbage()\n\
                  load(string.dump(loadfile('queue.lua')))().new() load('return 1')()\n\
                  load(string.dump(require('queue').new))()";
    folder.write("a.lua", script);
    folder.run(&format!("{COUNT} -o 1.opscope a.lua"));
    folder.run(&format!("{COUNT} -o 2.opscope a.lua"));
    folder.run("merge 1.opscope 2.opscope -o both.opscope");

    let once = lines(&folder.run(&format!("{LCOV} 1.opscope")));
    assert_eq!(once[&("queue.lua".into(), 5)], 4);
    let twice: Lines = once.into_iter().map(|(line, count)| (line, 2 * count)).collect();
    assert_eq!(lines(&folder.run(&format!("{LCOV} both.opscope"))), twice);
}

#[test]
fn files_that_were_never_loaded_are_listed_at_zero_and_not_run() {
    let folder = Folder::new();
    folder.write("main.lua", "return 1");
    folder.write("spare.lua", "#!/usr/bin/lua\r\nio.open('ran', 'w')\r\n");
    folder.write("empty.lua", "");
    folder.write("broken.lua", "if");
    folder.write(".hidden.lua", "return 1");
    folder.run(&format!("{COUNT} {}", folder.path("main.lua").display()));

    let output = folder.command(&format!("{LCOV} --unloaded .")).output().unwrap();
    let lcov = String::from_utf8(output.stdout).unwrap();
    assert_eq!([rows(&lcov, "SF"), rows(&lcov, "DA")], ["main.lua spare.lua", "1,1 2,0"]);
    assert!(String::from_utf8(output.stderr).unwrap().contains("broken.lua is left out"));
    assert!(!folder.path("ran").exists());
    assert!(folder.refusal(&format!("{LCOV} --unloaded nowhere")).contains("cannot list nowhere"));
    assert!(folder.refusal(&format!("{LCOV} --include nothing")).contains("no file"));
}

#[test]
fn a_killed_run_keeps_its_counts() {
    let folder = Folder::new();
    folder
        .write("a.lua", "local n = 0\nfor i = 1, 1000 do\n  n = n + i\nend\nio.read()\nreturn n\n");
    let mut lua = folder.command(&format!("{COUNT} a.lua")).stdin(Stdio::piped()).spawn().unwrap();
    let so_far = || {
        let output = folder.command(LCOV).output().unwrap();
        rows(&String::from_utf8_lossy(&output.stdout), "DA")
    };
    let expected = "1,1 2,1001 3,1000 5,1 6,0";
    let _ = (0..600).find(|_| {
        sleep(Duration::from_millis(50));
        so_far() == expected
    });
    lua.kill().unwrap();
    lua.wait().unwrap();

    assert_eq!(so_far(), expected);
    let report = folder.json("report --json");
    assert_eq!(report["processes"][0]["ending"], "vanished");
    let add = report["opcodes"].as_array().unwrap().iter().find(|opcode| opcode["name"] == "ADD");
    assert_eq!(add.unwrap()["executed"], 1000);
    let warning = folder.command(LCOV).output().unwrap().stderr;
    assert!(String::from_utf8(warning).unwrap().contains("was killed"));
}

#[test]
fn pccount_lists_the_scripts_that_ran() {
    let folder = Folder::new();
    folder.write("a.lua", "local function f()\nend\nlocal function g() end\nf() f()\n");
    folder.run(&format!("{COUNT} a.lua"));
    let scripts = folder.json("export --format pccount -o -");
    let [main, f] = &scripts.as_array().unwrap()[..] else { panic!("{scripts}") };
    assert_eq!(main["summary"].get("name"), None);
    let summary =
        serde_json::json!({"file": "a.lua", "line": 1, "name": "f", "totals": {"interp": 2}});
    assert_eq!(f["summary"], summary);
    assert_eq!(f["contents"]["text"], "local function f()\nend");
}

#[test]
fn a_recording_without_counts_is_refused() {
    let folder = Folder::new();
    for format in ["lcov", "pccount"] {
        assert!(folder.refusal(&format!("export --format {format} -o out")).contains("--counts"));
        assert!(!folder.path("out").exists());
    }
    assert!(folder.refusal("export --format pccount --include a -o out").contains("lcov"));
}
