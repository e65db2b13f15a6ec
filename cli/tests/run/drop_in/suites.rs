//! Test suites, which start many interpreters.

use std::fs::File;

use opscope_format::Scanner;
use serde_json::Value;

use super::RUN;
use crate::project::{Project, figure};
use crate::rig::of_processes;

const SHARED: &str = "return function(count) -- in the shared file
  local sum = 0
  for n = 1, count do sum = sum + 1 end
  return sum
end";
const CASE: &str = "assert(require 'shared'(tonumber((...))) == tonumber((...))) -- in case ";
const ROCKSPEC: &str = "package, version, source = 'tool', '1-1', { url = '.' }
    build = { type = 'builtin', modules = {}, install = { bin = { tool = 'tool.lua' } } }";
const SPEC: &str = "describe('a suite', function()
  for n = 1, 100 do
    it('runs case ' .. n, function()
      local command = n == 100 and 'tree/bin/tool' or ('cd %d && lua5.4 case.lua'):format(n % 3)
      assert(os.execute(command .. ' ' .. n))
    end)
  end
end)";

#[test]
#[ignore = "needs lua5.4, lua-busted and luarocks"]
fn a_hundred_children_in_several_folders_give_exact_counts_and_each_text_once() {
    let project = Project::new();
    project.printed("mkdir 0 1 2 spec");
    project.write("shared.lua", SHARED).write("spec/all_spec.lua", SPEC);
    for (index, file) in ["0/case.lua", "1/case.lua", "2/case.lua", "tool.lua"].iter().enumerate() {
        project.write(file, format!("{CASE}{index}"));
    }
    project.write("tool-1-1.rockspec", ROCKSPEC);
    project.printed("HOME=$PWD luarocks --lua-version 5.4 --tree tree make 2>&1");
    assert!(project.printed("cat tree/bin/tool").contains("/usr/bin/lua5.4"));

    let path = "LUA_PATH='./?.lua;../?.lua;;'";
    let printed = project.printed(&format!("{path} {RUN} lua5.4 /usr/bin/busted"));
    assert!(printed.contains("100 successes / 0 failures / 0 errors"), "{printed}");
    let report = project.report();
    let parents = of_processes(&report, "parent");
    assert_eq!(parents[1..], vec![of_processes(&report, "pid")[0].clone(); 100]);

    let scripts = project.opscope(&["export", "--format", "pccount", "-o", "-"]);
    let scripts: Vec<Value> = serde_json::from_str(&scripts).unwrap();
    // How often an opcode ran in the functions whose text has these words.
    let executed = |words: &str, opcode: &str| -> u64 {
        let contents = scripts.iter().map(|script| &script["contents"]);
        contents
            .filter(|contents| contents["text"].as_str().is_some_and(|text| text.contains(words)))
            .flat_map(|contents| contents["opcodes"].as_array().unwrap())
            .filter(|instruction| instruction["name"] == opcode)
            .map(|instruction| figure(&instruction["counts"], "interp"))
            .sum()
    };
    assert_eq!(["FORPREP", "ADDI"].map(|opcode| executed("sum + 1", opcode)), [100, 5050]);
    let cases = [0, 1, 2, 3].map(|case| executed(&format!("in case {case}"), "VARARGPREP"));
    assert_eq!(cases, [33, 33, 33, 1]);

    let mut packets = Scanner::new(File::open(project.path("profile.opscope")).unwrap());
    let (mut stored, mut scratch) = (String::new(), Vec::new());
    while let Some(packet) = packets.next_packet().unwrap() {
        stored += &String::from_utf8_lossy(packet.payload(&mut scratch).unwrap().unwrap());
    }
    for comment in ["in the shared file", "in case 0", "in case 1", "in case 2", "in case 3"] {
        assert_eq!(stored.matches(comment).count(), 1, "{comment}");
    }
}
