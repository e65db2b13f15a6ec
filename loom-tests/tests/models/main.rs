//! Loom runs each model under every interleaving, and with the stale values that its orderings allow.
//!
//! Each model says which weakening it catches. `.ci/checks/loom-mutants` repeats those of orderings.
//!
//! Loom looks for another schedule only where an access conflicts with the last one to its word. It
//! so misses a load that runs before a thread which loads and then stores that word. In each model
//! the writer therefore runs first, and the reader is spawned after it.

mod code;
mod counts;
mod heap;
mod journal;
mod rings;
mod slot;
mod walks;

use modelled::Tick;
use modelled::ring::{Consumer, Ring, Word};

/// Shares `value` between threads without the synchronisation of an `Arc`, which could hide a fault.
fn shared<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

fn ring(words: usize) -> &'static Ring<Vec<Word>> {
    shared(Ring::new((0..words).map(|_| Word::new()).collect()))
}

fn read_ticks(log: &mut Consumer<'_>) -> Vec<Tick> {
    let mut message = log.read();
    std::iter::from_fn(|| Tick::read(&mut message)).collect()
}

/// Plain memory, for which loom fails a model unless its accesses are ordered.
struct Plain(loom::cell::Cell<u32>);

// SAFETY: loom runs one thread at a time, and reports a race before it lets the access happen.
unsafe impl Sync for Plain {}

impl Plain {
    fn shared() -> &'static Self {
        shared(Self(loom::cell::Cell::new(0)))
    }

    fn get(&self) -> u32 {
        self.0.get()
    }

    fn set(&self, value: u32) {
        self.0.set(value);
    }
}
