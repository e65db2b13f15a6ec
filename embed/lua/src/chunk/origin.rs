//! Where a chunk came from: its label and its lines.

use std::sync::Arc;

use mlua_sys::LUA_SIGNATURE;

/// The most bytes of a string chunk that its label shows, as in Lua's messages.
const LONGEST_EXCERPT: usize = 45;

/// The part of a chunk's name that `label` needs. The name of a string chunk is all of its text.
pub(super) fn significant(name: &[u8]) -> &[u8] {
    match name {
        [b'@' | b'=', ..] => name,
        _ => &name[..name.len().min(LONGEST_EXCERPT)],
    }
}

/// The path of a file as it was given, or what Lua's messages call any other chunk.
pub(super) fn label(name: &[u8]) -> Vec<u8> {
    match name {
        [b'@' | b'=', rest @ ..] => rest.to_vec(),
        _ if name.starts_with(LUA_SIGNATURE) => b"[binary string]".to_vec(),
        _ => {
            let line = name.split(|byte| b"\r\n".contains(byte)).next().unwrap_or_default();
            let whole = line.len() == name.len() && name.len() < LONGEST_EXCERPT;
            let end: &[u8] = if whole { b"\"]" } else { b"...\"]" };
            [b"[string \"", line, end].concat()
        }
    }
}

/// The text with each line ending in LF or CRLF. Lua also ends lines at CR and at LFCR.
pub(super) fn with_plain_line_ends(text: &[u8]) -> Arc<[u8]> {
    if !text.contains(&b'\r') {
        return text.into();
    }
    let (mut plain, mut rest) = (Vec::with_capacity(text.len()), text);
    loop {
        let (kept, used): (&[u8], _) = match rest {
            [] => return plain.into(),
            [b'\r', b'\n', ..] => (b"\r\n", 2),
            [b'\n', b'\r', ..] => (b"\n", 2),
            [b'\r', ..] => (b"\n", 1),
            _ => (&rest[..1], 1),
        };
        plain.extend(kept);
        rest = &rest[used..];
    }
}
