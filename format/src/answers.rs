//! A batch of walks that refer to shared stacks by number.
//!
//! ```text
//! | ticks << 1 | moved | [skipped | epoch step] | stack |
//! ```
//!
//! A walk answers `ticks` ticks, from the first that the walk before did not answer. With `moved`,
//! it starts `skipped` ticks later, and the epoch grows. A batch starts before tick 0, in epoch 0.
//!
//! `stack` is `2n - 1` for the number that is `n` above the highest of the batch so far, as a new
//! stack's is. Any other is twice its zigzagged difference from the batch's first stack, so that a
//! stack which comes again has the same few bytes.

use crate::wire::{Bytes, Malformed, put, take};

/// A walk in a [`StackWalks`](crate::record::StackWalks) record.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Answer {
    /// The number of the first tick that it answers.
    pub first: u64,
    /// How many ticks it answers, below 2^63.
    pub ticks: u64,
    /// The epoch of the code space, in which the stack's spots are resolved.
    pub epoch: u64,
    /// The number of its stack. A cut stack starts with [`Spot::IDLE`](crate::Spot::IDLE).
    pub stack: u32,
}

/// What both ends remember of the batch so far.
#[derive(Clone, Debug, Default)]
struct Context {
    end: u64,
    epoch: u64,
    /// The first stack other than the empty one, and the highest.
    anchor: u32,
    highest: u32,
}

impl Context {
    #[inline]
    fn follow(&mut self, answer: Answer) {
        (self.end, self.epoch) = (answer.first.wrapping_add(answer.ticks), answer.epoch);
        if self.anchor == 0 {
            self.anchor = answer.stack;
        }
        self.highest = self.highest.max(answer.stack);
    }
}

/// Packs answers.
#[derive(Clone, Debug, Default)]
pub struct AnswerPacker(Context);

impl AnswerPacker {
    /// Appends `answer` to the batch in `out`.
    #[inline]
    pub fn pack(&mut self, out: &mut impl Bytes, answer: Answer) {
        let Context { end, epoch, anchor, highest } = self.0;
        let step = (answer.first.wrapping_sub(end), answer.epoch.wrapping_sub(epoch));
        put(out, answer.ticks << 1 | u64::from(step != (0, 0)));
        if step != (0, 0) {
            put(out, step);
        }
        if answer.stack > highest {
            put(out, u64::from(answer.stack - highest) * 2 - 1);
        } else {
            let difference = answer.stack.wrapping_sub(anchor) as i32;
            put(out, u64::from((difference << 1 ^ difference >> 31) as u32) * 2);
        }
        self.0.follow(answer);
    }

    /// Starts a new batch.
    pub fn clear(&mut self) {
        self.0 = Context::default();
    }
}

/// The answers of a [`StackWalks`](crate::record::StackWalks) record. It ends after an error.
#[derive(Debug)]
pub struct AnswerReader<'a> {
    packed: &'a [u8],
    context: Context,
}

impl<'a> AnswerReader<'a> {
    /// Reads the batch in `packed`.
    pub fn new(packed: &'a [u8]) -> Self {
        Self { packed, context: Context::default() }
    }

    #[inline]
    fn read(&mut self) -> Result<Answer, Malformed> {
        let Context { end, epoch, anchor, highest } = self.context;
        let head: u64 = take(&mut self.packed)?;
        let step: (u64, u64) = if head & 1 != 0 { take(&mut self.packed)? } else { (0, 0) };
        let code: u64 = take(&mut self.packed)?;
        let half = u32::try_from(code.div_ceil(2)).map_err(|_| Malformed)?;
        let stack = if code & 1 != 0 {
            highest.checked_add(half).ok_or(Malformed)?
        } else {
            anchor.wrapping_add(half >> 1 ^ (half & 1).wrapping_neg())
        };
        let (first, epoch) = (end.wrapping_add(step.0), epoch.wrapping_add(step.1));
        let answer = Answer { first, ticks: head >> 1, epoch, stack };
        self.context.follow(answer);
        Ok(answer)
    }
}

impl Iterator for AnswerReader<'_> {
    type Item = Result<Answer, Malformed>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        (!self.packed.is_empty()).then(|| self.read().inspect_err(|_| self.packed = &[]))
    }
}
