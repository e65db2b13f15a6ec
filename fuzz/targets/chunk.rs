//! Lua's compact chunk form, which the recorder reads from memory that the program can write to.

#![no_main]

use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use opscope_lua::{FORM, OPCODE_NAMES, pack_unloaded};

const SOURCES: [&str; 4] = [
    "return {password = 'x', 1.5, true, [7] = false}",
    "local M = setmetatable({function() end, ['+'] = function() end}, {})\r
     function M:f(a, ...) return function() M.up = function() end end end\n\r
     function a.b.c(self) end return M",
    "for i = 1, 2 do t[i] = function() return i < 1 or i + 1.5 end end
     for k in next, t do while k do k = f(k, 'a\\n') end end",
    include_str!("../../benches/workloads/methods.lua"),
];

/// Each source, and its compact form.
static REAL: LazyLock<[(&[u8], Vec<u8>); 4]> = LazyLock::new(|| {
    SOURCES.map(str::as_bytes).map(|text| (text, pack_unloaded(text, b"=a", false).unwrap()))
});

fuzz_target!(|data: &[u8]| {
    check(data, None);
    check(data, Some(data));

    // The first byte chooses a real chunk, and each further four are a change to it.
    let Some((&choice, changes)) = data.split_first() else { return };
    let (text, bytes) = &REAL[usize::from(choice) % REAL.len()];
    let mut bytes = bytes.clone();
    for &[kind, low, high, value] in changes.as_chunks().0 {
        let at = usize::from(u16::from_le_bytes([low, high])) % bytes.len();
        match kind {
            0 => bytes.insert(at, value),
            1 if bytes.len() > 1 => _ = bytes.remove(at),
            2 => bytes.extend_from_within(at..bytes.len().min(at + usize::from(value))),
            _ => bytes[at] = value,
        }
    }
    check(&bytes, Some(text));
});

fn check(bytes: &[u8], text: Option<&[u8]>) {
    let Some(chunk) = (FORM.expand)(bytes.to_vec(), text.map(Vec::from)) else { return };
    assert!(chunk.describe(u32::MAX).file.is_none());
    let functions = (0..).map(|index| chunk.describe(index));
    let mut size = 0;
    for function in functions.take_while(|function| function.file.is_some()) {
        size += function.name.map_or(0, |name| name.len());
        for instruction in &function.instructions {
            size += instruction.text.len();
            assert!((instruction.opcode as usize) < OPCODE_NAMES.len());
            let mut successors = instruction.successors.iter().flatten();
            assert!(successors.all(|next| (next.offset as usize) < function.instructions.len()));
        }
    }
    // An instruction is 4 bytes, and shows at most one name and two escaped constants.
    assert!(size <= 256 * bytes.len());
}
