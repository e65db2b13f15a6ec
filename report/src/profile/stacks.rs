//! The stacks of one VM as they are read, when the functions in them are not settled yet.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHashMap;

use super::Charge;
use crate::tables::BlockId;

/// A frame, in the recording's terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Frame {
    /// A block, and its line if stacks have lines. Offsets would split stacks that no view tells
    /// apart.
    Code(BlockId, u32),
    Native(u32),
    Helper(u32),
    /// A native function that no walk has named.
    SomeNative,
    /// Code that does not resolve.
    Unknown,
    /// The callers that no walk has shown.
    CallerUnknown,
    /// The outer frames that a walk left out.
    Cut,
}

impl Hash for Frame {
    /// One word, as this is hashed for every frame that is read.
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u64(match *self {
            Self::Code(block, line) => (block.index() as u64) << 32 | u64::from(line),
            Self::Native(id) | Self::Helper(id) => !u64::from(id),
            _ => 0,
        });
    }
}

/// An index into [`Stacks::entries`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Stack(pub(super) u32);

impl Stack {
    /// The stack with no frames, which has no entry.
    pub(super) const EMPTY: Self = Self(0);

    /// Its index among the entries.
    pub(super) fn index(self) -> Option<usize> {
        (self.0 as usize).checked_sub(1)
    }
}

/// A stack, and the ticks that found it.
#[derive(Debug)]
pub(super) struct Entry {
    pub(super) caller: Stack,
    pub(super) frame: Frame,
    /// In base periods. Most stacks only lead to others, and have none.
    pub(super) own: Option<Box<Charge>>,
    /// The stack that it led to last, which is most often the next one too.
    callee: Stack,
}

impl Entry {
    pub(super) fn charge(&self) -> Charge {
        self.own.as_deref().copied().unwrap_or_default()
    }
}

#[derive(Debug, Default)]
pub(super) struct Stacks {
    /// Each after its caller.
    pub(super) entries: Vec<Entry>,
    known: FxHashMap<(Stack, Frame), Stack>,
}

impl Stacks {
    /// The stack in which `caller` has called `frame`.
    #[inline]
    pub(super) fn push(&mut self, caller: Stack, frame: Frame) -> Stack {
        let last = caller.index().map_or(Stack::EMPTY, |at| self.entries[at].callee);
        if last.index().is_some_and(|at| self.entries[at].frame == frame) {
            return last;
        }
        let stack = *self.known.entry((caller, frame)).or_insert_with(|| {
            self.entries.push(Entry { caller, frame, own: None, callee: Stack::EMPTY });
            Stack(self.entries.len() as u32)
        });
        if let Some(at) = caller.index() {
            self.entries[at].callee = stack;
        }
        stack
    }

    pub(super) fn into_entries(self) -> Vec<Entry> {
        self.entries
    }
}
