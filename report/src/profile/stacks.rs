//! The stacks of one VM as they are read, when the functions in them are not settled yet.

use std::hash::{Hash, Hasher};

use opscope_core::State;
use rustc_hash::FxHashMap;

use crate::tables::Site;

/// A frame, in the recording's terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Frame {
    Code(Site),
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

impl Frame {
    /// Whether it is work that the code frame before it has caused.
    pub(super) fn is_outside_code(self) -> bool {
        matches!(self, Self::Native(_) | Self::Helper(_) | Self::SomeNative)
    }
}

impl Hash for Frame {
    /// One word, as this is hashed for every frame that is read.
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u64(match *self {
            Self::Code(site) => (site.block.index() as u64) << 32 | u64::from(site.offset),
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
    pub(super) all: u64,
    pub(super) helper: u64,
    pub(super) host: u64,
    pub(super) waiting: u64,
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
        *self.known.entry((caller, frame)).or_insert_with(|| {
            self.entries.push(Entry { caller, frame, all: 0, helper: 0, host: 0, waiting: 0 });
            Stack(self.entries.len() as u32)
        })
    }

    pub(super) fn into_entries(self) -> Vec<Entry> {
        self.entries
    }

    #[inline]
    pub(super) fn charge(&mut self, stack: Stack, state: State, waiting: bool, ticks: u64) {
        let Some(entry) = stack.index().map(|at| &mut self.entries[at]) else { return };
        entry.all += ticks;
        entry.helper += ticks * u64::from(state == State::Helper);
        entry.host += ticks * u64::from(state == State::Host);
        entry.waiting += ticks * u64::from(waiting);
    }
}
