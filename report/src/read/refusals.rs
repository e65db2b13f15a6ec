//! Refuses a filter that a recording cannot answer, or that leaves nothing of it.

use std::collections::BTreeSet;

use opscope_format::record::OTHER_VALUES;

use crate::{Error, Profile, text};

pub(super) fn check(profile: &Profile) -> Result<(), Error> {
    let (filter, tables, samples) = (profile.filter(), &profile.tables, &profile.figures.samples);
    if !filter.picks_samples() && !filter.has_window() {
        return Ok(());
    }
    let runs = || profile.heading.runs.iter().map(|&run| &tables[run]);
    let is_off = runs().all(|run| run.hz == Some(0));
    let cannot = if profile.vms.iter().any(|it| samples.vm(it.vm).tallies) {
        Some("its firmware sent totals and no single samples, so only --vm applies")
    } else if is_off && (filter.picks_samples() || profile.heap.is_none()) {
        Some("it was made with sampling off")
    } else if filter.has_window() && runs().any(|run| run.hz.is_none()) {
        Some("it lacks its sampling rate, so its samples have no times")
    } else if filter.cpu
        && profile
            .vms
            .iter()
            .any(|it| it.states.waiting.is_none() && !it.states.running().is_zero())
    {
        Some("a run does not tell running from waiting, as only a timed recording on Linux does")
    } else if !filter.labels.is_empty() && tables.label_sets.is_empty() {
        Some("it has no labels")
    } else {
        None
    };
    if let Some(why) = cannot {
        return Err(Error::cannot_answer(filter, why));
    }
    if !profile.states.total().is_zero() || !filter.picks_samples() && profile.heap.is_some() {
        return Ok(());
    }
    Err(Error::nothing_selected(filter, why_nothing(profile)))
}

/// What a user could have asked for.
fn why_nothing(profile: &Profile) -> String {
    let (filter, tables) = (profile.filter(), &profile.tables);
    let contexts = profile.figures.samples.contexts.iter().map(|cell| cell.context);
    let mut why = String::from("no sample passes");
    if !filter.flags.is_empty() {
        let flags = contexts
            .clone()
            .filter_map(|it| Some((it.flag?, tables[it.vm].flag_names.get(&it.flag?))));
        let described = BTreeSet::from_iter(flags).into_iter().map(|(flag, name)| match name {
            Some(name) => format!("{flag} ({name})"),
            None => flag.to_string(),
        });
        why += &format!("; the samples' flags are {}", text::list(described));
    }
    if !filter.labels.is_empty() {
        let labels = contexts.filter_map(|it| it.labels).flat_map(|set| &tables[set]);
        let described = BTreeSet::from_iter(labels).into_iter().map(|(k, v)| format!("{k}={v}"));
        why += &format!("; the samples' labels are {}", text::list(described));
        if filter.labels.iter().any(|(key, _)| tables.labels.cut_by_recorder.contains(key)) {
            why +=
                &format!("; a VM set too many values, so it may be among those in {OTHER_VALUES}");
        }
    }
    why
}
