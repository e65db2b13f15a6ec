//! The lines above the panes: what is shown, how the time divides, and how the figures fall short.

use std::time::Duration;

use opscope_report::page::Tone;
use opscope_report::tables::Kind;
use opscope_report::{Filter, Profile, Topic, text};

use super::view::View;
use super::watcher::Writing;

/// The name that VMs give to their collector's work.
const COLLECTOR: &str = "[gc]";

/// A line, in parts that are drawn apart.
pub type Parts = Vec<(Tone, String)>;

pub fn lines(view: &View) -> Vec<Parts> {
    let mut lines = vec![subject(view)];
    lines.extend(view.profile().map(figures));
    // The first line has the window and the kind of time.
    let filter = Filter { cpu: false, last: None, ..view.filter.clone() };
    if !filter.is_empty() {
        lines.push(vec![(Tone::Plain, format!("Selected by {filter}"))]);
    }
    let caveats = view.profile().map(|it| it.caveats_about(&[Topic::Samples])).unwrap_or_default();
    let caveats = caveats.into_iter().filter(|it| it.topic != Topic::Extent);
    lines.extend(caveats.map(|it| vec![(Tone::Warning, it.problem)]));
    lines
}

fn subject(view: &View) -> Parts {
    let run = view.profile().and_then(|it| it.tables.runs.last());
    let (tone, state) = match view.writing {
        _ if view.paused => (Tone::Warning, "Paused"),
        _ if run.is_some_and(|it| it.ended) => (Tone::Warning, "Ended"),
        Writing::Missing => (Tone::Warning, "No file"),
        Writing::Growing => (Tone::Good, "Live"),
        Writing::Resting => (Tone::Good, "At rest"),
        Writing::Stopped => (Tone::Warning, "Not being written"),
    };
    // The rows lag behind a key by one read, and this describes the rows.
    let filter = view.profile().map_or(&view.filter, Profile::filter);
    let kind = if filter.cpu { "CPU" } else { "wall" };
    let window = filter.last.unwrap_or_default().as_secs_f64();
    let end = run.and_then(|it| it.times).map(|(_, end)| format!(" of {}", clock(end)));
    let shown = format!("{kind} time, last {window} s{}", end.unwrap_or_default());
    let mut parts = vec![(tone, state.into()), (Tone::Plain, shown)];
    parts.extend(run.map(|it| (Tone::Strong, it.program.clone())));
    parts.push((Tone::Faint, view.name.clone()));
    parts
}

/// A time since the run began: `1:02:03`.
fn clock(nanos: u64) -> String {
    let seconds = Duration::from_nanos(nanos).as_secs();
    format!("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

/// The CPU time of some VMs, as a share of one CPU over the window.
pub fn cpu_use(profile: &Profile, nanos: Option<u64>) -> Option<String> {
    let window: u64 = profile.heading.spans.iter().map(|(from, to)| to - from).sum();
    nanos.filter(|_| window != 0).map(|nanos| text::percent(nanos as f64 / window as f64))
}

fn figures(profile: &Profile) -> Parts {
    let Profile { states, tables, functions, heading, .. } = profile;
    let collector = functions.iter().find(|it| {
        let function = &tables[it.function];
        function.kind == Kind::Helper && function.name == COLLECTOR
    });
    let collecting = collector.map(|it| it.total).unwrap_or_default().share(states.running());
    let cpu = cpu_use(profile, heading.cpu_nanos).unwrap_or("unknown".into());
    let mut parts = vec![
        (Tone::Strong, format!("CPU {cpu}")),
        (Tone::Strong, format!("GC {}", text::percent(collecting))),
    ];
    for (name, weight) in
        [("idle", Some(states.idle)), ("waiting", states.waiting), ("preempted", states.preempted)]
    {
        let share = weight.filter(|it| !it.is_zero()).map(|it| it.share(states.total()));
        parts.extend(share.map(|it| (Tone::Plain, format!("{name} {}", text::percent(it)))));
    }
    parts.push((Tone::Faint, text::counted(states.total().samples, "sample")));
    parts
}
