//! The options that choose a part of a recording, which are the same in every command.

use std::time::Duration;

use jiff::tz::TimeZone;
use jiff::{Span, SpanRelativeTo, Timestamp, civil};
use opscope_report::{Filter, Time, text};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Filters")]
pub struct Filters {
    /// Only the VMs with this name or number, or in the processes with this name or id
    #[arg(long)]
    vm: Option<String>,
    /// Only time on a CPU: not waiting, preempted or idle
    #[arg(long)]
    cpu: bool,
    #[command(flatten)]
    window: Window,
    /// Only samples whose highest flag has this number or name; may be repeated
    #[arg(long, value_name = "N")]
    flag: Vec<String>,
    /// Only samples with this label; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = label)]
    label: Vec<(String, String)>,
    /// Only stacks with this function: a name or part of it, FILE:LINE, FILE or FOLDER/; may be repeated
    #[arg(long, value_name = "F")]
    focus: Vec<String>,
    /// Only stacks without this function; may be repeated
    #[arg(long, value_name = "F")]
    ignore: Vec<String>,
}

/// The filters that choose a range of time.
#[derive(Clone, clap::Args)]
pub struct Window {
    /// Only after this time: seconds since the start, 14:05:30, or 2027-03-01T14:05
    #[arg(long, value_name = "S", value_parser = time)]
    from: Option<Time>,
    /// Only up to this time
    #[arg(long, value_name = "S", value_parser = time)]
    to: Option<Time>,
    /// Only the last so many seconds, or a length such as 5m
    #[arg(long, value_name = "S", value_parser = length, conflicts_with = "from")]
    last: Option<Duration>,
}

impl From<&Window> for Filter {
    fn from(window: &Window) -> Self {
        let Window { from, to, last } = window.clone();
        Self { from, to, last, ..Self::default() }
    }
}

impl From<&Filters> for Filter {
    fn from(filters: &Filters) -> Self {
        let Filters { vm, cpu, window, flag, label, focus, ignore } = filters.clone();
        Self { vm, cpu, flags: flag, labels: label, focus, ignore, ..Self::from(&window) }
    }
}

fn length(word: &str) -> Result<Duration, &'static str> {
    let seconds = word.parse().ok().and_then(|it| Duration::try_from_secs_f64(it).ok());
    let with_units = || {
        word.parse::<Span>()
            .ok()?
            .to_duration(SpanRelativeTo::days_are_24_hours())
            .ok()?
            .try_into()
            .ok()
    };
    // The library would read 14:05:30 as a length too.
    let length = seconds.or_else(with_units).filter(|_| !word.contains(':'));
    length.ok_or("give seconds, such as 2.5, or a length with units, such as 1h30m")
}

fn time(word: &str) -> Result<Time, &'static str> {
    let local = || word.parse::<civil::DateTime>().ok()?.to_zoned(TimeZone::system()).ok();
    let dated = || word.parse::<Timestamp>().ok().or_else(|| Some(local()?.timestamp()));
    let of_day = || {
        let clock = format!("{}{word}", if word.find(':') == Some(1) { "0" } else { "" });
        let clock = clock.parse::<civil::Time>().ok()?.duration_since(civil::Time::midnight());
        Some(Time::OfDay { clock: clock.try_into().ok()?, utc_offset })
    };
    (length(word).ok().map(Time::SinceStart))
        .or_else(|| {
            Some(Time::Date {
                since_1970: dated()?.as_duration().try_into().ok()?,
                text: word.into(),
            })
        })
        .or_else(of_day)
        .ok_or("give seconds since the start, such as 2.5, or a time of day, such as 14:05:30")
}

fn utc_offset(unix_time: i64) -> i32 {
    Timestamp::from_second(unix_time).map_or(0, |at| TimeZone::system().to_offset(at).seconds())
}

fn label(word: &str) -> Result<(String, String), &'static str> {
    let (key, value) =
        word.split_once('=').ok_or("give a key and a value, such as route=/login")?;
    Ok((safe_text(key), safe_text(value)))
}

/// A label's key or value as a report has it. Text that is copied from one is safe already.
pub fn safe_text(word: &str) -> String {
    if word.contains("\\x") { word.into() } else { text::name(word.as_bytes()) }
}
