//! Folded stacks: a line for each stack, outermost frame first, and then its samples.
//!
//! ```text
//! (main) (a.lua);work (a.lua:5);string.rep 75
//! [idle] 25
//! ```

use std::fmt::Write as _;
use std::io::{self, Write};

use super::names::{IDLE, Names};
use crate::Profile;
use crate::model::time::{Weight, outline};

/// Writes `profile` as folded stacks.
///
/// A sample counts once for each base period that it stands for. Where runs differ in rate, the
/// total is shared out by time.
pub fn write(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    let labels = Names::placed(&profile.tables);
    let (nanos, periods) = (profile.states.total().nanos, profile.states.periods);
    let mut counts = Counts { nanos, periods, so_far: Weight::default(), given: 0 };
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

/// Turns time into whole base periods of the mean length. Rounding the running sum keeps the total.
struct Counts {
    /// The whole profile in both units.
    nanos: u64,
    periods: u64,
    so_far: Weight,
    given: u64,
}

impl Counts {
    fn take(&mut self, weight: Weight) -> u64 {
        self.so_far += weight;
        let (periods, nanos) = (u128::from(self.periods), u128::from(self.nanos));
        let due = (u128::from(self.so_far.nanos) * periods + nanos / 2)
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
