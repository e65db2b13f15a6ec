//! What to record.

use std::env;
use std::ffi::OsString;
use std::num::NonZero;
use std::sync::LazyLock;
use std::time::SystemTime;

use opscope_core::ENABLED;
use opscope_format::growth::NonExhaustive;

use crate::error::{Error, MAX_HZ};
use crate::region::layout::Wants;
use crate::system;

/// The default rate is high for so many nanoseconds, so that a short run gets enough samples, and low
/// after that, so that a long one stays cheap.
const OPENING: u64 = 10_000_000_000;
const OPENING_HZ: u32 = 10_000;
const LASTING_HZ: u32 = 1_000;

/// What to record. The default is samples with stacks.
///
/// It may gain fields, so end a literal with `..Options::default()` or `..Options::DEFAULT`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    /// Ticks a second, up to 100,000, or 0 for no sampling. `None` is 10,000 for ten seconds and
    /// 1,000 after, or 1,000 throughout when the process has a single CPU, where each tick interrupts
    /// the VM. While all VMs are idle or blocked, the rate falls to as little as 20.
    pub hz: Option<u32>,
    /// Whether ticks ask VMs for their stacks.
    pub stacks: bool,
    /// Whether VMs count their instructions.
    pub counts: bool,
    /// Whether VMs trace their collectors.
    pub gc: bool,
    /// Whether ticks come from [`Recording::tick`](crate::Recording::tick) alone, and not from a
    /// thread: for exact tests, or a program with a timer of its own.
    ///
    /// `hz` then declares the rate of those calls. If it is `None`, their mean rate is measured.
    pub by_hand: bool,
    /// Whose source text and operands are recorded.
    pub source: Source,
    /// The most bytes that the file may take, from 1 MiB up. Its oldest samples are dropped to stay
    /// within that. It needs a regular file, and cannot go with `gc`.
    pub keep: Option<u64>,
    #[doc(hidden)]
    pub _non_exhaustive: NonExhaustive,
}

/// Whose source text and operands a recording holds. Names, files, lines and opcodes are always there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Source {
    /// Nobody's. The process's arguments are left out too.
    None,
    /// Those of all code but what is marked as [data](crate::Description::data).
    #[default]
    Code,
    /// Those of all code.
    All,
}

impl Default for Options {
    fn default() -> Self {
        Self::DEFAULT
    }
}

impl Options {
    /// The default, for constants.
    pub const DEFAULT: Self = Self {
        hz: None,
        stacks: true,
        counts: false,
        gc: false,
        by_hand: false,
        source: Source::Code,
        keep: None,
        _non_exhaustive: NonExhaustive::NEW,
    };

    /// The defaults, changed by `OPSCOPE_HZ`, `OPSCOPE_COUNTS`, `OPSCOPE_GC`, `OPSCOPE_SOURCE` and
    /// `OPSCOPE_KEEP`.
    pub fn from_env() -> Result<Self, Error> {
        let number =
            |most: u32| move |text: &str| text.parse().ok().filter(|&number: &u32| number <= most);
        let switch = |name| Ok::<_, Error>(variable(name, "0 or 1", number(1))? == Some(1));
        let source = |text: &str| match text {
            "none" => Some(Source::None),
            "code" => Some(Source::Code),
            "all" => Some(Source::All),
            _ => None,
        };
        Ok(Self {
            hz: variable("OPSCOPE_HZ", "a number from 0 to 100000", number(MAX_HZ))?,
            counts: switch("OPSCOPE_COUNTS")?,
            gc: switch("OPSCOPE_GC")?,
            source: variable("OPSCOPE_SOURCE", "none, code or all", source)?.unwrap_or_default(),
            keep: variable("OPSCOPE_KEEP", "a size such as 64M", |text| parse_size(text).ok())?,
            ..Self::default()
        })
    }
}

/// The bytes in a size such as `64M` or `1.5G`, whose units are powers of 1,024.
#[doc(hidden)]
pub fn parse_size(text: &str) -> Result<u64, impl std::error::Error + Send + Sync + use<>> {
    parse_size::Config::new().with_binary().parse_size(text)
}

fn variable<T>(
    name: &'static str,
    expected: &'static str,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<Option<T>, Error> {
    let Some(value) = env::var_os(name).filter(|value| !value.is_empty()) else {
        return Ok(None);
    };
    let parsed = value.to_str().and_then(|text| parse(text.trim()));
    parsed.map(Some).ok_or(Error::Variable { name, value, expected })
}

pub(crate) fn has_spare_cpu() -> bool {
    static CPUS: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, NonZero::get));
    *CPUS > 1
}

/// The options of one recording, checked and settled, and when it began.
#[derive(Clone)]
pub(crate) struct Plan {
    pub(crate) options: Options,
    pub(crate) hz: u32,
    /// When it began: by [`system::now`], and in nanoseconds since 1970.
    pub(crate) began: u64,
    pub(crate) unix_time: u64,
    /// The id of the process that started it, and the title of the recording.
    pub(crate) process: u32,
    pub(crate) program: OsString,
    /// Whether every program that a recorded one starts is recorded too, if it has a VM.
    pub(crate) follows_tree: bool,
}

impl Plan {
    /// The plan of a recording that begins now. Without `program`, its title is the executable's name.
    pub(crate) fn new(options: Options, program: Option<OsString>) -> Result<Self, Error> {
        let hz = match options.hz {
            _ if !ENABLED => return Err(Error::CompiledOut),
            Some(hz) if hz > MAX_HZ => return Err(Error::Rate(hz)),
            Some(hz) => hz,
            None if options.by_hand || has_spare_cpu() => OPENING_HZ,
            None => LASTING_HZ,
        };
        match options.keep {
            Some(_) if options.gc => return Err(Error::Keep("a GC trace needs its whole history")),
            Some(..0x10_0000) => return Err(Error::Keep("the least size is 1M")),
            _ => {}
        }
        let program = program.or_else(|| env::args_os().next()).unwrap_or_default();
        let (process, follows_tree) = (std::process::id(), false);
        let mut plan = Self { options, hz, began: 0, unix_time: 0, process, program, follows_tree };
        plan.begin_now();
        Ok(plan)
    }

    /// Moves the beginning to now, as after a wait for the output to open.
    pub(crate) fn begin_now(&mut self) {
        self.unix_time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64;
        self.began = system::now();
    }

    pub(crate) fn wants(&self) -> Wants {
        let mut wants = Wants::empty();
        wants.set(Wants::STACKS, self.options.stacks && self.hz > 0);
        wants.set(Wants::COUNTS, self.options.counts);
        wants.set(Wants::GC, self.options.gc);
        wants
    }

    /// The base periods from one tick to the next at the time `now`, while a VM is at work.
    pub(crate) fn stride_at(&self, now: u64) -> u32 {
        if self.options.hz.is_none() && now >= OPENING { self.hz / LASTING_HZ } else { 1 }
    }

    /// The nanoseconds in a base period.
    pub(crate) fn period(&self) -> u64 {
        1_000_000_000 / u64::from(self.hz.max(1))
    }

    /// Whether a thread takes ticks by the clock.
    pub(crate) fn is_timed(&self) -> bool {
        self.hz > 0 && !self.options.by_hand
    }

    /// Nanoseconds since the recording began.
    #[inline]
    pub(crate) fn now(&self) -> u64 {
        self.since_start(system::now())
    }

    /// A time of [`system::now`], in nanoseconds since the recording began.
    #[inline]
    pub(crate) fn since_start(&self, time: u64) -> u64 {
        time.saturating_sub(self.began)
    }

    /// Nanoseconds since the recording began, in sampling periods.
    pub(crate) fn period_at(&self, nanoseconds: u64) -> u64 {
        nanoseconds / self.period()
    }
}
