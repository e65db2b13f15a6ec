//! A batch of walks. Each is a few integers, and then the spots in which it differs from the last:
//!
//! ```text
//! | ticks << 2 | cut << 1 | moved | [skipped | epoch step] | dropped | added | spot ... |
//! ```
//!
//! It answers `ticks` ticks, from the first that the last walk did not answer. With `moved`, it
//! starts `skipped` ticks later, and the epoch grows. It is the last walk without its
//! `dropped` innermost frames, and with `added` frames, outermost first. A batch starts from an
//! empty walk before tick 0, in epoch 0. The outermost dropped frame takes the place of the
//! dictionary's last new spot, since the frame that replaces it is usually in the same function.

use crate::dictionary::{self, Fixed};
use crate::spot::Spot;
use crate::wire::{Bytes, Malformed, put, take};

/// The most frames in a walk. A deeper stack keeps its innermost frames, and is marked as cut.
pub const MAX_DEPTH: usize = 512;

/// A walk in a recording.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Walked<'a> {
    /// The number of the first tick that it answers.
    pub first: u64,
    /// How many ticks it answers, below 2^62.
    pub ticks: u64,
    /// The epoch of the code space.
    pub epoch: u64,
    /// Whether outer frames were left out.
    pub cut: bool,
    /// Its frames, outermost first: at most [`MAX_DEPTH`].
    pub frames: &'a [Spot],
}

/// The walk before, which both ends keep.
#[derive(Debug, Default)]
struct Last {
    end: u64,
    epoch: u64,
    frames: heapless::Vec<Spot, MAX_DEPTH>,
}

/// Packs walks, remembering up to `N` spots: a power of two from 2 to 2048.
#[derive(Debug, Default)]
pub struct WalkPacker<const N: usize> {
    spots: dictionary::Packer<Fixed<N>>,
    last: Last,
}

impl<const N: usize> WalkPacker<N> {
    /// Appends `walk` to the batch in `out`. Returns how many of its outer frames the last one had.
    pub fn pack(&mut self, out: &mut impl Bytes, walk: Walked<'_>) -> usize {
        let last = &mut self.last;
        let step = (walk.first.wrapping_sub(last.end), walk.epoch.wrapping_sub(last.epoch));
        put(out, walk.ticks << 2 | u64::from(walk.cut) << 1 | u64::from(step != (0, 0)));
        if step != (0, 0) {
            put(out, step);
        }
        let frames = walk.frames.get(..MAX_DEPTH).unwrap_or(walk.frames);
        let kept = last.frames.iter().zip(frames).take_while(|(old, new)| old == new).count();
        put(out, (last.frames.len() - kept, frames.len() - kept));
        if let Some(&replaced) = last.frames.get(kept) {
            self.spots.expect_near(replaced);
        }
        last.frames.truncate(kept);
        for &frame in frames.iter().skip(kept) {
            self.spots.pack(out, 0, frame);
            let _ = last.frames.push(frame);
        }
        (last.end, last.epoch) = (walk.first.wrapping_add(walk.ticks), walk.epoch);
        kept
    }

    /// Starts a new batch.
    pub fn clear(&mut self) {
        self.spots.clear();
        self.last.frames.clear();
        (self.last.end, self.last.epoch) = (0, 0);
    }
}

/// The walks of a [`Walks`](crate::record::Walks) record.
#[derive(Debug)]
pub struct WalkReader<'a> {
    packed: &'a [u8],
    spots: dictionary::Reader,
    last: Last,
}

impl<'a> WalkReader<'a> {
    /// Reads the batch in `packed`.
    pub fn new(packed: &'a [u8]) -> Self {
        Self { packed, spots: dictionary::Reader::default(), last: Last::default() }
    }

    /// The next walk, and how many of its outer frames the one before had, or `None` at the end.
    pub fn read(&mut self) -> Result<Option<(Walked<'_>, usize)>, Malformed> {
        let Self { packed, spots, last } = self;
        if packed.is_empty() {
            return Ok(None);
        }
        let head: u64 = take(packed)?;
        let step: (u64, u64) = if head & 1 != 0 { take(packed)? } else { (0, 0) };
        let (dropped, added): (usize, usize) = take(packed)?;
        let kept = last.frames.len().checked_sub(dropped).ok_or(Malformed)?;
        if let Some(&replaced) = last.frames.get(kept) {
            spots.expect_near(replaced);
        }
        last.frames.truncate(kept);
        for _ in 0..added {
            let frame = spots.read(take(packed)?, packed)?;
            last.frames.push(frame).map_err(|_| Malformed)?;
        }
        let (first, ticks) = (last.end.wrapping_add(step.0), head >> 2);
        last.end = first.wrapping_add(ticks);
        last.epoch = last.epoch.wrapping_add(step.1);
        let (epoch, cut) = (last.epoch, head & 2 != 0);
        Ok(Some((Walked { first, ticks, epoch, cut, frames: &last.frames }, kept)))
    }
}
