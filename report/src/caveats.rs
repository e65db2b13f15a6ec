//! What a reader must know before trusting a profile's figures.

use crate::tables::{Losses, Run};
use crate::{Profile, text};

/// The share of due ticks that may be missed without a word, as the achieved rate shows it.
const FEW_MISSED: f64 = 0.05;
/// As many can be missed while the sampling thread starts.
const START_UP_MISSED: f64 = 5.0;

impl Profile {
    /// A sentence for each way in which the recording falls short. Most have none.
    pub fn caveats(&self) -> Vec<String> {
        let tables = &self.tables;
        let any_run = |test: fn(&Run) -> bool| tables.runs.iter().any(test);
        let lost_by_vms = |part: fn(&Losses) -> u64| {
            tables.selected_vms().map(|(_, vm)| part(&vm.losses)).fold(0, u64::saturating_add)
        };
        let lost_by_runs =
            |part: fn(&Run) -> u64| tables.runs.iter().map(part).fold(0, u64::saturating_add);
        let mut caveats = Vec::new();

        if tables.cut || any_run(|run| !run.ended) {
            caveats.push("Incomplete: the recording stops before its run ended.".into());
        }
        if any_run(|run| !run.began) {
            caveats.push("Incomplete: the recording starts after its run began.".into());
        }
        if let packets @ 1.. = lost_by_runs(|run| run.lost_packets) {
            let packets = text::counted(packets, "packet");
            caveats.push(format!("Incomplete: {packets} of the recording lost or damaged."));
        }
        if any_run(|run| run.hz.is_none()) {
            caveats.push(
                "A run's sampling rate is not in the recording, so its samples weigh no time."
                    .into(),
            );
        }
        let (taken, missed) = (self.states.total().samples as f64, self.states.missed as f64);
        if missed > (FEW_MISSED * (taken + missed)).max(START_UP_MISSED) {
            let share = text::percent(missed / (taken + missed));
            caveats.push(format!(
                "{share} of the ticks were missed: the process was stopped, or short of CPU, \
                 which can skew the shares."
            ));
        }
        let losses = [
            (lost_by_vms(|lost| lost.walks), "call stack", "their samples have no callers"),
            (lost_by_vms(|lost| lost.heap_events), "GC event", "the GC figures lack them"),
            (
                lost_by_runs(|run| run.losses.code),
                "code definition",
                "their samples are unattributed",
            ),
        ];
        for (lost, noun, effect) in losses.into_iter().filter(|&(lost, ..)| lost != 0) {
            caveats.push(format!(
                "The recorder had no room for {}; {effect}.",
                text::counted(lost, noun)
            ));
        }
        let counts = self.counts.as_ref();
        if let Some(blocks @ 1..) = counts.map(|counts| counts.lost_blocks) {
            let blocks = text::counted(blocks, "block");
            caveats.push(format!("The counts lack {blocks} of code whose definition is lost."));
        }
        if counts.is_some_and(|counts| counts.opcodes.iter().any(|opcode| opcode.patched)) {
            caveats.push(
                "The executions of a patched instruction all go to its last opcode, so figures \
                 with ~ and the pairs are approximate."
                    .into(),
            );
        }
        caveats
    }
}
