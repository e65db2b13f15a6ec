//! Folded stacks: a line for each stack, outermost frame first, and then its samples.
//!
//! ```text
//! (main) (a.lua);work (a.lua:5);string.rep 75
//! [idle] 25
//! ```

use std::fmt::Write as _;
use std::io::{self, Write};

use super::labels::{IDLE, Labels};
use super::outline::outline;
use crate::Profile;
use crate::profile::Weight;

/// Writes `profile` as folded stacks.
///
/// The counts add up to its samples. Where runs differ in rate, they are shared out by time.
pub fn write(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    let labels = Labels::new(&profile.tables);
    let mut counts = Counts { whole: profile.states.total(), so_far: Weight::default(), given: 0 };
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

/// Turns time into whole samples of the mean period. Rounding the running sum keeps the total.
struct Counts {
    whole: Weight,
    so_far: Weight,
    given: u64,
}

impl Counts {
    fn take(&mut self, weight: Weight) -> u64 {
        self.so_far += weight;
        let (samples, nanos) = (u128::from(self.whole.samples), u128::from(self.whole.nanos));
        let due = (u128::from(self.so_far.nanos) * samples + nanos / 2)
            .checked_div(nanos)
            .map_or(self.so_far.samples, |due| due as u64);
        due.saturating_sub(std::mem::replace(&mut self.given, due))
    }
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
