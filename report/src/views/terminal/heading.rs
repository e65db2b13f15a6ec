//! The lines that open a view of samples.

use std::io;

use super::layout::{Page, Tone};
use crate::{Heading, Profile, Topic, text};

/// Writes what the profile is of, and its caveats about `topics`.
pub(super) fn write(profile: &Profile, topics: &[Topic], page: &mut Page<'_>) -> io::Result<()> {
    page.line(Tone::Strong, first_line(profile))?;
    selection(profile, page)?;
    profile.notes().iter().try_for_each(|note| page.line(Tone::Faint, note))?;
    caveats(profile, topics, page)
}

/// Writes the filter, if there is one.
pub(super) fn selection(profile: &Profile, page: &mut Page<'_>) -> io::Result<()> {
    let (filter, runs) = (profile.filter(), &profile.tables.runs);
    if filter.is_empty() {
        return Ok(());
    }
    let whole = text::duration(runs.iter().map(|run| run.nanos() as f64).sum());
    let in_each = if filter.has_window() && runs.len() > 1 { " in each run" } else { "" };
    page.line(Tone::Plain, format_args!("Selected by {filter}{in_each}, from {whole} recorded"))?;
    let mut guesses = profile.figures.selection.guesses.iter();
    guesses.try_for_each(|(word, names)| page.note(format_args!("{word} is taken for {names}")))
}

pub(super) fn caveats(profile: &Profile, topics: &[Topic], page: &mut Page<'_>) -> io::Result<()> {
    profile.caveats_about(topics).iter().try_for_each(|caveat| {
        page.line(Tone::Warning, &caveat.problem)?;
        page.line(Tone::Plain, format_args!("  {}", caveat.remedy))
    })
}

/// Writes why a view of callers has none, or else how many samples have those of another moment.
pub(super) fn callers(profile: &Profile, page: &mut Page<'_>) -> io::Result<()> {
    if profile.states.running().is_zero() {
        page.note("No sample found a script running.")
    } else if profile.vms.iter().all(|it| !it.stacks) {
        page.note("The recording has no call stacks. Record it without --no-stacks.")
    } else {
        borrowed(profile, page)
    }
}

/// Writes how many samples have the callers of another moment, if any do.
pub(super) fn borrowed(profile: &Profile, page: &mut Page<'_>) -> io::Result<()> {
    let borrowed = profile.states.borrowed;
    if borrowed.is_zero() {
        return Ok(());
    }
    let samples = text::counted(borrowed.samples, "sample");
    let share = text::percent(borrowed.share(profile.tree.total()));
    page.note(format_args!(
        "{samples} ({share}) borrowed their callers from a moment nearby, as their call ended \
         before its stack was read."
    ))
}

fn first_line(profile: &Profile) -> String {
    let Heading { ref runs, processes, nanos, cpu_nanos, hz_asked, hz_achieved, by_hand, .. } =
        profile.heading;
    let subject = match runs[..] {
        [run] if !profile.tables[run].program.is_empty() => {
            format!("{}: ", profile.tables[run].program)
        }
        [] | [_] => String::new(),
        _ => format!("{}: ", text::counted(runs.len() as u64, "run")),
    };
    let (hz, lowered) = (text::hz, profile.heading.lowered);
    let taken = profile.states.total().samples;
    let samples = text::counted(taken, "sample");
    let sampling = match (hz_asked, hz_achieved) {
        (Some(0), _) if taken == 0 => "sampling off".into(),
        _ if taken == 0 => "no samples".into(),
        (_, None) => samples,
        (Some(asked), _) if lowered => format!("{samples} at up to {} Hz", hz(asked.into())),
        (None, _) if lowered => format!("{samples} at mixed rates"),
        (None, Some(achieved)) if by_hand => {
            format!("{samples} at {} Hz (ticked by hand)", hz(achieved))
        }
        (None, Some(achieved)) => {
            format!("{samples} at mixed rates, {} Hz on average", hz(achieved))
        }
        (Some(asked), Some(achieved)) => {
            format!("{samples} at {} Hz ({} asked)", hz(achieved), text::count(asked.into()))
        }
    };
    let missed = match profile.states.missed {
        0 => String::new(),
        // They are counted in base periods, which ticks at a lowered rate are not.
        missed if lowered => {
            match missed as f64 / (missed as f64 + profile.states.periods as f64) {
                ..0.0005 => String::new(),
                share => format!(", {} missed", text::percent(share)),
            }
        }
        missed => format!(", {} missed", text::count(missed)),
    };
    let wall = text::duration(nanos as f64);
    let cpu = match profile.filter().cpu {
        true => Some(" on a CPU".into()),
        false => cpu_nanos.map(|cpu| format!(" ({} CPU)", text::duration(cpu as f64))),
    };
    let processes = match processes > runs.len() {
        true => format!(" in {} processes", text::count(processes as u64)),
        false => String::new(),
    };
    format!("{subject}{wall}{}{processes}, {sampling}{missed}", cpu.unwrap_or_default())
}
