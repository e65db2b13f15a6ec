//! A queue of words from one writer to one reader.
//!
//! Both ends are wait-free and need only loads and stores. The reader sees what the writer put in
//! one [`Grant`] whole or not at all. When the ring is full the writer is told, and either tries
//! again or counts what it [loses](Producer::lose), which the reader can see.

use crossbeam_utils::CachePadded;

use crate::sync::{AtomicUsize, Claim, Ordering, Role, constructor};

/// One word of a ring's storage. All bits zero is a valid one.
#[derive(Debug)]
#[repr(transparent)]
pub struct Word(AtomicUsize);

impl Word {
    constructor! {
        /// A word that holds nothing yet.
        pub fn new() -> Self {
            Self(AtomicUsize::new(0))
        }
    }

    #[inline(always)]
    pub(crate) fn set(&self, word: usize) {
        self.0.store(word, Ordering::Relaxed);
    }
}

impl Default for Word {
    fn default() -> Self {
        Self::new()
    }
}

/// A ring over static or heap storage, of which it uses the largest power of two.
#[derive(Debug)]
pub struct Ring<S> {
    ends: Ends,
    storage: S,
}

/// A ring without its storage. All bits zero is an empty one.
///
/// Positions count words since the start, and wrap. `head - tail` never exceeds the capacity.
#[doc(hidden)]
#[derive(Debug)]
#[repr(C)]
pub struct Ends {
    written: CachePadded<Written>,
    tail: AtomicUsize,
    /// How much of `lost` a reader has taken. It outlasts each reader, so no loss counts twice.
    lost_taken: AtomicUsize,
    producer: Role,
    consumer: Role,
}

#[derive(Debug)]
#[repr(C)]
struct Written {
    head: AtomicUsize,
    lost: AtomicUsize,
}

#[cfg(not(loom))]
impl<const N: usize> Ring<[Word; N]> {
    /// A ring of `N` words that needs no heap. `N` must be a power of two.
    pub const fn inline() -> Self {
        const { assert!(N.is_power_of_two(), "a ring's capacity must be a power of two") };
        Self::new([const { Word::new() }; N])
    }
}

impl<S: AsRef<[Word]>> Ring<S> {
    constructor! {
        /// An empty ring over `storage`.
        pub fn new(storage: S) -> Self {
            let written = Written { head: AtomicUsize::new(0), lost: AtomicUsize::new(0) };
            let ends = Ends {
                written: CachePadded::new(written),
                tail: AtomicUsize::new(0),
                lost_taken: AtomicUsize::new(0),
                producer: Role::new(),
                consumer: Role::new(),
            };
            Self { ends, storage }
        }
    }

    /// The writing end, or `None` while one exists.
    pub fn producer(&self) -> Option<Producer<'_>> {
        self.ends.producer(self.storage.as_ref())
    }

    /// The reading end, or `None` while one exists.
    pub fn consumer(&self) -> Option<Consumer<'_>> {
        self.ends.consumer(self.storage.as_ref())
    }
}

impl Ends {
    /// The writing end of the ring over `storage`, or `None` while one exists.
    #[inline(always)]
    pub fn producer<'a>(&'a self, storage: &'a [Word]) -> Option<Producer<'a>> {
        let _claim = self.producer.claim()?;
        let head = self.written.head.load(Ordering::Relaxed);
        Some(Producer { ends: self, words: Words::new(storage), head, limit: head, _claim })
    }

    /// The reading end of the ring over `storage`, or `None` while one exists.
    #[inline(always)]
    pub fn consumer<'a>(&'a self, storage: &'a [Word]) -> Option<Consumer<'a>> {
        let _claim = self.consumer.claim()?;
        Some(Consumer { ends: self, words: Words::new(storage), _claim })
    }

    /// Frees the reading end, whose owner is gone.
    pub fn replace_consumer(&self) {
        drop(self.consumer.seize());
    }

    /// Empties the ring and frees both ends, whose owners are gone, as in a forked child.
    pub fn reset(&self) {
        self.tail.store(self.written.head.load(Ordering::Relaxed), Ordering::Relaxed);
        drop((self.producer.seize(), self.consumer.seize()));
    }
}

/// Storage whose length is a power of two, or zero.
#[derive(Clone, Copy, Debug)]
struct Words<'a>(&'a [Word]);

impl<'a> Words<'a> {
    #[inline(always)]
    fn new(storage: &'a [Word]) -> Self {
        let mut capacity = storage.len();
        while capacity & capacity.wrapping_sub(1) != 0 {
            capacity &= capacity - 1;
        }
        Self(storage.get(..capacity).unwrap_or_default())
    }

    #[inline]
    fn at(self, position: usize) -> Option<&'a AtomicUsize> {
        self.0.get(position & self.0.len().wrapping_sub(1)).map(|word| &word.0)
    }
}

/// The writing end of a [`Ring`].
#[derive(Debug)]
pub struct Producer<'a> {
    ends: &'a Ends,
    words: Words<'a>,
    head: usize,
    /// The ring is known to be free up to here, so most writes leave the reader's line alone.
    limit: usize,
    _claim: Claim<'a>,
}

impl<'a> Producer<'a> {
    /// Room for up to `words` words, or `None` if the ring has less now.
    #[inline]
    pub fn grant(&mut self, words: usize) -> Option<Grant<'_>> {
        if self.limit.wrapping_sub(self.head) < words && self.free() < words {
            return None;
        }
        let Self { ends, words, head, .. } = self;
        Some(Grant { shared_head: &ends.written.head, words: *words, next: *head, head })
    }

    /// The next `N` words, if they are known to be free and lie in a row.
    #[inline(always)]
    pub(crate) fn row<const N: usize>(&self) -> Option<&'a [Word; N]> {
        let Words(all) = self.words;
        let row = all.get(self.head & all.len().wrapping_sub(1)..)?.first_chunk()?;
        (self.limit.wrapping_sub(self.head) >= N).then_some(row)
    }

    /// Hands the first `words` of a [`Producer::row`] to the reader.
    #[inline(always)]
    pub(crate) fn commit_row(&mut self, words: usize) {
        self.head = self.head.wrapping_add(words);
        publish(&self.ends.written.head, self.head);
    }

    /// The address of the word that will be written after `words` more, for a prefetch.
    #[inline(always)]
    pub fn ahead(&self, words: usize) -> *const Word {
        let Words(all) = self.words;
        all.as_ptr().wrapping_add(self.head & all.len().wrapping_sub(1)).wrapping_add(words)
    }

    /// How many words are free now.
    #[inline]
    pub fn free(&mut self) -> usize {
        // Acquire: the reader is done with the words that it has given back.
        self.limit = self.ends.tail.load(Ordering::Acquire).wrapping_add(self.capacity());
        self.limit.wrapping_sub(self.head)
    }

    /// How many words the ring holds.
    #[inline]
    pub fn capacity(&self) -> usize {
        self.words.0.len()
    }

    /// Counts `items` that did not fit.
    pub fn lose(&mut self, items: usize) {
        let lost = &self.ends.written.lost;
        lost.store(lost.load(Ordering::Relaxed).wrapping_add(items), Ordering::Relaxed);
    }
}

/// Room in a ring. The reader sees nothing of it before [`Grant::commit`].
#[derive(Debug)]
#[must_use = "the words are dropped unless they are committed"]
pub struct Grant<'a> {
    shared_head: &'a AtomicUsize,
    words: Words<'a>,
    head: &'a mut usize,
    next: usize,
}

impl Grant<'_> {
    /// Adds a word. More words than were asked for overwrite unread ones.
    #[inline]
    pub fn put(&mut self, word: usize) {
        self.store(self.next, word);
        self.next = self.next.wrapping_add(1);
    }

    /// Hands the words to the reader.
    #[inline]
    pub fn commit(self) {
        *self.head = self.next;
        publish(self.shared_head, self.next);
    }

    #[inline]
    pub(crate) fn replace_first(&mut self, word: usize) {
        self.store(*self.head, word);
    }

    #[inline]
    fn store(&self, position: usize, word: usize) {
        if let Some(cell) = self.words.at(position) {
            cell.store(word, Ordering::Relaxed);
        }
    }
}

#[inline(always)]
fn publish(shared_head: &AtomicUsize, head: usize) {
    // Release: the words are there before the reader learns of them.
    shared_head.store(head, Ordering::Release);
}

/// The reading end of a [`Ring`].
#[derive(Debug)]
pub struct Consumer<'a> {
    ends: &'a Ends,
    words: Words<'a>,
    _claim: Claim<'a>,
}

impl Consumer<'_> {
    /// The words committed so far.
    #[inline]
    pub fn read(&mut self) -> Message<'_> {
        // Acquire: pairs with `Grant::commit`.
        let head = self.ends.written.head.load(Ordering::Acquire);
        let next = self.ends.tail.load(Ordering::Relaxed);
        Message { tail: &self.ends.tail, words: self.words, next, head }
    }

    /// How many items the writer has lost since the last call, by any reader.
    pub fn take_lost(&mut self) -> usize {
        let lost = self.ends.written.lost.load(Ordering::Relaxed);
        let taken = self.ends.lost_taken.load(Ordering::Relaxed);
        self.ends.lost_taken.store(lost, Ordering::Relaxed);
        lost.wrapping_sub(taken)
    }
}

/// Whole grants of a ring, word by word. Dropping it gives back the words that were read.
#[derive(Debug)]
pub struct Message<'a> {
    tail: &'a AtomicUsize,
    words: Words<'a>,
    next: usize,
    head: usize,
}

impl Message<'_> {
    /// Goes back to where `left` words were left, so that they are read again later.
    pub(crate) fn rewind(&mut self, left: usize) {
        self.next = self.head.wrapping_sub(left);
    }
}

impl Iterator for Message<'_> {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        if self.next == self.head {
            return None;
        }
        let word = self.words.at(self.next)?.load(Ordering::Relaxed);
        self.next = self.next.wrapping_add(1);
        Some(word)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let left = self.head.wrapping_sub(self.next);
        (left, Some(left))
    }
}

impl ExactSizeIterator for Message<'_> {}

impl Drop for Message<'_> {
    #[inline]
    fn drop(&mut self) {
        // Release: the loads above come before the writer's next stores to those words.
        self.tail.store(self.next, Ordering::Release);
    }
}
