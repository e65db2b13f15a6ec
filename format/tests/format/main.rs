//! What is written comes back when it is read.

mod coding;
mod encoder;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn seeded() -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(0x0b5c_09e5);
    ProptestConfig { rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

/// Integers of every length, and the last one of each.
fn integer() -> impl Strategy<Value = u64> {
    (prop_oneof![any::<u64>(), Just(u64::MAX)], 0..=64u32)
        .prop_map(|(bits, shift)| bits.checked_shr(shift).unwrap_or(0))
}

fn state() -> impl Strategy<Value = opscope_format::State> {
    use opscope_format::State::{Helper, Host, Interpreter, Jit};
    proptest::sample::select(&[Interpreter, Host, Jit, Helper][..])
}
