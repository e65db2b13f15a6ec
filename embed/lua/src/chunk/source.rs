//! A chunk's source text, with the lines that Lua counts in it.

use std::sync::Arc;

pub(super) struct Source {
    /// Each of its lines ends in LF or CRLF.
    pub text: Arc<[u8]>,
    /// The offset at which each line starts.
    starts: Vec<u32>,
}

impl Source {
    pub fn new(text: &[u8]) -> Self {
        let text = with_plain_line_ends(text);
        let ends = (1..=u32::MAX).zip(&*text).filter(|&(_, &byte)| byte == b'\n');
        let starts = [0].into_iter().chain(ends.map(|(next, _)| next)).collect();
        Self { text, starts }
    }

    /// The line with this number, from 1.
    pub fn line(&self, number: u32) -> Option<&[u8]> {
        let start = *self.starts.get(number.checked_sub(1)? as usize)? as usize;
        let end = self.starts.get(number as usize).map_or(self.text.len(), |&end| end as usize);
        self.text.get(start..end)
    }
}

/// Lua also ends lines at CR and at LFCR, which this turns into LF.
fn with_plain_line_ends(text: &[u8]) -> Arc<[u8]> {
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
