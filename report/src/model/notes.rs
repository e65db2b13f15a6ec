//! What a reader should know about a profile, and is no fault of it.

use super::Profile;
use super::time::Weight;
use crate::text;

impl Profile {
    /// Sentences on what the recorder did on purpose: which part of a run it kept, and where it
    /// lowered its rate. Faults are among the [caveats](Profile::caveats).
    pub fn notes(&self) -> Vec<String> {
        self.kept().into_iter().chain(self.lowered_rate()).collect()
    }

    /// Which part of their runs the recordings have, if they leave some out on purpose.
    pub(crate) fn kept(&self) -> Option<String> {
        let runs = self.heading.runs.iter().map(|&run| &self.tables[run]);
        let parts = Vec::from_iter(runs.filter(|run| run.is_part()));
        let why = match parts.iter().all(|run| run.saved.is_some()) {
            true => "A saved window",
            false => "Older samples were dropped by --keep",
        };
        match parts[..] {
            [] => None,
            [run] => run.times.map(|times| {
                let [from, to] =
                    [times.0, times.1].map(|it| text::seconds(it / 1_000_000 * 1_000_000));
                format!("{why}: this has the time from {from} to {to} s after the run's start.")
            }),
            _ => Some(format!(
                "{why}: this has a part of {}, whose times count from their starts.",
                text::counted(parts.len() as u64, "run")
            )),
        }
    }

    fn lowered_rate(&self) -> Option<String> {
        let resting = self.states.idle + self.states.waiting.unwrap_or_default();
        let mean =
            |weight: Weight, when| Some(format!("{} Hz while {when}", text::hz(weight.rate()?)));
        let means =
            [mean(self.states.total() - resting, "working"), mean(resting, "idle or waiting")];
        let means = Vec::from_iter(means.into_iter().flatten());
        (self.heading.lowered && !means.is_empty()).then(|| {
            format!(
                "To stay cheap, the recorder lowered its rate: on average {}. Shares go by time.",
                means.join(", ")
            )
        })
    }
}
