//! Folded stacks: a line for each stack, outermost frame first, and then its samples.
//!
//! ```text
//! (main) (a.lua);work (a.lua:5);string.rep 75
//! [idle] 25
//! ```

use std::fmt::Write as _;
use std::io::{self, Write};

use super::names::{IDLE, Names};
use super::periods::Periods;
use crate::Profile;
use crate::model::time::outline;

/// Writes `profile` as folded stacks.
///
/// A sample counts once for each base period that it stands for. Where runs differ in rate, the
/// total is shared out by time.
pub fn write(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    let labels = Names::placed(&profile.tables);
    let mut counts = Periods::of(profile);
    let mut row = |stack: &str, weight| match counts.take(weight) {
        0 => Ok(()),
        count => writeln!(out, "{stack} {count}"),
    };
    let mut stack = String::new();
    let mut ends = vec![0];
    for entry in outline(&profile.tree) {
        ends.truncate(entry.depth + 1);
        stack.truncate(ends[entry.depth]);
        if entry.depth > 0 {
            stack.push(';');
        }
        push_frame(&mut stack, &labels[entry.function]);
        ends.push(stack.len());
        row(&stack, entry.own)?;
    }
    row(IDLE, profile.states.idle)
}

/// Appends a label, with `\xNN` for what readers take as a separator, a comment, padding, or the
/// start of a second count.
fn push_frame(stack: &mut String, label: &str) {
    let before_number = label.trim_end_matches(|it: char| it.is_ascii_digit() || it == '.').len();
    for (at, character) in label.char_indices() {
        let at_edge = at == 0 || at + character.len_utf8() == before_number;
        if character == ';'
            || (character == '#' && at == 0)
            || (character.is_whitespace() && at_edge)
        {
            for byte in character.encode_utf8(&mut [0; 4]).bytes() {
                let _ = write!(stack, "\\x{byte:02x}");
            }
        } else {
            stack.push(character);
        }
    }
}
