//! Makes a VM's bytes into text that is safe to show, and figures into text that is easy to read.

use std::fmt::Write;

/// A name or a path as one line of plain text. Different bytes give different text.
///
/// Invalid UTF-8, control characters and the characters that reorder a line become `\xNN`, and so
/// does a backslash that would otherwise read as the start of one.
pub fn name(bytes: &[u8]) -> String {
    // Every instruction's operands come through here, and nearly all are plain.
    if bytes.iter().all(|byte| matches!(byte, b' '..=b'[' | b']'..=b'~')) {
        return String::from_utf8_lossy(bytes).into();
    }
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        let valid = chunk.valid();
        for (at, character) in valid.char_indices() {
            let ambiguous = matches!(valid.as_bytes()[at..], [b'\\', b'x', high, low, ..]
                if high.is_ascii_hexdigit() && low.is_ascii_hexdigit());
            push(&mut text, character, ambiguous);
        }
        escape(&mut text, chunk.invalid());
    }
    text
}

/// A line of source as plain text, with its tabs expanded. What is not UTF-8 is read as Latin-1.
pub fn source_line(bytes: &[u8]) -> String {
    const TAB: usize = 4;
    let mut text = String::with_capacity(bytes.len());
    let characters = bytes
        .utf8_chunks()
        .flat_map(|chunk| chunk.valid().chars().chain(chunk.invalid().iter().map(|&b| b.into())));
    let mut column = 0;
    for character in characters {
        if character == '\t' {
            text.extend(std::iter::repeat_n(' ', TAB - column % TAB));
            column = 0;
        } else {
            push(&mut text, character, false);
            column += 1;
        }
    }
    text
}

/// A [line of source](source_line), cut after `width` characters.
pub fn excerpt(bytes: &[u8], width: usize) -> String {
    let mut text = source_line(bytes.get(..4 * (width + 1)).unwrap_or(bytes));
    if let Some((end, _)) = text.char_indices().nth(width) {
        text.replace_range(end.., "…");
    }
    text
}

fn push(text: &mut String, character: char, escaped: bool) {
    let moves_text = matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if escaped || moves_text || character.is_control() {
        escape(text, character.encode_utf8(&mut [0; 4]).as_bytes());
    } else {
        text.push(character);
    }
}

fn escape(text: &mut String, bytes: &[u8]) {
    for byte in bytes {
        let _ = write!(text, "\\x{byte:02x}");
    }
}

/// Safe text as one word for a POSIX shell.
pub fn shell_word(word: &str) -> String {
    let is_plain = |it: char| it.is_ascii_alphanumeric() || "_@%+=:,./-".contains(it);
    match !word.is_empty() && word.chars().all(is_plain) {
        true => word.into(),
        false => format!("'{}'", word.replace('\'', "'\\''")),
    }
}

/// A count with its thousands apart: `12,345`.
pub fn count(count: u64) -> String {
    let digits = count.to_string();
    let mut text = String::new();
    for (at, digit) in digits.chars().enumerate() {
        if at != 0 && (digits.len() - at).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// A count and what it counts: `1 packet`, `2 packets`.
pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// The first of some items, with commas between them: `a, b and 12 more`, or `none`.
pub fn list(items: impl ExactSizeIterator<Item = String>) -> String {
    const LISTED: usize = 16;
    let (all, first) = (items.len(), Vec::from_iter(items.take(LISTED)).join(", "));
    match all {
        0 => "none".into(),
        1..=LISTED => first,
        _ => format!("{first} and {} more", count((all - LISTED) as u64)),
    }
}

/// A moment as the seconds that `--from` and `--to` take, to a microsecond: `12.0435`.
pub fn seconds(nanos: u64) -> String {
    ((nanos.saturating_add(500) / 1000) as f64 / 1e6).to_string()
}

/// A size in the unit that suits it: `512 B`, `12.3 MiB`.
pub fn bytes(bytes: u64) -> String {
    let power = bytes.checked_ilog(1024).unwrap_or(0).min(4);
    let unit = ["B", "KiB", "MiB", "GiB", "TiB"][power as usize];
    format!("{:.*} {unit}", usize::from(power != 0), bytes as f64 / 1024f64.powi(power as i32))
}

/// A rate, with a decimal if it is low: `1,000`, `20.0`.
pub fn hz(rate: f64) -> String {
    if rate < 100.0 { format!("{rate:.1}") } else { count(rate.round() as u64) }
}

/// A share of 1 as a percentage: `12.3%`.
pub fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}

/// A time in the unit that suits it, to three figures: `12.3 ms`.
pub fn duration(nanos: f64) -> String {
    let units = [(1e9, "s"), (1e6, "ms"), (1e3, "µs")];
    let fits = |&(size, _): &(f64, &str)| nanos.abs() >= size * 0.9995;
    let (size, unit) = units.into_iter().find(fits).unwrap_or((1.0, "ns"));
    let value = nanos / size;
    let decimals = match value.abs() {
        0.0 => return "0 s".into(),
        ..9.995 => 2,
        ..99.95 => 1,
        _ => 0,
    };
    format!("{value:.decimals$} {unit}")
}
