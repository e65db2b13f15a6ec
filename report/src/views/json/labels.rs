//! The report's labels, and its time by one of them.

use serde::Serialize;

use super::time;
use crate::Profile;
use crate::model::time::{ByLabel, LabelSamples, Total};

#[derive(Serialize)]
pub(super) struct Label<'a> {
    key: &'a str,
    /// `None` for the time without the key.
    value: Option<&'a str>,
    samples: u64,
    seconds: Option<f64>,
    cpu_seconds: Option<f64>,
    count: Option<u64>,
    seconds_each: Option<f64>,
    cpu_seconds_each: Option<f64>,
}

impl<'a> Label<'a> {
    pub(super) fn new(profile: &Profile, it: &'a LabelSamples) -> Self {
        let (each, cpu_each) = it.each().map(|(all, on_cpu)| (all / 1e9, on_cpu / 1e9)).unzip();
        Self {
            value: Some(&it.value),
            count: it.count,
            seconds_each: each,
            cpu_seconds_each: profile.states.waiting.and(cpu_each),
            ..Self::of_time(profile, &it.key, Total { all: it.weight, on_cpu: it.on_cpu })
        }
    }

    fn of_time(profile: &Profile, key: &'a str, Total { all, on_cpu }: Total) -> Self {
        Self {
            key,
            value: None,
            samples: all.samples,
            seconds: time(all),
            cpu_seconds: profile.states.waiting.and(time(on_cpu)),
            count: None,
            seconds_each: None,
            cpu_seconds_each: None,
        }
    }
}

#[derive(Serialize)]
pub(super) struct By<'a>(Vec<Row<'a>>);

#[derive(Serialize)]
struct Row<'a> {
    #[serde(flatten)]
    label: Label<'a>,
    share: f64,
}

impl<'a> By<'a> {
    pub(super) fn new(profile: &Profile, by: &ByLabel<'a>) -> Self {
        let values = by.values.iter().map(|&it| (Label::new(profile, it), it.weight));
        let rows = values.chain([(Label::of_time(profile, by.key, by.without), by.without.all)]);
        Self(rows.map(|(label, weight)| Row { label, share: weight.share(by.whole.all) }).collect())
    }
}
