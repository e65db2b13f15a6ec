//! Events as words.
//!
//! ```text
//!  63     56 55     48 47                                    0
//! +---------+---------+---------------------------------------+
//! |   tag   |  extra  |                payload                |
//! +---------+---------+---------------------------------------+
//! ```
//!
//! An event is its data words (integers, a second address, text) and then one word with its own
//! tag. A `HIGH` word gives the top 16 bits of the next word's payload, where they are not zero.

use super::event::{Birth, Deaths, Event};

/// The longest name in an event, in bytes. A longer one is cut.
pub const MAX_NAME: usize = 4096;

/// The tags of words.
#[allow(missing_docs, reason = "each is named after its event")]
pub mod tag {
    pub const START: u8 = 0;
    pub const KIND: u8 = 1;
    pub const NURSERY: u8 = 2;
    pub const TENURED: u8 = 3;
    pub const CLASS: u8 = 4;
    pub const GROUP: u8 = 5;
    pub const GROUP_NAME: u8 = 6;
    pub const OBJECT: u8 = 7;
    pub const MINOR_START: u8 = 8;
    pub const PROMOTE: u8 = 9;
    pub const MINOR_END: u8 = 10;
    pub const MAJOR_START: u8 = 11;
    pub const FREE: u8 = 12;
    pub const MAJOR_END: u8 = 13;
    pub const ADDRESS: u8 = 14;
    pub const INTEGER: u8 = 15;
    pub const TEXT: u8 = 16;
    pub const HIGH: u8 = 17;
    pub const FOUND_IN_NURSERY: u8 = 18;
    pub const FOUND_TENURED: u8 = 19;
    pub const RESIZE: u8 = 20;
    pub const MOVE: u8 = 21;
    pub const FINALIZER: u8 = 22;
    pub const FINALIZE: u8 = 23;
    pub const PAUSE_START: u8 = 24;
    pub const PAUSE_END: u8 = 25;
    pub const TOTAL: u8 = 26;
    pub const UNOWNED: u8 = 27;
    pub const END: u8 = 28;
    pub const SITE: u8 = 29;
    pub const EPOCH: u8 = 30;
    pub const STALL: u8 = 31;
    pub const GAP: u8 = 32;
}

pub(crate) const PAYLOAD: u64 = (1 << 48) - 1;
const TEXT_BYTES: usize = 6;

/// One word of a GC trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Word(pub u64);

impl Word {
    /// The ring words that it takes.
    #[doc(hidden)]
    pub const SIZE: usize = 64 / usize::BITS as usize;

    #[inline]
    #[doc(hidden)]
    pub const fn new(tag: u8, extra: u8, payload: u64) -> Self {
        Self((tag as u64) << 56 | (extra as u64) << 48 | payload & PAYLOAD)
    }

    #[inline]
    #[doc(hidden)]
    pub const fn parts(self) -> (u8, u8, u64) {
        ((self.0 >> 56) as u8, (self.0 >> 48) as u8, self.0 & PAYLOAD)
    }

    /// Whether it is the last word of its event.
    #[inline]
    pub const fn ends_event(self) -> bool {
        !matches!(self.parts().0, tag::ADDRESS..=tag::HIGH)
    }

    /// Reads the next word from the machine words of a ring, low half first.
    #[inline]
    pub fn read(log: &mut impl Iterator<Item = usize>) -> Option<Self> {
        let low = log.next()? as u64;
        Some(Self(if Self::SIZE == 1 { low } else { (log.next()? as u64) << 32 | low }))
    }

    /// Gives `put` the machine words that [`Word::read`] reads.
    #[inline]
    pub fn write(self, mut put: impl FnMut(usize)) {
        put(self.0 as usize);
        if Self::SIZE == 2 {
            put((self.0 >> 32) as usize);
        }
    }
}

impl Event<'_> {
    /// No fewer words than [`Event::encode`] gives.
    #[inline]
    #[doc(hidden)]
    pub fn max_words(&self) -> usize {
        let name = match self {
            Self::Kind { name, .. } | Self::Class { name, .. } | Self::GroupName { name, .. } => {
                name.len().min(MAX_NAME)
            }
            _ => 0,
        };
        6 + name.div_ceil(TEXT_BYTES)
    }

    /// Gives its words to `put`.
    // Inlining leaves only one arm of the match at each hook.
    #[inline(always)]
    pub fn encode(&self, put: impl FnMut(Word)) {
        let mut out = Encoder(put);
        match *self {
            Self::Start { deaths, time } => out.word(tag::START, deaths as u8, time),
            Self::Kind { kind, size, name } => out.text(name).word(tag::KIND, kind, size),
            Self::Allocate { address, kind, size, birth } => {
                let tag = match birth {
                    Birth::Nursery => tag::NURSERY,
                    Birth::Tenured => tag::TENURED,
                    Birth::FoundInNursery => tag::FOUND_IN_NURSERY,
                    Birth::FoundTenured => tag::FOUND_TENURED,
                };
                out.integer(size).word(tag, kind, address)
            }
            Self::Resize { address, size } => out.integer(size).word(tag::RESIZE, 0, address),
            Self::Free { address } => out.word(tag::FREE, 0, address),
            Self::Promote { from, to } if from == to => out.word(tag::PROMOTE, 0, from),
            Self::Promote { from, to } => out.address(to).word(tag::PROMOTE, 1, from),
            Self::Move { from, to } => out.address(to).word(tag::MOVE, 0, from),
            Self::Class { class, flags, finalizer, name } => {
                out.text(name).integer(flags.into()).word(tag::CLASS, finalizer.into(), class)
            }
            Self::Group { group, class, flags } => {
                out.address(class).integer(flags.into()).word(tag::GROUP, 0, group)
            }
            Self::GroupName { group, name } => out.text(name).word(tag::GROUP_NAME, 0, group),
            Self::Object { address, group } => out.address(group).word(tag::OBJECT, 0, address),
            Self::Finalizer { address } => out.word(tag::FINALIZER, 0, address),
            Self::Finalize { address } => out.word(tag::FINALIZE, 0, address),
            Self::CollectionStart { major: false, time } => out.word(tag::MINOR_START, 0, time),
            Self::CollectionStart { major: true, time } => out.word(tag::MAJOR_START, 0, time),
            Self::CollectionEnd { major: false, time } => out.word(tag::MINOR_END, 0, time),
            Self::CollectionEnd { major: true, time } => out.word(tag::MAJOR_END, 0, time),
            Self::PauseStart { time } => out.word(tag::PAUSE_START, 0, time),
            Self::PauseEnd { time } => out.word(tag::PAUSE_END, 0, time),
            Self::Total { bytes, time } => out.integer(bytes).word(tag::TOTAL, 0, time),
            Self::Unowned { kind, bytes } => out.word(tag::UNOWNED, kind, bytes),
            Self::End { time } => out.word(tag::END, 0, time),
            Self::Site { location } => out.word(tag::SITE, 0, location),
            Self::Epoch { epoch } => out.word(tag::EPOCH, 0, epoch),
            Self::Stall { nanoseconds } => out.word(tag::STALL, 0, nanoseconds),
            Self::Gap { events } => out.word(tag::GAP, 0, events),
        };
    }
}

struct Encoder<F>(F);

impl<F: FnMut(Word)> Encoder<F> {
    #[inline(always)]
    fn word(&mut self, tag: u8, extra: u8, value: u64) -> &mut Self {
        if value > PAYLOAD {
            core::hint::cold_path();
            (self.0)(Word::new(tag::HIGH, 0, value >> 48));
        }
        (self.0)(Word::new(tag, extra, value));
        self
    }

    #[inline(always)]
    fn integer(&mut self, value: u64) -> &mut Self {
        self.word(tag::INTEGER, 0, value)
    }

    #[inline(always)]
    fn address(&mut self, value: u64) -> &mut Self {
        self.word(tag::ADDRESS, 0, value)
    }

    fn text(&mut self, text: &[u8]) -> &mut Self {
        for piece in text.get(..MAX_NAME).unwrap_or(text).chunks(TEXT_BYTES) {
            let bytes = piece.iter().rfold(0, |bytes, &byte| bytes << 8 | u64::from(byte));
            self.word(tag::TEXT, piece.len() as u8, bytes);
        }
        self
    }
}

/// Turns words back into events.
#[derive(Debug, Default)]
pub struct Decoder {
    high: u64,
    integer: u64,
    address: u64,
    text: heapless::Vec<u8, MAX_NAME>,
    /// Whether an event has used `text`, so that the next name starts afresh.
    text_used: bool,
}

impl Decoder {
    /// Takes the next word, and returns the event that it ends, if any. A tag that this version
    /// does not know reads as a gap of one event.
    // Inlining merges this match with the caller's match on the event.
    #[inline(always)]
    pub fn push(&mut self, word: Word) -> Option<Event<'_>> {
        let (tag, extra, payload) = word.parts();
        let value = core::mem::take(&mut self.high) | payload;
        let Self { integer, address: other, .. } = *self;
        let allocate =
            |birth| Event::Allocate { address: value, kind: extra, size: integer, birth };
        Some(match tag {
            tag::HIGH => return self.keep(|this| this.high = payload << 48),
            tag::INTEGER => return self.keep(|this| this.integer = value),
            tag::ADDRESS => return self.keep(|this| this.address = value),
            tag::TEXT => return self.keep(|this| this.add_text(payload, extra)),
            tag::START => {
                let deaths = match extra {
                    0 => Deaths::Explicit,
                    1 => Deaths::NurserySwept,
                    _ => Deaths::Untraced,
                };
                Event::Start { deaths, time: value }
            }
            tag::KIND => Event::Kind { kind: extra, size: value, name: self.name() },
            tag::NURSERY => allocate(Birth::Nursery),
            tag::TENURED => allocate(Birth::Tenured),
            tag::FOUND_IN_NURSERY => allocate(Birth::FoundInNursery),
            tag::FOUND_TENURED => allocate(Birth::FoundTenured),
            tag::RESIZE => Event::Resize { address: value, size: integer },
            tag::FREE => Event::Free { address: value },
            tag::PROMOTE => {
                Event::Promote { from: value, to: if extra == 0 { value } else { other } }
            }
            tag::MOVE => Event::Move { from: value, to: other },
            tag::CLASS => {
                let (flags, finalizer) = (integer as u32, extra != 0);
                Event::Class { class: value, flags, finalizer, name: self.name() }
            }
            tag::GROUP => Event::Group { group: value, class: other, flags: integer as u32 },
            tag::GROUP_NAME => Event::GroupName { group: value, name: self.name() },
            tag::OBJECT => Event::Object { address: value, group: other },
            tag::FINALIZER => Event::Finalizer { address: value },
            tag::FINALIZE => Event::Finalize { address: value },
            tag::MINOR_START => Event::CollectionStart { major: false, time: value },
            tag::MAJOR_START => Event::CollectionStart { major: true, time: value },
            tag::MINOR_END => Event::CollectionEnd { major: false, time: value },
            tag::MAJOR_END => Event::CollectionEnd { major: true, time: value },
            tag::PAUSE_START => Event::PauseStart { time: value },
            tag::PAUSE_END => Event::PauseEnd { time: value },
            tag::TOTAL => Event::Total { bytes: integer, time: value },
            tag::UNOWNED => Event::Unowned { kind: extra, bytes: value },
            tag::END => Event::End { time: value },
            tag::SITE => Event::Site { location: value },
            tag::EPOCH => Event::Epoch { epoch: value },
            tag::STALL => Event::Stall { nanoseconds: value },
            tag::GAP => Event::Gap { events: value },
            _ => Event::Gap { events: 1 },
        })
    }

    #[inline(always)]
    fn keep(&mut self, data: impl FnOnce(&mut Self)) -> Option<Event<'static>> {
        data(self);
        None
    }

    fn add_text(&mut self, bytes: u64, length: u8) {
        if core::mem::take(&mut self.text_used) {
            self.text.clear();
        }
        for byte in bytes.to_le_bytes().into_iter().take(length.into()) {
            // No encoder writes more than fits.
            let _ = self.text.push(byte);
        }
    }

    fn name(&mut self) -> &[u8] {
        if core::mem::replace(&mut self.text_used, true) {
            self.text.clear();
        }
        &self.text
    }
}
