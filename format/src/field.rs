//! The types of the records' fields, other than integers.

use serde::Deserialize;

use crate::spot::State;
use crate::wire::{Bytes, Field, fields};

/// The longest name, path or instruction text, in bytes. A writer cuts a longer one.
pub const MAX_TEXT: usize = 4096;

/// A byte string in a record.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub struct Text<'a>(pub &'a [u8]);

impl<'a> Text<'a> {
    /// `bytes`, cut at [`MAX_TEXT`].
    pub fn limited(bytes: &'a [u8]) -> Self {
        Self(bytes.get(..MAX_TEXT).unwrap_or(bytes))
    }
}

/// What a [`Tally`](crate::record::Tally) counts. Each tick is in one of `Idle` and `State` and in
/// one `Flag`; the others break the running ticks down further, as far as the sender can.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
pub enum Bucket {
    /// Ticks that found the VM idle.
    Idle,
    /// Ticks that found it in this state.
    State(State),
    /// Ticks whose highest flag was this one, or 0 for none.
    Flag(u8),
    /// Ticks in this opcode, interpreted or compiled.
    Opcode(u32),
    /// Ticks in a helper of this opcode.
    Helper(u32),
    /// Ticks at one instruction.
    Instruction {
        /// Its block.
        code: u64,
        /// Its offset.
        offset: u32,
        /// The VM's state.
        state: State,
    },
    /// Running ticks whose code is not known.
    Unattributed,
    /// Ticks that were due and not taken.
    Missed,
}

/// What a [`Gap`](crate::record::Gap) counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum Lost {
    /// Ticks, which count as missed: those that had no room, and those due after the last one.
    Ticks,
    /// Walks, whose ticks keep their leaf.
    Walks,
    /// GC events. These repeat the gap events in the trace, and add any at its very end.
    HeapEvents,
    /// Registrations and patches. Samples in that code are unattributed, and its counts are lost.
    Code,
}

/// How a process left the recording.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum Ending {
    /// It exited in the normal way.
    Exited,
    /// It was killed, crashed or called `_exit`.
    Vanished,
    /// It called `exec`.
    Replaced,
    /// It overwrote the memory that it shares with the recorder, and was not followed further.
    Damaged,
}

/// Why a file's text, and the operands of its instructions, are not in the recording.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum Omitted {
    /// It is a data chunk or has no name. `--all-source` records those too.
    Data,
    /// The recording was made with `--no-source`.
    NoSource,
    /// A bounded file had no room for the text. The operands are there.
    NoRoom,
}

fields!(State as u8, Lost as u8, Ending as u8, Omitted as u8);

impl Field for Text<'_> {
    #[inline]
    fn put(self, out: &mut impl Bytes) {
        (self.0.len() as u64).put(out);
        out.extend(self.0);
    }
}

impl Field for Bucket {
    #[inline]
    fn put(self, out: &mut impl Bytes) {
        let variant: u8 = match self {
            Self::Idle => 0,
            Self::State(_) => 1,
            Self::Flag(_) => 2,
            Self::Opcode(_) => 3,
            Self::Helper(_) => 4,
            Self::Instruction { .. } => 5,
            Self::Unattributed => 6,
            Self::Missed => 7,
        };
        variant.put(out);
        match self {
            Self::State(state) => state.put(out),
            Self::Flag(flag) => flag.put(out),
            Self::Opcode(opcode) | Self::Helper(opcode) => opcode.put(out),
            Self::Instruction { code, offset, state } => {
                code.put(out);
                offset.put(out);
                state.put(out);
            }
            Self::Idle | Self::Unattributed | Self::Missed => {}
        }
    }
}
