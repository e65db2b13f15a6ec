//! The part of a recording that a user asks about.

use std::fmt;
use std::time::Duration;

use crate::text;

/// The part of a recording to keep. A sample must pass every field, and by default all do.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// Only the VMs with this name, or else the one with this [number](crate::tables::Vm::number),
    /// or else those of the processes with this [name](crate::tables::Process::name) or id. `pid:N`
    /// is always an id.
    pub vm: Option<String>,
    /// Only samples on a CPU: none that is idle, waiting or preempted.
    pub cpu: bool,
    /// Only samples after this time.
    pub from: Option<Time>,
    /// Only samples up to this time.
    pub to: Option<Time>,
    /// Only samples in so much time before `to`, or else before the end of their run.
    pub last: Option<Duration>,
    /// Only samples whose highest flag has one of these numbers or names.
    pub flags: Vec<String>,
    /// Only samples that have, for each of these keys, one of the values given with it.
    pub labels: Vec<(String, String)>,
    /// Only samples with one of these functions on their stack. Each is a name, `FILE:LINE`, `FILE`,
    /// `FOLDER/` or part of a name, whichever is the first to fit a function of the recording.
    pub focus: Vec<String>,
    /// Only samples with none of these functions on their stack.
    pub ignore: Vec<String>,
}

/// A moment in a recording.
#[derive(Clone, Debug)]
pub enum Time {
    /// So long after each run began.
    SinceStart(Duration),
    /// A date and time.
    Date {
        /// How long after 1970 began it is.
        since_1970: Duration,
        /// How the user wrote it.
        text: String,
    },
    /// A time of day, on the day of the recording.
    OfDay {
        /// The time that a clock shows, from midnight.
        clock: Duration,
        /// The seconds by which that clock is ahead of UTC, at so many seconds since 1970.
        utc_offset: fn(i64) -> i32,
    },
}

impl Filter {
    /// Whether it keeps everything.
    pub fn is_empty(&self) -> bool {
        self.vm.is_none() && !self.cpu && !self.divides_running()
    }

    /// Whether it keeps a range of time.
    pub fn has_window(&self) -> bool {
        self.from.is_some() || self.to.is_some() || self.last.is_some()
    }

    /// The command's options that give it: the name of each, and its value as safe text.
    pub(crate) fn options(&self) -> Vec<(&'static str, Option<String>)> {
        let option = |name, value: &str| (name, Some(text::name(value.as_bytes())));
        let mut options = Vec::from_iter(self.vm.iter().map(|vm| option("vm", vm)));
        options.extend(self.cpu.then_some(("cpu", None)));
        options.extend(self.from.as_ref().map(|from| option("from", &from.to_string())));
        options.extend(self.to.as_ref().map(|to| option("to", &to.to_string())));
        options.extend(self.last.map(|last| option("last", &last.as_secs_f64().to_string())));
        options.extend(self.flags.iter().map(|flag| option("flag", flag)));
        options.extend(
            self.labels.iter().map(|(key, value)| option("label", &format!("{key}={value}"))),
        );
        options.extend(self.focus.iter().map(|function| option("focus", function)));
        options.extend(self.ignore.iter().map(|function| option("ignore", function)));
        options
    }

    pub(crate) fn needs_stacks(&self) -> bool {
        !self.focus.is_empty() || !self.ignore.is_empty()
    }

    /// Whether it keeps only some of the samples that a VM has in a range of time.
    pub fn picks_samples(&self) -> bool {
        self.cpu || !self.flags.is_empty() || !self.labels.is_empty() || self.needs_stacks()
    }

    /// Whether it keeps only some of a VM's work, so that totals for the whole VM, such as exact
    /// counts, do not answer it.
    pub fn divides_running(&self) -> bool {
        self.has_window()
            || !self.flags.is_empty()
            || !self.labels.is_empty()
            || self.needs_stacks()
    }
}

/// As the command's options, in safe text.
impl fmt::Display for Filter {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = self.options().into_iter().map(|(name, value)| match value {
            Some(value) => format!("--{name} {value}"),
            None => format!("--{name}"),
        });
        out.write_str(&Vec::from_iter(words).join(" "))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::SinceStart(time) => write!(out, "{}", time.as_secs_f64()),
            Self::Date { ref text, .. } => out.write_str(text),
            Self::OfDay { clock, .. } => {
                let (minutes, seconds) = (clock.as_secs() / 60, clock.as_secs_f64() % 60.0);
                let decimals = if clock.subsec_nanos() == 0 { 0 } else { 3 };
                let width = 2 + decimals + usize::from(decimals != 0);
                write!(out, "{:02}:{:02}:{seconds:0width$.decimals$}", minutes / 60, minutes % 60)
            }
        }
    }
}
