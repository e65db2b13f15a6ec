use opscope_std::Description;

use super::expand::Chunk;
use super::{FORM, Load, OPCODE_NAMES, describe_file, pack, pack_unloaded};
use crate::ffi::*;
use crate::memory::exhaustion::without_memory;

fn describe(bytes: Vec<u8>, text: Option<&[u8]>) -> Option<Vec<Description>> {
    let chunk = Chunk::read(bytes, text)?;
    Some((0..).map_while(|index| chunk.function(index)).collect())
}

fn compile(chunk: &[u8], name: &[u8], binary: bool) -> Result<Vec<Description>, String> {
    Ok(describe(pack_unloaded(chunk, name, binary)?, (!binary).then_some(chunk)).unwrap())
}

fn functions(source: &str) -> Vec<Description> {
    compile(source.as_bytes(), b"@a.lua", false).unwrap()
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

fn names(functions: &[Description]) -> Vec<String> {
    functions[1..].iter().map(|function| text(function.name.as_ref().unwrap())).collect()
}

/// Each instruction as `NAME operands`, then `-> offset#counter` for each listed successor.
fn listing(function: &Description) -> Vec<String> {
    let lines = function.instructions.iter().map(|instruction| {
        let mut line =
            format!("{} {}", OPCODE_NAMES[instruction.opcode as usize], text(&instruction.text));
        if let Some(successors) = &instruction.successors {
            line += if instruction.branch { " ?>" } else { " ->" };
            for successor in successors {
                line += &format!(" {}", successor.offset);
                line.extend(successor.counter.map(|counter| format!("#{counter}")));
            }
        }
        line
    });
    lines.collect()
}

fn dump(source: &str, strip: bool) -> Vec<u8> {
    let script = format!("return string.dump(load([==[{source}]==], '@a.lua'), {strip})\0");
    // SAFETY: the script is protected and returns a string, which is copied before the state closes.
    unsafe {
        let state = luaL_newstate();
        luaL_openlibs(state);
        assert_eq!(luaL_dostring(state, script.as_ptr().cast()), 0);
        let mut length = 0;
        let start = lua_tolstring(state, -1, &mut length);
        let bytes = std::slice::from_raw_parts(start.cast(), length).to_vec();
        lua_close(state);
        bytes
    }
}

#[test]
fn functions_have_the_names_that_their_source_gives() {
    let cases: &[(&str, &[&str])] = &[
        ("function f() end local function g() end", &["f", "g"]),
        ("local M = {} function M.foo() end function M:bar() end", &["M.foo", "M:bar"]),
        ("function a.b.c() end function a.b:d() end", &["a.b.c", "a.b:d"]),
        ("function C.explicit(self) end", &["C.explicit"]),
        ("x = function() end local y = function() end", &["x", "y"]),
        ("local x; x = function() x = function() end end", &["x", "x"]),
        ("local a, b = function() end, function() end", &["a", "b"]),
        ("a, t.b = function() end, function() end", &["a", "t.b"]),
        ("local t = {f = function() end, u = {g = function() end}}", &["t.f", "t.u.g"]),
        ("return {f = function() end, function() end}", &["f", "<anonymous:1>"]),
        ("ops = {function() end, ['+'] = function() end}", &["ops[1]", "ops[\"+\"]"]),
        ("ops = {function() end, f()}", &["ops[1]"]),
        ("for k in f do t[k] = function() end t[k .. 1] = function() end end", &["t[k]", "t[?]"]),
        ("f = f or function() end", &["f"]),
        (
            "C = setmetatable({new = function() end}, {__call = function() end})",
            &["C.new", "__call"],
        ),
        ("local ok, result = pcall(function() end)", &["<anonymous:1>"]),
        ("do local a = 1 local function last() end end local function z() end", &["last", "z"]),
        ("do local a end local b local function c() end", &["c"]),
        ("local k <const> = 1 local function f() local function g() end end", &["f", "g"]),
        ("local M function f() function M.up() end end function h() end", &["f", "M.up", "h"]),
        ("for _ in function() end do end", &["<anonymous:1>"]),
    ];
    for (source, expected) in cases {
        assert_eq!(names(&functions(source)), *expected, "{source}");
    }
}

#[test]
fn names_survive_a_full_constant_table() {
    let long = "a_name_that_is_longer_than_any_short_string_of_lua";
    let filler: String = (0..300).map(|index| format!("x = 's{index}' ")).collect();
    let source =
        format!("{filler} function late() end function M.field() end function {long}() end");
    assert_eq!(names(&functions(&source)), ["late", "M.field", long]);
}

#[test]
fn instructions_have_operands_and_counted_edges() {
    let source = "local t = {} for i = 1, 2 do t.x = i + 1.5 end
        for k in next, t do t = k < 1 end return f('a\\n')";
    let expected = [
        "VARARGPREP 0",
        "NEWTABLE 0 0 0 -> 3",
        "EXTRAARG 0",
        "LOADI 1 1",
        "LOADI 2 2",
        "LOADI 3 1",
        "FORPREP 1 3 ; to 11 ?> 7 11#13",
        "ADDK 5 4 1 ; 1.5 -> 8#16 9",
        "MMBINK 4 1 6 0 ; __add 1.5",
        "SETFIELD 0 0 5 ; \"x\"",
        "FORLOOP 1 4 ; to 7 ?> 7 11#21",
        "GETTABUP 1 0 2 ; _ENV \"next\"",
        "MOVE 2 0",
        "LOADNIL 3 1",
        "TFORPREP 1 4 ; to 19 -> 19",
        "LTI 5 1 1 ?> 16#32 17#31",
        "JMP 1 ; to 18 -> 18",
        "LFALSESKIP 0 -> 19",
        "LOADTRUE 0",
        "TFORCALL 1 1",
        "TFORLOOP 1 6 ; to 15 ?> 15 21#41",
        "CLOSE 1",
        "GETTABUP 1 0 3 ; _ENV \"f\"",
        "LOADK 2 4 ; \"a\\n\"",
        "TAILCALL 1 2 1k ; 1 in ->",
        "RETURN 1 0 1k ; all out ->",
        "RETURN 1 1 1k ; 0 out ->",
    ];
    let main = &functions(source)[0];
    assert_eq!(listing(main), expected);
    assert_eq!((main.instructions[7].counter, main.instructions[7].throws), (Some(14), Some(61)));
    assert_eq!(main.name, None);
}

#[test]
fn lines_are_right_across_long_gaps_and_long_functions() {
    let source = format!("local x\n{}function f()\n{}end", "\n".repeat(500), "x = 1\n".repeat(200));
    let function = &functions(&source)[1];
    assert_eq!((function.line, function.last_line), (502, 703));
    let lines: Vec<_> = function.instructions.iter().map(|instruction| instruction.line).collect();
    assert_eq!(lines, (503..703).flat_map(|line| [line, line]).chain([703]).collect::<Vec<_>>());
}

#[test]
fn a_chunk_is_labelled_by_its_name_and_never_by_its_text() {
    let long = "x".repeat(100);
    let cut = format!("[string \"{}...\"]", &long[..45]);
    let cases = [
        ("", "@dir/a.lua", "dir/a.lua"),
        ("", "=stdin", "stdin"),
        ("", "rule", "[string \"rule\"]"),
        ("", "two\nlines", "[string \"two...\"]"),
        ("", &long, &cut),
        ("return 1", "return 1", "[string]"),
        ("return 'a\0b'", "return 'a", "[string]"),
    ];
    for (source, name, label) in cases {
        let main = compile(source.as_bytes(), name.as_bytes(), false).unwrap().remove(0);
        assert_eq!(text(&main.file.unwrap()), label);
    }
}

#[test]
fn a_chunk_with_no_function_and_no_loop_is_data() {
    let cases = [
        ("return {password = 'x'}", true),
        ("if a then b = 1 else b = f(2) end goto last ::last::", true),
        ("return function() end", false),
        ("for i = 1, 2 do end", false),
        ("for k in f do end", false),
        ("while a do end", false),
        ("repeat until a", false),
        ("::again:: goto again", false),
    ];
    for (source, data) in cases {
        assert!(functions(source).iter().all(|function| function.data == data), "{source}");
    }
}

#[test]
fn an_unnamed_chunk_is_data_and_its_names_quote_no_constant() {
    let source =
        "t = {['secret key'] = function() end, [1234] = function() end, f = function() end}
        _ENV['secret key'] = function() end";
    let functions = compile(source.as_bytes(), source.as_bytes(), false).unwrap();
    assert_eq!(names(&functions), ["t[?]", "t[?]", "t.f", "<anonymous:2>"]);
    assert!(functions.iter().all(|function| function.data));
}

#[test]
#[cfg(unix)]
fn a_file_has_its_real_path() {
    let folder = tempfile::tempdir().unwrap();
    let (file, link) = (folder.path().join("a.lua"), folder.path().join("link.lua"));
    std::fs::write(&file, "").unwrap();
    std::os::unix::fs::symlink(&file, &link).unwrap();
    let path = |name: String| compile(b"", name.as_bytes(), false).unwrap().remove(0).path;
    let real = file.canonicalize().unwrap().into_os_string().into_encoded_bytes();
    assert_eq!(path(format!("@{}", link.display())), Some(real));
    assert_eq!(path(format!("@{}.missing", link.display())), None);
    assert_eq!(path(format!("={}", link.display())), None);
}

#[test]
fn packing_appends_equal_bytes_for_equal_chunks_or_nothing_without_memory() {
    let (source, name) = (c"local t = {1.5, 'x'} function t:f(a) return a end", c"=a");
    let text = source.to_bytes();
    let expected = pack_unloaded(text, name.to_bytes(), false).unwrap();
    let mut buffer = vec![7];
    // SAFETY: the chunk is on top of the stack until the state closes.
    unsafe {
        let state = luaL_newstate();
        assert_eq!(luaL_loadbuffer(state, source.as_ptr(), text.len(), name.as_ptr()), LUA_OK);
        let load = Load { state, name, text: Some(text), is_main_script: false };
        assert!(without_memory(|| pack(&mut buffer, &load)).is_err());
        pack(&mut buffer, &load).unwrap();
        assert_eq!(buffer[1..], expected);
        buffer.clear();
        assert!(without_memory(|| pack(&mut buffer, &load)).is_ok());
        lua_close(state);
    }
    assert_eq!(buffer, expected);
}

#[test]
fn damaged_bytes_are_refused_or_described() {
    let source =
        b"local t = {f = function(self) return function() end end, 1.5} for i = 1, 2 do end";
    let bytes = pack_unloaded(source, b"=a", false).unwrap();
    assert!((0..bytes.len()).all(|length| (FORM.expand)(bytes[..length].to_vec(), None).is_none()));
    let mut described = 0;
    for position in 0..bytes.len() {
        for change in [0x01, 0x10, 0x80, 0xff] {
            let mut damaged = bytes.clone();
            damaged[position] ^= change;
            described += usize::from(describe(damaged, Some(source)).is_some());
        }
    }
    assert!(bytes.len() < described && described < 4 * bytes.len(), "{described}");
    assert_eq!((FORM.expand)(bytes, None).unwrap().describe(u32::MAX), Description::default());
}

#[test]
fn a_name_that_many_functions_repeat_is_cut() {
    let table = vec!["k".repeat(200); 6].join(".");
    let names = names(&functions(&format!("{table} = {{function() end, function() end}}")));
    assert_eq!(names, [&table[..255]; 2]);
}

#[test]
fn source_has_the_lines_that_lua_counts() {
    let function = &functions("a = 1\rb = 2\r\nc = 3\n\rfunction f() end")[1];
    assert_eq!(function.line, 4);
    assert_eq!(text(function.source.as_ref().unwrap()), "a = 1\nb = 2\r\nc = 3\nfunction f() end");
}

#[test]
fn stripped_code_has_names_but_no_lines() {
    let chunk = dump("local M = {} M.__index = M function M.f() end function g() end", true);
    let functions = compile(&chunk, b"@a.luac", true).unwrap();
    assert_eq!(names(&functions), ["f", "g"]);
    assert_eq!((functions[1].file.as_deref(), &functions[1].source), (Some(&b"a.luac"[..]), &None));
    assert!(
        functions.iter().flat_map(|f| &f.instructions).all(|instruction| instruction.line == 0)
    );
}

#[test]
fn damaged_chunks_describe_with_edges_inside_their_functions() {
    let chunk =
        dump("local t = {f = function(self) end, 1.5} for i = 1, 2 do t[i] = i > 1 end", false);
    let mut loaded = 0;
    for position in 0..chunk.len() {
        for change in [0x01, 0x04, 0x20, 0x7f] {
            let mut damaged = chunk.clone();
            damaged[position] ^= change;
            let Ok(functions) = compile(&damaged, b"=damaged", true) else {
                continue;
            };
            loaded += 1;
            for function in functions {
                for instruction in &function.instructions {
                    assert!((instruction.opcode as usize) < OPCODE_NAMES.len());
                    let mut successors = instruction.successors.iter().flatten();
                    assert!(
                        successors.all(|next| (next.offset as usize) < function.instructions.len())
                    );
                }
            }
        }
    }
    assert!(loaded > 300, "{loaded}");
}

#[test]
fn a_file_is_described_without_running() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.lua");
    std::fs::write(&path, "\u{feff}#!/usr/bin/lua\nos.exit(1)\nfunction f() end").unwrap();
    let functions = describe_file(&path).unwrap();
    assert_eq!((names(&functions), functions[1].line), (vec!["f".to_owned()], 3));

    std::fs::write(&path, "x = = 1").unwrap();
    assert!(describe_file(&path).unwrap_err().to_string().contains("a.lua:1: unexpected symbol"));
}

#[test]
fn opcode_names_are_luas() {
    let header = include_str!(concat!(env!("OPSCOPE_LUA_INCLUDE"), "/lopnames.h"));
    let names: Vec<_> = header
        .lines()
        .filter_map(|line| line.trim().strip_prefix('"')?.strip_suffix("\","))
        .collect();
    assert_eq!(names, OPCODE_NAMES);
}
