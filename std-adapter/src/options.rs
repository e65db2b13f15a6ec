//! What to record.

use std::env;
use std::num::NonZero;
use std::sync::LazyLock;

use crate::Error;

pub(crate) const MAX_HZ: u32 = 100_000;

/// What to record. The default is samples with stacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    /// Ticks a second, up to 100,000, or 0 for no sampling. `None` is 10,000, or 1,000 when the
    /// process has a single CPU, where each tick interrupts the VM.
    pub hz: Option<u32>,
    /// Whether ticks ask VMs for their stacks.
    pub stacks: bool,
    /// Whether VMs count their instructions.
    pub counts: bool,
    /// Whether VMs trace their collectors.
    pub gc: bool,
    /// Whether ticks come from [`Recording::tick`](crate::Recording::tick) alone, and not from a
    /// thread: for exact tests, or a host with a timer of its own.
    pub by_hand: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { hz: None, stacks: true, counts: false, gc: false, by_hand: false }
    }
}

impl Options {
    /// The defaults, changed by `OPSCOPE_HZ`, `OPSCOPE_COUNTS` and `OPSCOPE_GC`.
    pub fn from_env() -> Result<Self, Error> {
        let switch = |name| {
            let on = variable(name, "0 or 1", |value| value <= 1)?;
            Ok::<_, Error>(on == Some(1))
        };
        Ok(Self {
            hz: variable("OPSCOPE_HZ", "a number from 0 to 100000", |hz| hz <= MAX_HZ)?,
            counts: switch("OPSCOPE_COUNTS")?,
            gc: switch("OPSCOPE_GC")?,
            ..Self::default()
        })
    }

    pub(crate) fn rate(&self) -> Result<u32, Error> {
        match self.hz {
            Some(hz) if hz > MAX_HZ => Err(Error::Rate(hz)),
            Some(hz) => Ok(hz),
            None if self.by_hand || has_spare_cpu() => Ok(10_000),
            None => Ok(1_000),
        }
    }
}

pub(crate) fn has_spare_cpu() -> bool {
    static CPUS: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, NonZero::get));
    *CPUS > 1
}

fn variable(
    name: &'static str,
    expected: &'static str,
    allowed: fn(u32) -> bool,
) -> Result<Option<u32>, Error> {
    let Some(value) = env::var_os(name).filter(|value| !value.is_empty()) else {
        return Ok(None);
    };
    match value.to_str().and_then(|text| text.trim().parse().ok()) {
        Some(number) if allowed(number) => Ok(Some(number)),
        _ => Err(Error::Variable { name, value, expected }),
    }
}
